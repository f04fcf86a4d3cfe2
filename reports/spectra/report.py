"""What the commands on spectra report: scores in words, class spectra, and a cube's map."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from data_sources.storage.geotiff import geotiff_writer
from forecast.arrays import Ints
from forecast.learning.labelled import Labelled
from forecast.learning.scores import Scores
from forecast.spectra.detector import Plan
from forecast.spectra.indices import NARROWBAND
from forecast.spectra.maps import ClassMap
from forecast.spectra.model import StressModel, Validation
from forecast.spectra.preprocess import TRIMS, preprocess
from forecast.spectra.spectra import Spectra, describe, runs
from reports.drawing import literal, save_figure
from reports.report import Report, missed_classes, verdict


def cautions(scores: Scores) -> list[str]:
    """What someone must know before acting on a model that scored so."""
    return [verdict(scores, "spectra")] * (not scores.skilful) + missed_classes(scores, "spectra")


def fit_report(
    model: StressModel,
    validation: Validation,
    by: pd.DataFrame,
    *,
    recipe: str,
    group: str | None,
    notes: Sequence[str],
    traits: Mapping[str, pd.DataFrame],
) -> Report:
    """``by`` has the columns to give accuracy by, and ``traits`` further tables by their title."""
    report = Report(f"{model.label} from {len(model.samples)} spectra, by {recipe}")
    report.bullets(notes)
    report.heading("Held-out scores")
    repeats = len(validation.predicted)
    folds = len(validation.fold_plans) // repeats
    report.say(
        f"{folds} folds, each holding out whole values of {group}."
        if group
        else f"{folds} random folds. If several spectra come from one plant, plot or day, these "
        "scores are too high: set --group.",
        "Every choice was made again without the held-out fold.",
    )
    add_scores(report, model.scores, model.samples, model.held_out, by)
    if repeats > 1:
        accuracy = (validation.predicted == model.samples.y).mean(axis=1)
        report.say(
            f"Over {repeats} repeats, of which the first is above, OA "
            f"averages {accuracy.mean():.3f}",
            f"and runs from {accuracy.min():.3f} to {accuracy.max():.3f}.",
        )
    report.heading("The saved model")
    report.bullets(_choices(model, validation))
    if model.plan.skipped:
        report.heading("Ruled out")
        report.bullets(model.plan.skipped)
    for title, table in traits.items():
        report.heading(title)
        report.table(list(table.columns), table.to_numpy(object))
    return report


def score_report(
    model: StressModel,
    rows: Labelled[Spectra],
    predicted: Ints,
    by: pd.DataFrame,
    notes: Sequence[str],
) -> Report:
    """A saved model's scores on spectra that it was not fitted to."""
    report = Report(f"{model.label}: a saved {model.plan.recipe} model on {len(rows)} spectra")
    report.bullets(notes)
    add_scores(report, Scores.of_classes(rows, predicted), rows, predicted, by)
    report.say(
        f"When it was fitted, the model's held-out OA was {model.scores.accuracy.value:.3f}."
    )
    return report


def add_scores(
    report: Report, scores: Scores, rows: Labelled[Spectra], predicted: Ints, by: pd.DataFrame
) -> None:
    """A spectrum that the model declined counts as wrong."""
    report.verdict(scores, "spectra")
    report.say(*missed_classes(scores, "spectra"))
    named = {"Overall accuracy (OA)": scores.accuracy, "Kappa": scores.kappa, "Mean F1": scores.f1}
    lines = [
        f"{name}: {value:.3f} (95%: {low:.3f}–{high:.3f})"
        for name, (value, low, high) in named.items()
    ]
    report.bullets([*lines, f"Largest class: {np.bincount(rows.y).max() / len(rows):.3f}"])
    report.confusion(scores, "spectra")
    right, codes = predicted == rows.y, range(len(rows.classes))
    for column, cells in by.items():
        table = []
        for value in sorted(set(cells)):
            here = (cells == value).to_numpy()
            found = pd.Series(right[here]).groupby(rows.y[here]).mean().reindex(codes)
            table.append([value or "(empty)", here.sum(), right[here].mean(), *found])
        report.say(f"Accuracy by {column}:")
        report.table([column, "Spectra", "OA", *(f"{name} found" for name in rows.classes)], table)


def _classifier(plan: Plan) -> str:
    settings = ", ".join(f"{name} = {value:.4g}" for name, value in plan.settings.items())
    steps = ", ".join(plan.steps) or "no preprocessing"
    return f"{plan.classifier}{settings and f' ({settings})'} after {steps}"


def _choices(model: StressModel, validation: Validation) -> list[str]:
    plan, folds = model.plan, validation.fold_plans
    chosen = Counter(name for each in folds for name in each.feature_names)
    features = ", ".join(f"{name} ({chosen[name]})" for name in plan.feature_names)
    recipes = Counter(each.recipe for each in folds)
    return [
        f"Recipe: {plan.recipe}; the folds chose "
        + ", ".join(f"{name} ({times})" for name, times in recipes.most_common()),
        f"Wavelengths needed: {describe(model.detector.nm)}",
        *(f"{stage}: {result}" for stage, result in plan.trail.items()),
        f"Features, and how many of {len(folds)} folds chose each: {features}"
        if features
        else "Features: every band",
        *[f"Designed index: {plan.designed}"] * bool(plan.designed),
        f"Classifier: {_classifier(plan)}",
        *(f"Also votes: {_classifier(second)}" for second in plan.seconds),
    ]


