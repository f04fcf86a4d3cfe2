"""The region as a whole on an issue date: its weather, its stations and sources, and its canopy."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from forecast.advice.spray_days import DRY_MM
from forecast.arrays import day_numbers, years_earlier
from forecast.canopy.series import CanopySource
from forecast.fields import Fields
from forecast.grid import Region
from forecast.places import Locations
from forecast.region.recent_weather import DAYS_BACK, RecentWeather
from forecast.weather.bias import STAND_IN
from forecast.weather.history import History
from forecast.weather.surfaces import REACH_M
from forecast.weather.variables import MAIN, MEASURED, sites_of

_IMAGE_DAYS = 30

_CANOPY_SEASONS = 5


@dataclass(frozen=True)
class WeatherSummary:
    """``days`` has, per variable, the crop-weighted ``observed`` mean, and the forecast members'
    ``mean``, ``median``, ``low`` and ``high`` (10th, 90th percentile). ``filled`` is 1 on a day
    whose ``observed`` mean is mostly a weather model's. Stations are those within reach.
    ``from_reanalysis`` are the variables for which it stood in anywhere in the last four weeks.
    ``kriged`` is the same weather, to be read anywhere."""

    days: pd.DataFrame
    reporting: list[str]
    silent: list[str]
    last_observed: int | None
    dropped: int
    forecast_issued: int | None
    from_reanalysis: tuple[str, ...] = ()
    kriged: RecentWeather | None = None

    @property
    def unobserved(self) -> tuple[str, ...]:
        """The variables that most of the crop lacks on each of the last three days."""
        recent = self.days.iloc[DAYS_BACK - 3 : DAYS_BACK]
        return tuple(name for name in MAIN if recent[name, "observed"].isna().all())

    @classmethod
    def of(cls, history: History, region: Region, overview: Fields, issue: int) -> "WeatherSummary":
        """A ``region``'s weather in a ``history``, around day ``issue``, at the fields of its
        ``overview``.
        """
        dropped, days = history.dropped, history.days
        (sites, site), day = sites_of(days), day_numbers(days["date"])
        measured = days[list(MEASURED)].notna().any(axis=1).to_numpy()
        modelled = sites["station"].str.startswith(STAND_IN).to_numpy(bool)[site]
        stood_in = days[modelled & (day >= issue - DAYS_BACK)]
        sites["day"] = pd.Series(np.where(measured & ~modelled, day, np.nan)).groupby(site).max()
        sites = sites.dropna(subset="day")
        xy = Locations.from_degrees(region.crs, sites["lat"], sites["lon"]).xy
        age = issue - sites[region.distance_to(xy) <= REACH_M].groupby("station")["day"].max()
        recent = day_numbers(dropped["date"]) >= issue - DAYS_BACK
        kriged = RecentWeather.of(history, issue)
        return cls(
            days=kriged.over_the_region(overview),
            reporting=list(age.index[age <= 3]),
            silent=list(age.index[(age > 3) & (age <= 180)]),
            last_observed=int(issue - age.min()) if len(age) else None,
            dropped=int((recent & dropped["station"].isin(age.index)).sum()),
            forecast_issued=history.forecast_issued(issue),
            from_reanalysis=tuple(name for name in MAIN if stood_in[name].notna().any()),
            kriged=kriged,
        )

    def days_for_spraying(self) -> pd.DataFrame:
        """Each forecast day's mean ``rain_mm`` over the crop, and its ``kind``.

        A day is "dry" if nine members in ten have under 1 mm, "likely" dry if most have, and
        otherwise "wet".
        """
        rain = self.days["rain_mm"].iloc[DAYS_BACK:].dropna(subset="mean")
        kind = np.select([rain["high"] < DRY_MM, rain["median"] < DRY_MM], ["dry", "likely"], "wet")
        return pd.DataFrame({"rain_mm": rain["mean"], "kind": kind})


@dataclass(frozen=True)
class CanopyCondition:
    """From each point's newest clear image of the last 30 days. ``seen`` is the share of the crop
    that has one, and ``past_ndvi`` holds earlier seasons on the same date."""

    seen: float
    ndvi: float
    cover: float
    age_days: float
    past_ndvi: tuple[float, ...] = ()

    @classmethod
    def of(cls, imagery: CanopySource, overview: Fields, issue: int) -> "CanopyCondition":
        """``overview`` is fields that stand for the whole region."""
        past_ndvi = []
        for back in range(1, _CANOPY_SEASONS + 1):
            seen, ndvi, _, _ = _newest(imagery, overview, years_earlier(issue, back))
            if seen >= 0.5:
                past_ndvi.append(ndvi)
        return cls(*_newest(imagery, overview, issue), tuple(past_ndvi))


def _newest(imagery: CanopySource, overview: Fields, day: int) -> tuple[float, float, float, float]:
    canopy, weight = imagery.at(overview.places, day - _IMAGE_DAYS, day - 1), overview.weight
    clear = np.isfinite(canopy.indices["ndvi"])
    seen = np.flatnonzero(clear.any(axis=0) & (weight > 0))
    if not len(seen):
        return 0, np.nan, np.nan, np.nan
    row = len(clear) - 1 - clear[::-1, seen].argmax(axis=0)
    values = (
        canopy.indices["ndvi"][row, seen],
        canopy.indices["fvc"][row, seen],
        day - canopy.days[row],
    )
    ndvi, cover, age = np.average(values, axis=1, weights=weight[seen]).tolist()
    return float(weight[seen].sum() / weight.sum()), ndvi, cover, age


@dataclass(frozen=True)
class SourceNote:
    """``last`` is the newest day that a source has; for imagery, the newest with a clear cell.
    ``failed`` is the day of its last fetch if that failed, and ``skipped`` counts bad items."""

    name: str
    kind: str
    last: date | None
    failed: date | None = None
    skipped: int = 0
