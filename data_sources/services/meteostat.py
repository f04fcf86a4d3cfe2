"""Meteostat's hourly files, less the values that a weather model filled in."""

import gzip
import sqlite3
from contextlib import closing
from io import BytesIO
from urllib.parse import quote

import pandas as pd

from data_sources.services.http import Http
from data_sources.services.service import Address
from data_sources.services.stations import StationService, StationYear

_COLUMNS = {"temp": "tmean_c", "rhum": "rh_pct", "prcp": "rain_mm", "wspd": "wind_ms"}
_MODELS = "mosmix|forecast|model"
_DIRECTORY = """
    SELECT id, names.name AS name, latitude AS lat, longitude AS lon, elevation AS elevation_m
    FROM stations LEFT JOIN names ON names.station = id AND names.language = 'en'
"""


class Meteostat(StationService):
    SOURCE, TITLE = "meteostat", "Meteostat"
    CREDIT = "Meteostat and its providers (CC BY 4.0)."
    LAG = pd.Timedelta(hours=3)

    url: Address = "https://data.meteostat.net"

    def stations(self, http: Http) -> pd.DataFrame:
        body = bytearray(http.request(f"{self.url}/stations.db").body)
        body[18:20] = b"\x01\x01"  # SQLite cannot open a write-ahead database from memory
        with closing(sqlite3.connect(":memory:")) as directory:
            directory.deserialize(body)
            return pd.read_sql(_DIRECTORY, directory).astype({"id": "str", "elevation_m": float})

    def hours(self, http: Http, wanted: StationYear) -> pd.DataFrame | None:
        name = quote(wanted.station["id"], safe="")
        reply = wanted.download(http, f"{self.url}/hourly/{wanted.year}/{name}.csv.gz")
        return parse_hours(gzip.decompress(reply.body)) if reply else None


def parse_hours(body: bytes) -> pd.DataFrame:
    """A value counts only if its ``_source`` names something other than a model."""
    table = pd.read_csv(BytesIO(body), dtype=str)
    table.index = pd.to_datetime(table[["year", "month", "day", "hour"]].astype(int), utc=True)
    hours = pd.DataFrame(index=table.index)
    for theirs, ours in _COLUMNS.items():
        if theirs in table:
            modelled = table[f"{theirs}_source"].str.contains(_MODELS, na=True)
            hours[ours] = table[theirs].astype(float).mask(modelled)
    if "wind_ms" in hours:
        hours["wind_ms"] = (hours["wind_ms"] / 3.6).round(2)  # from km/h
    return hours
