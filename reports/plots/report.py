"""The report of a trial: a PDF, with its tables as CSV and its charts as SVG."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from data_sources.storage import publish, scratch
from forecast.arrays import mean_of_known, percent
from forecast.detection.plots.findings import Findings
from forecast.detection.plots.pipeline import BEST
from forecast.detection.plots.study import principal_components
from forecast.detection.plots.yields import Harvest, YieldLine, YieldTest
from reports.answers import (
    add_held_out,
    beyond_note,
    decision,
    in_thirds,
    roc_table,
    skill_chart,
    stamped,
    warning,
    with_verdict,
)
from reports.drawing import save_figure
from reports.drift import add_drift, drift_line
from reports.exports import write_table
from reports.plots import charts
from reports.plots.maps import class_colours, label_map, level_colours, write_plot_map, yield_map
from reports.plots.tables import has_levels, predictions, study_table
from reports.report import Report, missed_classes

_TABLES = (
    *("scores", "predictions", "progress", "roc", "importance", "bands"),
    *("pca-variance", "pca-scores", "yield-kept", "yield-pairs"),
)
_CHARTS = ("scores", "skill", "progress", "bands", "pca", "yield-kept")
FILES = (
    *(f"{name}.csv" for name in _TABLES),
    *(f"{name}.svg" for name in _CHARTS),
    *("plot-map.geojson", "class-map.png", "yield-map.png", "report.pdf"),
)
_FEATURES_SHOWN = 12
SYNTHETIC = "SYNTHETIC TRIAL: invented data, which says nothing about any real crop or about skill."

_MODEL_NAMES = {
    **{name: name.upper() for name in ("svm", "rf", "mlp", "pls")},
    **{"ridge": "Ridge", "cars": "CARS and PLS", BEST: "Best by search", "cnn": "3D-CNN"},
}


class _Draft(Report):
    """A report whose tables and charts are also files in ``work``, each with the verdict."""

    def __init__(self, findings: Findings, work: Path) -> None:
        self.scores, self.work = findings.study.scores(findings.main_view), work
        banner = " ".join(filter(None, [warning(self.scores), SYNTHETIC * findings.synthetic]))
        what = "Disease grades" if findings.study.classes else "Amounts"
        super().__init__(f"{what} from drone images", banner)

    def csv(self, name: str, table: pd.DataFrame) -> None:
        write_table(with_verdict(table, self.scores), self.work / f"{name}.csv")

    def chart(self, name: str, figure: Figure) -> None:
        save_figure(stamped(figure, warning(self.scores)), self.work / f"{name}.svg", dpi=200)
        self.figure(self.work / f"{name}.svg")


def write_report(findings: Findings, folder: Path) -> None:
    """Nothing is replaced until all is ready, and no file of an earlier report stays."""
    with scratch(folder) as work:
        _report(findings, work).write_pdf(work / "report.pdf")
        for name in FILES:
            if (work / name).exists():
                publish(work / name, folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def _report(findings: Findings, work: Path) -> Report:
    """The other files are written into ``work`` on the way."""
    study, seen, report = findings.study, findings.flown, _Draft(findings, work)
    main, plots = study.main, predictions(findings)
    rated = len(np.unique(main.graded.X % len(seen.ids)))
    report.csv("predictions", plots)
    report.say(
        f"{findings.title}. {len(seen.ids)} plots, {rated} of them rated on the ground and seen.",
        f"Images: {', '.join(seen.flights)}.",
    )
    report.verdict(report.scores, scored(findings))
    report.say(*drift_line(findings.drift_test), *missed_classes(report.scores, "plots"))
    report.say(
        testing(findings),
        "Scaling, components and settings were chosen without the held-out plots. The model is",
        "untested on other fields, seasons and cameras.",
    )
    if "cnn" in main.held_out and len(main.held_out) > 1:
        report.say(
            "The choice between the 3D-CNN and the search was made on the scores shown, which",
            "slightly flatters the winner.",
        )
    if findings.shapes is not None:
        _add_map(report, findings, plots)
    report.heading("Held-out scores")
    add_held_out(report, report.scores, main.graded, scored(findings))
    report.chart("skill", skill_chart(main.graded, main.held_out[main.chosen]))
    if study.classes:
        report.csv("roc", roc_table(main.graded, main.held_out[main.chosen]).round(4))
    add_drift(report, findings.drift_test, scored(findings))
    if findings.dated:
        _add_progress(report, findings)
    if harvest := findings.harvest:
        if isinstance(harvest.test, YieldLine):
            _add_yield_line(report, harvest.test, harvest.unit)
        else:
            _add_yields(report, findings, harvest, harvest.test, plots)
    _add_models(report, findings)
    _add_colours(report, findings)
    _add_features(report, findings.features)
    report.heading("Saved models")
    report.bullets(f"{name}: {model}" for name, model in findings.grader.models.items())
    report.bullets(decision(main.calibration, study.classes))
    answers = findings.answers
    if notes := findings.notes + beyond_note(answers.beyond.sum(), len(answers.beyond), "plots"):
        report.heading("Gaps and assumptions")
        report.bullets(notes)
    return report


def scored(findings: Findings) -> str:
    """What the rows of the scores are."""
    return "ratings" if findings.dated else "plots"


def _add_map(report: _Draft, findings: Findings, plots: pd.DataFrame) -> None:
    study, answers = findings.study, findings.answers[findings.last]
    write_plot_map(report.work / "plot-map.geojson", findings.shapes, plots)
    surveyed = "Synthetic ratings" if findings.synthetic else "Rated on the ground"
    label_map(
        report.work / "class-map.png",
        findings.shapes,
        {surveyed: study.y[findings.last], "Predicted": answers.predicted},
        study.main.graded,
        ranked=findings.ranked,
        beyond=answers.beyond,
        words=warning(report.scores),
    )
    when = f", on {findings.flown.flights[-1]}" * findings.dated
    report.heading(("Where the disease is" if study.classes else "The plots") + when)
    report.figure(report.work / "class-map.png")
    report.say("A rated plot is predicted by a model that never saw it. North is up.", small=True)


def _add_progress(report: _Draft, findings: Findings) -> None:
    study = findings.study
    report.csv("progress", study_table(findings))
    if has_levels(study.main.graded):
        panels = {"Rated": study.y, "Predicted": findings.answers.predicted}
        report.heading("Progress over the flights")
        report.chart(
            "progress", charts.progress_chart(findings.flown.flights, panels, study.classes)
        )
        report.say("predictions.csv has the area under each plot's curve (AUDPC).", small=True)


def _add_colours(report: _Draft, findings: Findings) -> None:
    """The paper's Figures 6 and 7."""
    study, seen, rows = findings.study, findings.flown, in_thirds(findings.study.main.graded)
    colours = class_colours(rows.classes, findings.ranked)
    if not study.classes:
        colours = level_colours(rows.classes)
    bands, means = seen.features.optical, []
    for number, (flight, values) in enumerate(zip(seen.flights, seen.values, strict=True)):
        here = rows[rows.occasions == number] if findings.dated else rows
        for code, name in enumerate(rows.classes):
            members = here.X[here.y == code] % len(seen.ids)
            means.append([flight, name, *mean_of_known(values[members, : len(bands)])])
    if bands:
        report.heading("Mean reflectance by class" if study.classes else "Mean reflectance")
        report.csv("bands", table := pd.DataFrame(means, columns=["flight", "class", *bands]))
        report.chart("bands", charts.band_chart(table, colours))
    variance, places = principal_components(study)
    plots = study_table(findings).iloc[rows.X].filter(["id", "flight", "surveyed"])
    report.heading("Principal components of all the features")
    report.csv("pca-variance", variance)
    report.csv("pca-scores", plots.assign(**{f"pc{n}": pc for n, pc in enumerate(places.T, 1)}))
    report.chart("pca", charts.component_chart(variance, places, rows.y, colours))


