"""Fit a stress model, score it on held-out spectra, and write it with its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from data_sources.spectra.collection import Collection, Reading
from data_sources.spectra.columns import categories, measurements
from data_sources.storage import atomic
from forecast.arrays import Floats
from forecast.errors import InputError
from forecast.progress import Progress
from forecast.spectra.auto import RECIPES
from forecast.spectra.evaluation import outer_folds, validate
from forecast.spectra.model import StressModel
from forecast.spectra.preprocess import STEPS
from forecast.spectra.recipes import PAPERS, Choices
from forecast.spectra.traits import chlorophyll_from_spad, class_differences, trait_correlations
from forecast.spectra.tuning import CLASSIFIERS
from jobs.outputs import require_writable
from jobs.spectra.options import beside, one_of, several
from jobs.spectra.predict import class_names
from jobs.spectra.study import Design, open_study
from reports.exports import write_table
from reports.spectra.pictures import plot_classes
from reports.spectra.saved import save_model
from reports.spectra.text import fit_report


@dataclass(frozen=True)
class Method:
    recipe: str = "auto"
    preprocess: str | None = None
    classifier: str | None = None
    folds: int = 5
    repeats: int = 1
    seed: int = 0
    jobs: int = 1

    def choices(self) -> Choices:
        one_of(self.recipe, RECIPES, "recipe")
        if self.classifier and self.recipe not in PAPERS:
            raise InputError(f"--classifier goes with a paper's recipe: {', '.join(PAPERS)}.")
        return Choices(
            several(self.preprocess, STEPS, "preprocessing") if self.preprocess else None,
            one_of(self.classifier, CLASSIFIERS, "classifier") if self.classifier else None,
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
    repeats = [outer_folds(samples, method.folds, method.seed + n) for n in range(method.repeats)]
    validation = validate(
        RECIPES[method.recipe], samples, choices, repeats, jobs=method.jobs, progress=progress
    )
    held_out = validation.predicted[0]
    model = StressModel(
        design.label, study.classes, samples, validation.plan, held_out, study.years
    )
    report = fit_report(
        model,
        validation,
        strata,
        recipe=method.recipe,
        group=design.group,
        notes=study.notes,
        traits=_trait_tests(model, traits),
    )
    save_model(model, out)
    with atomic(text) as draft:
        draft.write_text(report + "\n", encoding="utf-8")
    plot_classes(model, plot)
    columns = study.table.columns
    write_table(
        columns.assign(spectrum_number=columns.index + 1, held_out=class_names(model, held_out)),
        rows,
    )
    return f"{report}\n\nWrote {out}, {text.name}, {plot.name} and {rows.name}."


def _traits(table: Collection, spad: str | None, lai: str | None) -> dict[str, Floats]:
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
        features = dict(zip(names, model.plan.features(model.samples.spectra).T, strict=True))
        tests["Features against the traits (Pearson)"] = trait_correlations(features, traits)
    return tests
