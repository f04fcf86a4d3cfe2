"""Tables for other programs."""

import json
import math
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from data_sources.storage import atomic

_FORMULA = re.compile(r"(?=\s*[=+\-@]|[\t\r])(?![-+]?[\d.,]+([eE][-+]?\d+)?\Z)")  # but not a number


def as_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def inert(cells: pd.Series) -> pd.Series:
        safe = [
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
            for cell in cells.to_numpy(object)
        ]
        return pd.Series(safe, cells.index, dtype=object)

    columns = [
        cells if cells.dtype.kind in "biufMm" else inert(cells) for _, cells in table.items()
    ]
    safe = pd.concat(columns, axis=1).set_axis(inert(pd.Series(table.columns)), axis=1)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def as_json(rows: list[dict[str, Any]]) -> str:
    """A list of objects, one a line. Dates are ISO text; NaN and infinity become null."""
    lines = (json.dumps(_plain(row), ensure_ascii=False, default=str) for row in rows)
    return "[" + ",\n ".join(lines) + "]\n"


def write_geojson(districts: pd.DataFrame, path: Path) -> None:
    """A GeoDataFrame as RFC 7946 GeoJSON, which is in degrees and cut at 180°."""
    dated = [name for name, cells in districts.items() if cells.dtype == object]
    plain = districts.assign(**{name: districts[name].map(_plain) for name in dated})
    plain.to_file(path, driver="GeoJSON", layer="districts", RFC7946="YES")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def with_results(given: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """A user's table and our columns. One of theirs with the same name gets the ending _given."""
    renamed = given.rename(columns={name: f"{name}_given" for name in results})
    return pd.concat([renamed, results], axis=1)


def write_table(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as draft:
        draft.write_text(as_csv(table), encoding="utf-8")
