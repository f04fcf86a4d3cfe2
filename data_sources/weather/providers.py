"""Files as their providers write them: Brazil's INMET, NASA POWER and Open-Meteo."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.tables.table import Table
from data_sources.tables.text import read_bytes
from data_sources.tables.units import without_codes
from data_sources.tables.values import column_key, parse_number
from data_sources.weather.stamps import days_from_parts
from forecast.errors import InputError
from forecast.weather.variables import MEASURED

_INMET_DAYS = ("data", "data_yyyy_mm_dd", "data_medicao")
_INMET_HOURS = ("hora_utc", "hora_medicao")
_INMET = {
    "rain_mm": "precipitacao_total_horario_mm",
    "tmean_c": "temperatura_do_ar_bulbo_seco_horaria_c",
    "dew_point_c": "temperatura_do_ponto_de_orvalho_c",
    "tmax_c": "temperatura_maxima_na_hora_ant._aut_c",
    "tmin_c": "temperatura_minima_na_hora_ant._aut_c",
    "rh_pct": "umidade_relativa_do_ar_horaria",
    "wind_ms": "vento_velocidade_horaria_m_s",
}
INMET_COLUMNS = (*_INMET_DAYS, *_INMET_HOURS, *_INMET.values())


def is_inmet(table: Table) -> bool:
    return any(name in table for name in _INMET_HOURS) and any(
        name in table for name in _INMET.values()
    )


def read_inmet(table: Table) -> pd.DataFrame:
    """Hours in the shared vocabulary. The station and its position come from above the header."""
    day, hour = (
        next((n for n in names if n in table), names[0]) for names in (_INMET_DAYS, _INMET_HOURS)
    )
    table.require(day, hour)
    time = table.times(day, "UTC", table.clock(hour))
    table.refuse(time.isna(), day, "needs a date and an hour.")
    values = {name: without_codes(table.numbers(key)) for name, key in _INMET.items()}
    return pd.DataFrame({"time": time, **values, **_station(table)})


def _station(table: Table) -> dict[str, str | float]:
    pairs = (" ".join(row).partition(":") for row in table.preamble)
    facts = {column_key(key): value.strip() for key, _, value in pairs}
    try:
        station = facts.get("codigo_wmo") or facts["codigo_estacao"]
        lat, lon = (
            parse_number(facts[k].replace(",", "."), ".") for k in ("latitude", "longitude")
        )
    except (KeyError, ValueError):
        raise InputError(
            f"{table.path}: the lines above the header give no station code, latitude and "
            "longitude. Use the file as INMET publishes it."
        ) from None
    height = pd.to_numeric(facts.get("altitude", "").replace(",", "."), errors="coerce")
    return {"station": station, "lat": lat, "lon": lon, "elevation_m": float(height)}


_POWER = {
    "t2m": "tmean_c",
    "t2m_min": "tmin_c",
    "t2m_max": "tmax_c",
    "rh2m": "rh_pct",
    "t2mdew": "dew_point_c",
    "prectotcorr": "rain_mm",
    "ws10m": "wind_ms",
}
_OPEN_METEO = {  # the units are part of the names
    "temperature_2m_c": "tmean_c",
    "temperature_2m_mean_c": "tmean_c",
    "temperature_2m_min_c": "tmin_c",
    "temperature_2m_max_c": "tmax_c",
    "relative_humidity_2m": "rh_pct",
    "relative_humidity_2m_mean": "rh_pct",
    "dew_point_2m_c": "dew_point_c",
    "dew_point_2m_mean_c": "dew_point_c",
    "precipitation_mm": "rain_mm",
    "precipitation_sum_mm": "rain_mm",
    "wind_speed_10m_m_s": "wind_ms",
}
_OPEN_METEO_KMH = "wind_speed_10m_km_h"
GRIDDED_COLUMNS = (*_POWER, *_OPEN_METEO, _OPEN_METEO_KMH, "mo", "dy", "hr", "location_id")
_NUMBER = r"\s+(-?[\d.]+)"


def read_gridded(table: Table) -> pd.DataFrame | None:
    """Rows with a ``date`` or a ``time``; None if the table is from neither provider."""
    above = " ".join(",".join(row) for row in table.preamble)
    if "NASA/POWER" in above:
        return _power(table, above)
    return _open_meteo(table) if "utc_offset_seconds" in above else None


def read_power_json(path: Path) -> pd.DataFrame:
    try:
        reply = json.loads(read_bytes(path))
        lon, lat, *height = reply["geometry"]["coordinates"]
        values = pd.DataFrame(reply["properties"]["parameter"], dtype=float).rename(
            columns=str.lower
        )
        days = pd.Series(pd.to_datetime(values.index, format="%Y%m%d").as_unit("s"), values.index)
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not NASA POWER's daily JSON for one point. Use CSV.") from None
    known = {ours: values[theirs] for theirs, ours in _POWER.items() if theirs in values}
    return _rows({"date": days}, known, lat, lon, *height).reset_index(drop=True)


def _power(table: Table, above: str) -> pd.DataFrame:
    place = re.search(rf"latitude{_NUMBER}\s+longitude{_NUMBER}", above, re.IGNORECASE)
    if place is None or "hr" in table:
        raise InputError(f"{table.path}: download NASA POWER's daily data, for a single point.")
    height = re.search(rf"={_NUMBER} meters", above)
    days = days_from_parts(table, "mo", "dy")
    position = map(float, (*place.groups(), *(height.groups() if height else ())))
    return _rows({"date": days}, _values(table, _POWER), *position)


def _open_meteo(table: Table) -> pd.DataFrame:
    """Its stamps keep one offset from UTC throughout, whatever the season."""
    values = _values(table, _OPEN_METEO)
    if values and _OPEN_METEO_KMH in table:
        values["wind_ms"] = table.numbers(_OPEN_METEO_KMH) / 3.6
    other_units = any(re.search(r"°F|inch", name) for name in table.header)
    try:
        facts = dict(zip(*[row for row in table.preamble if any(row)], strict=False))
        *position, offset = (
            float(facts[n]) for n in ("latitude", "longitude", "elevation", "utc_offset_seconds")
        )
    except (KeyError, ValueError):
        values = {}
    if not values or other_units or "location_id" in table:
        raise InputError(
            f"{table.path}: download Open-Meteo's weather for one point, in °C and mm, and either "
            "hourly or daily."
        )
    time = table.times("time", "UTC")
    table.refuse(time.isna(), "time", "needs a date.")
    if (time == time.dt.normalize()).all():
        return _rows({"date": table.dates("time")}, values, *position)
    return _rows({"time": time - pd.Timedelta(seconds=offset)}, values, *position)


def _values(table: Table, names: dict[str, str]) -> dict[str, pd.Series]:
    return {ours: table.numbers(theirs) for theirs, ours in names.items() if theirs in table}


def _rows(
    stamps: dict[str, pd.Series], values: dict[str, pd.Series], *position: float
) -> pd.DataFrame:
    lat, lon, height, *_ = (*position, np.nan)
    weather = dict.fromkeys(MEASURED, np.nan) | {n: without_codes(v) for n, v in values.items()}
    place = {"station": f"{lat:g} {lon:g}", "lat": lat, "lon": lon, "elevation_m": height}
    return pd.DataFrame(stamps | weather | place)
