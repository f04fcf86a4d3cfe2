"""Apply a saved model: to predict a table's rows, to be scored on them, or to map a cube."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.labels import categories
from data_sources.spectra.collection import Reading, SpectraFile, marked, measurements
from data_sources.spectra.cubes import Cube, open_cube
from data_sources.spectra.files import read_spectra
from data_sources.tables.values import class_key
from forecast.arrays import Bools, Floats, Ints, mean_of_known, ratio
from forecast.errors import InputError, reworded, suggestion
from forecast.learning.labelled import Labelled, class_names
from forecast.progress import Progress
from forecast.spectra.detector import REASONS, UNFAMILIAR
from forecast.spectra.maps import ClassMap, classify_block, stored
from forecast.spectra.model import StressModel
from forecast.spectra.reflectance import correct_years, healthy_means
from forecast.spectra.spectra import Spectra
from jobs.outputs import require_writable
from jobs.spectra.tables import wide
from reports.exports import write_table
from reports.spectra.report import score_report, write_map

_MOST_PIXELS = 250_000_000


@dataclass(frozen=True)
class Export:
    """Where detections of the class ``stress`` go. A cube's are pooled in squares of ``metres``."""

    path: Path
    stress: str | None
    day: date | None
    metres: float = 30

    def code(self, model: StressModel) -> int:
        keys = [class_key(name) for name in model.classes]
        if class_key(self.stress or "") not in keys:
            offer = suggestion(self.stress or "", model.classes)
            raise InputError(f"--detections needs --stress, the class that is the disease. {offer}")
        return keys.index(class_key(self.stress or ""))


def on_model_bands(model: StressModel, spectra: Spectra) -> Spectra:
    """The spectra at the model's wavelengths, which they must span."""
    with reworded(after="See --range, and `spectra convert --sensor`."):
        return model.on_own_bands(spectra)


def healthy_mean(model: StressModel, path: Path) -> Floats:
    if model.years is None:
        raise InputError("--healthy is for a model that was fitted with --year and --reference.")
    return mean_of_known(on_model_bands(model, read_spectra([path], Reading()).spectra).values)


def _prepared(
    model: StressModel, table: SpectraFile, healthy: Path | None
) -> tuple[Spectra, Bools]:
    """The spectra as the model expects them, and which are healthy references."""
    spectra, reference = on_model_bands(model, table.spectra), np.zeros(len(table), dtype=bool)
    given = healthy_mean(model, healthy) if healthy else None
    if (years := model.years) is None:
        return spectra, reference
    year = np.full(len(table), "")
    if table.find(years.year):
        year = categories(table, years.year, list(years.healthy)).to_numpy(str)
    if table.find(years.reference):
        reference = marked(table, years.reference)
    means = {**years.healthy, **healthy_means(spectra, year, reference)}
    if given is not None:
        means = dict.fromkeys(year, given)
    with reworded(after="Or pass --healthy."):
        return correct_years(spectra, year, means, years.base), reference


def instrument_notes(model: StressModel, nm: Floats) -> list[str]:
    if np.isin(model.detector.nm.round(1), nm.round(1)).all():
        return []
    return [
        "These bands are not the training spectra's, and were interpolated. The model's scores "
        "may not hold for another instrument: check with `spectra score`."
    ]


def predict_table(
    model: StressModel,
    path: Path,
    out: Path,
    reading: Reading,
    healthy: Path | None,
    export: Export | None,
) -> list[str]:
    """Writes the table with ``predicted``, and returns notes."""
    table = read_spectra([path], reading)
    if taken := table.find("predicted", "why_not_predicted"):
        raise InputError(f"{path} already has a column {taken!r}. Rename or remove it.")
    codes = model.detector.predict(_prepared(model, table, healthy)[0])
    if export:
        write_table(_detections(model, table, codes, export), export.path)
    why = pd.Series(codes).map(REASONS)
    added = pd.DataFrame({"predicted": class_names(model.classes, codes), "why_not_predicted": why})
    write_table(wide(table.columns, table.spectra, table.scale).join(added), out)
    declined = [
        f"No prediction for {n} of {len(table)}: {r}." for r, n in why.value_counts().items()
    ]
    return [*table.notes, *instrument_notes(model, table.spectra.nm), *declined]


def _detections(
    model: StressModel, table: SpectraFile, codes: Ints, export: Export
) -> pd.DataFrame:
    """The percent of each place's spectra that show the stress."""
    if not (export.day or table.find("date")):
        raise InputError("--detections needs --date, or a column 'date'.")
    found = pd.DataFrame(
        {
            "lat": measurements(table, table.find("latitude") or "lat", -90, 90),
            "lon": measurements(table, table.find("longitude", "long", "lng") or "lon", -180, 360),
            "date": export.day or table.text("date"),
            "value": 100.0 * (codes == export.code(model)),
        }
    )
    places = found[(codes >= 0) & (found["date"] != "")].groupby(["lat", "lon", "date"], sort=False)
    shares = places["value"].agg(value="mean", spectra="size").reset_index()
    if shares.empty:
        raise InputError(
            f"{table.path}: no predicted spectrum has a position and a date to export."
        )
    return survey_rows(shares, model.classes[export.code(model)])


def score(
    model: StressModel,
    path: Path,
    label: str | None,
    by: Sequence[str],
    reading: Reading,
    healthy: Path | None,
) -> str:
    table = read_spectra([path], reading)
    labels = categories(table, label or model.label, model.classes)
    spectra, reference = _prepared(model, table, healthy)
    if strange := sorted(set(labels[~reference]) - {"", *model.classes}):
        raise InputError(
            f"{path}: the model knows no class {strange[0]!r}. "
            f"{suggestion(strange[0], model.classes)}"
        )
    left_out = {
        "without a class": (labels == "").to_numpy() & ~reference,
        "that are healthy references": reference,
        "that the model was trained on": model.trained_on(spectra),
    }
    notes = [
        f"Spectra left out {why}: {rows.sum()}." for why, rows in left_out.items() if any(rows)
    ]
    if not (scored := ~np.any(list(left_out.values()), axis=0)).any():
        raise InputError(f"{path} has nothing to score. {' '.join(notes)} Give new spectra.")
    y = labels[scored].map(model.classes.index).to_numpy(int)
    strata = pd.DataFrame({name: categories(table, name)[scored] for name in by})
    notes = [*table.notes, *instrument_notes(model, table.spectra.nm), *notes]
    rows = Labelled(spectra[scored], y, classes=model.classes)
    return score_report(model, rows, model.detector.predict(rows.X), strata, notes).text()


def survey_rows(found: pd.DataFrame, stress: str) -> pd.DataFrame:
    """Detections (``lat, lon, date, value``) as a survey table, marked as not scouted."""
    return found.round({"lat": 6, "lon": 6, "value": 1}).assign(stress=stress, source="detected")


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
        on_model_bands(model, Spectra(cube.nm, np.empty((0, len(cube.nm)))))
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
    write_map(found, out, path.name)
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
    return np.asarray(np.interp(cube.nm, model.samples.X.nm[known], gain[known]))
