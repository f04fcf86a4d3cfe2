"""Local days from readings taken through the day."""

from collections.abc import Callable, Sequence

import pandas as pd

from forecast.weather.humidity import fill_derived
from forecast.weather.variables import MEASURED

HOURS_NEEDED = 22
LONGEST_STEP_HOURS = 6


def _rust_weather(hours: pd.DataFrame) -> pd.Series:
    """Spells of four hours or more that are cool, near saturation and rainless, even across
    midnight. El Jarroudi et al. (2017), Plant Disease 101:693."""
    fit = hours["tmean_c"].between(4, 16, inclusive="neither") & (hours["rh_pct"] > 92)
    fit &= hours["rain_mm"] <= 0.1 * hours["span"].clip(lower=1) + 1e-9
    step = hours["time"].diff() / pd.Timedelta(hours=1)
    spell = (~fit | ~step.between(0, 1.5 * hours["span"], inclusive="right")).cumsum()
    return fit & ((fit * hours["span"]).groupby(spell).transform("sum") >= 4 - 1e-6)


HOURLY_RULES: dict[str, tuple[tuple[str, ...], Callable[[pd.DataFrame], pd.Series]]] = {
    "humid_hours": (("rh_pct",), lambda hours: hours["rh_pct"] >= 90),
    "rust_hours": (("tmean_c", "rh_pct", "rain_mm"), _rust_weather),
}
"""Daily counts of hours: the variables that each needs, and its test. Counted at the stations,
then kriged like any variable."""


def local_day(time: pd.Series, timezone: str) -> pd.Series:
    """The day that a reading belongs to. A stamp ends its interval, so midnight closes a day."""
    clock = (time - pd.Timedelta(seconds=1)).dt.tz_convert(timezone).dt.tz_localize(None)
    return clock.dt.floor("D").astype("datetime64[s]")


def daily_from_hours(hours: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """One row per series and local ``date``; a value needs readings that cover 22 hours.

    Each reading stands for the series' usual interval on that day, so ten-minute and three-hourly
    records work too. Rain is the amount since the previous reading.
    """
    keys = [*by, "date"]
    hours = fill_derived(hours.sort_values([*by, "time"], kind="stable"))
    hours["tmin_c"] = hours["tmin_c"].fillna(hours["tmean_c"])
    hours["tmax_c"] = hours["tmax_c"].fillna(hours["tmean_c"])
    day = hours.groupby(keys, sort=False).ngroup()
    cover = pd.DataFrame({name: _hours_covered(hours, name, day) for name in MEASURED})
    counts = {}
    for name, (needs, rule) in HOURLY_RULES.items():
        cover[name] = cover[list(needs)].min(axis=1)
        counts[name] = rule(hours.assign(span=cover[name])) * cover[name]
    how = dict.fromkeys(MEASURED, "mean") | dict.fromkeys(["rain_mm", *counts], "sum")
    how |= {"tmin_c": "min", "tmax_c": "max"}
    values = hours.assign(**counts).groupby(day).agg(how).round(4)
    complete = cover.groupby(day).sum() >= HOURS_NEEDED - 1e-6
    sites = hours.groupby(day)[[*keys, "elevation_m"]].first()
    return pd.concat([sites, values.where(complete)], axis=1).reset_index(drop=True)


def _hours_covered(hours: pd.DataFrame, name: str, day: pd.Series) -> pd.Series:
    """The hours that each reading stands for; 0 where it is missing.

    A state such as temperature is spaced by its own readings, so extra rows that lack it do no
    harm. Rain is spaced by the rows, since a blank between two amounts is rain that went unseen.
    """
    known = hours[name].notna()
    rows = hours.index if name == "rain_mm" else hours.index[known]
    gap = hours.loc[rows, "time"].groupby(day[rows]).diff() / pd.Timedelta(hours=1)
    step = gap.groupby(day[rows]).transform("median").reindex(hours.index)
    return step.where(known & (step <= LONGEST_STEP_HOURS), 0.0)
