"""What a service of station weather offers, and how its hours reach the store."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar
from urllib.parse import quote

import pandas as pd
from pydantic import Field

from data_sources.points import distance_from
from data_sources.services.http import Http, Reply, ServiceError
from data_sources.services.service import Download, Service
from data_sources.store import append
from forecast.grid import on_land
from forecast.weather.variables import MEASURED

_HOUR = pd.Timedelta(hours=1)
_ASK_AGAIN_AFTER = pd.Timedelta(days=7)


@dataclass
class StationYear:
    """One station's hours in one UTC year.

    ``asked`` is when they were last fetched, and ``etag`` the version of the file then.
    """

    station: pd.Series
    year: int
    asked: pd.Timestamp | None = None
    etag: str | None = None

    @property
    def start(self) -> pd.Timestamp:
        return pd.Timestamp(self.year, 1, 1, tz="UTC")

    @property
    def end(self) -> pd.Timestamp:
        return pd.Timestamp(self.year + 1, 1, 1, tz="UTC")

    def download(self, http: Http, url: str) -> Reply | None:
        """The year's file; None if it is unchanged, or the station has none."""
        try:
            reply = http.request(url, headers={"If-None-Match": self.etag} if self.etag else {})
        except ServiceError as error:
            if error.status == 404:
                return None
            raise
        self.etag = reply.headers.get("ETag", self.etag)
        return None if reply.status == 304 else reply


class StationService(Service):
    """A service of hourly station readings. ``LAG`` is how long after its hour one appears."""

    KIND = "stations"
    LAG: ClassVar[pd.Timedelta]

    within_km: float = Field(100, ge=0, le=500)
    years: int = Field(2, ge=0, le=30)

    def stations(self, http: Http) -> pd.DataFrame:
        """``id, name, lat, lon, elevation_m`` of every station, and any columns of its own."""
        raise NotImplementedError

    def hours(self, http: Http, wanted: StationYear) -> pd.DataFrame | None:
        """Readings in our units, indexed by whole UTC hour; None if there is no news."""
        raise NotImplementedError

    def update(self, download: Download) -> None:
        """Fetch this year and some before it, for the stations in and around the region."""
        listed = self.stations(download.http)
        listed = listed[listed["lat"].between(-90, 90) & listed["lon"].between(-180, 180)]
        if listed.empty:
            raise ServiceError("its list of stations is empty")
        away = distance_from(download.land.region, listed["lat"], listed["lon"])
        near = listed[away <= self.within_km * 1000]
        download.remarks.append(f"stations listed within {self.within_km:g} km: {len(near)}")
        items = {}
        for year in range(download.now.year, download.now.year - self.years - 1, -1):
            for _, station in near.iterrows():
                wanted, part = StationYear(station, year), f"{quote(station['id'], safe='')}-{year}"
                if not _done(download, part, wanted.end):
                    items[f"{station['id']} in {year}"] = partial(
                        _take, download, self, wanted, part
                    )
        download.take(items)


def _done(download: Download, part: str, end: pd.Timestamp) -> bool:
    """A year that had no file is asked for again now and then: that may have been an outage."""
    return download.settled(part, end) and (
        (download.folder.path / "hours" / f"{part}.parquet").exists()
        or download.now - download.folder.fetched_at(part) < _ASK_AGAIN_AFTER
    )


def _take(download: Download, service: StationService, wanted: StationYear, part: str) -> int:
    folder, station, added = download.folder, wanted.station, 0
    wanted.asked, wanted.etag = folder.fetched_at(part), folder.receipt(part).get("etag")
    if (hours := service.hours(download.http, wanted)) is not None and len(hours):
        if hours[hours.index > download.now].notna().any(axis=None):
            wanted.etag = None  # those hours must be read again
        hours = hours[hours.index <= download.now].reindex(columns=MEASURED).astype(float)
        time, height = hours.index.as_unit("us"), float(station["elevation_m"])
        rows = hours.reset_index(drop=True).assign(
            station=f"{station['name'] if pd.notna(station['name']) else ''} {station['id']}",
            lat=float(station["lat"]),
            lon=float(station["lon"]),
            elevation_m=height if on_land(height) else float("nan"),
            time=time,
            known_at=time + service.LAG,
        )
        rows["station"] = rows["station"].str.strip()
        path = folder.path / "hours" / f"{part}.parquet"
        added = append(path, rows, ["time"], download.now, wanted.asked)
    folder.mark_fetched(part, download.now, etag=wanted.etag)
    return added


def on_the_hour(readings: pd.DataFrame) -> pd.DataFrame:
    """Each variable's last reading in each hour, stamped with the hour's end."""
    readings = readings.sort_index(kind="stable")
    return readings.groupby(readings.index.ceil(_HOUR)).last()