# Told apart with any colour vision. None is green or red, which would suggest safe or diseased.
_COLOURS = ("#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442", "#332288")

_NOT_A_CLASS = ("#1c2430", "#c4c8ce", "#ffffff")  # unfamiliar, soil or water, no data


def class_colours(count: int) -> list[str]:
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    return [to_hex(colour) for colour in colormaps["turbo"](np.linspace(0, 1, count))]


def _short(text: str) -> str:
    return literal(text[:60])


def _index_bands(plan: Plan) -> list[float]:
    names = {band for name in plan.indices for band in NARROWBAND[name].bands}
    nm = [float(end) for name in names for end in name[1:].split("_")]
    index = plan.designed
    return nm + ([index.nir_nm, index.red_nm, index.edge_nm] if index else [])


def plot_classes(model: StressModel, path: Path) -> None:
    """Each class's mean and spread, and its departure from the others as the model sees it."""
    plan, samples = model.plan, model.samples
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    seen, colours = preprocess(samples.X, plan.steps), class_colours(len(model.classes))
    spread = np.nanstd(seen.values, axis=0).clip(min=1e-12)
    departure = (seen.values - np.nanmean(seen.values, axis=0)) / spread
    legend = {}
    for code, (name, colour) in enumerate(zip(model.classes, colours, strict=True)):
        members = samples.y == code
        legend[Patch(color=colour)] = f"{_short(name)} ({members.sum()})"
        for run in runs(samples.X.nm):
            nm, values = samples.X.nm[run], samples.X.values[members, run]
            top.plot(nm, values.mean(axis=0), color=colour)
            top.fill_between(
                nm, *np.percentile(values, [10, 90], 0), color=colour, alpha=0.15, lw=0
            )
        for run in runs(seen.nm):
            bottom.plot(seen.nm[run], np.nanmean(departure[members, run], axis=0), color=colour)
    marks = (("Chosen band", plan.bands or (), "-"), ("Band of an index", _index_bands(plan), ":"))
    for name, bands, style in marks:
        lines = [
            axes.axvline(band, color="#555555", linewidth=0.7, linestyle=style, zorder=0)
            for axes in (top, bottom)
            for band in bands
        ]
        legend |= dict.fromkeys(lines[:1], name)
    steps = ", ".join(step for step in plan.steps if step not in TRIMS) or "no preprocessing"
    using = "every band" if plan.bands is None else f"{len(plan.feature_names)} features"
    top.set(ylabel="Reflectance (mean, 10th–90th percentile)")
    top.set_title(f"{_short(model.label)}: {plan.recipe}, on {using}", loc="left")
    bottom.set(xlabel="Wavelength (nm)", ylabel="Standard deviations")
    bottom.set_title(f"Class mean less the overall mean, after {steps}", loc="left", size=10)
    figure.legend(list(legend), list(legend.values()), loc="outside right upper", frameon=False)
    save_figure(figure, path, dpi=130, tight=True)


def write_map(found: ClassMap, path: Path, source: str) -> None:
    """The classes as a GeoTIFF and, beside it, as a PNG. ``source`` names the cube."""
    legend = found.summary()
    legend["colour"] = [*class_colours(len(found.model.classes)), *_NOT_A_CLASS]
    colours = np.full((256, 3), 255, np.uint8)
    colours[legend["value"]] = np.round(255 * np.array([to_rgb(each) for each in legend["colour"]]))
    place = found.values.shape, found.crs, found.transform
    with geotiff_writer(path, [found.model.label], *place, "uint8", 0) as raster:
        raster.write_colormap(1, {value: tuple(colours[value]) for value in legend["value"]})
        raster.write(found.values, 1)
        raster.update_tags(**{f"class_{v}": name for v, name in legend[["value", "class"]].values})

    (height, width), scores = found.values.shape, found.model.scores
    every = max(height, width) // 1200 + 1
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    axes = figure.subplots()
    picture = colours[found.values[::every, ::every]]
    axes.imshow(picture, interpolation="nearest", extent=(0, width, height, 0))
    axes.set(xlabel="Column", ylabel="Row")
    title = [source, f"Detected, not scouted. Held-out accuracy {scores.accuracy.value:.0%}"]
    title += ["Read the warning in the model's report first"] if cautions(scores) else []
    axes.set_title("\n".join(map(_short, title)), loc="left")
    patches = [Patch(facecolor=colour, edgecolor="#555555") for colour in legend["colour"]]
    captions = [_short(f"{name} ({share}%)") for name, share in legend[["class", "percent"]].values]
    figure.legend(patches, captions, loc="outside right upper", frameon=False)
    save_figure(figure, path.with_suffix(".png"), dpi=130, tight=True)
