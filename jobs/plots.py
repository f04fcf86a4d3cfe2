"""The commands on drone plots: measure, fit and predict, and write a synthetic trial."""

from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine

from data_sources.plots.flights import ImageOptions, TrialImages, remarks
from data_sources.plots.grades import Columns, Grades, read_grades
from data_sources.plots.images import Encoding
from data_sources.storage import atomic
from data_sources.storage.geotiff import write_geotiff
from data_sources.tables.values import Mark
from forecast.errors import InputError, one_of, require_extra, some, suggestion
from forecast.learning.labelled import class_names
from forecast.plots.features import BANDS, FeatureSet
from forecast.plots.findings import Findings, Harvest, compare_yields, reasons
from forecast.plots.measurements import FUSED, Measurements
from forecast.plots.study import LEAST_PER_CLASS, Grader, Method, compare, telling_features
from forecast.plots.synthetic import CLASSES, SyntheticTrial
from forecast.progress import Progress
from jobs.outputs import require_writable
from reports.exports import write_table
from reports.plots.report import (
    FILES,
    SYNTHETIC,
    class_colours,
    class_map,
    write_plot_map,
    write_report,
)
from reports.plots.saved import SavedGrader
from reports.report import missed_classes, verdict

MODELS = ("svm", "rf", "mlp", "cnn")

_LEAST_KG_HA = 300


def export_features(
    source: ImageOptions, levels: int, out: Path, progress: Progress
) -> tuple[Measurements, list[str]]:
    imagery = source.open()
    require_writable([out], [*imagery.files, source.polygons])
    features = FeatureSet(imagery.bands, levels)
    seen = imagery.measure(features, source.resolution, source.least_cover, progress)
    write_table(seen.table(), out)
    return seen, remarks(imagery, seen)


@dataclass(frozen=True)
class Survey:
    """What the command line says of the table of grades."""

    path: Path
    columns: Columns
    classes: list[str] | None = None
    decimal: Mark | None = None
    yield_unit: str | None = None


def fit(
    source: ImageOptions,
    survey: Survey,
    method: Method,
    out: Path,
    report: Path,
    progress: Progress,
    synthetic: bool = False,
) -> Findings:
    for name in method.models:
        one_of(name, MODELS, "a model for --models")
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
    grades = read_grades(
        survey.path,
        survey.columns,
        imagery.ids,
        survey.classes or (),
        survey.decimal,
        LEAST_PER_CLASS,
    )
    harvest = _harvest(grades, imagery, survey.yield_unit)

    features = FeatureSet(imagery.bands, method.levels)
    crop_size = method.crop_size if "cnn" in method.models else None
    seen = imagery.measure(features, source.resolution, source.least_cover, progress, crop_size)
    centres = None if imagery.shapes is None else imagery.shapes.centroid.get_coordinates().values
    study = compare(seen, grades.graded, centres, method, progress)

    grader, first = Grader.of(study), imagery.flights[0]
    scale = (first.dtype, source.scale) if source.scale else None
    saved = SavedGrader(
        grader, grades.ranked, imagery.encoding.bands, scale, source.inset, synthetic
    )
    saved.save(out)
    findings = Findings(
        title=f"Column “{survey.columns.label}” of {survey.path.name}",
        study=study,
        grader=grader,
        ranked=grades.ranked,
        held_out=_held_out(survey.columns.group, centres is not None),
        features=telling_features(study),
        shapes=imagery.shapes,
        harvest=harvest,
        notes=remarks(imagery, seen) + _joins(grades, seen),
        synthetic=synthetic,
    )
    write_report(findings, report)
    return findings


def _harvest(grades: Grades, imagery: TrialImages, unit: str | None) -> Harvest | None:
    if grades.yields is None:
        return None
    graded = grades.graded
    areas = imagery.shapes.area.to_numpy() if imagery.mosaics else np.ones(len(imagery.ids))
    test = compare_yields(graded.classes, graded.y, grades.yields[graded.X], areas[graded.X])
    if unit is None and test.mean < _LEAST_KG_HA:
        raise InputError(
            f"The mean yield is {test.mean:.3g}, too little for kg/ha. Give its unit, such as "
            "--yield-unit t/ha, or --decimal , if the dots in the table mark thousands."
        )
    return Harvest(grades.yields, unit or "kg/ha", test)


def _held_out(group: str | None, placed: bool) -> str | None:
    return f"whole groups of {group}" if group else "blocks of the field" if placed else None


