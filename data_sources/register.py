"""The register of fields, as a table, points or polygons. A bad cell costs only its own row."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from data_sources.points import POSITION, positions
from data_sources.recipients import plain_address
from data_sources.settings import File, TableSettings
from data_sources.shapes import read_shapes
from data_sources.tables.table import Layout, Table, TableSource
from data_sources.tables.values import BLANKS, column_key, value_key, yes_or_no
from forecast.crops.crop import LANDMARKS
from forecast.errors import InputError, one_of
from forecast.fields import IRRIGATED, LAST_SPRAY, RESISTANCE, ROW_SPACING, resistance_score

COLUMNS = (
    *("name", "crop", "sowing", "flowering", "variety", "previous_crop", "email", *POSITION),
    *(LAST_SPRAY, IRRIGATED, ROW_SPACING, *LANDMARKS),
)
MOST_FIELDS = 200_000

_SHAPES = (".geojson", ".json", ".gpkg", ".shp", ".kml", ".kmz", ".fgb")
_DAYS_TO_FLOWER = (35, 365)
_ROW_SPACINGS_CM = (10, 150)
_CENTIMETRES = re.compile(r"\s*cm$", re.IGNORECASE)

_CROP_NAMES = {
    "wheat": r"(?:(?:winter|spring|durum) )?wheat|trigo|[冬春]?小麦",
    "rice": r"rice|paddy|arroz|水稻",
    "maize": r"(?:(?:grain|silage|field) )?(?:maize|corn)|milho|maiz|[春夏]?玉米",
    "soybean": r"soy(?:a)?(?: ?beans?)?|soja|大豆",
    "potato": r"potato(?:es)?|batatas?|马铃薯|土豆",
}
_IRRIGATED = (
    r"irrigated|irrigad[oa]|(?:cent(?:er|re) )?pivot?(?: central)?|sprinklers?|drip|灌溉|水浇地"
)
_DRY_LAND = r"dry(?: ?land)?|rain ?fed|(?:non|not|un) ?irrigated|none|sequeiro|旱地"


class FieldSettings(TableSettings):
    """``varieties`` gives the class of each variety that the register calls by its name."""

    path: File
    layer: str | None = None
    crs: str | None = None
    varieties: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _known_words(self) -> "FieldSettings":
        for name in self.columns:
            one_of(name, COLUMNS, "a column of ours (ours go on the left)")
        for name, kind in self.varieties.items():
            try:
                resistance_score(kind)
            except ValueError as error:
                raise ValueError(f"the class of {name!r}, {kind!r}, {error}") from None
        return self

    def read(self) -> pd.DataFrame:
        """The register: see ``read_register``."""
        source = _opened(self.path, self.layout, self.crs, self.layer)
        return _read(source, str(self.path), self.layout, self.varieties)


def read_register(
    source: TableSource, settings: FieldSettings | None = None, layout: Layout | None = None
) -> pd.DataFrame:
    """Any list of fields.

    Parameters
    ----------
    source
        A table or a file of shapes, a DataFrame or a GeoDataFrame. A polygon is forecast at a
        point inside it.
    settings
        The register's own. Its names of columns and varieties apply where the list uses them.
    layout
        The region's, for its code page.

    Returns
    -------
    A row per field, in order: its distinct name as ``field``, position, dates, ``crop``,
    ``variety`` and its ``resistance``, other traits, and ``emails``. ``note`` says why a row cannot
    be forecast, ``TRAIT_note`` why not by a model that reads that trait, and ``mail_note`` why it
    cannot be mailed.
    """
    if settings and isinstance(source, Path) and source.resolve() == settings.path.resolve():
        return settings.read()
    name = str(source) if isinstance(source, Path) else "The table"
    layout = layout or Layout()
    source = _opened(source, layout) if isinstance(source, Path) else source
    if settings:
        table = Table(source, COLUMNS, replace(layout, columns=settings.columns))
        found = {ours: theirs for ours, theirs in settings.columns.items() if ours in table}
        layout = replace(
            layout, columns=found, missing=settings.missing, date_order=settings.date_order
        )
    return _read(source, name, layout, settings.varieties if settings else {})


def _opened(
    path: Path, layout: Layout, crs: str | None = None, layer: str | None = None
) -> TableSource:
    if path.suffix.lower() not in _SHAPES and not _is_zipped_shapefile(path):
        return path
    shapes = read_shapes(path, crs, layer, "fields.layer", layout)
    if shapes.crs is None:
        raise InputError(f"{path} states no projection. Give it in fields.crs, as EPSG:4326.")
    return shapes.set_geometry(shapes.make_valid()).reset_index(drop=True)


def _is_zipped_shapefile(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as packed:
        return any(name.lower().endswith(".shp") for name in packed.namelist())


class _ForgivingTable(Table):
    """Notes the first fault of each line, where another table would stop at it."""

    def __init__(self, source: TableSource, layout: Layout) -> None:
        super().__init__(source, COLUMNS, layout)
        self.faults: dict[int, str] = {}

    def refuse(self, bad: pd.Series, name: str, problem: str) -> None:
        texts = self.text(name).fillna("")
        for line in bad.index[bad]:
            shown = f" {texts[line][:60]!r}" if texts[line] else ""
            self.faults.setdefault(line, f"Its {self.heading(name)[0]}{shown} {problem}")

    def parsed(
        self,
        name: str,
        parse: Callable[[str], Any],
        dtype: Any = float,
        blanks: Collection[str] = BLANKS,
    ) -> pd.Series:
        problems: dict[str, list[str]] = {}

        def forgiving(text: str) -> Any:
            try:
                return parse(text)
            except ValueError as error:
                problems.setdefault(str(error), []).append(text)
                return None

        values = super().parsed(name, forgiving, dtype, blanks)
        for problem, texts in problems.items():
            self.refuse(self.text(name).isin(texts), name, problem)
        return values


def _read(
    source: TableSource, called: str, layout: Layout, varieties: Mapping[str, str]
) -> pd.DataFrame:
    table = _ForgivingTable(source, layout)
    classes = {value_key(variety): kind for variety, kind in varieties.items()}
    table.path = Path(called)
    table.require("name")
    if not 0 < len(table) <= MOST_FIELDS:
        raise InputError(f"{called} has {len(table):,} fields. Give 1 to {MOST_FIELDS:,}.")

    def resistance(text: str) -> float:
        try:
            return resistance_score(classes.get(value_key(text), text))
        except ValueError as error:
            raise ValueError(f"{error} Or give its class under fields.varieties.") from None

    fields = positions(table).assign(
        field=_distinct_names(table),
        sowing=table.dates("sowing"),
        flowering=table.dates("flowering"),
        variety=table.parsed("variety", str, "str"),
        previous_crop=table.parsed("previous_crop", str, "str", blanks={""}),
        crop=table.parsed("crop", _species, "str"),
    )
    days = (fields["flowering"] - fields["sowing"]).dt.days
    shortest, longest = _DAYS_TO_FLOWER
    disorder = f"is not {shortest} to {longest} days before its flowering. Correct one of them."
    table.refuse((days < shortest) | (days > longest), "sowing", disorder)
    fields.loc[~(fields["lat"].abs().le(90) & fields["lon"].abs().le(180)), ["lat", "lon"]] = np.nan
    fields["note"] = pd.Series(table.faults, dtype="str")

    # A maize hybrid has no class of resistance to head blight, and must not lose its forecast.
    readers: dict[str, Callable[[], pd.Series]] = {
        RESISTANCE: partial(table.parsed, "variety", resistance),
        IRRIGATED: partial(table.parsed, IRRIGATED, _is_irrigated, blanks=set(BLANKS) - {"none"}),
        ROW_SPACING: partial(_row_spacings, table),
        **{name: partial(table.dates, name) for name in (LAST_SPRAY, *LANDMARKS)},
    }
    for name, read in readers.items():
        table.faults = {}
        fields[name] = read()
        fields[f"{name}_note"] = pd.Series(table.faults, dtype="str")

    cells = table.parsed("email", str, "str").fillna("")
    addresses = {cell: _addresses(cell) for cell in cells.unique()}
    fields["emails"] = [addresses[cell][0] for cell in cells]
    fields["mail_note"] = pd.Series([addresses[cell][1] for cell in cells], cells.index, "str")
    return fields.reset_index(drop=True)


def _words(text: str) -> str:
    return column_key(text).replace("_", " ").strip(".")


def _species(text: str) -> str:
    """Our name for a crop or, if we have none, the user's."""
    names = (ours for ours, theirs in _CROP_NAMES.items() if re.fullmatch(theirs, _words(text)))
    return next(names, text[:60])


