"""Compare models on a graded trial, save the best and write the report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_sources.plots.flights import Imagery
from data_sources.plots.labels import Columns, Labels, read_labels
from data_sources.plots.names import some
from data_sources.tables.numbers import Mark
from forecast.errors import InputError, suggestion
from forecast.extras import require_extra
from forecast.plots.crops import CROP_SIZE
from forecast.plots.grader import Grader
from forecast.plots.importance import telling_features
from forecast.plots.measurements import Measurements
from forecast.plots.study import LEAST_PER_CLASS, UNKNOWN, assign_folds, compare
from forecast.plots.texture import MOST_LEVELS
from forecast.progress import Progress
from jobs.outputs import require_writable
from jobs.plots.measure import Source, measure, remarks, shared_features
from reports.plots.findings import Findings, Harvest
from reports.plots.folder import FILES, write_report
from reports.plots.saved import SavedGrader

MODELS = ("svm", "rf", "mlp", "cnn")
_LEAST_KG_HA = 300


@dataclass(frozen=True)
class Survey:
    """What the command line says of the table of grades."""

    path: Path
    columns: Columns
    classes: list[str] | None = None
    decimal: Mark | None = None
    yield_unit: str | None = None


@dataclass(frozen=True)
class Method:
    models: tuple[str, ...] = ("svm", "rf", "mlp")
    folds: int = 5
    seed: int = 0
    levels: int = MOST_LEVELS
    epochs: int = 30
    crop_size: int = CROP_SIZE


def fit(
    source: Source,
    survey: Survey,
    method: Method,
    out: Path,
    report: Path,
    progress: Progress,
    synthetic: bool = False,
) -> Findings:
    for name in method.models:
        if name not in MODELS:
            raise InputError(f"--models: {name!r} is no model. {suggestion(name, MODELS)}")
    if "cnn" in method.models:
        require_extra("cnn", "The 3D-CNN")
    if survey.columns.yields:
        require_extra("plots", "Comparing yields")
    imagery = source.open()
    inputs = [*imagery.files, source.polygons, survey.path]
    if report.resolve() == out.resolve():
        raise InputError(
            "--out and --report are the same. The model is a file, the report a folder."
        )
    require_writable([out, *(report / name for name in FILES)], inputs)
    labels = read_labels(survey.path, survey.columns, imagery.ids, survey.classes, survey.decimal)
    _require_examples(labels)
    harvest = _harvest(labels, imagery, survey.yield_unit)

    features = shared_features(imagery, method.levels)
    crop_size = method.crop_size if "cnn" in method.models else None
    seen = measure(imagery, features, source.resolution, source.least_cover, progress, crop_size)
    y = np.where(np.isfinite(seen.values[..., 0]).any(axis=0), labels.y, UNKNOWN)
    centres = None if imagery.shapes is None else imagery.shapes.centroid.get_coordinates().values
    fold = assign_folds(y, labels.groups, centres, method.folds, method.seed)
    study = compare(seen, labels.classes, labels.y, fold, method.models, method.epochs, progress)

    grader, first = Grader.of(study), imagery.flights[0]
    scale = (first.dtype, source.scale) if source.scale else None
    SavedGrader(grader, labels.ranked, imagery.encoding.bands, scale, source.inset, synthetic).save(
        out
    )
    findings = Findings(
        title=f"Column “{survey.columns.label}” of {survey.path.name}",
        study=study,
        grader=grader,
        ranked=labels.ranked,
        held_out=_held_out(survey.columns.group, centres is not None),
        features=telling_features(study),
        shapes=imagery.shapes,
        harvest=harvest,
        notes=remarks(imagery, seen) + _joins(labels, seen),
        synthetic=synthetic,
    )
    write_report(findings, report)
    return findings


def _require_examples(labels: Labels) -> None:
    for number, name in enumerate(labels.classes):
        if (count := np.sum(labels.y == number)) < LEAST_PER_CLASS:
            raise InputError(
                f"Class {name!r} has too few plots: {count}, and a model needs "
                f"{LEAST_PER_CLASS}. Correct its spelling, merge it with another or grade more."
            )


def _harvest(labels: Labels, imagery: Imagery, unit: str | None) -> Harvest | None:
    if labels.yields is None:
        return None
    from forecast.plots.yields import compare_yields

    graded = labels.y != UNKNOWN
    areas = imagery.shapes.area.to_numpy() if imagery.mosaics else np.ones(len(graded))
    test = compare_yields(labels.classes, labels.y[graded], labels.yields[graded], areas[graded])
    if unit is None and test.mean < _LEAST_KG_HA:
        raise InputError(
            f"The mean yield is {test.mean:.3g}, too little for kg/ha. Give its unit, such as "
            "--yield-unit t/ha, or --decimal , if the dots in the table mark thousands."
        )
    return Harvest(labels.yields, unit or "kg/ha", test)


def _held_out(group: str | None, placed: bool) -> str | None:
    return f"whole groups of {group}" if group else "blocks of the field" if placed else None


def _joins(labels: Labels, seen: Measurements) -> list[str]:
    ungraded = [seen.ids[plot] for plot in np.flatnonzero(labels.y == UNKNOWN)]
    cases = {"In the table but not in the images": labels.strays, "Without a grade": ungraded}
    return [f"{case} ({len(plots)}): {some(plots)}." for case, plots in cases.items() if plots]
