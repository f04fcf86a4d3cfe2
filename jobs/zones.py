"""From a mosaic with no plots to a severity map and treatment zones."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from data_sources.plots.bands import parse_bands
from data_sources.plots.flights import ImageOptions, assumptions, field_outline
from data_sources.plots.images import Encoding
from data_sources.tables.values import value_key
from forecast.arrays import percentages
from forecast.detection.plots.measurements import EACH, Cover
from forecast.detection.plots.zones import NOT_JUDGED, MapCells, Prescription, Zones, level_names
from forecast.errors import InputError, reworded
from forecast.learning.answers import NO_ANSWER
from forecast.learning.labelled import Labelled
from forecast.progress import Progress
from jobs.grading import Grading, Request, pixel_size
from jobs.outputs import require_writable
from reports.answers import beyond_note
from reports.plots.saved import SavedGrader
from reports.plots.zones import FILES, write_zones
from reports.report import verdict


@dataclass(frozen=True)
class Zoning:
    """What the command line says of the zones. ``cell`` is in metres, and ``least_area`` in m²."""

    boundary: Path | None = None
    cell: float | None = None
    breaks: str | None = None
    rates: str | None = None
    unit: str = "L/ha"
    unjudged_rate: float | None = None
    least_area: float = 0

    def prescription(self, known: Labelled[Any]) -> Prescription:
        """For a model that learnt from these rows."""
        if not np.isfinite([self.cell or 0, self.unjudged_rate or 0, self.least_area]).all():
            raise InputError("--cell, --unjudged-rate and --min-area take ordinary numbers.")
        breaks = self._breaks(known)
        levels = level_names(breaks) if breaks else known.classes
        in_order = known.is_amount or known.ordered
        rates = None if self.rates is None else _rates(self.rates, levels, in_order)
        if rates is None and self.unjudged_rate is not None:
            raise InputError("--unjudged-rate goes with --rates.")
        if self.least_area and not (rates or in_order):
            raise InputError("--min-area needs --rates, to know which zone is the higher.")
        return Prescription(levels, breaks, rates, self.unjudged_rate, self.least_area)

    def _breaks(self, known: Labelled[Any]) -> tuple[float, ...]:
        if not known.is_amount:
            if self.breaks:
                raise InputError("--breaks cuts an amount. This model's classes are its zones.")
            return ()
        least, most = known.y.min(), known.y.max()
        if self.breaks is None:
            if self.rates is not None:
                raise InputError("--rates needs --breaks: the amounts at which the rate changes.")
            return tuple(float(f"{each:.3g}") for each in np.linspace(least, most, 4)[1:3])
        breaks = tuple(_number(text, "--breaks") for text in self.breaks.split(","))
        if (np.diff(breaks) <= 0).any() or breaks[0] <= least or breaks[-1] > most:
            raise InputError(
                f"--breaks must rise, and lie within the amounts that the model learnt from: "
                f"{least:.4g} to {most:.4g}. It cannot tell amounts apart beyond those."
            )
        return breaks


def _number(text: str, option: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{option}: {text.strip()!r} is not a number. Write decimals with a point.")


def _rates(text: str, levels: tuple[str, ...], in_order: bool) -> tuple[float, ...]:
    """By name or, if the zones have an order, in that."""
    entries = [entry.rpartition("=") for entry in text.split(",")]
    rates = [_number(number, "--rates") for _, _, number in entries]
    names, keys = [value_key(name) for name, _, _ in entries], list(map(value_key, levels))
    if in_order and not any(names):
        names = keys
    if len(rates) != len(levels) or sorted(names) != sorted(keys) or min(rates) < 0:
        form = "in that order" if in_order else f"by name, as {levels[0]}=100"
        raise InputError(
            f"--rates needs one rate of 0 or more for each zone ({', '.join(levels)}), {form}."
        )
    return tuple(rates[names.index(key)] for key in keys)


def zones(
    model: Path,
    source: ImageOptions,
    zoning: Zoning,
    request: Request,
    out: Path,
    progress: Progress,
) -> tuple[pd.DataFrame, list[str]]:
    """Write the map and the zones. Returns the hectares of each zone, and notes."""
    saved, notes = SavedGrader.open(model)
    inputs = [model, zoning.boundary, source.polygons, request.adapt, *source.paths]
    require_writable([*(out / name for name in FILES), *request.outputs], inputs)
    if bool(request.adapt) != bool(source.polygons):
        raise InputError("--adapt and --plots go together: the labels, and where they were rated.")
    bands = parse_bands(source.bands) if source.bands else None
    encoding = Encoding(bands, source.scale, saved.bands, saved.scale)
    outline = field_outline(source.paths[-1], zoning.boundary, source.crs, encoding)
    side, remarks = _cell_side(saved, source, zoning)
    with reworded(after="See --cell and --boundary."):
        cells = MapCells.over(outline.iloc[0], side)
    names = [f"cell {number + 1}" for number in range(len(cells.shapes))]
    shapes = gpd.GeoSeries(cells.shapes, names, outline.crs)
    grading = Grading.of(saved, replace(source, polygons=None), request, shapes)
    known = grading.model
    if grading.name == EACH and len(source.paths) > 1:
        raise InputError("This model grades one flight at a time. Give the latest mosaic alone.")
    if not known.scores.skilful:  # a sprayer reads no warning
        raise InputError(f"No zones were written. {verdict(known.scores, 'plots')}")
    prescription = zoning.prescription(known.rows)

    if request.adapt:
        flights = Grading.of(saved, source, request).adapted(progress).imagery.flights
        grading = replace(grading, imagery=replace(grading.imagery, flights=flights))
    graded = grading.graded(progress)
    seen, answers = graded.seen, graded.answers
    slivers = seen.cover[-1] == Cover.TINY  # what the field's edge leaves of a cell
    answers = answers[np.where(slivers, cells.nearest(answers.judged), np.arange(len(names)))]
    outside = (answers.standing == NO_ANSWER) & (zoning.boundary is None)
    found = Zones(cells, answers, seen.bare(), outside, prescription)
    write_zones(found, saved, known, outline.crs, zoning.unit, out)

    notes += [
        *assumptions(grading.imagery, seen),
        *remarks,
        *graded.notes,
        *grading.rate(graded, "cells"),
    ]
    notes += beyond_note(answers.beyond.sum(), int((~outside).sum()), "cells", "plots")
    summary = found.summary.round(4).assign(percent=percentages(found.summary["percent"] / 100))
    if hectares := found.summary["hectares"].iloc[-2]:  # the last row but one is NOT_JUDGED
        notes.append(
            f"{hectares:.3g} ha is {NOT_JUDGED}: it lacks data, or is unlike the training plots. "
            "It may be diseased, so scout it."
        )
    return summary, notes + grading.closing_notes()


def _cell_side(saved: SavedGrader, source: ImageOptions, zoning: Zoning) -> tuple[float, list[str]]:
    """Textures and deviations change with the area that they are measured over."""
    pixel, pixels = pixel_size(saved.grader, source.resolution, True), saved.grader.plot_pixels
    assert pixel is not None
    if not (side := zoning.cell or (pixels and float(f"{round(pixels) * pixel:.3g}"))):
        raise InputError(
            "The model does not record the size of its plots. Give --cell, the side in metres of "
            "a square as large as one of them."
        )
    if side < 5 * pixel:
        raise InputError(f"A --cell needs at least 5 pixels a side, which is {5 * pixel:.3g} m.")
    note = f"Cells are {side:.3g} m a side."
    if pixels and not 0.5 <= side / (pixels * pixel) <= 2:
        note += f" The model was tested on plots of {pixels * pixel:.3g} m, so may do less well."
    return side, [note]
