"""Tables from the field: disease surveys, and scouts' heading and flowering dates."""

from pathlib import Path

import pandas as pd

from data_sources.points import POSITION, positions, refuse_misplaced
from data_sources.tables.table import Layout, Table
from data_sources.tables.words import column_key, yes_or_no
from forecast.errors import suggestion
from forecast.knowledge import UNDATED_SURVEY_DAYS
from forecast.locations import Locations
from forecast.region import Region
from forecast.varieties import resistance_score

SURVEY_COLUMNS = (
    "value",
    "date",
    "sowing",
    "flowering",
    "resistance",
    "sprayed",
    "source",
    *POSITION,
)
SCOUT_COLUMNS = ("district", "date", "heading", "flowering", *POSITION)
_DAY = pd.Timedelta(days=1)


def read_surveys(path: Path, layout: Layout, region: Region) -> pd.DataFrame:
    """A dated survey is known the next day; an undated one 30 days after flowering."""
    table = Table(path, SURVEY_COLUMNS, layout)
    dated = "flowering" if "flowering" in table else "date"
    table.require("value", dated)
    surveys = positions(table).assign(
        value=table.numbers("value"),
        resistance=table.parsed("resistance", resistance_score),
        sprayed=table.parsed("sprayed", yes_or_no) == 1,
        detected=table.text("source").str.lower() == "detected",
        **{name: table.dates(name) for name in ("date", "sowing", "flowering")},
    )
    undated = surveys["flowering"] + UNDATED_SURVEY_DAYS * _DAY
    surveys["known_at"] = (surveys["date"] + _DAY).fillna(undated)
    table.refuse(surveys["known_at"].isna(), dated, "needs the survey's date or flowering date.")
    table.refuse(
        (surveys["value"] < 0) | surveys["value"].isin([999, 9999]),
        "value",
        "is no amount of disease. Leave the cell empty, or list the code under missing.",
    )
    _refuse_disorder(table, surveys["sowing"], surveys["flowering"], 365, "sowing")
    refuse_misplaced(path, surveys, region)
    return surveys


def read_scouts(path: Path, layout: Layout, region: Region) -> pd.DataFrame:
    """Stage dates by district name or position, known the day after ``date`` or else the stage."""
    table = Table(path, SCOUT_COLUMNS, layout)
    stage = "heading" if "heading" in table else "flowering"
    table.require(stage)
    scouts = pd.DataFrame({name: table.dates(name) for name in ("heading", "flowering")})
    _refuse_disorder(table, scouts["heading"], scouts["flowering"], 30, "heading")
    scouts["district_id"] = _districts(table, region)
    reported = table.dates("date")
    # An undated row's heading is known before its flowering is.
    headed = scouts.assign(flowering=pd.NaT, known_at=scouts["heading"] + _DAY)[reported.isna()]
    scouts["known_at"] = reported.fillna(scouts["flowering"]) + _DAY
    return pd.concat([headed, scouts]).astype(scouts.dtypes).dropna(subset="known_at")


def _districts(table: Table, region: Region) -> pd.Series:
    if "district" not in table:
        table.require("lat" if "lat" in table else "district")
        places = positions(table)
        xy = Locations.from_degrees(region.crs, places["lat"], places["lon"]).xy
        found = pd.Series(region.district_of(xy), index=table.lines)
        table.refuse(
            found < 0, "lat", "lies in no district. Correct the position, or drop the row."
        )
        return found
    names = list(region.districts["name"])
    keys = [column_key(name) for name in names]

    def district(text: str) -> int:
        if text in names:
            return names.index(text)
        if keys.count(column_key(text)) != 1:
            raise ValueError(f"is not a district of the region. {suggestion(text, names)}")
        return keys.index(column_key(text))

    found = table.parsed("district", district)
    table.refuse(found.isna(), "district", "needs a district's name.")
    return found.astype(int)


def _refuse_disorder(table: Table, start: pd.Series, end: pd.Series, most: int, name: str) -> None:
    days = (end - start) / _DAY
    problem = f"is not within the {most} days before flowering. Correct one of the two dates."
    table.refuse((days < 0) | (days > most), name, problem)
