"""Hourly files of Brazil's INMET, from its yearly archive or from BDMEP, as published."""

import pandas as pd

from data_sources.tables.numbers import parse_number
from data_sources.tables.table import Table
from data_sources.tables.words import column_key
from data_sources.units import without_codes
from forecast.errors import InputError

_DAYS = ("data", "data_yyyy_mm_dd", "data_medicao")
_HOURS = ("hora_utc", "hora_medicao")
_VALUES = {
    "rain_mm": "precipitacao_total_horario_mm",
    "tmean_c": "temperatura_do_ar_bulbo_seco_horaria_c",
    "dew_point_c": "temperatura_do_ponto_de_orvalho_c",
    "tmax_c": "temperatura_maxima_na_hora_ant._aut_c",
    "tmin_c": "temperatura_minima_na_hora_ant._aut_c",
    "rh_pct": "umidade_relativa_do_ar_horaria",
}
COLUMNS = (*_DAYS, *_HOURS, *_VALUES.values())


def is_inmet(table: Table) -> bool:
    return any(name in table for name in _HOURS) and any(name in table for name in _VALUES.values())


def read_inmet(table: Table) -> pd.DataFrame:
    """Hours in the shared vocabulary. The station and its position come from above the header."""
    day, hour = (next((n for n in names if n in table), names[0]) for names in (_DAYS, _HOURS))
    table.require(day, hour)
    time = table.times(day, "UTC", table.clock(hour))
    table.refuse(time.isna(), day, "needs a date and an hour.")
    values = {name: without_codes(table.numbers(key)) for name, key in _VALUES.items()}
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
