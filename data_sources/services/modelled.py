"""What a service of forecasts or reanalysis offers, and how its weather reaches the store."""

from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import shapely
from pydantic import Field
from pyproj import Transformer

from data_sources.services.http import Http, ServiceError
from data_sources.services.service import Download, Service
from data_sources.store import append
from forecast.diseases import HOURLY_RULES
from forecast.grid import Region
from forecast.weather.daily import daily_from_hours, local_day
from forecast.weather.variables import SITE

_DAY = pd.Timedelta(days=1)
_MODEL_RUNS_EVERY = pd.Timedelta(hours=6)
_REVISED_WITHIN = pd.Timedelta(days=14)
_POINTS, _SPACING_M = 10, (20_000, 100_000)
NEEDED = ["tmean_c", "rh_pct", "rain_mm"]


class ForecastService(Service):
    """A service of ensemble weather forecasts."""

    KIND = "forecasts"

    def forecast(self, http: Http, points: pd.DataFrame) -> pd.DataFrame:
        """The newest ensemble's hours: the points' columns, ``member, time`` and the weather."""
        raise NotImplementedError

    def update(self, download: Download) -> None:
        """Store today's issue. A later run of the same day is a correction to it."""
        part = str(download.today.date())
        asked = download.folder.fetched_at(part)
        if asked is not None and download.now - asked < _MODEL_RUNS_EVERY:
            return
        hours = self.forecast(download.http, model_points(download.land.region))
        hours["date"] = local_day(hours["time"], download.timezone)
        days = daily_from_hours(hours, ["member", *SITE], HOURLY_RULES)
        if days[days["date"] >= download.today].dropna(subset=NEEDED).empty:
            raise ServiceError("the forecast holds no whole day ahead: its values are missing")
        issue = {"issue_date": download.today.as_unit("s"), "known_at": download.now}
        download.added += store_weather(download, part, hours.assign(**issue), days.assign(**issue))
        download.folder.mark_fetched(part, download.now)


class ReanalysisService(Service):
    """A service of modelled past weather."""

    KIND = "reanalysis"

    years: int = Field(21, ge=0, le=30)

    def reanalysis(self, http: Http, points: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
        """As a forecast's hours, for some UTC days of the past, with one member."""
        raise NotImplementedError

    def affords_a_year(self, http: Http, points: pd.DataFrame) -> bool:
        """Whether another year's request stays within the service's quota."""
        return True

    def update(self, download: Download) -> None:
        """The newest years come first, and what the quota leaves waits for the next fetch."""
        newest, waiting = (download.today - _DAY).year, []
        points = model_points(download.land.region)

        def take(year: int) -> int:
            if not self.affords_a_year(download.http, points):
                waiting.append(year)
                return 0
            return _take_year(download, self, points, year)

        def is_open(year: int) -> bool:
            end = pd.Timestamp(year + 1, 1, 1, tz="UTC")
            return not download.settled(str(year), end) or "gap" in download.folder.receipt(
                str(year)
            )

        wanted = filter(is_open, range(newest, newest - self.years - 1, -1))
        download.take({str(year): partial(take, year) for year in wanted})
        if waiting:
            download.remarks.append(f"years left for a fetch in an hour or more: {len(waiting)}")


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


def _take_year(
    download: Download, service: ReanalysisService, points: pd.DataFrame, year: int
) -> int:
    part, first = str(year), pd.Timestamp(year, 1, 1)
    last = min(pd.Timestamp(year, 12, 31), download.today - _DAY)
    if (asked := download.folder.fetched_at(part)) is not None:
        since = pd.Timestamp(download.folder.receipt(part).get("gap", last))
        first = max(first, min(since, asked.tz_localize(None).normalize()) - _REVISED_WITHIN)
    until = min((last + _DAY).date(), download.now.date())
    hours = service.reanalysis(download.http, points, (first - _DAY).date(), until)
    hours["date"] = local_day(hours["time"], download.timezone)
    hours = hours[hours["date"].between(first, last)].reset_index(drop=True)
    days = daily_from_hours(hours, ["member", *SITE], HOURLY_RULES).dropna(subset=NEEDED)
    if days.empty:
        raise ServiceError("its values are missing")

    def dated(rows: pd.DataFrame) -> pd.DataFrame:
        next_day = (rows["date"] + _DAY).dt.tz_localize(
            download.timezone, ambiguous=np.ones(len(rows), bool), nonexistent="shift_forward"
        )
        return rows.assign(known_at=next_day.dt.tz_convert("UTC"))

    added = store_weather(download, part, dated(hours.dropna(subset=NEEDED)), dated(days))
    count = days["date"].value_counts().reindex(pd.date_range(first, last), fill_value=0)
    gaps = count.index[count < len(points)]
    download.folder.mark_fetched(part, download.now, **({"gap": gaps[0]} if len(gaps) else {}))
    return added


def store_weather(download: Download, part: str, hours: pd.DataFrame, days: pd.DataFrame) -> int:
    """Runs read the days. The hours are kept so that new hourly rules can be counted."""
    folder, added = download.folder, 0
    for name, rows, stamp in (("hours", hours, "time"), ("days", days, "date")):
        path = folder.path / name / f"{part}.parquet"
        rows = rows.assign(date=rows["date"].dt.as_unit("ms"))
        added = append(path, rows, ["member", *SITE, stamp], download.now, folder.fetched_at(part))
    return added
