"""Grade new plots with a saved model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.plots.bands import Encoding
from data_sources.plots.flights import Imagery
from data_sources.plots.names import some
from data_sources.storage import atomic
from forecast.errors import InputError, suggestion
from forecast.extras import require_extra
from forecast.plots.grader import Grader
from forecast.plots.measurements import FUSED
from forecast.progress import Progress
from jobs.outputs import require_writable
from jobs.plots.measure import Source, measure, remarks
from reports.exports import write_table
from reports.plots import maps, text
from reports.plots.findings import class_names, reasons
from reports.plots.saved import SavedGrader


def predict(
    model: Path,
    source: Source,
    flight: str | None,
    extrapolate: bool,
    out: Path,
    map_file: Path | None,
    progress: Progress,
) -> list[str]:
    """Write the grades, and return what the user should know about them."""
    saved = SavedGrader.load(model)
    grader = saved.grader
    if source.polygons:
        source = replace(source, inset=saved.inset)
    imagery = source.open(Encoding(usual_bands=saved.bands, usual_scale=saved.scale))
    name, imagery = _match(grader, imagery, flight)
    drawn = [map_file.with_suffix(suffix) for suffix in (".geojson", ".png")] if map_file else []
    if drawn and imagery.shapes is None:
        raise InputError("--map needs to know where the plots are. Give mosaics and --plots.")
    require_writable([out, *drawn], [model, source.polygons, *imagery.files])
    is_cnn = isinstance(grader.models[name].winner, bytes)
    if is_cnn:
        require_extra("cnn", "The 3D-CNN")

    resolution = _resolution(grader, source)
    crop_size = grader.crop_size if is_cnn else None
    seen = measure(imagery, grader.features, resolution, source.least_cover, progress, crop_size)
    classes, strange = grader.grade(name, seen, extrapolate)
    unlike = (
        "unlike any that the model learnt from. Check --bands, --scale and the growth stage; "
        "--extrapolate grades them anyway."
    )
    if (classes < 0).all():
        if not strange.any():
            raise InputError("No plot is covered by every flight. Grade one flight, with --flight.")
        raise InputError(f"No plot was graded: their colours are {unlike}")
    table = pd.DataFrame({"id": seen.ids, "predicted": class_names(grader.classes, classes)})
    write_table(table, out)
    if drawn:
        with atomic(drawn[0]) as shapes, atomic(drawn[1]) as picture:
            maps.write_geojson(shapes, imagery.shapes, table.assign(note=reasons(seen, strange)))
            panels = {"Predicted" + " (synthetic model)" * saved.synthetic: classes}
            colours = maps.class_colours(grader.classes, saved.ranked)
            maps.class_map(picture, imagery.shapes, colours, panels)

    notes = remarks(imagery, seen)
    if name == FUSED and seen.flights != grader.flights:
        pairs = zip(seen.flights, grader.flights, strict=True)
        notes.append(f"Flights were matched in order: {', '.join(' as '.join(p) for p in pairs)}.")
    if strange.any():
        plots = [seen.ids[plot] for plot in np.flatnonzero(strange)]
        notes.append(f"Not graded ({some(plots)}): their colours are {unlike}")
    held_out = grader.models[name].held_out
    notes.append(f"{text.skill(held_out)} {text.weakest(held_out)}")
    return notes + [text.SYNTHETIC] * saved.synthetic


def _resolution(grader: Grader, source: Source) -> float | None:
    """Textures compare only at the pixel size that the model learnt."""
    if grader.resolution and source.resolution:
        raise InputError(
            f"The model works at {grader.resolution * 100:.3g} cm a pixel. Leave out --resolution."
        )
    if source.polygons and not (grader.resolution or source.resolution):
        raise InputError(
            "The model learnt from chips that state no pixel size. Give theirs in cm with "
            "--resolution, so that the mosaics can be brought to it."
        )
    return grader.resolution or source.resolution


def _match(grader: Grader, imagery: Imagery, flight: str | None) -> tuple[str, Imagery]:
    """The model to use, and the flights in the order that it expects."""
    given = {each.name: each for each in imagery.flights}
    if flight:
        if flight not in grader.flights:
            raise InputError(
                f"The model has no flight {flight!r}. {suggestion(flight, grader.flights)}"
            )
        if len(given) > 1:
            raise InputError(f"--flight grades one flight, but {len(given)} are given.")
        return flight, imagery
    if set(given) == set(grader.flights):
        imagery = replace(imagery, flights=tuple(given[name] for name in grader.flights))
    if len(given) == len(grader.flights):
        return list(grader.models)[-1], imagery
    if len(given) == 1 and imagery.flights[0].name in grader.flights:
        return imagery.flights[0].name, imagery
    raise InputError(
        f"The model learnt from {len(grader.flights)} flights ({', '.join(grader.flights)}), not "
        f"{len(given)}. Give as many, or give one and name the flight at the same growth stage "
        "with --flight."
    )
