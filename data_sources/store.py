"""The local store of fetched inputs. docs/sources.md describes its format.

Rows are only ever added, each with the time that it became known. The store keeps UTC.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import ArrowInvalid

from data_sources.storage import FORMAT_VERSIONS, DamagedError, atomic, require_version
from forecast.weather.variables import MEASURED, variables_in

_ATTEMPTS_KEPT = 1000


@dataclass(frozen=True)
class Attempt:
    """One fetch of one source. ``skipped`` names each item that failed, with the reason."""

    at: pd.Timestamp
    error: str | None
    skipped: list[str]
    newest: date | None


@dataclass(frozen=True)
class SourceFolder:
    """``edition`` keeps apart what was made for different grids. Times are UTC."""

    home: Path
    kind: str
    source: str
    edition: str = ""

    def __post_init__(self) -> None:
        if (marker := self.home / "store" / "format.json").exists():
            require_version("store", read_json(marker).get("format"), marker)

    @property
    def root(self) -> Path:
        return self.home / "store" / self.kind / self.source

    @property
    def path(self) -> Path:
        return self.root / self.edition

    def create(self) -> None:
        if not (marker := self.home / "store" / "format.json").exists():
            write_json(marker, {"format": FORMAT_VERSIONS["store"]})

    def attempts(self) -> list[Attempt]:
        return [
            Attempt(
                pd.Timestamp(each["at"]),
                each["error"],
                each["skipped"],
                each["newest"] and date.fromisoformat(each["newest"]),
            )
            for each in read_json(self.root / "attempts.json").get("attempts", [])
        ]

    def record(self, attempt: Attempt) -> None:
        """The last success outlives any number of failures."""
        earlier = self.attempts()
        old, recent = earlier[:-_ATTEMPTS_KEPT], earlier[-_ATTEMPTS_KEPT:]
        kept = [*[each for each in old if each.error is None][-1:], *recent, attempt]
        write_json(self.root / "attempts.json", {"attempts": [vars(each) for each in kept]})

    def receipt(self, part: str) -> dict[str, Any]:
        """What was noted when a part was last fetched whole, with the time as ``at``."""
        return read_json(self.path / "receipts" / f"{part}.json")

    def fetched_at(self, part: str) -> pd.Timestamp | None:
        return pd.Timestamp(receipt["at"]) if (receipt := self.receipt(part)) else None

    def asked_at(self, part: str) -> pd.Timestamp | None:
        """When news of a part that has been fetched was last sought, if only in vain."""
        fetched = self.fetched_at(part)
        return fetched and max([fetched, *(attempt.at for attempt in self.attempts()[-1:])])

    def mark_fetched(self, part: str, at: pd.Timestamp, **notes: Any) -> None:
        write_json(self.path / "receipts" / f"{part}.json", {"at": at, **notes})


def read_json(path: Path) -> dict[str, Any]:
    """An absent file is empty."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError:
        raise DamagedError(f"{path} is damaged. Delete it, and fetch again.") from None


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, default=str), encoding="utf-8")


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
    names = variables_in(rows)
    rows = rows.drop_duplicates(list(keys), keep="last").reset_index(drop=True)
    stored = _read_parquet(path) if path.exists() else rows[:0]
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


def read_tables(paths: Iterable[Path], timezone: str, damaged: list[str]) -> pd.DataFrame | None:
    """The files' rows in the order they were stored, with ``known_at`` in local time.

    A file that cannot be read must not cost the bulletin: it is left out, and named in ``damaged``.
    """
    tables = []
    for path in sorted(paths):
        try:
            tables.append(_read_parquet(path))
        except DamagedError as error:
            if str(error) not in damaged:
                damaged.append(str(error))
    if not tables:
        return None
    table = pd.concat(tables, ignore_index=True)
    # Rows stored before a variable was added lack its column.
    lacking = {name: np.nan for name in MEASURED if name not in table}
    return table.assign(known_at=to_local(table["known_at"], timezone), **lacking)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except (ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # the system's trouble, not the file's
            raise
        raise DamagedError(
            f"{path} is damaged. Restore it, or delete it and its receipt and fetch again."
        ) from None


def to_utc(local: datetime, timezone: str) -> pd.Timestamp:
    stamp = pd.Timestamp(local).tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    return stamp.tz_convert("UTC")


def to_local(times: pd.Series, timezone: str) -> pd.Series:
    return times.dt.tz_convert(timezone).dt.tz_localize(None)
