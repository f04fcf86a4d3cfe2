"""From images to measurements."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_sources.plots.bands import Encoding
from data_sources.plots.flights import Flight, Imagery, open_imagery
from data_sources.plots.images import Cut
from data_sources.plots.names import parse_bands, some
from data_sources.plots.polygons import read_polygons
from forecast.arrays import Floats
from forecast.errors import InputError
from forecast.plots.crops import CROPS_PER_PLOT, random_crops
from forecast.plots.features import FeatureSet
from forecast.plots.measurements import Cover, Measurements
from forecast.progress import Progress

_LEAST_PIXELS = 25
_SCALE_CHECKED_AFTER = 40
_DARKEST, _BRIGHTEST_GUESSED, _BRIGHTEST_GIVEN = 0.02, 0.85, 1.5


@dataclass(frozen=True)
class Source:
    """What the command line says of the images. ``resolution`` and ``inset`` are in metres."""

    paths: list[Path]
    bands: str | None = None
    scale: float | None = None
    resolution: float | None = None
    polygons: Path | None = None
    plot_id: str = "id"
    crs: str | None = None
    inset: float = 0
    least_cover: float = 0.5

    def open(self, usual: Encoding | None = None) -> Imagery:
        if not np.isfinite(
            [self.scale or 0, self.resolution or 0, self.inset, self.least_cover]
        ).all():
            raise InputError(
                "--scale, --resolution, --inset and --min-cover take ordinary numbers."
            )
        usual, shapes = usual or Encoding(), None
        if self.polygons:
            shapes = read_polygons(self.polygons, self.plot_id, self.crs, self.inset)
        elif self.inset:
            raise InputError("--inset trims polygons, so it needs --plots.")
        bands = parse_bands(self.bands) if self.bands else None
        encoding = Encoding(bands, self.scale, usual.usual_bands, usual.usual_scale)
        return open_imagery(self.paths, shapes, encoding)


def shared_features(imagery: Imagery, levels: int) -> FeatureSet:
    first = imagery.flights[0]
    for flight in imagery.flights:
        if flight.bands != first.bands:
            raise InputError(
                f"{first.path} has {', '.join(first.bands)}, but {flight.path} has "
                f"{', '.join(flight.bands)}. Give flights with the same bands."
            )
    return FeatureSet(first.bands, levels)


def measure(
    imagery: Imagery,
    features: FeatureSet,
    resolution: float | None,
    least_cover: float,
    progress: Progress,
    crop_size: int | None = None,
) -> Measurements:
    resolution = imagery.common_resolution(resolution)
    shape, bands = (len(imagery.flights), len(imagery.ids)), features.bands
    values = np.full((*shape, len(features.names)), np.nan)
    pixels, cover = np.zeros(shape, dtype=np.int64), np.empty(shape, dtype=object)
    crops = None
    if crop_size:
        crops = np.zeros((*shape, CROPS_PER_PLOT, len(bands), crop_size, crop_size), np.float16)
    for number, flight in enumerate(imagery.flights):
        done = []
        for plot, cut in imagery.cuts(flight, bands, resolution, progress):
            at = number, plot
            pixels[at] = np.isfinite(cut.chip[0]).sum() if cut else 0
            cover[at] = _cover(cut, pixels[at], least_cover)
            if cut is None or cover[at] != Cover.OK:
                continue
            values[at] = features.measure(cut.chip)
            done.append(plot)
            if len(done) == _SCALE_CHECKED_AFTER:
                _require_reflectance(values[number, done, : len(bands)], flight, imagery)
            if crops is not None:
                crops[at] = random_crops(np.minimum(cut.chip, 10), crops.shape[-1])
        if not done:
            hint = " Check the polygons' place and projection (--crs)." * imagery.mosaics
            reasons = " or ".join(sorted(set(cover[number])))
            raise InputError(f"{flight.path}: every plot is {reasons}.{hint}")
        _require_reflectance(values[number, done, : len(bands)], flight, imagery)
    names = tuple(flight.name for flight in imagery.flights)
    return Measurements(imagery.ids, names, features, resolution, values, pixels, cover, crops)


def _cover(cut: Cut | None, pixels: int, least_cover: float) -> Cover:
    if cut is None:
        return Cover.UNCOVERED
    if pixels == 0:
        return Cover.EMPTY
    if cut.share < least_cover:
        return Cover.PARTIAL
    return Cover.TINY if pixels < _LEAST_PIXELS else Cover.OK


def _require_reflectance(means: Floats, flight: Flight, imagery: Imagery) -> None:
    """Indices and grey levels rest on the scale, so one that cannot be right stops the run."""
    brightest = np.median(means.max(axis=1))
    given = imagery.encoding.scale or imagery.encoding.usual_scale or flight.dtype == "uint8"
    if not _DARKEST <= brightest <= (_BRIGHTEST_GIVEN if given else _BRIGHTEST_GUESSED):
        reading = f"divided by {flight.scale:g}" if flight.scale else "at the file's own scale"
        raise InputError(
            f"{flight.path}: {reading}, a typical plot's brightest band is {brightest:.3g}, which "
            "is not a crop's reflectance. Give the value that means 100% reflectance, such as "
            "--scale 32768, 65535, 10000, 255 or 100."
        )


def remarks(imagery: Imagery, seen: Measurements) -> list[str]:
    """What was assumed about the images, and what they could not give."""
    notes = []
    for scale in dict.fromkeys(flight.scale for flight in imagery.flights):
        if scale == 255:
            notes.append(
                "8-bit values were divided by 255. A camera's brightness is not reflectance: "
                "indices then change with the light."
            )
        elif scale not in (None, 1):
            notes.append(f"Values were divided by {scale:g} to give reflectance (--scale).")
    if seen.resolution and not all(flight.resolution for flight in imagery.flights):
        notes.append(
            f"Chips that state no pixel size were taken to be {seen.resolution * 100:.3g} cm."
        )
    elif seen.resolution:
        notes.append(f"Pixels are {seen.resolution * 100:.3g} cm on every flight.")
    if missing := seen.features.impossible_indices:
        notes.append(
            f"The bands ({', '.join(seen.features.bands)}) cannot give these {len(missing)} "
            f"indices: {', '.join(missing)}."
        )
    for flight, cover in zip(seen.flights, seen.cover, strict=True):
        for reason in Cover:
            plots = [seen.ids[plot] for plot in np.flatnonzero(cover == reason)]
            if plots and reason != Cover.OK:
                notes.append(
                    f"{flight}: {len(plots)} of {len(cover)} plots left out as {reason}: "
                    f"{some(plots)}."
                )
    return notes
