"""The training step on any table of factors, and its predictions."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from data_sources.factor_tables import open_table, read_factor_table, read_values
from data_sources.tables.table import Layout
from forecast.arrays import percent
from forecast.diseases.head_blight import US_HUMIDITY
from forecast.errors import InputError, one_of, reworded, some
from forecast.learning.labelled import left_out_sentences
from forecast.progress import Progress
from forecast.risk.classes import risk_names
from forecast.risk.trained import MODELS
from forecast.training.table_model import TableModel
from jobs.outputs import require_writable
from reports.exports import with_results, write_table
from reports.models import read_model, write_model

if TYPE_CHECKING:
    from reports.report import Report


def fit_table(
    path: Path,
    out: Path,
    layout: Layout,
    progress: Progress,
    *,
    label: str,
    group: str | None,
    positive: str | None,
    ignore: list[str],
    model: str,
    humidity: str | None,
) -> tuple["Report", Path]:
    """Save the model as ``out``. Returns the report, and where its PDF is."""
    # scikit-learn and matplotlib are slow to import, and predicting needs neither.
    from forecast.learning.evaluation import evaluate, require_enough
    from reports.report import Report
    from reports.training import add_evaluation

    one_of(model, MODELS, "a model for --model")
    require_writable([out, pdf := out.with_name(f"{out.stem}-report.pdf")], [path])
    table = read_factor_table(path, label, group, positive, ignore, layout)
    X = table.rows.X
    with reworded(f"{path}:"):
        require_enough(table.rows.y, table.left_out)
    if model in table.barred:
        raise InputError(f"{model} may have been fitted to the rows of {path}. Choose another.")
    roles = table.roles({US_HUMIDITY.factors[0].name: humidity} if humidity else {})
    if humidity and US_HUMIDITY.name not in roles.published:
        raise InputError(
            f"{path}: --humidity needs a numeric column {humidity!r}, and one of resistance."
        )
    gaps = np.isnan(X)
    X = np.where(gaps, np.nanmean(X, axis=0), X)
    evaluation = evaluate(replace(table.rows, X=X), roles, model, progress, fewest_groups=3)
    fitted = TableModel.of(
        (label, table.positive), table.columns, X, evaluation.model, evaluation.thresholds
    )

    report = Report(f"{path.name}: the chance that {label} is {table.positive}")
    report.say(
        f"{len(X)} rows, of which {percent(table.rows.y.mean())} are positive, and "
        f"{X.shape[1]} factors.",
        *left_out_sentences(table.left_out),
        f"{gaps.sum()} missing values were set to their column's mean." * bool(gaps.any()),
        *_skipped_sentences(table.skipped),
        "The column disease names no built-in disease, so weather may push the risk either way."
        * (table.disease is not None and not table.disease.key),
        *(
            f"{name} did not compete: it may have been fitted to these rows."
            for name in table.barred
        ),
        "Without --group, rows that share a season or site leak between folds." * (group is None),
    )
    weights = dict(
        zip((column.label for column in fitted.columns), fitted.weights.tolist(), strict=True)
    )
    add_evaluation(report, evaluation, "group" if group else "row", weights)
    write_model(out, fitted)
    report.write_pdf(pdf)
    return report, pdf


def _skipped_sentences(skipped: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        by_reason.setdefault(reason, []).append(repr(name))
    return [
        f"{some(names, 12)} {'is' if len(names) == 1 else 'are'} not used: {reason}."
        for reason, names in by_reason.items()
    ]


def predict_table(model_file: Path, path: Path, out: Path, layout: Layout) -> int:
    """Copy the table with ``probability`` and ``risk``. Returns how many rows lack too much."""
    require_writable([out], [model_file, path])
    model = read_model(model_file, TableModel)
    table = open_table(path, dict.fromkeys(column.source for column in model.columns), layout)
    chance = model.probability(read_values(table, model.columns))
    added = {"probability": chance, "risk": risk_names(chance, model.thresholds)}
    write_table(with_results(table.as_typed(), pd.DataFrame(added, table.lines)), out)
    return int(np.isnan(chance).sum())
