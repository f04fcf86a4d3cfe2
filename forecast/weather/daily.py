"""Local days from readings taken through the day."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from forecast.weather.variables import MEASURED, fill_derived

HOURS_NEEDED = 22
LONGEST_STEP_HOURS = 6


@dataclass(frozen=True)
class HourlyRule:
    """A daily count of the hours that pass a test. It is counted at stations, and then kriged.

    Attributes
    ----------
    name
        The count's column, which ends in ``_hours``.
    needs
        The variables that the test reads.
    test
        Takes readings in order of station and ``time``, with ``span``, the hours that each stands
        for. Returns which of them count.
    """

    name: str
    needs: tuple[str, ...]
    test: Callable[[pd.DataFrame], pd.Series]

    def __post_init__(self) -> None:
        if not self.name.endswith("_hours"):
            raise ValueError(f"The hourly rule {self.name!r} needs a name that ends in _hours.")


def _humid(hours: pd.DataFrame) -> pd.Series:
    return hours["rh_pct"] >= 90


HUMID_HOURS = HourlyRule("humid_hours", ("rh_pct",), _humid)


def local_day(time: pd.Series, timezone: str) -> pd.Series:
    """The day that a reading belongs to. A stamp ends its interval, so midnight closes a day."""
    clock = (time - pd.Timedelta(seconds=1)).dt.tz_convert(timezone).dt.tz_localize(None)
    return clock.dt.floor("D").astype("datetime64[s]")


def daily_from_hours(
    hours: pd.DataFrame, by: Sequence[str], rules: Sequence[HourlyRule] = ()
) -> pd.DataFrame:
    """One row per series and local ``date``; a value needs readings that cover 22 hours.

    Each reading stands for the series' usual interval on that day, so ten-minute and three-hourly
    records work too. Rain is the amount since the previous reading. ``by`` names the columns
    that tell series apart, and each of the ``rules`` adds its count of hours.
    """
    keys = [*by, "date"]
    hours = fill_derived(hours.sort_values([*by, "time"], kind="stable"))
    hours["tmin_c"] = hours["tmin_c"].fillna(hours["tmean_c"])
    hours["tmax_c"] = hours["tmax_c"].fillna(hours["tmean_c"])
    day = hours.groupby(keys, sort=False).ngroup()
    cover = pd.DataFrame({name: _hours_covered(hours, name, day) for name in MEASURED})
    counts = {}
    for rule in rules:
        span = cover[rule.name] = cover[list(rule.needs)].min(axis=1)
        counts[rule.name] = rule.test(hours.assign(span=span)) * span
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
