"""The region's weather around an issue date, and the state of its stations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast.arrays import Floats, as_dates, day_numbers, ratio
from forecast.locations import Locations
from forecast.region import Region
from forecast.weather.history import History
from forecast.weather.reanalysis import STAND_IN
from forecast.weather.surfaces import REACH_M, Probe
from forecast.weather.variables import MEASURED, SITE

SHOWN = ("tmean_c", "rh_pct", "rain_mm")
DAYS_BACK, DAYS_AHEAD = 28, 16


@dataclass(frozen=True)
class WeatherSummary:
    """``days`` has, per variable, the crop-weighted ``observed`` mean, and the forecast members'
    ``low``, ``mean`` and ``high`` (10th to 90th percentile). Stations are those within reach.
    ``from_reanalysis`` are the variables for which it stood in anywhere in the last four weeks."""

    days: pd.DataFrame
    reporting: list[str]
    silent: list[str]
    last_observed: int | None
    dropped: int
    forecast_issued: int | None
    from_reanalysis: tuple[str, ...] = ()

    @property
    def unobserved(self) -> tuple[str, ...]:
        """The variables that most of the crop lacks on each of the last three days."""
        recent = self.days.iloc[DAYS_BACK - 3 : DAYS_BACK]
        return tuple(name for name in SHOWN if recent[name, "observed"].isna().all())

    @classmethod
    def of(
        cls,
        history: History,
        dropped: pd.DataFrame,
        region: Region,
        overview: tuple[Probe, Floats],
        issue: int,
    ) -> "WeatherSummary":
        days = history.days.dropna(subset=list(MEASURED), how="all")
        modelled = days["station"].str.startswith(STAND_IN)
        stood_in = days[modelled & (day_numbers(days["date"]) >= issue - DAYS_BACK)]
        sites = days[~modelled].groupby(SITE)["date"].max().reset_index()
        xy = Locations.from_degrees(region.crs, sites["lat"], sites["lon"]).xy
        near = sites[region.distance_to(xy) <= REACH_M].groupby("station")["date"].max()
        age = pd.Series(issue - day_numbers(near), index=near.index)
        recent = day_numbers(dropped["date"]) >= issue - DAYS_BACK
        return cls(
            days=_regional_days(history, *overview, issue),
            reporting=list(age.index[age <= 3]),
            silent=list(age.index[(age > 3) & (age <= 180)]),
            last_observed=int(issue - age.min()) if len(age) else None,
            dropped=int((recent & dropped["station"].isin(age.index)).sum()),
            forecast_issued=history.forecast_issued(issue),
            from_reanalysis=tuple(name for name in SHOWN if stood_in[name].notna().any()),
        )


def _regional_days(history: History, probe: Probe, weight: Floats, issue: int) -> pd.DataFrame:
    def mean(values: Floats) -> Floats:
        covered = np.isfinite(values) @ weight
        return np.where(
            covered >= weight.sum() / 2, ratio(np.nan_to_num(values) @ weight, covered), np.nan
        )

    days = np.arange(issue - DAYS_BACK, issue + DAYS_AHEAD)
    observed = history.observed(SHOWN, days[0], issue - 1).at(probe, days)
    forecast = history.forecast(SHOWN, issue)
    members = [forecast.at(probe, days, member) for member in range(max(forecast.members, 1))]
    columns = {}
    for name in SHOWN:
        ahead = pd.DataFrame([np.where(days >= issue, mean(m[name]), np.nan) for m in members])
        columns[name, "observed"], columns[name, "mean"] = mean(observed[name]), ahead.mean()
        columns[name, "low"], columns[name, "high"] = ahead.quantile(0.1), ahead.quantile(0.9)
    return pd.DataFrame(columns).set_axis(as_dates(days))
