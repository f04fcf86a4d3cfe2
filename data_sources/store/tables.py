"""Stored tables of weather. Rows are only ever added, each with the time it became known."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import ArrowInvalid

from data_sources.storage import atomic
from data_sources.store.times import to_local
from forecast.errors import InputError
from forecast.weather.variables import VARIABLES


def append(
    path: Path,
    rows: pd.DataFrame,
    keys: Sequence[str],
    now: pd.Timestamp,
    last_asked: pd.Timestamp | None,
) -> int:
    """Add the rows that are new or changed, and return their number.

    ``known_at`` comes in as the usual time of publication. A correction, or a row that was due
    when the service was last asked and came only since, is known from now.
    """
    names = [name for name in VARIABLES if name in rows]
    rows = rows.drop_duplicates(list(keys), keep="last").reset_index(drop=True)
    stored = _read(path) if path.exists() else rows[:0]
    latest = stored.drop_duplicates(list(keys), keep="last")
    before = rows[list(keys)].merge(latest, on=list(keys), how="left").reindex(columns=rows.columns)
    pair = before[names].to_numpy(float), rows[names].to_numpy(float)
    changed = ~np.isclose(*pair, atol=1e-3, rtol=0, equal_nan=True).all(axis=1)
    late = before["known_at"].notna() | (rows["known_at"] > now)
    if last_asked is not None:
        late |= rows["known_at"] <= last_asked
    new = rows.assign(known_at=rows["known_at"].dt.as_unit("us").mask(late, now))[changed]
    if len(new):
        with atomic(path) as draft:
            pd.concat([stored, new], ignore_index=True).to_parquet(draft, compression="zstd")
    return len(new)


def read_tables(paths: Iterable[Path], timezone: str) -> pd.DataFrame | None:
    """The files' rows in the order they were stored, with ``known_at`` in local time."""
    if not (tables := [_read(path) for path in sorted(paths)]):
        return None
    table = pd.concat(tables, ignore_index=True)
    return table.assign(known_at=to_local(table["known_at"], timezone))


def _read(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ArrowInvalid:
        raise InputError(
            f"{path} is damaged. Restore it, or delete it and its receipt and fetch again."
        ) from None
