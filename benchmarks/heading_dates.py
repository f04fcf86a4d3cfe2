"""Error of modelled heading dates against those observed at wheat trial sites."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.reference import DATA
from forecast.arrays import day_numbers
from forecast.crops.wheat import SPRING_WHEAT, flowering_day, heading_day

THERMAL_TIMES = np.arange(600, 2000, 5.0)


def heading_errors(folder=DATA / "phenology"):
    """Each season's site, and its error in days under each thermal time to flowering."""
    seasons = pd.read_csv(folder / "sowing-heading.csv", parse_dates=["SowingDateQC"])
    weather = pd.read_csv(folder / "daily-weather.csv.gz")
    weather["day"] = day_numbers(pd.to_datetime(weather[["Year", "Month", "Day"]]))
    weather["tmean"] = (weather["TemperatureMax [C]"] + weather["TemperatureMin [C]"]) / 2
    series = weather.groupby(["location", "day"])["tmean"].mean()
    errors, wheat = [], replace(SPRING_WHEAT, flowering=THERMAL_TIMES)
    for season, sown in zip(
        seasons.itertuples(), day_numbers(seasons["SowingDateQC"]), strict=True
    ):
        days = np.arange(int(sown), int(sown) + 300)
        tmean = series[season.location].reindex(days).ffill().to_numpy()
        tmean = np.tile(tmean[:, None], len(THERMAL_TIMES))
        flowering = flowering_day(tmean, days[0], sown, np.array(season.lat), wheat)
        errors.append(heading_day(tmean, days, flowering) - sown - season.Days_To_Heading)
    return seasons["location"].to_numpy(), np.array(errors)


def held_out_errors(sites, errors):
    """As tuning does, take the thermal time that leaves no mean error in the other seasons."""

    def tuned_on(season, others):
        return errors[season, np.abs(errors[others].mean(axis=0)).argmin()]

    each = np.arange(len(sites))
    siblings = (sites[:, None] == sites) & (each[:, None] != each)
    return {
        "untuned": errors[:, np.abs(THERMAL_TIMES - SPRING_WHEAT.flowering).argmin()],
        "tuned on other sites": np.array([tuned_on(n, sites != sites[n]) for n in each]),
        "tuned on the site's other seasons": np.array(
            [tuned_on(n, siblings[n]) for n in each if siblings[n].any()]
        ),
    }


if __name__ == "__main__":
    for name, days in held_out_errors(*heading_errors()).items():
        print(
            f"{name}: RMSE {np.sqrt(np.mean(days**2)):.1f}, bias {days.mean():+.1f}, n {len(days)}"
        )