def _joins(grades: Grades, seen: Measurements) -> list[str]:
    ungraded = np.delete(seen.ids, grades.graded.X).tolist()
    cases = {"In the table but not in the images": grades.strays, "Without a grade": ungraded}
    return [f"{case} ({len(plots)}): {some(plots)}." for case, plots in cases.items() if plots]


def predict(
    model: Path,
    source: ImageOptions,
    flight: str | None,
    extrapolate: bool,
    out: Path,
    map_file: Path | None,
    progress: Progress,
) -> list[str]:
    """Write the grades, and return what the user should know about them."""
    saved, notes = SavedGrader.open(model)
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
    seen = imagery.measure(grader.features, resolution, source.least_cover, progress, crop_size)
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
        with atomic(drawn[0]) as shapes:
            write_plot_map(shapes, imagery.shapes, table.assign(note=reasons(seen, strange)))
            panels = {"Predicted" + " (synthetic model)" * saved.synthetic: classes}
            colours = class_colours(grader.classes, saved.ranked)
            class_map(drawn[1], imagery.shapes, colours, panels)

    notes += remarks(imagery, seen)
    if name == FUSED and seen.flights != grader.flights:
        pairs = zip(seen.flights, grader.flights, strict=True)
        notes.append(f"Flights were matched in order: {', '.join(' as '.join(p) for p in pairs)}.")
    if strange.any():
        plots = [seen.ids[plot] for plot in np.flatnonzero(strange)]
        notes.append(f"Not graded ({some(plots)}): their colours are {unlike}")
    scores = grader.models[name].scores
    notes += [verdict(scores, "plots"), *missed_classes(scores, "plots")]
    return notes + [SYNTHETIC] * saved.synthetic


def _resolution(grader: Grader, source: ImageOptions) -> float | None:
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


def _match(grader: Grader, imagery: TrialImages, flight: str | None) -> tuple[str, TrialImages]:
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


POLYGONS, TABLE = "plots.geojson", "synthetic-trial.csv"

_FLIGHTS = {"2021-08-30": (0.25, 0.04), "2021-10-07": (0.6, 0.05), "2021-11-17": (1.0, 0.04)}
"""How far the season has gone, and the pixel size in metres."""
_CRS, _WEST, _NORTH = "EPSG:32720", 732_000, 6_164_000
_WIDTH, _LENGTH, _PATH = 1.2, 3.0, 0.4


def write_trial(folder: Path, rows: int = 8, columns: int = 20) -> list[Path]:
    """Return the mosaics. The last plot lies outside them, and every twelfth has no grade."""
    if folder.exists() and any(folder.iterdir()) and not (folder / TABLE).exists():
        raise InputError(f"{folder} holds other files. Give a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    trial = SyntheticTrial.grow(rows, columns)
    down, across = np.divmod(np.arange(rows * columns), columns)
    left, top = _PATH + across * (_WIDTH + _PATH), _PATH + down * (_LENGTH + _PATH)
    width, length = left.max() + _WIDTH + _PATH, top.max() + _LENGTH + _PATH
    left[-1] = width + _PATH

    ids = [f"P{number + 1:03}" for number in range(len(left))]
    grades = [None if n % 12 == 11 else CLASSES[c] for n, c in enumerate(trial.classes)]
    table = pd.DataFrame({"id": ids, "rust": grades, "yield": trial.yields})
    table.to_csv(folder / TABLE, index=False)
    boxes = shapely.box(_WEST + left, _NORTH - top - _LENGTH, _WEST + left + _WIDTH, _NORTH - top)
    gpd.GeoDataFrame({"id": ids}, geometry=boxes, crs=_CRS).to_crs(4326).to_file(folder / POLYGONS)

    paths = [folder / f"{day}.tif" for day in _FLIGHTS]
    for path, (season, pixel) in zip(paths, _FLIGHTS.values(), strict=True):
        mosaic = np.zeros((len(BANDS), round(length / pixel), round(width / pixel)), np.uint16)
        shape = round(_LENGTH / pixel), round(_WIDTH / pixel)
        for plot in range(len(ids) - 1):
            row, column = round(top[plot] / pixel), round(left[plot] / pixel)
            chip = 10_000 * trial.chip(plot, season, shape)
            mosaic[:, row : row + shape[0], column : column + shape[1]] = chip
        transform = Affine(pixel, 0, _WEST, 0, -pixel, _NORTH)
        write_geotiff(path, dict(zip(BANDS, mosaic, strict=True)), _CRS, transform, nodata=0)
    return paths
