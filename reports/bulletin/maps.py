"""The bulletin's maps: advice by district, and risk by cell."""

import io
import textwrap
from base64 import b64encode
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from PIL import Image, ImageColor
from rasterio import features
from shapely.geometry import shape

from forecast.arrays import Bools, Floats, Ints
from forecast.grid import Region
from forecast.region.forecast import DiseaseForecast
from forecast.risk.classes import RISKS, risk_as_read
from forecast.risk.forecaster import Status
from reports import palette
from reports.bulletin.pictures import SWATCH, Label, Picture, filled, line, rectangle
from reports.languages import facts
from reports.languages.facts import phrase
from reports.outlines import scale_bar, svg_path, with_dots
from reports.palette import Fill

_FEW = 60  # districts, which can all be named
_MOST_CELLS = 1000  # across a map
_WIDTH, _MOST_HEIGHT, _MARGIN, _ROOM_FOR_BAR = 385, 345, 7, 16  # points
_DETAIL, _NAMES = 0.1, 9.5  # points


def advice_map(region: Region, advice: pd.Series) -> Picture:
    """``advice`` is by district, the most urgent first: those are the first to be named."""
    sheet = _Map(region)
    fills = {key: fill for key, fill in palette.ADVICE.items() if (advice == key).any()}
    by_number = advice.sort_index()
    sheet.fill(by_number[~sheet.dots], fills)
    sheet.fill(by_number[sheet.dots], fills)
    sheet.name(advice.index if len(advice) <= _FEW else advice.index[: _FEW // 2])
    return sheet.finished({f"advice.{key}": fill for key, fill in fills.items()})


def risk_map(region: Region, forecast: DiseaseForecast) -> Picture:
    """By cell, but a district too small to see is a dot of its own class."""
    sheet, districts = _Map(region), forecast.districts
    by_district = pd.Series(risk_as_read(districts["status"], districts["risk"]))[sheet.dots]
    bands = forecast.cells.thinned(["status", "risk"], _MOST_CELLS)
    status, level = np.where(np.isnan(bands), -1, bands).astype(np.int8)
    reading = _readings()[status + 1, level + 1]
    in_cells = np.bincount(reading.ravel(), minlength=len(palette.RISK)) > 0
    shown = {
        key: fill
        for number, (key, fill) in enumerate(palette.RISK.items())
        if in_cells[number] or (by_district == key).any() or (key in RISKS and (level >= 0).any())
    }
    legend = {f"risk.{key}": fill for key, fill in shown.items()}
    sheet.colour_cells(reading, [fill.colour for fill in palette.RISK.values()])
    for number, fill in enumerate(palette.RISK.values()):
        if fill.hatch and in_cells[number]:
            sheet.hatch_cells(reading == number, fill)
    if (outlook := status == Status.OUTLOOK).any():
        legend["risk.outlook"] = palette.OUTLOOK
        sheet.hatch_cells(outlook, palette.OUTLOOK)
    sheet.fill(by_district, shown)
    if len(region.districts) <= _FEW:
        sheet.name(region.districts.area.sort_values(ascending=False).index)
    return sheet.finished(legend)


def _readings() -> Ints:
    """The number of a cell's fill in ``palette.RISK``, by its status and its level of risk.

    Both count from 1, since 0 is for none. A cell with no status is one beyond the fills.
    """
    numbers = np.full((len(Status) + 1, len(RISKS) + 1), len(palette.RISK), np.uint8)
    for status, (level, risk) in product(Status, enumerate(("", *RISKS))):
        key = str(risk_as_read(status.name.lower(), risk))
        numbers[status + 1, level] = list(palette.RISK).index(key)
    return numbers


class _Map:
    """A picture of a region, drawn layer by layer. ``dots`` marks districts too small to see."""

    def __init__(self, region: Region) -> None:
        west, south, east, north = region.grid.bounds
        self._scale = min((_WIDTH - 2 * _MARGIN) / (east - west), _MOST_HEIGHT / (north - south))
        self._size = self._scale * np.array([east - west, north - south])
        self._corner = np.array([(_WIDTH - self._size[0]) / 2, _MARGIN])
        self._region, (shapes, self.dots) = region, with_dots(region.districts.geometry)
        # With holes wound against their shells, overlapping shapes fill as one.
        self._shapes = shapely.orient_polygons(shapely.transform(shapes.to_numpy(), self._placed))
        self._picture = Picture(_WIDTH, float(self._size[1] + _MARGIN + _ROOM_FOR_BAR), "right")

    def fill(self, keys: pd.Series, fills: dict[str, Fill]) -> None:
        """Some districts, each by its key. Where they overlap, the first fill lies on top."""
        for key, fill in reversed(fills.items()):
            if len(so_filled := keys.index[keys == key]):
                self._picture.shapes.append(filled(_outline(self._shapes[so_filled]), fill))

    def colour_cells(self, numbers: Ints, colours: list[str]) -> None:
        """Cells that cover the whole grid. One whose number is beyond the colours stays white."""
        picture, png = Image.fromarray(numbers), io.BytesIO()
        picture.putpalette(
            [part for each in (*colours, "white") for part in ImageColor.getrgb(each)]
        )
        picture.save(png, "png", compress_level=1)
        (x, y), (width, height) = self._corner, self._size
        self._picture.shapes.append(
            f'<image x="{x}" y="{y}" width="{width}" height="{height}" preserveAspectRatio="none" '
            f'image-rendering="optimizeSpeed" '
            f'href="data:image/png;base64,{b64encode(png.getvalue()).decode()}"/>'
        )

    def hatch_cells(self, marked: Bools, fill: Fill) -> None:
        """Those that are ``marked``, among cells that cover the whole grid."""
        place = Affine.translation(*self._corner) @ Affine.scale(*self._size / marked.shape[::-1])
        traced = features.shapes(marked.astype(np.uint8), marked, transform=place)
        areas = shapely.orient_polygons([shape(area) for area, _ in traced])
        self._picture.shapes.append(filled(svg_path(areas), fill._replace(colour="none")))

    def name(self, order: pd.Index) -> None:
        """Name each district in turn, unless its name would cover a dot or another name."""
        names, boxes = self._region.districts["name"], shapely.bounds(self._shapes)
        self._picture.keep_clear = boxes[self.dots].tolist()
        inside = self._placed(self._region.inner_points()).tolist()
        for number in order:
            wrapped = textwrap.fill(names[number], 12, max_lines=3, placeholder="…")
            label = Label(wrapped, x=inside[number][0], y=inside[number][1], size=_NAMES)
            if self.dots[number]:  # under its dot, clear of it
                label = replace(label, y=float(boxes[number, 3]) + 2.5, down="top")
            self._picture.names.append(label)

    def finished(self, legend: dict[str, Fill]) -> Picture:
        """With the borders, a scale bar and the ``legend``, which is by the keys of its phrases."""
        picture, few = self._picture, len(self._shapes) <= _FEW
        picture.shapes.append(line(_outline(self._shapes), width=0.5 if few else 0.15))
        metres, y = scale_bar(self._size.max() / self._scale / 4), picture.height - 5
        end = _MARGIN + metres * self._scale
        picture.shapes.append(line(f"M{_MARGIN} {y}H{end}", width=1.5))
        length = facts.joined([facts.number(metres / 1000), "km"], "unit")
        picture.labels.append(Label(length, end + 5, y, 10, "left"))
        swatch = rectangle(0.2, 0.2, *np.subtract(SWATCH, 0.2))
        for key, fill in legend.items():
            picture.legend.append((filled(swatch, fill) + line(swatch, width=0.3), phrase(key)))
        return picture

    def _placed(self, xy: Floats) -> Floats:
        """From projected positions to the picture's."""
        grid = self._region.grid
        return np.asarray((xy - [grid.west, grid.north]) * [1, -1] * self._scale + self._corner)


def _outline(shapes: Any) -> str:
    return svg_path(shapely.simplify(shapes, _DETAIL, preserve_topology=False))
