"""Compare preprocessings, or single indices, on a labelled table."""

from pathlib import Path

import pandas as pd

from data_sources.spectra.collection import Reading
from forecast.progress import Progress
from forecast.spectra.comparison import compare_indices, compare_preprocessings
from forecast.spectra.evaluation import outer_folds
from forecast.spectra.tuning import CLASSIFIERS
from jobs.spectra.options import several
from jobs.spectra.study import Design, open_study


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
    names = several(classifiers or ("svm" if indices else "svm,knn,rf"), CLASSIFIERS, "classifier")
    study = open_study(path, design, reading)
    splits = outer_folds(study.samples, folds, 0)
    if indices:
        table, skipped = compare_indices(study.samples, study.classes, splits, names, progress)
    else:
        table, skipped = compare_preprocessings(study.samples, splits, names, progress)
    notes = [f"Ruled out: {', '.join(skipped)}."] if skipped else []
    return table.round(3), [*study.notes, *notes]
