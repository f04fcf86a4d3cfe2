"""Delivery over SMTP, and the ledger of what became of each message.

An entry is on disk before the step that it guards is taken. ``SMTP.sendmail`` cannot tell a
connection lost before a message's last line, which is safe to retry, from one lost after it, which
is not (RFC 1047). So the commands are given one by one.
"""

import re
import smtplib
import socket
import sqlite3
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from data_sources.storage import FORMAT_VERSIONS, require_version
from forecast.errors import InputError

State = Literal["sent", "unconfirmed", "deferred", "refused", "quiet"]
"""``unconfirmed``: the server may have taken it. ``quiet``: it held no news for this reader."""

_SCHEMA = f"""
BEGIN;
CREATE TABLE deliveries (
    issue_date TEXT, revision INTEGER, address TEXT, state TEXT, at TEXT, detail TEXT,
    interests TEXT,
    PRIMARY KEY (issue_date, revision, address)
);
PRAGMA user_version = {FORMAT_VERSIONS["ledger"]};
COMMIT;
"""
_FROM_VERSION_1 = """
BEGIN;
ALTER TABLE deliveries ADD COLUMN interests TEXT;
PRAGMA user_version = 2;
COMMIT;
"""


@dataclass(frozen=True)
class Entry:
    """``interests`` are what the reader then followed; None if the ledger did not yet keep them."""

    issue_date: date
    revision: int
    address: str
    state: State
    at: datetime
    detail: str
    interests: str | None = None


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
        self, day: date, revision: int, readers: Mapping[str, str], state: State, detail: str = ""
    ) -> None:
        """``readers`` gives each address's interests, as text."""
        now = datetime.now(UTC).isoformat()
        rows = [(str(day), revision, to, state, now, detail, own) for to, own in readers.items()]
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        with self._open() as database, database:
            if script := {0: _SCHEMA, 1: _FROM_VERSION_1}.get(self._version(database)):
                database.executescript(script)
            database.executemany("REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def _select(self, clause: str, *values: str) -> list[Entry]:
        if not self.path.exists():
            return []
        with self._open() as database:
            if not self._version(database):
                return []
            rows = database.execute(f"SELECT * FROM deliveries {clause}", values).fetchall()
        return [
            Entry(date.fromisoformat(day), number, to, state, datetime.fromisoformat(at), *rest)
            for day, number, to, state, at, *rest in rows
        ]

    def _version(self, database: sqlite3.Connection) -> int:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > 1:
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


Security = Literal["starttls", "tls", "none"]
PORTS: dict[Security, int] = {"starttls": 587, "tls": 465, "none": 25}

_CLOSING = 421


class MailError(InputError):
    """The server takes no mail at all."""


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    security: Security
    timeout_s: float
    ca_file: Path | None = None
    username: str | None = None
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"The mail server {self.host}:{self.port}"


class Receipt(NamedTuple):
    state: State
    detail: str


class SmtpConnection:
    """One connection, opened when first needed and again after it is lost."""

    def __init__(self, server: Server, sender: str) -> None:
        self.server, self.sender = server, sender
        self._smtp: smtplib.SMTP | None = None

    @property
    def connected(self) -> bool:
        return self._smtp is not None

    def deliver(
        self, address: str, message: bytes, committing: Callable[[], None] = lambda: None
    ) -> Receipt:
        """``committing`` is called just before the line that makes the server take the message."""
        for _ in range(2):  # many servers hang up after some number of messages
            smtp = self._smtp = self._smtp or _connect(self.server)
            try:
                refusal = self._offer(smtp, address, message)
            except OSError as error:
                self._drop()
                lost = Receipt("deferred", f"the connection was lost: {error}")
                continue
            if refusal:
                return refusal
            try:
                committing()
                return self._commit(smtp)
            except BaseException:
                self._drop()
                raise
        return lost

    def close(self) -> None:
        if self._smtp:
            with suppress(OSError):
                self._smtp.quit()
        self._drop()

    def _drop(self) -> None:
        if self._smtp:
            self._smtp.close()
        self._smtp = None

    def _offer(self, smtp: smtplib.SMTP, address: str, message: bytes) -> Receipt | None:
        """Send all but the last line, or return why the server would not have it."""
        smtp.rset()
        code, words = smtp.mail(self.sender)
        if code not in (250, _CLOSING):
            raise MailError(
                f"{self.server} refused the sender {self.sender}: {_reply(code, words)}. Check "
                "sender and username under [mail]."
            )
        if code == 250:
            code, words = smtp.rcpt(address)
        if code in (250, 251):
            code, words = smtp.docmd("DATA")
        if code == _CLOSING or code < 0:
            raise smtplib.SMTPServerDisconnected(_reply(code, words))
        if code != 354:
            return _refusal(code, words)
        smtp.send(re.sub(rb"(?m)^\.", b"..", message.removesuffix(b"\r\n")) + b"\r\n")
        return None

    def _commit(self, smtp: smtplib.SMTP) -> Receipt:
        try:
            smtp.send(b".\r\n")
            code, words = smtp.getreply()
        except OSError as error:
            code, words = -1, str(error).encode()
        if 200 <= code < 300:
            return Receipt("sent", _reply(code, words))
        if code >= 400:
            return _refusal(code, words)
        self._drop()
        return Receipt("unconfirmed", f"no answer to the message's end: {_reply(code, words)}")


def _refusal(code: int, words: bytes) -> Receipt:
    return Receipt("refused" if code >= 500 else "deferred", _reply(code, words))


def _reply(code: int, words: bytes | str) -> str:
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    return " ".join(f"{code if code > 0 else ''} {text}".split())[:300]


def _connect(server: Server) -> smtplib.SMTP:
    smtp: smtplib.SMTP | None = None
    try:
        context = ssl.create_default_context(cafile=server.ca_file)
        if server.security == "tls":
            smtp = smtplib.SMTP_SSL(
                server.host, server.port, timeout=server.timeout_s, context=context
            )
        else:
            smtp = smtplib.SMTP(server.host, server.port, timeout=server.timeout_s)
        assert smtp.sock
        smtp.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # the last line goes alone
        if server.security == "starttls":
            smtp.starttls(context=context)
        smtp.ehlo_or_helo_if_needed()
        if server.username:
            smtp.login(server.username, server.password)
        return smtp
    except (OSError, UnicodeError) as error:
        if smtp:
            smtp.close()
        raise MailError(f"{server} {_explain(error)}") from None


def _explain(error: Exception) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return (
                f"has a certificate that cannot be trusted: {error.verify_message}. Check host "
                "under [mail], or name your own authority's certificate with ca_file."
            )
        case smtplib.SMTPAuthenticationError():
            return f"refused the login ({error.smtp_code}). Check the username and the password."
        case smtplib.SMTPNotSupportedError():
            return f"cannot be used: {error} Check port, security and username under [mail]."
        case UnicodeError():
            return "cannot be used: its name must be valid, and the login written in ASCII."
    return f"cannot be reached: {error}. Check host, port and security under [mail]."
