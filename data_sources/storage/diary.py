"""What readers enter on their private pages, and the secrets of their links.

It is one SQLite file with locks of its own, so it takes entries while a run holds the home folder.
A change is on disk before its call returns. Entries and withdrawals can only be added.
"""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from data_sources.storage import FORMAT_VERSIONS, DamagedError, require_version, writing
from forecast.errors import InputError

FIELD = ("field_id", "field", "lat", "lon")
"""What a row keeps of its field, so that it can be found again in an edited register."""

_SAID = ("date", "event", "value", "text", "disease", "strip")
_ANSWER = (*FIELD, "disease", "advice", "probability")

_SCHEMA = [
    """CREATE TABLE readers (
        number INTEGER PRIMARY KEY, address TEXT UNIQUE, secret TEXT UNIQUE, stopped DEFAULT 0,
        language TEXT)""",
    f"""CREATE TABLE entries (
        number INTEGER PRIMARY KEY, reader INTEGER, known_at, {", ".join((*FIELD, *_SAID))})""",
    "CREATE INDEX by_field ON entries (field_id)",
    "CREATE TABLE withdrawals (entry INTEGER PRIMARY KEY, reader INTEGER, withdrawn_at)",
    f"CREATE TABLE answers (entry, given_at, {', '.join(_ANSWER)})",
    *(
        f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
        "BEGIN SELECT RAISE(ABORT, 'the diary only grows'); END"
        for table in ("entries", "withdrawals", "answers")
        for change in ("update", "delete")
    ),
    f"PRAGMA user_version = {FORMAT_VERSIONS['diary']}",
]

_ACCOUNTS = "SELECT number, address, stopped, language FROM readers"
_ENTRIES = f"""
    SELECT CAST(entries.number AS TEXT) AS entry, {", ".join((*FIELD, *_SAID))}, 'page' AS source,
        'reader ' || entries.reader AS made_by, address, known_at, withdrawn_at
    FROM entries JOIN readers ON readers.number = entries.reader
        LEFT JOIN withdrawals ON withdrawals.entry = entries.number
    WHERE entries.number > ? OR entries.number IN (SELECT entry FROM withdrawals)
    ORDER BY entries.number"""
_LAST_ALIKE = f"""
    SELECT number, {", ".join(_SAID)} FROM entries
    WHERE field_id = :field_id AND event = :event AND disease IS :disease AND strip = :strip
        AND number NOT IN (SELECT entry FROM withdrawals)
    ORDER BY number DESC LIMIT 1"""


class Account(NamedTuple):
    """A reader who has a link, whether they have ``stopped`` their mail, and any ``language`` that
    they have chosen."""

    number: int
    address: str
    stopped: bool
    language: str | None


