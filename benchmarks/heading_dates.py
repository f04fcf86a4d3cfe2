"""Error of modelled heading dates against those observed at wheat trial sites."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.reference import DATA
from forecast.arrays import day_numbers
from forecast.crops.wheat import SPRING_WHEAT, WINTER_WHEAT, flowering_day, heading_day

THERMAL_TIMES = np.arange(600, 2000, 5.0)


def _seasons(folder):
    """Each season, its days from sowing, and their mean temperature as a column."""
    seasons = pd.read_csv(folder / "sowing-heading.csv", parse_dates=["SowingDateQC"])
    weather = pd.read_csv(folder / "daily-weather.csv.gz")
    weather["day"] = day_numbers(pd.to_datetime(weather[["Year", "Month", "Day"]]))
    weather["tmean"] = (weather["TemperatureMax [C]"] + weather["TemperatureMin [C]"]) / 2
    series = weather.groupby(["location", "day"])["tmean"].mean()
    for season, sown in zip(
        seasons.itertuples(), day_numbers(seasons["SowingDateQC"]), strict=True
    ):
        days = np.arange(int(sown), int(sown) + 300)
        yield season, days, series[season.location].reindex(days).ffill().to_numpy()[:, None]


def heading_errors(folder=DATA / "phenology"):
    """Each season's site, and its error in days under each thermal time to flowering."""
    sites, errors, wheat = [], [], replace(SPRING_WHEAT, flowering=THERMAL_TIMES)
    for season, days, column in _seasons(folder):
        tmean = np.tile(column, len(THERMAL_TIMES))
        flowering = flowering_day(tmean, days[0], days[0], np.array([season.lat]), wheat)
        sites.append(season.location)
        errors.append(heading_day(tmean, days, flowering) - days[0] - season.Days_To_Heading)
    return np.array(sites), np.array(errors)


def southern_winter_errors(folder=DATA / "phenology"):
    """The untuned error in days of the few autumn sowings that had a cold winter."""
    errors = []
    for season, days, tmean in _seasons(folder):
        if season.lat > 35:
            wheat = WINTER_WHEAT.grown_at(season.lat)
            flowering = flowering_day(tmean, days[0], days[0], np.array([season.lat]), wheat)
            errors.append(heading_day(tmean, days, flowering)[0] - days[0] - season.Days_To_Heading)
    return np.array(errors)


def swiss_errors(folder=DATA / "heading-swiss"):
    """The same for winter wheat. Site 1896's weather is a mountainside's, and is left out."""
    seasons = pd.read_csv(folder / "seasons.csv", parse_dates=["sowing", "heading"])
    seasons = seasons[seasons["site"] != 1896]
    weather = pd.read_csv(folder / "weather.csv.gz", parse_dates=["date"])
    series = weather.assign(day=day_numbers(weather["date"])).groupby(["site", "day"])
    series = series[["tmin", "tmax"]].mean().mean(axis=1)
    errors, wheat = [], replace(WINTER_WHEAT, flowering=THERMAL_TIMES)
    for season in seasons.itertuples():
        sown, headed = day_numbers([season.sowing, season.heading])
        days = np.arange(int(sown), int(sown) + 340)
        tmean = series[season.site].reindex(days).ffill().to_numpy()
        tmean = np.tile(tmean[:, None], len(THERMAL_TIMES))
        flowering = flowering_day(tmean, days[0], sown, np.array([season.lat]), wheat)
        errors.append(heading_day(tmean, days, flowering) - headed)
    return seasons["site"].to_numpy(), np.nan_to_num(errors, nan=99)


def held_out_errors(sites, errors, wheat=SPRING_WHEAT):
    """As tuning does, take the thermal time that leaves no mean error in the other seasons."""

    def tuned_on(season, others):
        return errors[season, np.abs(errors[others].mean(axis=0)).argmin()]

    each = np.arange(len(sites))
    siblings = (sites[:, None] == sites) & (each[:, None] != each)
    return {
        "untuned": errors[:, np.abs(THERMAL_TIMES - wheat.flowering).argmin()],
        "tuned on other sites": np.array([tuned_on(n, sites != sites[n]) for n in each]),
        "tuned on the site's other seasons": np.array(
            [tuned_on(n, siblings[n]) for n in each if siblings[n].any()]
        ),
    }


if __name__ == "__main__":
    spring, winter = heading_errors(), swiss_errors()
    print(f"Least Swiss bias: {THERMAL_TIMES[np.abs(winter[1].mean(axis=0)).argmin()]:g} °C d")
    for kind, found in {
        "Spring": held_out_errors(*spring),
        "Southern winter": {"untuned": southern_winter_errors()},
        "Winter": held_out_errors(*winter, WINTER_WHEAT),
    }.items():
        for name, days in found.items():
            rmse = np.sqrt(np.mean(days**2))
            print(f"{kind}, {name}: RMSE {rmse:.1f}, bias {days.mean():+.1f}, n {len(days)}")
