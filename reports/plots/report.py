"""A trial's report: the PDF, and its maps and tables as files of their own."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.storage import publish, scratch
from forecast.plots.findings import Findings, Harvest
from forecast.plots.pipeline import BEST
from reports.exports import write_table
from reports.plots.pictures import (
    band_chart,
    class_colours,
    class_map,
    score_chart,
    write_plot_map,
    yield_map,
)
from reports.report import Report, missed_classes

FILES = (
    "scores.csv",
    "predictions.csv",
    "importance.csv",
    "yield-kept.csv",
    "yield-pairs.csv",
    "plot-map.geojson",
    "class-map.png",
    "yield-map.png",
    "report.pdf",
)
_FEATURES_SHOWN = 12
SYNTHETIC = "SYNTHETIC TRIAL: invented data, which says nothing about any real crop or about skill."


_MODEL_NAMES = {"svm": "SVM", "rf": "RF", "mlp": "MLP", BEST: "Best by search", "cnn": "3D-CNN"}


def write_report(findings: Findings, folder: Path) -> None:
    """Nothing is replaced until all is ready, and no file of an earlier report stays."""
    tables = {
        "scores": findings.scores,
        "predictions": findings.plots,
        "importance": findings.features,
    }
    if findings.harvest:
        tables |= {"yield-kept": findings.kept, "yield-pairs": findings.harvest.test.pairs}
    with scratch(folder) as work:
        for name, table in tables.items():
            write_table(table, work / f"{name}.csv")
        _report(findings, work).write_pdf(work / "report.pdf")
        for name in FILES:
            if (work / name).exists():
                publish(work / name, folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def _report(findings: Findings, work: Path) -> Report:
    """The maps are drawn into ``work`` on the way."""
    study, seen = findings.study, findings.study.measurements
    scores, tried = study.scores(findings.main_view), study.comparisons[findings.main_view].held_out
    colours = class_colours(study.classes, findings.ranked)
    report = Report("Disease grades from drone images", banner=SYNTHETIC * findings.synthetic)
    report.say(
        f"{findings.title}. {len(seen.ids)} plots, {(study.y >= 0).sum()} of them graded on the",
        f"ground. Images: {', '.join(seen.flights)}.",
    )
    report.verdict(scores, "plots")
    report.say(*missed_classes(scores, "plots"))
    report.say(
        testing(findings),
        "Scaling, components and settings were chosen without the held-out plots. The model is",
        "untested on other fields, seasons and cameras.",
    )
    if "cnn" in tried and len(tried) > 1:
        report.say(
            "The choice between the 3D-CNN and the search was made on the scores shown, which",
            "slightly flatters the winner.",
        )
    if findings.shapes is not None:
        write_plot_map(work / "plot-map.geojson", findings.shapes, findings.plots)
        surveyed = "Synthetic grades" if findings.synthetic else "Graded on the ground"
        panels = {surveyed: study.y, "Predicted": findings.grades[0]}
        class_map(work / "class-map.png", findings.shapes, colours, panels)
        report.heading("Where the disease is")
        report.figure(work / "class-map.png")
        report.say(
            "A graded plot is predicted by a model that never saw it. North is up.", small=True
        )
    report.heading("Right and wrong grades")
    report.confusion(scores, "plots")
    if findings.harvest:
        _add_yields(report, findings, findings.harvest, work)
    _add_models(report, findings)
    report.heading("Mean reflectance by class")
    report.figure(band_chart(study, colours.values()))
    _add_features(report, findings.features)
    report.heading("Saved models")
    report.bullets(f"{name}: {model}" for name, model in findings.grader.models.items())
    if findings.notes:
        report.heading("Gaps and assumptions")
        report.bullets(findings.notes)
    return report


def _add_yields(report: Report, findings: Findings, harvest: Harvest, work: Path) -> None:
    test, worst = harvest.test, findings.study.classes[-1]
    shown = partial(amount, like=test.mean)
    report.heading("Yield that acting at each flight could keep")
    report.say(yield_loss(findings.study.classes, harvest))
    rows = []
    for row in findings.kept.itertuples():
        kept = [shown(row.kept), row.note or f"{shown(row.low)} to {shown(row.high)}"]
        share = amount(100 * row.kept / test.mean, 100)
        rows.append([row.flight, f"{row.found} of {row.worst}", row.false_alarms, *kept, share])
    header = ["Flight", f"Class {worst} found", "False alarms", f"Kept, {harvest.unit}"]
    report.table([*header, "95% interval", "% of yield"], rows)
    report.say(
        f"Averaged over the whole area: the share of class {worst} that was found, times its share of",
        "the area, times its yield loss. This is a ceiling. It assumes that treatment prevents all",
        "of that loss, however late, and that disease alone caused it, not variety or soil. The",
        "interval treats plots as independent, so it is too narrow where disease comes in patches.",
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
        z = findings.plots["yield_z_in_class"].to_numpy()
        yield_map(work / "yield-map.png", findings.shapes, harvest.yields, z, harvest.unit)
        report.figure(work / "yield-map.png")


def _add_models(report: Report, findings: Findings) -> None:
    table, several = findings.scores, len(findings.study.comparisons) > 1
    report.heading("How early detection works" if several else "The models compared")
    if several:
        report.figure(score_chart(table.assign(model=table["model"].map(_MODEL_NAMES))))
    report.table(
        ["Images", "Model", "Plots", "Overall", "F1", *findings.study.classes],
        [
            [
                flight,
                _MODEL_NAMES[model],
                plots,
                f"{accuracy:.0%}",
                f"{f1:.2f}",
                *(f"{r:.0%}" for r in recalls),
            ]
            for flight, model, _, plots, accuracy, f1, _, *recalls in table.to_numpy()
        ],
        bold=np.flatnonzero(table["saved"]),
    )
    report.say(
        "Under each class is the share of its plots graded correctly. Bold rows score the saved models.",
        "“Best by search” chooses among the models above it without seeing the held-out plots, so "
        "it can score below one of them." * (BEST in set(table["model"])),
        small=True,
    )


def _add_features(report: Report, features: pd.DataFrame) -> None:
    report.heading("The most telling features")
    report.table(
        ["Feature", "Images", "Importance", "r with first component"],
        [
            (row.feature, row.flight, f"{row.importance:.1%}", amount(row.first_component, 10))
            for row in features.head(_FEATURES_SHOWN).itertuples()
        ],
    )
    report.say(
        "Importance is a random forest's mean decrease in impurity; features that are alike share it.",
        f"Textures hold {features['importance'][features['texture']].sum():.0%} in all.",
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


def yield_loss(classes: tuple[str, ...], harvest: Harvest) -> str:
    gap, unit = harvest.test.gap, harvest.unit
    value, low, high = (amount(v, harvest.test.mean) for v in (gap.value, gap.low, gap.high))
    if gap.low <= 0:
        return (
            f"This trial does not show that class {classes[-1]} yields less than {classes[0]}: "
            f"the 95% interval of its loss is {low} to {high} {unit}."
        )
    return (
        f"Plots graded {classes[-1]} yielded {value} {unit} less than those graded {classes[0]} "
        f"(95% interval {low} to {high}), and cover {harvest.test.worst_share:.0%} of the "
        "graded area."
    )
