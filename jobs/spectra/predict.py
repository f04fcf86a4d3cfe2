"""Apply a saved model to a table: to predict its rows, or to be scored on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.spectra.collection import Collection, Reading
from data_sources.spectra.columns import categories, marked, measurements
from data_sources.spectra.files import read_spectra
from data_sources.tables.words import class_key
from forecast.arrays import Bools, Floats, Ints, mean_of_known
from forecast.errors import InputError, suggestion
from forecast.spectra.detector import REASONS
from forecast.spectra.model import StressModel
from forecast.spectra.reflectance import plausible
from forecast.spectra.spectra import Spectra
from forecast.spectra.years import correct_years, healthy_means
from reports.exports import write_table
from reports.spectra.tables import survey_rows, wide
from reports.spectra.text import score_report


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


def class_names(model: StressModel, codes: Ints) -> list[str]:
    return [model.classes[code] if code >= 0 else "" for code in codes]


def on_model_bands(model: StressModel, spectra: Spectra) -> Spectra:
    model.detector.require(spectra.nm)
    nm = model.samples.spectra.nm
    return Spectra(nm, plausible(spectra).bridged().at(nm))


def healthy_mean(model: StressModel, path: Path) -> Floats:
    if model.years is None:
        raise InputError("--healthy is for a model that was fitted with --year and --reference.")
    return mean_of_known(on_model_bands(model, read_spectra([path], Reading()).spectra).values)


def _prepared(model: StressModel, table: Collection, healthy: Path | None) -> tuple[Spectra, Bools]:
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
    added = pd.DataFrame({"predicted": class_names(model, codes), "why_not_predicted": why})
    write_table(wide(table.columns, table.spectra, table.scale).join(added), out)
    declined = [
        f"No prediction for {n} of {len(table)}: {r}." for r, n in why.value_counts().items()
    ]
    return [*table.notes, *instrument_notes(model, table.spectra.nm), *declined]


def _detections(model: StressModel, table: Collection, codes: Ints, export: Export) -> pd.DataFrame:
    """The percent of each place's spectra that show the stress."""
    if not (export.day or table.find("date")):
        raise InputError("--detections needs --date, or a column 'date'.")
    found = pd.DataFrame(
        {
            "lat": measurements(table, table.find("latitude") or "lat", -90, 90),
            "lon": measurements(table, table.find("longitude", "long", "lng") or "lon", -180, 360),
            "date": export.day or table.column("date"),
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
    return score_report(model, y, model.detector.predict(spectra.rows(scored)), strata, notes)