def _is_irrigated(text: str) -> bool:
    if re.fullmatch(f"{_IRRIGATED}|{_DRY_LAND}", _words(text)):
        return not re.fullmatch(_DRY_LAND, _words(text))
    return yes_or_no(text)


def _row_spacings(table: Table) -> pd.Series:
    spacing, (closest, widest) = table.numbers(ROW_SPACING, _CENTIMETRES), _ROW_SPACINGS_CM
    problem = f"is not from {closest} to {widest} cm. Give it in centimetres."
    table.refuse((spacing < closest) | (spacing > widest), ROW_SPACING, problem)
    return spacing


def _distinct_names(table: Table) -> list[str]:
    """Two growers may each have a "North": the second becomes "North (2)"."""
    names: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for line, given in table.text("name").items():
        name = given = f"Row {line}" if pd.isna(given) else given
        while name.casefold() in names:
            repeats[given] += 1
            name = f"{given} ({repeats[given] + 1})"
        names[name.casefold()] = name
    return list(names.values())


def _addresses(cell: str) -> tuple[tuple[str, ...], str | None]:
    """The addresses in a cell, such as a grower's and an adviser's, and any fault."""
    found, fault = [], None
    for text in filter(str.strip, re.split("[;,\n；，]", cell)):
        try:
            found.append(plain_address(text))
        except ValueError as error:
            fault = f"Its email {text.strip()[:60]!r} {error}"
    return tuple(dict.fromkeys(found)), fault
