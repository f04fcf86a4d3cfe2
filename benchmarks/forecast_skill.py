"""The calibration on forecasts as they were issued, each morning from earlier data alone."""

import sys

import numpy as np
import pandas as pd
from pyproj import CRS

from benchmarks.reference import DATA
from forecast.arrays import day_numbers
from forecast.weather.forecast_skill import by_lead, crps, scored_days
from forecast.weather.history import History
from forecast.weather.variables import fill_derived

NAMES = {"tmean": "tmean_c", "tmin": "tmin_c", "tmax": "tmax_c", "rh": "rh_pct", "rain": "rain_mm"}


def read(folder):
    """The stations' days and the forecasts, with our columns."""
    stations = pd.read_csv(folder / "stations.csv").rename(columns={"elevation": "elevation_m"})
    stations = stations.reindex(columns=["station", "lat", "lon", "elevation_m"])
    tables = []
    for name in ("observed", "forecast"):
        table = pd.read_csv(folder / f"{name}-daily.csv.gz").rename(columns=NAMES)
        table = table.merge(stations).assign(dew_point_c=np.nan)
        tables.append(fill_derived(table.assign(date=table["date"].astype("datetime64[s]"))))
    days, forecasts = tables
    issued = forecasts.pop("issued").astype("datetime64[s]")
    member = forecasts.get("member", 0)
    return days, forecasts.assign(issue_date=issued, known_at=issued, member=member)


def history_of(days, forecasts):
    lat, lon = days[["lat", "lon"]].mean()
    crs = CRS(f"+proj=laea +lat_0={lat} +lon_0={lon}")
    return History(days, [forecasts.drop(columns="lead")], crs, "drift")


def shifted_crps(days, forecasts, issues):
    """The baseline: the members less the mean error of the last 14 days' first-day forecasts."""
    tables = []
    for name in ("tmean_c", "rh_pct"):
        truth = days.pivot(index="date", columns="station", values=name)
        first = forecasts[forecasts["lead"] == 0].pivot_table(name, "date", "station")
        shift = (first - truth).asfreq("D").rolling(14, min_periods=3).mean().shift().fillna(0)
        own = forecasts[np.isin(day_numbers(forecasts["issue_date"]), issues)]
        own = own.pivot(index=["issue_date", "date", "station"], columns="member", values=name)
        issued, day, station = (own.index.get_level_values(level) for level in range(3))
        members = own.to_numpy().T - shift.stack().reindex(zip(issued, station)).to_numpy()  # noqa: B905
        score = crps(members, truth.stack().reindex(zip(day, station)).to_numpy())  # noqa: B905
        rows = {"variable": name, "lead": (day - issued).days, "crps_shifted": score}
        tables.append(pd.DataFrame(rows))
    return pd.concat(tables).groupby(["variable", "lead"], as_index=False).mean()


def scores(folder, every=1):
    """By variable and lead, for one issue in so many. The very first mornings count too."""
    days, forecasts = read(folder)
    issues = np.unique(day_numbers(forecasts["issue_date"])).astype(int)[::every]
    table = by_lead(scored_days(history_of(days, forecasts), issues.tolist()))
    table = table.merge(shifted_crps(days, forecasts, issues), how="left")
    return table.assign(below_shifted=1 - table["crps"] / table["crps_shifted"])


if __name__ == "__main__":
    for source in ("forecast-gefs-us", "forecast-ecmwf-ireland"):
        found = scores(DATA / source, int(sys.argv[1]) if sys.argv[1:] else 1)
        print(source, found.round(3).to_string(index=False), sep="\n")
        early = found[found["lead"].between(1, 5)].groupby("variable")
        print("Below the shift at leads 1 to 5:")
        print((1 - early["crps"].sum() / early["crps_shifted"].sum(min_count=1)).dropna().round(3))
