"""NOAA's Global Historical Climatology Network, hourly (GHCNh)."""

from io import BytesIO
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from data_sources.services.http import Http
from data_sources.services.service import Address
from data_sources.services.stations import StationService, StationYear, on_the_hour

_STATES = {
    "temperature": "tmean_c",
    "dew_point_temperature": "dew_point_c",
    "relative_humidity": "rh_pct",
    "wind_speed": "wind_ms",
}
_LIST = {"id": (0, 11), "lat": (12, 20), "lon": (21, 30), "elevation_m": (31, 37), "name": (41, 71)}
_TOTALS = {f"precipitation_{hours}_hour": hours for hours in range(3, 25, 3)}
_LONGEST_SPREAD_HOURS = 12
_CODES = ("_Quality_Code", "_Source_Code", "_Report_Type")

_TRUSTED_BY_SOURCE = {
    (313, 314, 315, 322, 335, 343, 344, 346): "01459AUPIMCR",
    (220, 221, 222, 223, 347, 348): "014",
    (345,): "0",
}
"""The quality codes of sound values, from table 3 of GHCNh's documentation, version 1.1.0. In the
first group 5 passed every check and capitals were accepted or edited by a person; in the second, 5
was removed. Small letters always mark a failed check."""
_TRUSTED_ELSEWHERE = "01459"


class Ghcnh(StationService):
    SOURCE, TITLE = "ghcnh", "NOAA GHCNh"
    CREDIT = "NOAA NCEI, GHCNh."
    LAG = pd.Timedelta(days=6)  # from 3 to 10

    url: Address = "https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly"

    def stations(self, http: Http) -> pd.DataFrame:
        body = BytesIO(http.request(f"{self.url}/doc/ghcnh-station-list.txt").body)
        spans, names = list(_LIST.values()), list(_LIST)
        table = pd.read_fwf(body, colspecs=spans, names=names, dtype=str, encoding_errors="replace")
        numbers = ["lat", "lon", "elevation_m"]
        table[numbers] = table[numbers].apply(pd.to_numeric, errors="coerce")
        return table

    def hours(self, http: Http, wanted: StationYear) -> pd.DataFrame | None:
        name = f"GHCNh_{quote(wanted.station['id'], safe='')}_{wanted.year}.parquet"
        reply = wanted.download(http, f"{self.url}/access/by-year/{wanted.year}/parquet/{name}")
        return parse_hours(reply.body) if reply else None


def parse_hours(body: bytes) -> pd.DataFrame:
    """A few of some 330 columns are read, by name. Numbers may come as text, and codes too."""
    values = (*_STATES, "precipitation", *_TOTALS)
    wanted = {"DATE", *values, *(name + code for name in values for code in _CODES)}
    with pq.ParquetFile(BytesIO(body)) as file:
        table = file.read([name for name in file.schema_arrow.names if name in wanted]).to_pandas()
    table.index = pd.to_datetime(table["DATE"], utc=True, format="ISO8601")
    states = pd.DataFrame({ours: _trusted(table, theirs) for theirs, ours in _STATES.items()})
    states.loc[states["tmean_c"].isna() | _doubted(table, "dew_point_temperature"), "rh_pct"] = None
    hours = on_the_hour(states).asfreq("h")
    hours["rain_mm"] = _hourly_rain(table)
    for name, length in _TOTALS.items():
        hours["rain_mm"] = _spread(hours["rain_mm"], _trusted(table, name).dropna(), length)
    return hours


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table[name] if name in table else pd.Series(np.nan, table.index)


def _doubted(table: pd.DataFrame, name: str) -> pd.Series:
    """What a quality code means depends on the source of the value. A blank is no doubt."""
    code = _column(table, f"{name}_Quality_Code").astype("str").str.strip().str.removesuffix(".0")
    source = _numbers(_column(table, f"{name}_Source_Code"))
    trusted = code.isin(list(_TRUSTED_ELSEWHERE))
    for sources, codes in _TRUSTED_BY_SOURCE.items():
        # Source 345 has its own codes for humidity and wind alone.
        if sources != (345,) or name.startswith(("relative_humidity", "wind")):
            trusted = np.where(source.isin(sources), code.isin(list(codes)), trusted)
    return code.notna() & (code != "") & ~trusted


def _trusted(table: pd.DataFrame, name: str) -> pd.Series:
    values = _numbers(_column(table, name))
    return values.mask(_doubted(table, name)) if values.notna().any() else values


def _numbers(column: pd.Series) -> pd.Series:
    places, distinct = pd.factorize(column)
    numbers = pd.to_numeric(pd.Series(distinct), errors="coerce").to_numpy(float)
    return pd.Series(np.append(numbers, np.nan)[places], column.index)


def _hourly_rain(table: pd.DataFrame) -> pd.Series:
    """Reports within an hour are running totals, and the routine one closes them: a special
    report (FM16) after it already counts towards the next hour."""
    kind = _column(table, "precipitation_Report_Type").astype("str")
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
