"""One source's folder in the store: its record of attempts, and of the parts it has fetched."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from data_sources.storage import FORMAT_VERSIONS, atomic, require_version
from forecast.errors import InputError

_ATTEMPTS_KEPT = 1000


@dataclass(frozen=True)
class Attempt:
    """One fetch of one source. ``skipped`` names each item that failed, with the reason."""

    at: pd.Timestamp
    error: str | None
    skipped: list[str]
    newest: date | None


@dataclass(frozen=True)
class Shelf:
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
    def folder(self) -> Path:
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
        return read_json(self.folder / "receipts" / f"{part}.json")

    def fetched_at(self, part: str) -> pd.Timestamp | None:
        return pd.Timestamp(receipt["at"]) if (receipt := self.receipt(part)) else None

    def sign(self, part: str, at: pd.Timestamp, **notes: Any) -> None:
        write_json(self.folder / "receipts" / f"{part}.json", {"at": at, **notes})


def read_json(path: Path) -> dict[str, Any]:
    """An absent file is empty."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError:
        raise InputError(f"{path} is damaged. Delete it, and fetch again.") from None


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, default=str), encoding="utf-8")
