"""Surveys as training cases: one row per field and season, each with a flowering date."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints, day_numbers
from forecast.crop.calendar import Calendar, Morning
from forecast.crop.season import Crop, Season
from forecast.ground import Ground
from forecast.knowledge import Inputs
from forecast.locations import Locations
from forecast.models.card import Epidemic
from forecast.varieties import resistance_score


def usable_surveys(
    inputs: Inputs, moment: datetime, crop: Crop, epidemic: Epidemic
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The labelled surveys known at a moment, and how many were left out for what reason."""
    known = inputs.known(moment).surveys
    assert inputs.surveys is not None
    assert known is not None
    scouted = known[~known["detected"]]
    valued = scouted.dropna(subset="value")
    last = last_visits(valued.assign(season=season_years(valued, crop)))
    surveys = last[~last["sprayed"]].copy()
    surveys["epidemic"] = epidemic.among(surveys["value"].to_numpy())
    surveys["resistance"] = surveys["resistance"].fillna(resistance_score(crop.variety))
    return surveys, {
        "not yet known": len(inputs.surveys) - len(known),
        "detected, not scouted": len(known) - len(scouted),
        "no value": len(scouted) - len(valued),
        "visited again later": len(valued) - len(last),
        "sprayed": len(last) - len(surveys),
    }


def season_years(surveys: pd.DataFrame, crop: Crop) -> Ints:
    """Each survey's season, by its year of sowing."""
    days = day_numbers(surveys["flowering"].fillna(surveys["date"]))
    return np.array([crop.season_flowering_near(int(day)).year for day in days], dtype=int)


def last_visits(surveys: pd.DataFrame) -> pd.DataFrame:
    """Of dated visits to one field in a ``season``, the last.

    Rows at one position are separate fields if their variety class, sowing or flowering differ,
    or if they were surveyed on the same day. A visit that leaves those blank takes the others'.
    """
    place = ["lat", "lon", "season"]
    traits = ["resistance", "sowing", "flowering"]
    surveys = surveys.copy()
    for trait in traits:
        given = surveys.groupby(place)[trait]
        agreed = given.transform("first").where(given.transform("nunique") == 1)
        surveys[trait] = surveys[trait].fillna(agreed.where(surveys["date"].notna()))
    latest = surveys.groupby([*place, *traits], dropna=False)["date"].transform("max")
    return surveys[surveys["date"].isna() | (surveys["date"] == latest)]


def flowering_days(
    surveys: pd.DataFrame, places: Locations, crop: Crop, morning: Morning
) -> Floats:
    """The flowering day as surveyed or else as the crop stage gives it, as a run would."""
    flowering = day_numbers(surveys["flowering"])
    for year, rows in surveys.reset_index()[np.isnan(flowering)].groupby("season"):
        season, own = Season(crop, year), places[rows.index.to_numpy()]
        then = replace(morning, issue=min(morning.issue, season.last))
        ground = Ground(own, canopy=then.canopy(own, season))
        calendar = Calendar.fit(crop, then, season)
        flowering[rows.index] = calendar.flowering_from(ground, day_numbers(rows["sowing"]))
    return flowering