def _add_yield_line(report: Report, line: YieldLine, unit: str) -> None:
    value, low, high = (f"{each:.3g}" for each in line.slope)
    report.heading("Yield")
    report.say(
        f"Over {line.plots} plots, yield changes by {value} {unit} for each unit of the last",
        f"rating (95% interval {low} to {high}). That line explains {percent(line.r2)} of its",
        "variation. The interval treats plots as independent, and soil may cause some of it.",
    )


def _add_yields(
    report: _Draft, findings: Findings, harvest: Harvest, test: YieldTest, plots: pd.DataFrame
) -> None:
    shown, kept = partial(amount, like=test.mean), findings.kept
    report.csv("yield-kept", kept)
    report.csv("yield-pairs", test.pairs)
    report.heading("Yield that acting at each flight could keep")
    report.say(*yield_losses(findings.study.classes, test, harvest.unit))
    rows = []
    for row in kept.itertuples():
        found = [shown(row.kept), row.note or f"{shown(row.low)} to {shown(row.high)}"]
        share = amount(100 * row.kept / test.mean, 100)
        rows.append([row.flight, f"{row.found} of {row.diseased}", row.false_alarms, *found, share])
    header = ["Flight", "Diseased plots found", "False alarms", f"Kept, {harvest.unit}"]
    report.table([*header, "95% interval", "% of yield"], rows)
    if len(kept) > 1:
        report.chart("yield-kept", charts.kept_chart(kept, harvest.unit))
    report.say(
        "Averaged over the whole area, and summed over the diseased classes: the share of the",
        "class that was given any diseased grade, times its share of the area, times its yield",
        "loss. This is a ceiling. It assumes that treatment prevents all of that loss, however",
        "late, and that disease alone caused it, not variety or soil. The interval treats plots",
        "as independent, so it is too narrow where disease comes in patches.",
        small=True,
    )
    report.heading(f"Yield by class, {harvest.unit}")
    report.table(
        ["Class", "Plots", "Mean", "SD"],
        [
            (name, int(n), shown(mean), shown(sd))
            for name, n, mean, sd in test.by_class.itertuples()
        ],
    )
    report.table(
        ["Tukey's test", "Difference", "95% interval", "p"],
        [
            (f"{second} − {first}", shown(gap), f"{shown(low)} to {shown(high)}", p_value(p))
            for first, second, gap, low, high, p in test.pairs.to_numpy()
        ],
    )
    equals = "= " if test.p >= 0.001 else ""
    report.say(f"One-way ANOVA: F = {test.f:.2f}, p {equals}{p_value(test.p)}.", small=True)
    if findings.shapes is not None:
        z = plots["yield_z_in_class"].to_numpy()
        yield_map(report.work / "yield-map.png", findings.shapes, harvest.yields, z, harvest.unit)
        report.figure(report.work / "yield-map.png")


