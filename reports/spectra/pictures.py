"""The plot of class spectra, and the picture of a map."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from data_sources.storage import atomic
from forecast.arrays import Ints
from forecast.indices.narrowband import NARROWBAND
from forecast.spectra.model import StressModel
from forecast.spectra.plan import Plan
from forecast.spectra.preprocess import TRIMS, preprocess
from forecast.spectra.spectra import runs
from reports.drawing import literal

# Told apart with any colour vision. None is green or red, which would suggest safe or diseased.
_COLOURS = ("#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442", "#332288")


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
    seen, colours = preprocess(samples.spectra, plan.steps), class_colours(len(model.classes))
    spread = np.nanstd(seen.values, axis=0).clip(min=1e-12)
    departure = (seen.values - np.nanmean(seen.values, axis=0)) / spread
    legend = {}
    for code, (name, colour) in enumerate(zip(model.classes, colours, strict=True)):
        members = samples.y == code
        legend[Patch(color=colour)] = f"{_short(name)} ({members.sum()})"
        for run in runs(samples.spectra.nm):
            nm, values = samples.spectra.nm[run], samples.spectra.values[members, run]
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
    _save(figure, path)


def draw_map(values: Ints, legend: Mapping[int, tuple[str, str]], title: str, path: Path) -> None:
    """``legend`` gives each value's caption and colour."""
    palette = np.ones((256, 3))
    for value, (_, colour) in legend.items():
        palette[value] = to_rgb(colour)
    every = max(values.shape) // 1200 + 1
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(
        palette[values[::every, ::every]],
        interpolation="nearest",
        extent=(0, values.shape[1], values.shape[0], 0),
    )
    axes.set(xlabel="Column", ylabel="Row")
    axes.set_title("\n".join(map(_short, title.splitlines())), loc="left")
    patches = [Patch(facecolor=colour, edgecolor="#555555") for _, colour in legend.values()]
    captions = [_short(caption) for caption, _ in legend.values()]
    figure.legend(patches, captions, loc="outside right upper", frameon=False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=130, format="png", bbox_inches="tight")
