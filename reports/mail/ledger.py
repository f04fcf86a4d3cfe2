"""What became of each message. An entry is on disk before the step that it guards is taken."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from data_sources.storage import FORMAT_VERSIONS, require_version
from forecast.errors import InputError

State = Literal["sent", "unconfirmed", "deferred", "refused", "quiet"]
"""``unconfirmed``: the server may have taken it. ``quiet``: it held no news for this reader."""

_SCHEMA = f"""
BEGIN;
CREATE TABLE deliveries (
    issue_date TEXT, revision INTEGER, address TEXT, state TEXT, at TEXT, detail TEXT,
    PRIMARY KEY (issue_date, revision, address)
);
PRAGMA user_version = {FORMAT_VERSIONS["ledger"]};
COMMIT;
"""


@dataclass(frozen=True)
class Entry:
    issue_date: date
    revision: int
    address: str
    state: State
    at: datetime
    detail: str


class Ledger:
    """Reading needs no lock and creates nothing. To write, hold the home folder's lock."""

    def __init__(self, home: Path) -> None:
        self.path = home / "mail" / "ledger.sqlite"

    def entries(self, first: date, last: date) -> list[Entry]:
        """Those for these issue dates, oldest first."""
        return self._select(
            "WHERE issue_date BETWEEN ? AND ? ORDER BY issue_date, revision", str(first), str(last)
        )

    def last_sent(self) -> datetime | None:
        newest = self._select("WHERE state = 'sent' ORDER BY at DESC LIMIT 1")
        return newest[0].at if newest else None

    def record(
        self, day: date, revision: int, addresses: Iterable[str], state: State, detail: str = ""
    ) -> None:
        now = datetime.now(UTC).isoformat()
        rows = [(str(day), revision, address, state, now, detail) for address in addresses]
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        with self._open() as database, database:
            if not self._version(database):
                database.executescript(_SCHEMA)
            database.executemany("REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?, ?)", rows)

    def _select(self, clause: str, *values: str) -> list[Entry]:
        if not self.path.exists():
            return []
        with self._open() as database:
            if not self._version(database):
                return []
            rows = database.execute(f"SELECT * FROM deliveries {clause}", values).fetchall()
        return [
            Entry(date.fromisoformat(day), number, to, state, datetime.fromisoformat(at), detail)
            for day, number, to, state, at, detail in rows
        ]

    def _version(self, database: sqlite3.Connection) -> int:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version:
            require_version("ledger", version, self.path)
        return int(version)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"{self.path} cannot be used: {error}. No mail goes out without it. Check the "
                "disk and its permissions, or restore the file from a backup."
            ) from None
