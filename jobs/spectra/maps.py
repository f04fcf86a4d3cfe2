"""Apply a saved model to a cube."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.spectra.collection import Reading
from data_sources.spectra.cubes import Cube, open_cube
from forecast.arrays import Floats, ratio
from forecast.errors import InputError
from forecast.progress import Progress
from forecast.spectra.detector import UNFAMILIAR
from forecast.spectra.mapping import classify_block
from forecast.spectra.model import StressModel
from jobs.outputs import require_writable
from jobs.spectra.predict import Export, healthy_mean, instrument_notes
from reports.exports import write_table
from reports.spectra.maps import ClassMap, stored
from reports.spectra.tables import survey_rows

_MOST_PIXELS = 250_000_000


@dataclass(frozen=True)
class Pixels:
    """Which pixels are plants, and the side of the squares in which they are judged."""

    least_ndvi: float
    cell: int


def map_cube(
    model: StressModel,
    path: Path,
    out: Path,
    reading: Reading,
    pixels: Pixels,
    healthy: Path | None,
    export: Export | None,
    progress: Progress,
) -> tuple[pd.DataFrame, list[str]]:
    """Writes the GeoTIFF and its picture. Returns the count of each class, and notes."""
    if out.suffix.lower() in (".csv", ".png", ".hdr"):
        raise InputError(f"A cube is mapped to a GeoTIFF. Name it {out.with_suffix('.tif')}.")
    picture = out.with_suffix(".png")
    with open_cube(path, reading) as cube:
        require_writable([out, picture], map(Path, cube.raster.files))
        _require_mappable(cube, export)
        model.detector.require(cube.nm)
        gain, values = _gain(model, cube, healthy), np.zeros(cube.raster.shape, np.uint8)
        for window in progress(cube.blocks(multiple=pixels.cell), "Mapping blocks"):
            codes = classify_block(
                model.detector,
                cube.read(window),
                (window.height, window.width),
                least_ndvi=pixels.least_ndvi,
                cell=pixels.cell,
                gain=gain,
            )
            values[window.toslices()] = stored(codes)
        found = ClassMap(values, model, cube.raster.crs, cube.raster.transform)
    found.write(out)
    found.draw(picture, path.name)
    if export:
        shares = found.shares(export.code(model), export.metres)
        shares.insert(2, "date", export.day)
        write_table(survey_rows(shares, model.classes[export.code(model)]), export.path)
    notes = [*cube.notes, *instrument_notes(model, cube.nm)]
    if np.count_nonzero(values == stored(UNFAMILIAR)) > 0.1 * np.count_nonzero(values):
        notes.append(
            "Many pixels are unlike the training spectra. If those were means of regions, raise "
            "--cell; otherwise fit the model on spectra from this sensor and crop."
        )
    return found.summary(), notes


def _require_mappable(cube: Cube, export: Export | None) -> None:
    if cube.raster.width * cube.raster.height > _MOST_PIXELS:
        raise InputError(f"{cube.path} has over {_MOST_PIXELS:,} pixels. Split it into tiles.")
    if export and not (
        cube.raster.crs and (cube.raster.crs.is_projected or cube.raster.crs.is_geographic)
    ):
        raise InputError(f"{cube.path} has no map coordinates, so detections cannot be located.")
    if export and not export.day:
        raise InputError("--detections needs --date, the day of the flight.")


def _gain(model: StressModel, cube: Cube, healthy: Path | None) -> Floats | None:
    """The between-year correction, on the cube's bands."""
    mean = healthy_mean(model, healthy) if healthy else None
    if model.years is None:
        return None
    if mean is None:
        raise InputError(
            "The model corrects between years. Pass --healthy, a table of healthy spectra from "
            "this flight, such as `spectra convert --regions` writes."
        )
    gain = ratio(model.years.base, mean)
    known = np.isfinite(gain)
    return np.asarray(np.interp(cube.nm, model.samples.spectra.nm[known], gain[known]))
