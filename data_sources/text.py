"""From a user's file to its bytes or text, within the limit on size."""

import re
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from forecast.errors import InputError

MOST_BYTES = 1_000_000_000
_BLOCK = 2**25
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]


def too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds over {MOST_BYTES / 1e9:g} GB, which is the limit. Split it, by year say."
    )


def read_limited(path: Path, file: IO[bytes]) -> bytes:
    """A large file is measured before it is held, since a packed one does not tell its size."""
    content = file.read(_BLOCK)
    size = len(content)
    while block := file.read(_BLOCK):
        if (size := size + len(block)) > MOST_BYTES:
            raise too_large(path)
    if size == len(content):
        return content
    file.seek(0)
    return file.read()


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return read_limited(path, file)


def table_text(path: Path, file: IO[bytes]) -> str:
    matches = from_bytes(read_limited(path, file), cp_isolation=_ENCODINGS, threshold=0.9)
    # Accented UTF-8 can also pass for Chinese, but other encodings never pass for UTF-8.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None or "\0" in str(best):
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8) or xlsx.")
    return _lines(str(best))


def instrument_text(path: Path) -> str:
    """Instruments pad their headers with NUL, so no amount of noise disqualifies one."""
    found = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "latin_1"], threshold=9)
    return _lines(str(found.best()))


def _lines(text: str) -> str:
    return re.sub(r"\r+\n?", "\n", text.lstrip("\ufeff"))
