"""The error of a three-hourly day that lacks one report, on INMET's hours.

Each complete station-day is cut down to its eight synoptic reports, and then to seven, leaving out
each in turn. The truth is the day made from all 24 hours.
"""

import pandas as pd

from benchmarks.reference import BRAZIL
from forecast.weather.daily import daily_from_hours, local_day
from forecast.weather.hours import HUMID_HOURS
from forecast.weather.variables import MEASURED

NAMES = ["tmean_c", "tmin_c", "tmax_c", "rh_pct", "humid_hours"]


def whole_days(year):
    hours = pd.read_csv(BRAZIL / f"hourly-{year}.csv.xz")
    hours = hours.rename(columns={"time_utc": "time", "t_c": "tmean_c"})
    hours = hours.dropna(subset=["tmean_c", "rh_pct"])
    hours = hours[["station", "time", "tmean_c", "rh_pct"]].reindex(
        columns=["station", "time", "elevation_m", *MEASURED]
    )
    hours["time"] = pd.to_datetime(hours["time"], utc=True)
    hours["date"] = local_day(hours["time"], "America/Sao_Paulo")
    return hours[hours.groupby(["station", "date"])["time"].transform("count") == 24]


def errors(hours):
    """By the UTC hour of the report that is left out; "none" keeps all eight."""

    def days(rows):
        return daily_from_hours(rows, ["station"], [HUMID_HOURS])[NAMES]

    truth, synoptic = days(hours), hours[hours["time"].dt.hour % 3 == 0]
    kept = {"none": synoptic} | {
        h: synoptic[synoptic["time"].dt.hour != h] for h in range(0, 24, 3)
    }
    return pd.concat({name: days(rows) - truth for name, rows in kept.items()})


if __name__ == "__main__":
    misses = errors(whole_days(2024))
    rmse = (misses**2).groupby(level=0, sort=False).mean() ** 0.5
    rmse.loc["any one"] = (rmse.drop("none") ** 2).mean() ** 0.5
    print(f"{len(misses.loc['none']):,} station-days. RMSE by the report left out:")
    print(rmse.round(2), "\nBias:", misses.groupby(level=0, sort=False).mean().round(2), sep="\n")
