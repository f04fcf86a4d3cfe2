"""A labelled table made ready for fitting or comparing."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.spectra.collection import Collection, Reading
from data_sources.spectra.columns import categories, marked
from data_sources.spectra.files import read_spectra
from data_sources.tables.words import class_key
from forecast.arrays import Ints
from forecast.errors import InputError
from forecast.spectra.cleaning import clean
from forecast.spectra.evaluation import grouped_with_copies
from forecast.spectra.model import YearCorrection
from forecast.spectra.samples import Samples
from forecast.spectra.years import correct_years, healthy_means
from jobs.spectra.options import within

_LEAST_IN_CLASS, _MOST_CLASSES, _MOST_SPECTRA = 5, 50, 20_000


@dataclass(frozen=True)
class Design:
    """The table's columns by their role. ``order`` lists the classes from mild to severe."""

    label: str
    group: str | None = None
    order: str | None = None
    nm_range: str | None = None
    year: str | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Study:
    """``table`` holds the rows that became ``samples``."""

    table: Collection
    samples: Samples
    classes: tuple[str, ...]
    years: YearCorrection | None
    notes: list[str]


def open_study(path: Path, design: Design, reading: Reading) -> Study:
    table = read_spectra([path], reading)
    if len(table) > _MOST_SPECTRA:
        raise InputError(
            f"{path} has {len(table)} spectra, and the limit is {_MOST_SPECTRA}. "
            "Average them by plant or plot."
        )
    spectra, complete, notes = clean(within(table.spectra, design.nm_range))
    table, years = replace(table, spectra=spectra).rows(complete), None
    notes = [*table.notes, *notes]
    if design.year or design.reference:
        table, years = _corrected(table, design)
        notes.append(
            f"Years were matched to {next(iter(years.healthy))} by their healthy references. "
            f"Those {complete.sum() - len(table)} spectra are neither trained on nor scored."
        )
    labels = categories(table, design.label)
    if unlabelled := (labels == "").sum():
        notes.append(f"Spectra left out for having no {design.label}: {unlabelled}.")
    table, labels = table.rows((labels != "").to_numpy()), labels[labels != ""]
    classes, ordered = _classes(table.path, labels, design.order)
    y = labels.map(classes.index).to_numpy(int)
    groups = grouped_with_copies(table.spectra, _groups(table, design.group))
    if design.group and groups is not None:
        notes += [
            f"All {name!r} spectra are in one group, so no fold can both learn and test them."
            for code, name in enumerate(classes)
            if len(set(groups[y == code])) == 1
        ]
    return Study(table, Samples(table.spectra, y, groups, ordered), classes, years, notes)


def _corrected(table: Collection, design: Design) -> tuple[Collection, YearCorrection]:
    if not (design.year and design.reference):
        raise InputError("The between-year correction needs both --year and --reference.")
    year, reference = categories(table, design.year).to_numpy(str), marked(table, design.reference)
    if not reference.any():
        raise InputError(f"{table.path}: no spectrum is marked yes in {design.reference!r}.")
    healthy = healthy_means(table.spectra, year, reference)
    years = YearCorrection(design.year, design.reference, healthy)
    spectra = correct_years(table.spectra, year, healthy, years.base)
    kept = spectra.bands(np.isfinite(spectra.values).all(axis=0))
    means = {name: mean[np.isin(spectra.nm, kept.nm)] for name, mean in healthy.items()}
    return replace(table, spectra=kept).rows(~reference), replace(years, healthy=means)


def _classes(path: Path, labels: pd.Series, order: str | None) -> tuple[tuple[str, ...], bool]:
    """The classes, and whether they ascend in severity: as listed, or as whole numbers do."""
    counts = labels.value_counts()
    if not 2 <= len(counts) <= _MOST_CLASSES:
        raise InputError(
            f"{path}: the column {labels.name!r} has {len(counts)} different values. "
            f"Expected from 2 to {_MOST_CLASSES} classes, such as healthy and diseased."
        )
    if counts.min() < _LEAST_IN_CLASS:
        raise InputError(
            f"{path}: the class {counts.idxmin()!r} has {counts.min()} spectra, and each needs "
            f"{_LEAST_IN_CLASS}. Correct its spelling, merge it with another, or remove it."
        )
    spelling = {class_key(name): name for name in counts.index}
    if order:
        keys = [class_key(name) for name in order.split(",")]
        if sorted(keys) != sorted(spelling):
            raise InputError(f"--order must list each class once: {', '.join(counts.index)}.")
    else:
        keys = sorted(spelling, key=lambda key: (int(key) if key.isdecimal() else 0, key))
    return tuple(spelling[key] for key in keys), bool(order) or all(map(str.isdecimal, keys))


def _groups(table: Collection, name: str | None) -> Ints | None:
    if name is None:
        return None
    cells = categories(table, name)
    if (cells == "").any():
        raise InputError(
            f"{table.path}, spectrum {(cells == '').idxmax() + 1}: the column {name!r} is empty. "
            "Give every spectrum its group."
        )
    return np.asarray(pd.factorize(cells)[0])
