"""What a service of station weather offers, and how its hours reach the store."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol
from urllib.parse import quote

import pandas as pd

from data_sources.points import distance_from
from data_sources.services.harvest import Harvest
from data_sources.services.http import Http, Reply, ServiceError
from data_sources.store.tables import append
from forecast.locations import on_land
from forecast.region import Region
from forecast.weather.variables import MEASURED

_HOUR = pd.Timedelta(hours=1)
_ASK_AGAIN_AFTER = pd.Timedelta(days=7)


@dataclass
class Wanted:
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


class StationService(Protocol):
    lag: pd.Timedelta
    """How long after its hour a reading usually appears."""

    def stations(self) -> pd.DataFrame:
        """``id, name, lat, lon, elevation_m`` of every station, and any columns of its own."""

    def hours(self, wanted: Wanted) -> pd.DataFrame | None:
        """Readings in our units, indexed by whole UTC hour; None if there is no news."""


def update_stations(
    harvest: Harvest, service: StationService, region: Region, within_m: float, years: int
) -> None:
    """Fetch this year and some before it, for the stations in and around the region."""
    listed = service.stations()
    listed = listed[listed["lat"].between(-90, 90) & listed["lon"].between(-180, 180)]
    if listed.empty:
        raise ServiceError("its list of stations is empty")
    near = listed[distance_from(region, listed["lat"], listed["lon"]) <= within_m]
    harvest.remarks.append(f"stations listed within {within_m / 1000:g} km: {len(near)}")
    items = {}
    for year in range(harvest.now.year, harvest.now.year - years - 1, -1):
        for _, station in near.iterrows():
            wanted, part = Wanted(station, year), f"{quote(station['id'], safe='')}-{year}"
            if not _done(harvest, part, wanted.end):
                items[f"{station['id']} in {year}"] = partial(_take, harvest, service, wanted, part)
    harvest.take(items)


def _done(harvest: Harvest, part: str, end: pd.Timestamp) -> bool:
    """A year that had no file is asked for again now and then: that may have been an outage."""
    return harvest.settled(part, end) and (
        (harvest.shelf.folder / "hours" / f"{part}.parquet").exists()
        or harvest.now - harvest.shelf.fetched_at(part) < _ASK_AGAIN_AFTER
    )


def _take(harvest: Harvest, service: StationService, wanted: Wanted, part: str) -> int:
    shelf, station, added = harvest.shelf, wanted.station, 0
    wanted.asked, wanted.etag = shelf.fetched_at(part), shelf.receipt(part).get("etag")
    if (hours := service.hours(wanted)) is not None and len(hours):
        if hours[hours.index > harvest.now].notna().any(axis=None):
            wanted.etag = None  # those hours must be read again
        hours = hours[hours.index <= harvest.now].reindex(columns=MEASURED).astype(float)
        time, height = hours.index.as_unit("us"), float(station["elevation_m"])
        rows = hours.reset_index(drop=True).assign(
            station=f"{station['name'] if pd.notna(station['name']) else ''} {station['id']}",
            lat=float(station["lat"]),
            lon=float(station["lon"]),
            elevation_m=height if on_land(height) else float("nan"),
            time=time,
            known_at=time + service.lag,
        )
        rows["station"] = rows["station"].str.strip()
        path = shelf.folder / "hours" / f"{part}.parquet"
        added = append(path, rows, ["time"], harvest.now, wanted.asked)
    shelf.sign(part, harvest.now, etag=wanted.etag)
    return added


def on_the_hour(readings: pd.DataFrame) -> pd.DataFrame:
    """Each variable's last reading in each hour, stamped with the hour's end."""
    readings = readings.sort_index(kind="stable")
    return readings.groupby(readings.index.ceil(_HOUR)).last()
