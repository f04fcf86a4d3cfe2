"""The log of unattended work, and the rule that keeps secrets out of it."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from urllib.parse import quote, quote_plus
from zoneinfo import ZoneInfo

log = logging.getLogger("phytocast")

_SECRET_NAME = re.compile(r"PASSWORD|SECRET|TOKEN|KEY$", re.IGNORECASE)
_SHORTEST_SECRET = 4
_IN_URL = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=))[^&\s'\"]+",
    re.IGNORECASE,
)
_FILE_BYTES, _OLD_FILES = 5_000_000, 5


def redact(text: str) -> str:
    """Hide the environment's secrets, and any in a URL. Other programs' errors may quote them."""
    secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            for form in (secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1]):
                text = text.replace(form, "***")
    return _IN_URL.sub("***", text)


class _Lines(logging.Formatter):
    """Entries start with the region's time. Further lines are indented, so none passes for one."""

    def __init__(self, timezone: str) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._zone = ZoneInfo(timezone)

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return datetime.fromtimestamp(record.created, self._zone).isoformat(timespec="seconds")

    def format(self, record: logging.LogRecord) -> str:
        return "\n    ".join(redact(super().format(record)).splitlines())


@contextmanager
def logging_to(file: Path, timezone: str, *, echo: bool) -> Iterator[None]:
    """``echo`` copies the entries to standard error."""
    file.parent.mkdir(parents=True, exist_ok=True)
    handlers: list[logging.Handler] = [
        RotatingFileHandler(file, "a", _FILE_BYTES, _OLD_FILES, "utf-8", errors="replace")
    ]
    if echo:
        handlers.append(logging.StreamHandler())
    log.setLevel(logging.INFO)
    for handler in handlers:
        handler.setFormatter(_Lines(timezone))
        log.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            log.removeHandler(handler)
            with suppress(OSError):  # a full disk
                handler.close()
