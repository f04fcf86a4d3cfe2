"""Stations' positions, where they are kept apart from the readings."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from data_sources.points import POSITION, positions
from data_sources.tables.table import Layout, Table
from data_sources.tables.words import value_key

_NAMES = ("station", "year", "since", *POSITION)
_ALWAYS = pd.Timestamp(1800, 1, 1)


def listed_positions(
    table: Table, days: pd.Series, path: Path, layout: Layout, height_unit: str | None
) -> pd.DataFrame:
    """The position of each of the table's rows on its day, from the list at ``path``.

    A station that moved is listed once per place, with the ``year`` or date (``since``) that it
    holds from.
    """
    table.require("station")
    listed = _open(path, layout)
    places = positions(listed, height_unit).assign(station=_keys(listed))
    listed.refuse(places["station"].isna(), "station", "needs the station's name.")
    year = listed.parsed("year", _new_year, "datetime64[s]")
    places = places.assign(
        date=listed.dates("since").fillna(year).fillna(_ALWAYS)
    ).drop_duplicates()
    listed.refuse(
        places.duplicated(["station", "date"]),
        "station",
        "is listed at two positions. Add a year or since column saying when each holds from.",
    )
    places.loc[places.groupby("station")["date"].idxmin(), "date"] = _ALWAYS
    wanted = pd.DataFrame({"date": days, "station": _keys(table)}).sort_values("date")
    found = pd.merge_asof(wanted, places.sort_values("date"), on="date", by="station")
    found = found.set_axis(wanted.index).sort_index()
    table.refuse(found["lat"].isna(), "station", f"is not listed in {path}. Add it there.")
    return found[list(POSITION)]


def _open(path: Path, layout: Layout) -> Table:
    """The list may use our name for the station where the readings do not."""
    given = layout.columns
    renamed = {name: given[name] for name in ("station", "since", *POSITION) if name in given}
    layout = replace(layout, columns=renamed, missing=(), sheet=None)
    if "station" not in (listed := Table(path, _NAMES, layout)):
        renamed.pop("station", None)
        listed = Table(path, _NAMES, layout)
    listed.require("station")
    return listed


def _keys(table: Table) -> pd.Series:
    return table.parsed("station", value_key, "str", blanks={""})


def _new_year(text: str) -> pd.Timestamp:
    if not ((year := value_key(text)).isdecimal() and len(year) == 4):
        raise ValueError("is not a year such as 2024.")
    return pd.Timestamp(int(year), 1, 1)
