"""Fit a stress model to a labelled table, or compare preprocessings or indices on one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.labels import categories, read_labels
from data_sources.spectra.collection import Reading, SpectraFile, marked, measurements
from data_sources.spectra.files import read_spectra
from data_sources.storage import atomic
from forecast.arrays import Floats
from forecast.errors import InputError, one_of
from forecast.learning.labelled import Labelled, class_names, hold_out
from forecast.progress import Progress
from forecast.spectra.classifiers import CLASSIFIERS
from forecast.spectra.comparison import compare_indices, compare_preprocessings
from forecast.spectra.model import StressModel, YearCorrection, grouped_with_copies, validate
from forecast.spectra.preprocess import STEPS
from forecast.spectra.recipes import PAPERS, RECIPES, Choices
from forecast.spectra.reflectance import clean, correct_years, healthy_means
from forecast.spectra.spectra import Spectra
from forecast.spectra.traits import chlorophyll_from_spad, class_differences, trait_correlations
from jobs.outputs import require_writable
from jobs.spectra.tables import within
from reports.exports import write_table
from reports.spectra.report import fit_report, plot_classes
from reports.spectra.saved import save_stress_model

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

    table: SpectraFile
    samples: Labelled[Spectra]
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
    rows = read_labels(
        table,
        design.label,
        design.group,
        order=design.order.split(",") if design.order else (),
        most_classes=_MOST_CLASSES,
        least_in_class=_LEAST_IN_CLASS,
    )
    if unlabelled := len(table) - len(rows):
        notes.append(f"Spectra left out for having no {design.label}: {unlabelled}.")
    table = table.rows(rows.X)
    samples = replace(
        rows.with_rows(table.spectra), groups=grouped_with_copies(table.spectra, rows.groups)
    )
    if design.group and samples.groups is not None:
        notes += [
            f"All {name!r} spectra are in one group, so no fold can both learn and test them."
            for code, name in enumerate(samples.classes)
            if len(set(samples.groups[samples.y == code])) == 1
        ]
    return Study(table, samples, years, notes)


def _corrected(table: SpectraFile, design: Design) -> tuple[SpectraFile, YearCorrection]:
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


@dataclass(frozen=True)
class Method:
    recipe: str = "auto"
    preprocess: str | None = None
    classifier: str | None = None
    folds: int = 5
    repeats: int = 1
    seed: int = 0
    jobs: int | None = None

    def choices(self) -> Choices:
        one_of(self.recipe, RECIPES, "a recipe")
        if self.classifier and self.recipe not in PAPERS:
            raise InputError(f"--classifier goes with a paper's recipe: {', '.join(PAPERS)}.")
        return Choices(
            several(self.preprocess, STEPS, "a preprocessing") if self.preprocess else None,
            one_of(self.classifier, CLASSIFIERS, "a classifier") if self.classifier else None,
            self.seed,
        )


def fit(
    path: Path,
    out: Path,
    design: Design,
    method: Method,
    reading: Reading,
    *,
    by: Sequence[str],
    spad: str | None,
    lai: str | None,
    progress: Progress,
) -> str:
    """Writes the model and, beside it, the report, the plot and the held-out predictions."""
    text, plot, rows = (beside(out, end) for end in ("report.md", "spectra.png", "held-out.csv"))
    require_writable([out, text, plot, rows], [path])
    choices, study = method.choices(), open_study(path, design, reading)
    samples, traits = study.samples, _traits(study.table, spad, lai)
    strata = pd.DataFrame({name: categories(study.table, name) for name in by})
    repeats = [hold_out(samples, method.folds, method.seed + n) for n in range(method.repeats)]
    validation = validate(
        RECIPES[method.recipe], samples, choices, repeats, jobs=method.jobs, progress=progress
    )
    held_out = validation.predicted[0]
    model = StressModel(design.label, samples, validation.plan, held_out, study.years)
    report = fit_report(
        model,
        validation,
        strata,
        recipe=method.recipe,
        group=design.group,
        notes=study.notes,
        traits=_trait_tests(model, traits),
    )
    save_stress_model(model, out)
    with atomic(text) as draft:
        draft.write_text(report.text(), encoding="utf-8")
    plot_classes(model, plot)
    columns = study.table.columns
    write_table(
        columns.assign(
            spectrum_number=columns.index + 1, held_out=class_names(model.classes, held_out)
        ),
        rows,
    )
    return f"{report.text()}\nWrote {out}, {text.name}, {plot.name} and {rows.name}."


def _traits(table: SpectraFile, spad: str | None, lai: str | None) -> dict[str, Floats]:
    traits = {}
    if spad:
        traits["chlorophyll"] = chlorophyll_from_spad(measurements(table, spad, 0, 99.9))
    if lai:
        traits["LAI"] = measurements(table, lai, 0, 20)
    return traits


def _trait_tests(model: StressModel, traits: dict[str, Floats]) -> dict[str, pd.DataFrame]:
    if not traits:
        return {}
    tests = {"Traits between the classes (ANOVA)": class_differences(traits, model.samples.y)}
    if names := model.plan.feature_names:
        features = dict(zip(names, model.plan.features(model.samples.X).T, strict=True))
        tests["Features against the traits (Pearson)"] = trait_correlations(features, traits)
    return tests


def several(text: str, choices: Collection[str], what: str) -> tuple[str, ...]:
    """Names with commas between them; "none" is no name."""
    names = [] if text == "none" else text.split(",")
    return tuple(one_of(name.strip(), choices, what) for name in names)


def beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}.{ending}")


def compare(
    path: Path,
    design: Design,
    reading: Reading,
    *,
    indices: bool,
    classifiers: str | None,
    folds: int,
    progress: Progress,
) -> tuple[pd.DataFrame, list[str]]:
    """The table of scores, and notes."""
    names = several(
        classifiers or ("svm" if indices else "svm,knn,rf"), CLASSIFIERS, "a classifier"
    )
    study = open_study(path, design, reading)
    splits = hold_out(study.samples, folds, 0)
    if indices:
        table, skipped = compare_indices(study.samples, splits, names, progress)
    else:
        table, skipped = compare_preprocessings(study.samples, splits, names, progress)
    notes = [f"Ruled out: {', '.join(skipped)}."] if skipped else []
    return table.round(3), [*study.notes, *notes]