class DiaryStore:
    """Reading creates nothing. Times are on the region's clocks."""

    def __init__(self, home: Path) -> None:
        self.path = home / "diary" / "diary.sqlite"

    def secrets(self, addresses: Iterable[str]) -> dict[str, str]:
        """The secret of each address's link. One that has none yet is given one."""
        wanted = list(addresses)
        with self._changing() as database:
            rows = [(address, _new_secret()) for address in wanted]
            database.executemany(
                "INSERT OR IGNORE INTO readers (address, secret) VALUES (?, ?)", rows
            )
            known = dict(database.execute("SELECT address, secret FROM readers"))
        return {address: known[address] for address in wanted}

    def revoke(self, address: str) -> bool:
        """Give a reader a new link in place of the old. Says whether they had one."""
        with self._changing() as database:
            sql = "UPDATE readers SET secret = ? WHERE address = ?"
            return database.execute(sql, (_new_secret(), address)).rowcount > 0

    def account(self, secret: str) -> Account | None:
        """Whose link this is."""
        rows = self._rows(f"{_ACCOUNTS} WHERE secret = ?", secret)
        return Account(*rows[0]) if rows else None

    def accounts(self) -> dict[str, Account]:
        """By address."""
        return {each.address: each for each in map(Account._make, self._rows(_ACCOUNTS))}

    def choose_language(self, reader: Account, language: str) -> None:
        with self._changing() as database:
            sql = "UPDATE readers SET language = ? WHERE number = ?"
            database.execute(sql, (language, reader.number))

    def stop_mail(self, reader: Account, *, stop: bool) -> None:
        with self._changing() as database:
            database.execute(
                "UPDATE readers SET stopped = ? WHERE number = ?", (stop, reader.number)
            )

    def add(self, reader: Account, entry: Mapping[str, Any], now: datetime) -> int:
        """Add an entry, and return its number. One that only repeats the field's last of its kind,
        as a double tap does, is not added again."""
        with self._changing() as database:
            number, *last = database.execute(_LAST_ALIKE, entry).fetchone() or [0]
            if last != [entry[name] for name in _SAID]:
                row = {name: entry[name] for name in (*FIELD, *_SAID)}
                _insert(
                    database, "entries", [row | {"reader": reader.number, "known_at": str(now)}]
                )
                (number,) = database.execute("SELECT last_insert_rowid()").fetchone()
        return int(number)

    def withdraw(self, entry: int, now: datetime, reader: Account | None = None) -> bool:
        """Take back a ``reader``'s own entry or, as the operator, any. Says if there is one."""
        who = reader and reader.number
        with self._changing() as database:
            sql = "SELECT 1 FROM entries WHERE number = ? AND reader = coalesce(?, reader)"
            if found := bool(database.execute(sql, (entry, who)).fetchone()):
                sql = "INSERT OR IGNORE INTO withdrawals VALUES (?, ?, ?)"
                database.execute(sql, (entry, who, str(now)))
        return found

    def record_answers(self, rows: pd.DataFrame, entry: int | None, now: datetime) -> None:
        """Keep the rows of ``field_risk`` that a page gave after an ``entry`` or a withdrawal."""
        table = rows[list(_ANSWER)].assign(entry=entry, given_at=str(now))
        with self._changing() as database:
            _insert(database, "answers", table.to_dict("records"))

    def entries(self, after: int = 0) -> pd.DataFrame:
        """Those ``after`` the entry with this number, and all that were withdrawn.

        Beside an entry's columns, each has its maker's ``address``.
        """
        return self._table(_ENTRIES, ["date", "known_at", "withdrawn_at"], after)

    def answers(self) -> pd.DataFrame:
        """What the pages have said, but not in answer to an entry that was then withdrawn."""
        sql = "SELECT answers.* FROM answers LEFT JOIN withdrawals USING (entry)"
        return self._table(f"{sql} WHERE withdrawn_at IS NULL", ["given_at"])

    def edition(self) -> tuple[int, int]:
        """The numbers of entries and of withdrawals, which change whenever the diary does."""
        sql = "SELECT (SELECT max(number) FROM entries), (SELECT count(*) FROM withdrawals)"
        entries, withdrawals = (self._rows(sql) or [(0, 0)])[0]
        return entries or 0, withdrawals

    def _table(self, sql: str, times: Sequence[str], *values: object) -> pd.DataFrame:
        with self._reading() as database:
            if database is None:
                return pd.DataFrame()
            dates = {name: {"format": "ISO8601"} for name in times}
            return pd.read_sql(sql, database, params=values, parse_dates=dates)

    def _rows(self, sql: str, *values: object) -> list[Any]:
        with self._reading() as database:
            return database.execute(sql, values).fetchall() if database else []

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        if not self.path.exists():
            yield None
            return
        with self._open() as database:
            yield database if self._is_set_up(database) else None

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, with every other writer kept waiting."""
        with writing(self.path):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
        with self._open() as database, database:
            database.execute("BEGIN IMMEDIATE")
            for statement in () if self._is_set_up(database) else _SCHEMA:
                database.execute(statement)
            yield database

    def _is_set_up(self, database: sqlite3.Connection) -> bool:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version:
            require_version("diary", version, self.path)
        return bool(version)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                yield database
        except (sqlite3.Error, pd.errors.DatabaseError) as error:
            cause = error.__cause__ or error
            if getattr(cause, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise DamagedError(f"{self.path} is damaged. Restore it from a backup.") from None
            raise InputError(
                f"{self.path} cannot be used: {cause}. Check the disk and its permissions."
            ) from None


def _new_secret() -> str:
    return secrets.token_hex(16)


def _insert(database: sqlite3.Connection, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    for row in rows:
        places = ", ".join(f":{name}" for name in row)
        database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({places})", row)
