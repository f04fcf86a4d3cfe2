"""The report of a trial: its tables, its maps of plots, and its charts flight by flight."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from data_sources.storage import publish, scratch
from forecast.arrays import Floats, Ints, mean_of_known
from forecast.plots.findings import Findings, Harvest
from forecast.plots.pipeline import BEST
from forecast.plots.study import Study
from reports.drawing import literal, open_frame, outline, save_figure, scale_bar
from reports.exports import write_table
from reports.palette import INK, RISK
from reports.report import Report, missed_classes

_NO_DATA = RISK["no_data"]
_DANGER = LinearSegmentedColormap.from_list(
    "danger", [RISK[level].colour for level in ("low", "moderate", "high")]
)


def class_colours(classes: tuple[str, ...], ranked: bool) -> dict[str, Any]:
    """Ranked classes darken with danger. Others get colours that suggest no order."""
    count = len(classes)
    colours = _DANGER(np.linspace(0, 1, count)) if ranked else colormaps["Set3"](np.arange(count))
    return dict(zip(classes, colours, strict=True))


def write_plot_map(path: Path, shapes: gpd.GeoSeries, table: pd.DataFrame) -> None:
    outlines = shapes.to_crs(4326).orient_polygons().to_numpy()
    plots = gpd.GeoDataFrame(table, geometry=outlines, crs=4326)
    path.write_text(plots.to_json(drop_id=True), encoding="utf-8")


def class_map(
    path: Path, shapes: gpd.GeoSeries, classes: Mapping[str, Any], panels: Mapping[str, Ints]
) -> None:
    """``classes`` gives each class's colour, and a panel each plot's class by number."""
    colours = list(classes.values())
    figure, each = _panels(shapes, list(panels))
    for axes, codes in zip(each, panels.values(), strict=True):
        _draw(axes, shapes, codes >= 0).set_facecolor([colours[c] for c in codes[codes >= 0]])
    handles = [Patch(facecolor=colour, edgecolor=INK, linewidth=0.4) for colour in colours]
    labels = [literal(name) for name in classes]
    if any((codes < 0).any() for codes in panels.values()):
        handles.append(Patch(facecolor=_NO_DATA.colour, edgecolor=INK, hatch="xxxx", linewidth=0.4))
        labels.append("no grade")
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False, fontsize=7.5)
    save_figure(figure, path, dpi=220, tight=True)


def yield_map(path: Path, shapes: gpd.GeoSeries, yields: Floats, z: Floats, unit: str) -> None:
    """Yield, and yield against the plot's own class. Low is dark in both."""
    figure, each = _panels(shapes, [f"Yield, {unit}", "Standard deviations from its class's mean"])
    styles: list[dict[str, Any]] = [{"cmap": "YlGnBu_r"}, {"cmap": "RdBu", "clim": (-3, 3)}]
    for axes, values, style in zip(each, (yields, z), styles, strict=True):
        drawn = _draw(axes, shapes, np.isfinite(values))
        drawn.set(array=values[np.isfinite(values)], **style)
        bar = figure.colorbar(drawn, ax=axes, location="bottom", shrink=0.7, aspect=30, pad=0.02)
        bar.ax.tick_params(labelsize=7.5, length=2)
    save_figure(figure, path, dpi=220, tight=True)


def _panels(shapes: gpd.GeoSeries, titles: list[str]) -> tuple[Figure, list[Axes]]:
    west, south, east, north = shapes.total_bounds
    width, length = east - west, north - south
    margin = 0.05 * max(width, length)
    height = min(7.1 / len(titles) * (length + 2 * margin) / width, 3.6) + 0.55
    figure = Figure(figsize=(7.1, height), layout="constrained")
    each = list(figure.subplots(1, len(titles), squeeze=False)[0])
    bar = scale_bar(width / 3)
    for axes, title in zip(each, titles, strict=True):
        axes.set_title(literal(title), loc="left", size=8, pad=2)
        axes.plot([west, west + bar], [south - margin] * 2, color=INK, linewidth=1.5)
        axes.text(west + 1.1 * bar, south - margin, f"{bar:g} m", size=6.5, va="center")
        axes.set(aspect="equal", xlim=(west - margin / 5, east + margin / 5))
        axes.set_ylim(south - 1.6 * margin, north + margin / 5)
        axes.set_axis_off()
    return figure, each


def _draw(axes: Axes, shapes: gpd.GeoSeries, known: Any) -> PathCollection:
    """Hatch the plots that are not known, and return the others, to be coloured."""

    def collection(chosen: gpd.GeoSeries, **style: Any) -> PathCollection:
        drawn = PathCollection([*map(outline, chosen)], edgecolor=INK, linewidth=0.25, **style)
        axes.add_collection(drawn, autolim=False)
        return drawn

    collection(shapes[~known], facecolor=_NO_DATA.colour, hatch="xxxxxx", hatch_linewidth=0.3)
    return collection(shapes[known])


def score_chart(scores: pd.DataFrame) -> Figure:
    """The last flight named is all flights together, which stands apart from the lines."""
    figure = Figure(figsize=(7.1, 2.1), layout="constrained")
    panels = {"accuracy": "Overall accuracy", "f1": "F1, mean of the classes"}
    for axes, (column, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        lines = {}
        for (model, rows), marker in zip(
            scores.groupby("model", sort=False), "os^Dv", strict=False
        ):
            values = rows[column].to_numpy()
            (lines[model],) = axes.plot(values[:-1], marker=marker, ms=3.5, linewidth=1)
            axes.plot(len(values) - 1, values[-1], marker, ms=3.5, color=axes.lines[-1].get_color())
        axes.set_ylim(0, 1.03)
        _finish(axes, title, list(scores["flight"].unique()))
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, fontsize=7.5)
    return figure


def band_chart(study: Study, colours: Collection[Any]) -> Figure:
    """Each class's mean reflectance, with a panel for each flight."""
    seen, bands = study.measurements, study.measurements.features.bands
    rows = -(-len(seen.flights) // 4)
    figure = Figure(figsize=(7.1, 0.3 + 1.6 * rows), layout="constrained")
    panels = figure.subplots(
        rows, -(-len(seen.flights) // rows), sharey=True, squeeze=False
    ).ravel()
    edge = [withStroke(linewidth=2.1, foreground=INK)]
    for axes, flight, values in zip(panels, seen.flights, seen.values, strict=False):
        for number, colour in enumerate(colours):
            means = mean_of_known(values[study.y == number, : len(bands)])
            axes.plot(means, color=colour, marker=".", linewidth=1.5, path_effects=edge)
        _finish(axes, flight, [band.replace("_", " ") for band in bands])
    for unused in panels[len(seen.flights) :]:
        unused.set_axis_off()
    labels = [literal(name) for name in study.classes]
    figure.legend(
        panels[0].lines, labels, loc="outside lower center", ncols=6, frameon=False, fontsize=7.5
    )
    return figure


def _finish(axes: Axes, title: str, ticks: list[str]) -> None:
    axes.set_title(literal(title), loc="left", size=8, pad=2)
    axes.set_xticks(
        np.arange(len(ticks)), [literal(t[:20]) for t in ticks], rotation=25, ha="right"
    )
    open_frame(axes, 7)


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
        f"Averaged over the whole area: the share of class {worst} that was found, times its",
        "share of the area, times its yield loss. This is a ceiling.",
        "It assumes that treatment prevents all",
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
        "Under each class is the share of its plots graded correctly.",
        "Bold rows score the saved models.",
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
        "Importance is a random forest's mean decrease in impurity;",
        "features that are alike share it.",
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
