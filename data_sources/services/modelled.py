"""What a service of forecasts or reanalysis offers, and how its weather reaches the store."""

from datetime import date
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd
import shapely
from pyproj import Transformer

from data_sources.services.harvest import Harvest
from data_sources.services.http import ServiceError
from data_sources.store.tables import append
from forecast.region import Region
from forecast.weather.daily import daily_from_hours, local_day
from forecast.weather.variables import SITE

_DAY = pd.Timedelta(days=1)
_MODEL_RUNS_EVERY = pd.Timedelta(hours=6)
_REVISED_WITHIN = pd.Timedelta(days=14)
_POINTS, _SPACING_M = 10, (20_000, 100_000)
_NEEDED = ["tmean_c", "rh_pct", "rain_mm"]


class ForecastService(Protocol):
    def forecast(self, points: pd.DataFrame) -> pd.DataFrame:
        """The newest ensemble's hours: the points' columns, ``member, time`` and the weather."""


class ReanalysisService(Protocol):
    def reanalysis(self, points: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
        """The same for some UTC days of the past, with one member."""

    def affords_a_year(self, points: pd.DataFrame) -> bool:
        """Whether another year's request stays within the service's quota."""


def model_points(region: Region) -> pd.DataFrame:
    """A point in each square of a lattice over the region, leaving out slivers near others."""
    whole = region.districts.union_all()
    step = float(np.clip(np.sqrt(whole.area / _POINTS), *_SPACING_M))
    west, south, east, north = whole.bounds
    x, y = np.meshgrid(np.arange(west, east, step), np.arange(south, north, step))
    pieces = shapely.intersection(shapely.box(x, y, x + step, y + step).ravel(), whole)
    kept: list[shapely.Point] = []
    for piece in sorted(pieces[shapely.area(pieces) > 0], key=lambda piece: -round(piece.area)):
        point = piece.representative_point()
        if all(point.distance(other) > 0.6 * step for other in kept):
            kept.append(point)
    to_degrees = Transformer.from_crs(region.crs, 4326, always_xy=True)
    lon, lat = np.round([to_degrees.transform(point.x, point.y) for point in kept], 3).T
    names = [f"{north:g} {east:g}" for north, east in zip(lat, lon, strict=True)]
    return pd.DataFrame({"station": names, "lat": lat, "lon": lon})


def update_forecast(harvest: Harvest, service: ForecastService, points: pd.DataFrame) -> None:
    """Store today's issue. A later run of the same day is a correction to it."""
    part = str(harvest.today.date())
    asked = harvest.shelf.fetched_at(part)
    if asked is not None and harvest.now - asked < _MODEL_RUNS_EVERY:
        return
    hours = service.forecast(points)
    hours["date"] = local_day(hours["time"], harvest.timezone)
    days = daily_from_hours(hours, ["member", *SITE])
    if days[days["date"] >= harvest.today].dropna(subset=_NEEDED).empty:
        raise ServiceError("the forecast holds no whole day ahead: its values are missing")
    issue = {"issue_date": harvest.today.as_unit("s"), "known_at": harvest.now}
    harvest.added += _store(harvest, part, hours.assign(**issue), days.assign(**issue))
    harvest.shelf.sign(part, harvest.now)


def update_reanalysis(
    harvest: Harvest, service: ReanalysisService, points: pd.DataFrame, years: int
) -> None:
    """The newest years come first, and what the quota leaves waits for the next fetch."""
    newest, waiting = (harvest.today - _DAY).year, []

    def take(year: int) -> int:
        if not service.affords_a_year(points):
            waiting.append(year)
            return 0
        return _take_year(harvest, service, points, year)

    def is_open(year: int) -> bool:
        end = pd.Timestamp(year + 1, 1, 1, tz="UTC")
        return not harvest.settled(str(year), end) or "gap" in harvest.shelf.receipt(str(year))

    wanted = filter(is_open, range(newest, newest - years - 1, -1))
    harvest.take({str(year): partial(take, year) for year in wanted})
    if waiting:
        harvest.remarks.append(f"years left for a fetch in an hour or more: {len(waiting)}")


def _take_year(
    harvest: Harvest, service: ReanalysisService, points: pd.DataFrame, year: int
) -> int:
    part, first = str(year), pd.Timestamp(year, 1, 1)
    last = min(pd.Timestamp(year, 12, 31), harvest.today - _DAY)
    if (asked := harvest.shelf.fetched_at(part)) is not None:
        since = pd.Timestamp(harvest.shelf.receipt(part).get("gap", last))
        first = max(first, min(since, asked.tz_localize(None).normalize()) - _REVISED_WITHIN)
    until = min((last + _DAY).date(), harvest.now.date())
    hours = service.reanalysis(points, (first - _DAY).date(), until)
    hours["date"] = local_day(hours["time"], harvest.timezone)
    hours = hours[hours["date"].between(first, last)].reset_index(drop=True)
    days = daily_from_hours(hours, ["member", *SITE]).dropna(subset=_NEEDED)
    if days.empty:
        raise ServiceError("its values are missing")

    def dated(rows: pd.DataFrame) -> pd.DataFrame:
        next_day = (rows["date"] + _DAY).dt.tz_localize(
            harvest.timezone, ambiguous=np.ones(len(rows), bool), nonexistent="shift_forward"
        )
        return rows.assign(known_at=next_day.dt.tz_convert("UTC"))

    added = _store(harvest, part, dated(hours.dropna(subset=_NEEDED)), dated(days))
    count = days["date"].value_counts().reindex(pd.date_range(first, last), fill_value=0)
    gaps = count.index[count < len(points)]
    harvest.shelf.sign(part, harvest.now, **({"gap": gaps[0]} if len(gaps) else {}))
    return added


def _store(harvest: Harvest, part: str, hours: pd.DataFrame, days: pd.DataFrame) -> int:
    """Runs read the days. The hours are kept so that new hourly rules can be counted."""
    shelf, added = harvest.shelf, 0
    for name, rows, stamp in (("hours", hours, "time"), ("days", days, "date")):
        path = shelf.folder / name / f"{part}.parquet"
        rows = rows.assign(date=rows["date"].dt.as_unit("ms"))
        added = append(path, rows, ["member", *SITE, stamp], harvest.now, shelf.fetched_at(part))
    return added
