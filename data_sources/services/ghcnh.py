"""NOAA's Global Historical Climatology Network, hourly (GHCNh)."""

from io import BytesIO
from urllib.parse import quote

import numpy as np
import pandas as pd

from data_sources.services.http import Http
from data_sources.services.service import Address
from data_sources.services.stations import StationService, StationYear, on_the_hour

_STATES = {
    "temperature": "tmean_c",
    "dew_point_temperature": "dew_point_c",
    "relative_humidity": "rh_pct",
}
_LIST = {"id": (0, 11), "lat": (12, 20), "lon": (21, 30), "elevation_m": (31, 37), "name": (41, 71)}
_TOTALS = {f"precipitation_{hours}_hour": hours for hours in range(3, 25, 3)}
_LONGEST_SPREAD_HOURS = 12
_TRUSTED = ["", "0", "1", "4", "5", "9"]  # 2, 3, 6, 7 and letters mark doubt


class Ghcnh(StationService):
    SOURCE, TITLE = "ghcnh", "NOAA GHCNh"
    CREDIT = "NOAA NCEI, GHCNh."
    LAG = pd.Timedelta(days=2)

    url: Address = "https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly"

    def stations(self, http: Http) -> pd.DataFrame:
        body = BytesIO(http.request(f"{self.url}/doc/ghcnh-station-list.txt").body)
        spans, names = list(_LIST.values()), list(_LIST)
        table = pd.read_fwf(body, colspecs=spans, names=names, dtype=str, encoding_errors="replace")
        numbers = ["lat", "lon", "elevation_m"]
        table[numbers] = table[numbers].apply(pd.to_numeric, errors="coerce")
        return table

    def hours(self, http: Http, wanted: StationYear) -> pd.DataFrame | None:
        name = f"GHCNh_{quote(wanted.station['id'], safe='')}_{wanted.year}.psv"
        reply = wanted.download(http, f"{self.url}/access/by-year/{wanted.year}/psv/{name}")
        return parse_hours(reply.body) if reply else None


def parse_hours(body: bytes) -> pd.DataFrame:
    """Columns are chosen by name, because their order has changed before."""
    table = pd.read_csv(
        BytesIO(body),
        sep="|",
        dtype=str,
        usecols=lambda name: name.startswith(("DATE", "precipitation", *_STATES)),
        encoding_errors="replace",
    )
    table.index = pd.to_datetime(table["DATE"], utc=True, format="ISO8601")
    states = pd.DataFrame({ours: _trusted(table, theirs) for theirs, ours in _STATES.items()})
    states.loc[states["tmean_c"].isna() | _doubted(table, "dew_point_temperature"), "rh_pct"] = None
    hours = on_the_hour(states).asfreq("h")
    hours["rain_mm"] = _hourly_rain(table)
    for name, length in _TOTALS.items():
        hours["rain_mm"] = _spread(hours["rain_mm"], _trusted(table, name).dropna(), length)
    return hours


def _doubted(table: pd.DataFrame, name: str) -> pd.Series:
    code = table.reindex(columns=[f"{name}_Quality_Code"]).iloc[:, 0]
    return code.notna() & ~code.isin(_TRUSTED)


def _trusted(table: pd.DataFrame, name: str) -> pd.Series:
    return table.reindex(columns=[name])[name].astype(float).mask(_doubted(table, name))


def _hourly_rain(table: pd.DataFrame) -> pd.Series:
    """Reports within an hour are running totals, and the routine one closes them: a special
    report (FM16) after it already counts towards the next hour."""
    kind = table.reindex(columns=["precipitation_Report_Type"]).iloc[:, 0].astype("str")
    special = kind.str.contains("FM-?16", na=False)
    return on_the_hour(_trusted(table, "precipitation").mask(special).to_frame()).iloc[:, 0]


def _spread(rain: pd.Series, totals: pd.Series, length: int) -> pd.Series:
    """Share what is left of each total among its hours that have no amount yet."""
    amounts = rain.to_numpy(float, copy=True)
    for end, total in zip(rain.index.get_indexer(totals.index.ceil("h")), totals, strict=True):
        period = amounts[max(end + 1 - length, 0) : end + 1]
        unknown = np.isnan(period)
        if len(period) == length and 0 < unknown.sum() <= _LONGEST_SPREAD_HOURS:
            period[unknown] = max(total - np.nansum(period), 0) / unknown.sum()
    return pd.Series(amounts, index=rain.index)
