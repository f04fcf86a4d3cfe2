"""The images of a trial: a mosaic or a folder of chips for each flight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio

from data_sources.plots.bands import Encoding
from data_sources.plots.images import NEAR, Cut, open_image
from data_sources.plots.names import IMAGE_SUFFIXES, in_counting_order, key, name_flights
from forecast.errors import InputError
from forecast.progress import Progress


@dataclass(frozen=True)
class Flight:
    """``files`` is the mosaic alone, or has each plot's chip. The rest describes the first file."""

    name: str
    path: Path
    files: dict[str, Path]
    bands: tuple[str, ...]
    dtype: str
    scale: float | None
    resolution: float | None


@dataclass(frozen=True)
class Imagery:
    """``shapes`` are in metres. Chips have them if each says where it is."""

    flights: tuple[Flight, ...]
    ids: tuple[str, ...]
    shapes: Any
    mosaics: bool
    encoding: Encoding

    @property
    def files(self) -> list[Path]:
        return [path for flight in self.flights for path in flight.files.values()]

    def common_resolution(self, wanted: float | None) -> float | None:
        """That wanted, else the coarsest flight's. Detail that was not flown cannot be made up."""
        known = [(f.resolution, f.path) for f in self.flights if f.resolution]
        if not known:
            return wanted
        coarsest, path = max(known)
        if wanted and coarsest > wanted * (1 + NEAR):
            raise InputError(
                f"{path} has pixels of {coarsest * 100:.3g} cm, too coarse for textures at "
                f"{wanted * 100:.3g} cm. Fit with --resolution {coarsest * 100:.3g} or more."
            )
        return wanted or float(f"{coarsest:.4g}")

    def cuts(
        self, flight: Flight, bands: tuple[str, ...], resolution: float | None, progress: Progress
    ) -> Iterator[tuple[int, Cut | None]]:
        """Each plot's number and pixels, one plot at a time."""
        description = f"Measuring {flight.name}"
        if not self.mosaics:
            for plot in progress(range(len(self.ids)), description):
                cut = None
                if path := flight.files.get(key(self.ids[plot])):
                    with open_image(path, self.encoding) as image:
                        cut = image.cut(None, bands, resolution)
                yield plot, cut
            return
        with open_image(flight.path, self.encoding) as image:
            shapes = self.shapes.to_crs(image.dataset.crs)
            with rasterio.Env(GDAL_CACHEMAX=image.cache_bytes(shapes)):
                for plot in progress(
                    np.argsort(-shapes.bounds["maxy"].values).tolist(), description
                ):
                    yield plot, image.cut(shapes.iloc[plot], bands, resolution)


def open_imagery(paths: Sequence[Path], shapes: Any, encoding: Encoding) -> Imagery:
    """With shapes, the paths are mosaics or folders of them. Without, they are folders of chips."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
    if shapes is not None:
        mosaics = [file for path in paths for file in (_images(path) if path.is_dir() else [path])]
        flights = [_mosaic(name, path, encoding) for name, path in name_flights(mosaics).items()]
        return Imagery(tuple(flights), tuple(shapes.index), shapes, True, encoding)
    ids: dict[str, str] = {}
    places: dict[str, Any] = {}
    flights = []
    for name, folder in name_flights(paths).items():
        flight, found = _chips(name, folder, encoding)
        flights.append(flight)
        places |= found
        for plot, path in flight.files.items():
            ids.setdefault(plot, path.stem)
    return Imagery(tuple(flights), tuple(ids.values()), _footprints(ids, places), False, encoding)


def _images(folder: Path) -> list[Path]:
    files = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != "."]
    if not files:
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}). Check the path.")
    return in_counting_order(files)


def _mosaic(name: str, path: Path, encoding: Encoding) -> Flight:
    with open_image(path, encoding) as image:
        if image.resolution is None:
            raise InputError(
                f"{path} does not say where on Earth it is, so plots cannot be laid on it. "
                "Export it as a GeoTIFF with its projection."
            )
        bands = image.bands
        described = tuple(bands.numbers), bands.dtype.name, bands.scale, image.resolution
    return Flight(name, path, {"": path}, *described)


def _chips(name: str, folder: Path, encoding: Encoding) -> tuple[Flight, dict[str, Any]]:
    """The flight, and the projection and footprint of each chip that has them."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is a single image. Give --plots with the plots' polygons if it is a "
            "mosaic, or give the folder that holds the chips."
        )
    files: dict[str, Path] = {}
    places, sizes, kinds = {}, [], []
    for path in _images(folder):
        if (other := files.setdefault(key(path.stem), path)) != path:
            raise InputError(f"{other} and {path.name} name the same plot. Remove or rename one.")
        with open_image(path, encoding) as image:
            kinds.append((tuple(image.bands.numbers), image.bands.dtype.name, image.bands.scale))
            if image.resolution:
                sizes.append(image.resolution)
                places[key(path.stem)] = image.dataset.crs, image.footprint
    return Flight(name, folder, files, *kinds[0], max(sizes, default=None)), places


def _footprints(ids: dict[str, str], places: dict[str, Any]) -> Any:
    """None unless every chip has a place of its own, in one projection."""
    systems = {crs for crs, _ in places.values()}
    if len(systems) != 1 or len({shape for _, shape in places.values()}) < len(ids):
        return None
    shapes = gpd.GeoSeries([places[plot][1] for plot in ids], list(ids.values()), systems.pop())
    return shapes.to_crs(shapes.estimate_utm_crs())
