"""Open-Meteo's ensemble forecasts and its reanalysis."""

import json
import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from data_sources.services.http import Http, ServiceError
from forecast.weather.variables import MEASURED

KEY_VARIABLE = "OPEN_METEO_API_KEY"

_VARIABLES = {
    "temperature_2m": ("tmean_c", "°C"),
    "relative_humidity_2m": ("rh_pct", "%"),
    "precipitation": ("rain_mm", "mm"),
}
_SERIES = re.compile(rf"({'|'.join(_VARIABLES)})(?:_member(\d+))?")
_MEMBERS, _DAYS_AHEAD, _DAYS_BACK = 51, 15, 7
_POINTS_AT_ONCE = 10
_FREE_CALLS = 4000  # of 5,000 an hour, leaving room for the forecast


@dataclass
class OpenMeteo:
    """``points`` have ``station, lat, lon``. Hours are asked for in UTC, because the service gives
    a whole series today's offset of a named time zone."""

    url: str
    http: Http
    key: str | None = None
    model: str | None = None
    spent: float = 0

    def forecast(self, points: pd.DataFrame) -> pd.DataFrame:
        """The days just past come too: they show the model's local bias."""
        query = {"past_days": _DAYS_BACK, "forecast_days": _DAYS_AHEAD}
        cost = _cost(_DAYS_BACK + _DAYS_AHEAD, _MEMBERS)
        return self._hours("ensemble", points, query, cost)

    def reanalysis(self, points: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
        query = {"start_date": str(first), "end_date": str(last)}
        return self._hours("archive", points, query, _cost((last - first).days + 1, 1))

    def affords_a_year(self, points: pd.DataFrame) -> bool:
        return bool(self.key) or self.spent + len(points) * _cost(368, 1) <= _FREE_CALLS

    def _hours(
        self, path: str, points: pd.DataFrame, query: dict[str, Any], cost: float
    ) -> pd.DataFrame:
        query = query | {"hourly": ",".join(_VARIABLES), "timezone": "GMT"}
        query |= {name: v for name, v in (("models", self.model), ("apikey", self.key)) if v}
        tables = []
        for start in range(0, len(points), _POINTS_AT_ONCE):
            some = points.iloc[start : start + _POINTS_AT_ONCE]
            query["latitude"] = ",".join(map(str, some["lat"]))
            query["longitude"] = ",".join(map(str, some["lon"]))
            self.spent += (calls := cost * len(some))
            reply = self.http.request(
                f"{self.url}/v1/{path}", params=query, cost=0 if self.key else calls
            )
            # A reply's own coordinates are its grid cell's, which two points may share.
            for place, point in zip(parse_places(reply.body), some.to_dict("records"), strict=True):
                tables.append(place.assign(**point))
        return pd.concat(tables, ignore_index=True)


def parse_places(body: bytes) -> list[pd.DataFrame]:
    """A table per location, of ``member, time, elevation_m`` and the weather. Nulls are NaN."""
    places = json.loads(body)
    return [_place(each) for each in (places if isinstance(places, list) else [places])]


def _place(place: dict[str, Any]) -> pd.DataFrame:
    hourly, members = place["hourly"], dict[str, dict[str, Any]]()
    time = pd.to_datetime(hourly["time"], utc=True).as_unit("us")
    time -= pd.Timedelta(seconds=place["utc_offset_seconds"])
    for key, values in hourly.items():
        if series := _SERIES.fullmatch(key):
            name, unit = _VARIABLES[series[1]]
            values = np.array(values, dtype=float)
            if np.isfinite(values).any() and (found := place["hourly_units"][key]) != unit:
                raise ServiceError(f"{key} came in {found}, not {unit}")
            members.setdefault(series[2] or "00", {})[name] = values
    tables = [pd.DataFrame({"member": m, "time": time, **own}) for m, own in members.items()]
    table = pd.concat(tables).reindex(columns=["member", "time", *MEASURED])
    return table.assign(elevation_m=float(place["elevation"]))


def _cost(days: int, members: int) -> float:
    """The calls that one location counts as: one buys ten series for two weeks."""
    return max(1, len(_VARIABLES) * members / 10 * max(1, days / 14))