def _add_models(report: _Draft, findings: Findings) -> None:
    table, classes, several = findings.scores, findings.study.classes, len(findings.tests) > 1
    report.csv("scores", table)
    report.heading("How early detection works" if several else "The models compared")
    table = table.assign(model=table["model"].map(_MODEL_NAMES))
    if several:
        report.chart("scores", charts.score_chart(table))
    forms: dict[str, tuple[str, Callable[[float], str]]] = {
        "r2": ("R²", "{:.2f}".format),
        "rmse": ("RMSE", "{:.3g}".format),
        "bias": ("Bias", "{:.2g}".format),
    }
    if classes:
        forms = {"accuracy": ("Overall", percent), "f1": ("F1", "{:.2f}".format)}
        forms |= {f"accuracy_{name}": (name, percent) for name in classes}
    report.table(
        ["Images", "Model", "Plots", *(title for title, _ in forms.values()), "Skill"],
        [
            [
                *row[["flight", "model", "plots"]],
                *("–" if np.isnan(row[c]) else write(row[c]) for c, (_, write) in forms.items()),
                row["skill"],
            ]
            for _, row in table.iterrows()
        ],
        bold=np.flatnonzero(table["saved"]),
    )
    report.say(
        "Under each class is the share of its plots graded correctly." * bool(classes),
        "Bold rows score the saved models.",
        "“Best by search” chooses among the models above it without seeing the held-out plots, so "
        "it can score below one of them." * (BEST in findings.study.main.held_out),
        small=True,
    )


def _add_features(report: _Draft, features: pd.DataFrame) -> None:
    report.csv("importance", features)
    report.heading("The most telling features")
    report.table(
        ["Feature", "Images", "Importance", "r with first component"],
        [
            (row.feature, row.flight, percent(row.importance, 1), amount(row.first_component, 10))
            for row in features.head(_FEATURES_SHOWN).itertuples()
        ],
    )
    report.say(
        "Importance is a random forest's mean decrease in impurity;",
        "features that are alike share it.",
        f"Textures hold {percent(features['importance'][features['texture']].sum())} in all.",
        "In their names, d is the distance in pixels and a the angle.",
        small=True,
    )


def amount(value: float, like: float) -> str:
    """With the decimals that suit yields of that size, be they kg/ha or t/ha."""
    decimals = int(np.clip(3 - np.floor(np.log10(max(like, 1e-3))), 0, 4))
    return f"{value:z,.{decimals}f}".replace("-", "−") if np.isfinite(value) else "–"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def testing(findings: Findings) -> str:
    folds = findings.study.fold.max() + 1
    if findings.held_out:
        return f"Scores come from {folds} folds that hold out {findings.held_out}."
    return (
        f"Scores come from {folds} folds of chips dealt at random, which flatters them if chips "
        "share a plot or are neighbours. A group column holds out whole plots or fields."
    )


def yield_losses(classes: tuple[str, ...], test: YieldTest, unit: str) -> list[str]:
    """A sentence on each diseased class."""
    sentences = []
    for name, loss, share in zip(classes[1:], test.losses, test.shares[1:], strict=True):
        value, low, high = (amount(each, test.mean) for each in loss)
        sentences.append(
            f"Plots graded {name} yielded {value} {unit} less than those graded {classes[0]} "
            f"(95% interval {low} to {high}), and cover {percent(share)} of the graded area."
            if loss.low > 0
            else f"This trial does not show that class {name} yields less than {classes[0]}: "
            f"the 95% interval of its loss is {low} to {high} {unit}."
        )
    return sentences
