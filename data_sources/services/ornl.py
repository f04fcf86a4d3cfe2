"""MODIS 250 m vegetation composites from ORNL DAAC's subset service."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from math import ceil
from typing import Any, Literal

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from pydantic import Field
from pyproj import CRS, Transformer

from data_sources.imagery.scenes import (
    COMPOSITE_DAYS,
    MODIS_LAG_DAYS,
    Pixels,
    Scene,
    modis_pixels,
    stored_scenes,
)
from data_sources.rasters import RasterPatch, degree_parts, outline
from data_sources.services.http import Http, ServiceError
from data_sources.services.scenes import UNUSED, ImageService
from data_sources.services.service import Address, Download
from data_sources.store import SourceFolder
from forecast.arrays import Floats
from forecast.grid import Grid, Region

SINUSOIDAL = CRS("+proj=sinu +R=6371007.181 +units=m")

_BANDS = {
    "ndvi": "NDVI",
    "red": "red_reflectance",
    "nir": "NIR_reflectance",
    "reliability": "pixel_reliability",
    "quality": "VI_Quality",
    "day": "composite_day_of_the_year",
}
_SCALED = ("ndvi", "red", "nir")  # by 0.0001; a reply's own scale may read "Not Available"
_BLOCK_M = 100_000

_DUE_TO_END = {"MOD13Q1": date(2027, 2, 1), "MYD13Q1": date(2027, 9, 1)}  # Terra, and Aqua
_ENDED_AFTER_DAYS, _ENDED_EARLY_AFTER_DAYS = 30, 120
"""With no new composite: once the product is due to end, and before that."""

Layer = tuple[Floats, Affine]


class Modis(ImageService):
    SOURCE, TITLE = "modis", "MODIS"
    CREDIT, AT_ONCE = "NASA LP DAAC, ORNL DAAC, MODIS.", 2

    url: Address = "https://modis.ornl.gov/rst/api/v1"
    product: Literal["MOD13Q1", "MYD13Q1"] = "MOD13Q1"
    timeout_s: float = Field(90, gt=0, le=3600)

    @property
    def label(self) -> str:
        return self.name or f"MODIS {self.product}"

    @property
    def folder(self) -> str:
        return f"modis-{self.product.lower()}"

    def catalogue(self, download: Download) -> "Ornl":
        return Ornl(self.url, self.product, download.http, download.land.region)

    def serves_the_grid(self, folder: SourceFolder) -> bool:
        return super().serves_the_grid(folder) and not folder.receipt("end").get("ended")

    def update(self, download: Download) -> None:
        """A product that has ended is said once. After that, its service may well withdraw it."""
        if self.area == "fields":  # its pixels are larger than most fields
            download.remarks.append(UNUSED)
            return
        catalogue, folder = self.catalogue(download), download.folder
        said = bool(folder.receipt("end").get("ended"))
        try:
            starts = catalogue.starts
        except ServiceError as error:
            starts = list(stored_scenes(folder, "UTC")["first"].dt.date)
            withdrawn = error.status in (400, 404, 410) and self._is_due(download)
            if not (said or (withdrawn and self._has_ended(starts, download))):
                raise
            ended = True
        else:
            self.fetch_scenes(catalogue, download)
            ended = self._has_ended(starts, download)
        if ended != said:
            folder.mark_fetched("end", download.now, ended=ended)
        if ended and not said:
            last = f", with its composite of {max(starts)}" if starts else ""
            download.remarks.append(f"the product has ended{last}. What was fetched stays in use")

    def _is_due(self, download: Download) -> bool:
        return bool(download.today.date() >= _DUE_TO_END[self.product])

    def _has_ended(self, starts: list[date], download: Download) -> bool:
        if not starts:
            return self._is_due(download)
        silent = (download.today.date() - max(starts)).days - COMPOSITE_DAYS
        return bool(
            silent > (_ENDED_AFTER_DAYS if self._is_due(download) else _ENDED_EARLY_AFTER_DAYS)
        )

    def read_a_cell(self, scene: Scene, region: Region) -> None:
        """A block takes minutes, and comes from the same host as the list of dates."""


@dataclass
class Ornl:
    """A scene is one composite over one block of the region. Each request holds a single date:
    the service takes ten at most, and times out on large replies."""

    url: str
    product: str
    http: Http
    region: Region
    _thread: threading.local = field(default_factory=threading.local)

    def scenes(self, first: date, last: date) -> Iterator[Scene]:
        for start in filter(lambda start: first <= start <= last, self.starts):
            end = start + timedelta(COMPOSITE_DAYS - 1)
            for number, block in enumerate(self._blocks):
                name = f"{self.product} {start} block {number + 1}"
                yield Scene(
                    id=name,
                    group=name,
                    version="",
                    sensor="modis",
                    first=start,
                    date=end,
                    published=pd.Timestamp(end + timedelta(1 + MODIS_LAG_DAYS), tz="UTC"),
                    footprint=outline(block, SINUSOIDAL, self.region.crs),
                    pixel_m=125,  # two samples a side, since its pixels straddle our cells
                    read=partial(self._read, name, block, start),
                )

    @cached_property
    def _blocks(self) -> list[shapely.Geometry]:
        hull = self.region.districts.union_all().convex_hull.buffer(self.region.grid.size)
        blocks = []
        for side in degree_parts(hull, self.region.crs):
            whole = outline(side, 4326, SINUSOIDAL)
            west, south, east, north = whole.bounds
            x, y = np.meshgrid(np.arange(west, east, _BLOCK_M), np.arange(south, north, _BLOCK_M))
            squares = shapely.box(x, y, x + _BLOCK_M, y + _BLOCK_M).ravel()
            blocks += [each.envelope for each in shapely.intersection(squares, whole) if each.area]
        return blocks

    @cached_property
    def starts(self) -> list[date]:
        """The first day of every composite that the service has."""
        listed = self._get("dates", self._blocks[0], {})["dates"]
        return [date.fromisoformat(each["calendar_date"]) for each in listed]

    def _read(self, name: str, block: shapely.Geometry, start: date, part: Grid) -> Pixels:
        held = self._thread  # a thread keeps its scene for all the tiles
        if getattr(held, "name", None) != name:
            held.layers = {ours: self._subset(block, start, ours) for ours in _BANDS}
            held.name = name
        layers = {
            ours: RasterPatch(values, transform, SINUSOIDAL).on(part)
            for ours, (values, transform) in held.layers.items()
        }
        return modis_pixels(layers | {ours: layers[ours] / 10_000 for ours in _SCALED}, start)

    def _subset(self, block: shapely.Geometry, start: date, band: str) -> Layer:
        west, south, east, north = block.bounds
        query = {
            "band": f"250m_16_days_{_BANDS[band]}",
            "startDate": f"A{start:%Y%j}",
            "endDate": f"A{start:%Y%j}",
            "kmAboveBelow": ceil((north - south) / 2000),
            "kmLeftRight": ceil((east - west) / 2000),
        }
        return parse_subset(self._get("subset", block, query))[start]

    def _get(self, path: str, block: shapely.Geometry, query: dict[str, Any]) -> dict[str, Any]:
        to_degrees = Transformer.from_crs(SINUSOIDAL, 4326, always_xy=True)
        lon, lat = to_degrees.transform(block.centroid.x, block.centroid.y)
        query = query | {"latitude": round(lat, 6), "longitude": round(lon, 6)}
        reply = self.http.request(
            f"{self.url}/{self.product}/{path}",
            params=query,
            headers={"Accept": "application/json"},
        )
        return dict(json.loads(reply.body))


def parse_subset(reply: dict[str, Any]) -> dict[date, Layer]:
    """Unscaled values by composite, rows from north to south. Corners come as strings."""
    size, shape = float(reply["cellsize"]), (int(reply["nrows"]), int(reply["ncols"]))
    north = float(reply["yllcorner"]) + shape[0] * size
    transform = Affine(size, 0, float(reply["xllcorner"]), 0, -size, north)
    return {
        datetime.strptime(each["modis_date"], "A%Y%j").date(): (
            np.array(each["data"], dtype=float).reshape(shape),
            transform,
        )
        for each in reply["subset"]
    }
