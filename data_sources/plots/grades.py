"""A trial's plots: their outlines, and the table of grades, groups and yields, joined by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from data_sources.labels import by_severity, categories, read_labels
from data_sources.plots.images import key
from data_sources.shapes import polygons_on_earth, read_shapes
from data_sources.tables.table import Layout, Table
from data_sources.tables.values import Mark, column_key
from forecast.arrays import Floats, Ints
from forecast.errors import InputError, some, suggestion
from forecast.learning.labelled import Labelled

MOST_CLASSES = 12


@dataclass(frozen=True)
class Columns:
    id: str
    label: str
    group: str | None = None
    yields: str | None = None


@dataclass(frozen=True)
class Grades:
    """``graded`` holds plots by number, and ``yields`` has one for every plot.

    ``ranked`` classes run from healthiest to worst. ``strays`` are the table's plots that the
    images lack.
    """

    graded: Labelled[Ints]
    ranked: bool
    yields: Floats | None
    strays: list[str]


def read_grades(
    path: Path,
    columns: Columns,
    ids: Sequence[str],
    order: Sequence[str] = (),
    decimal: Mark | None = None,
    least_in_class: int = 1,
) -> Grades:
    """The grades of the plots ``ids``. Classes are ranked if ``order`` or their names say how."""
    table = _open(path, columns, decimal)
    names, grades = table.text(columns.id), categories(table, columns.label, order)
    rows = pd.DataFrame({"plot": names.map(key, na_action="ignore"), "label": grades})
    if columns.yields:
        rows["yield"] = _yields(table, columns.yields)
    if columns.group:
        rows["group"] = categories(table, columns.group)
    table.refuse(names.isna() & (grades != ""), columns.id, "should name the graded plot.")
    rows = rows.dropna(subset="plot").drop_duplicates()
    problem = "is on an earlier line too, with other values. Keep one row for each plot."
    table.refuse(rows["plot"].duplicated(), columns.id, problem)

    plots = [key(name) for name in ids]
    row_of = pd.Index(rows["plot"]).get_indexer(plots)
    if not len(listed := np.flatnonzero(row_of >= 0)):
        raise InputError(
            f"No {columns.id!r} in {path} ({some(list(names.dropna()), 3)}) names a plot of the "
            f"images ({some(ids, 3)}). Name the column that does with --id."
        )
    graded = read_labels(
        table,
        columns.label,
        columns.group,
        among=table.lines.get_indexer(rows.index[row_of[listed]]),
        order=order,
        most_classes=MOST_CLASSES,
        least_in_class=least_in_class,
    )
    ranked = bool(order or by_severity(graded.classes))
    if columns.yields and not ranked:
        raise InputError(
            "Yield loss needs to know which class is healthy and which is worst. List the classes "
            f"({', '.join(graded.classes)}) from healthiest to worst in --classes."
        )
    yields = (
        rows.set_index("plot")["yield"].reindex(plots).to_numpy(float) if columns.yields else None
    )
    strays = list(names[rows.index[~rows["plot"].isin(plots)]])
    return Grades(replace(graded, X=listed[graded.X]), ranked, yields, strays)


def _open(path: Path, columns: Columns, decimal: Mark | None) -> Table:
    options = {"--id": columns.id, "--label": columns.label}
    options |= {o: c for o, c in [("--group", columns.group), ("--yield", columns.yields)] if c}
    table = Table(path, list(options.values()), Layout(decimal=decimal, from_options=True))
    for option, name in options.items():
        if name not in table:
            hint = suggestion(name, table.header)
            raise InputError(f"{path} has no column {name!r}. {hint} Name it with {option}.")
        if option != "--label" and column_key(name) == column_key(columns.label):
            raise InputError(f"--label and {option} both name {name!r}. Give each its own column.")
    if not len(table):
        raise InputError(f"{path} has no rows under its header. Add one for each plot.")
    return table


def _yields(table: Table, column: str) -> pd.Series:
    yields = table.numbers(column)
    table.refuse(yields < 0, column, "is a negative yield. Leave the cell empty if it is unknown.")
    return yields


def read_polygons(
    path: Path, id_column: str, crs: str | None = None, inset: float = 0
) -> gpd.GeoSeries:
    """Outlines in the local UTM zone, indexed by plot, each drawn in by ``inset`` metres."""
    plots = read_shapes(path, crs)
    shapes = plots.geometry.set_axis(_ids(path, plots, id_column))
    shapes = polygons_on_earth(path, shapes, "--crs", "plot")
    try:
        shapes = shapes.to_crs(shapes.estimate_utm_crs())
    except RuntimeError:
        raise InputError(f"{path} lies at a pole. Give its real projection in --crs.") from None
    if inset:
        shapes = shapes.buffer(-inset, join_style="mitre")
        if len(gone := shapes.index[shapes.is_empty]):
            raise InputError(
                f"An --inset of {inset:g} m leaves nothing of plot {some(list(gone))}."
            )
    return shapes


def _ids(path: Path, plots: gpd.GeoDataFrame, wanted: str) -> pd.Index:
    columns = [column for column in plots.columns if column != plots.geometry.name]
    alike = [column for column in columns if column_key(column) == column_key(wanted)]
    if alike:
        values = plots[wanted if wanted in alike else alike[0]]
    elif column_key(wanted) == "fid":  # a GeoPackage's key, or a GeoJSON feature's own number
        values = plots.index.to_series()
    else:
        raise InputError(
            f"{path} has no column {wanted!r}. {suggestion(wanted, [*columns, 'fid'])} "
            "Name the column of plot names with --plot-id."
        )
    names = [
        "" if pd.isna(v) else str(v).removesuffix(".0") if isinstance(v, float) else str(v).strip()
        for v in values
    ]
    if "" in names:
        raise InputError(f"{path}, feature {names.index('') + 1}: {wanted!r} is empty. Name it.")
    ids = pd.Index(names)
    if len(twice := ids[ids.map(key).duplicated()]):
        raise InputError(
            f"{path} has two plots named {twice[0]!r}. Rename one, or give --plot-id a column "
            "that tells them apart."
        )
    return ids
