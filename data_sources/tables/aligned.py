"""Tables whose columns are set apart by spaces, as Davis, DSSAT and APSIM write them."""

import re
from collections.abc import Container
from itertools import groupby, takewhile
from pathlib import Path

import numpy as np

from data_sources.tables.headers import NUMERIC, header_fit
from data_sources.tables.values import column_key
from forecast.errors import InputError

_Span = tuple[int, int]
_DELIMITER = re.compile(r"[,;|\t]")
_NO_CELLS = re.compile(r"[-=_ ]*|\s*[!*].*")  # a rule, or a comment
_MARK = re.compile(r"^[#@%]")  # with which some programs begin a header
_ALL_X = bytes(byte if byte in b" \n" else ord("x") for byte in range(256))
_DATE = re.compile(r"\d+([-/.])\d+\1\d+")
_TWO_NUMBERS = re.compile(r"(?:^| )[-+]?[\d.,]+ +[-+]?[\d.,]+(?: |$)")


def aligned_header(path: Path, lines: list[str], expected: Container[str]) -> int | None:
    """Of the three lines above the longest run of numbers, the one that is most like a header.

    None if there is no such run, or those lines have another delimiter.
    """
    shown = [number for number, line in enumerate(lines) if not _NO_CELLS.fullmatch(line)]
    runs = [list(run) for data, run in groupby(shown, lambda n: _is_data(lines[n])) if data]
    if not runs:
        return None
    run = max(reversed(runs), key=len)
    start, below = run[0], [number for number in shown if number >= run[0]]
    if sum(_is_data(lines[number]) for number in below) <= len(below) / 2:
        return None  # they are figures in a title
    if all(len(lines[number].split()) == 1 for number in run):
        return None
    if start == shown[0] and not _DELIMITER.search(lines[start]):
        raise InputError(
            f"{path} has columns set apart by spaces, but no header. Add a first line that names "
            "each column, with spaces between the names."
        )
    above: list[int] = []
    before = [number for number in shown if number < start]
    for number in reversed(before[-3:]):
        if _DELIMITER.search(lines[number]) or _is_data(lines[number]):
            break
        if len(lines[number].split()) > 1:
            above.append(number)
    # Of two that fit alike, the lower may be the row of units.
    return max(above[::-1], key=lambda n: header_fit(lines[n].split(), expected), default=None)


def aligned_rows(
    path: Path, lines: list[str], header: int, expected: Container[str]
) -> list[list[str]]:
    """A row of cells for each line.

    Each word is a cell if all rows have as many as the header. Otherwise a cell is empty or holds
    a space, and the columns must line up.
    """
    lines = ["" if _NO_CELLS.fullmatch(line) else line for line in lines]
    start = next(number for number in range(header + 1, len(lines)) if _is_data(lines[number]))
    top = [_MARK.sub(" ", line) for line in lines[:start]]
    data = ["" if line.startswith("#") else line for line in lines[start:]]
    fullest = max(top[header:], key=lambda line: len(line.split()))
    words = [word.span() for word in re.finditer(r"\S+", fullest)]
    spans = _whole_names(_columns(fullest, top[header:], data), top[header], expected)
    by_word, by_place = (header_fit(_cells(top[header], s), expected)[0] for s in (words, spans))
    gain, rows = by_place - by_word, [line.split() for line in data]
    odd = next((n for n, row in enumerate(rows) if row and len(row) != len(words)), None)
    if odd is None and gain <= 0:
        spans, rows = words, [row or [""] * len(words) for row in rows]
    else:
        rows = [[line[left:right].strip() for left, right in spans] for line in data]
        if gain < 0 or any(map(_TWO_NUMBERS.search, {cell for row in rows for cell in row})):
            raise InputError(
                f"{path}, line {start + (odd or 0) + 1}: the cells are set apart by spaces, but "
                "neither match the header in number nor line up under it. Fill each empty cell "
                "with NA, or save the table as CSV."
            )
    heads = [_cells(line, spans) for line in top[max(header - 1, 0) :]]
    return [[line] for line in top[: -len(heads)]] + heads + rows


def _is_data(line: str) -> bool:
    words = line.split()
    numbers = sum(bool(NUMERIC.fullmatch(word)) for word in words)
    return numbers >= max(1, len(words) / 3) and not re.search(r"[;|\t=]|, ", line)


def _columns(fullest: str, heads: list[str], data: list[str]) -> list[_Span]:
    """A column ends where every line has a space.

    A part without a name joins the one before, as in "1:00 p"; but a date joins its time.
    """
    text = "\n".join([fullest, *data]).encode("ascii", "replace")  # a byte for each letter
    patterns = set(text.translate(_ALL_X).split(b"\n"))
    used = np.zeros(max(map(len, patterns)) + 1, dtype=bool)
    for pattern in patterns:
        used[: len(pattern)] |= np.frombuffer(pattern, "S1") == b"x"
    edges = np.flatnonzero(np.diff(used, prepend=False)).reshape(-1, 2).tolist()
    spans: list[_Span] = []
    lone_date = False
    for left, right in edges:
        named = any(line[left:right].strip() for line in heads)
        is_date = not named and bool(_DATE.fullmatch(data[0][left:right].strip()))
        start = spans.pop()[0] if spans and (lone_date or not (named or is_date)) else left
        spans.append((start, right))
        lone_date = is_date
    return spans


def _whole_names(spans: list[_Span], header: str, expected: Container[str]) -> list[_Span]:
    """A name with spaces in it is one column, even where its values are narrower than it is."""
    whole, rest = [], list(spans)
    while rest:
        named = takewhile(lambda span: header[slice(*span)].strip(), rest[:8])
        names = [header[rest[0][0] : right].strip() for _, right in named]
        fits = [n for n, name in enumerate(names) if column_key(name) in expected]
        last = max((n for n in fits if "  " not in names[n]), default=0)
        whole.append((rest[0][0], rest[last][1]))
        del rest[: last + 1]
    return whole


def _cells(line: str, spans: list[_Span]) -> list[str]:
    """A word for each column; or else each in the column that it overlaps most, or is nearest."""
    if len(line.split()) == len(spans):
        return line.split()
    lefts, rights = np.transpose(spans)
    cells: list[list[str]] = [[] for _ in spans]
    for word in re.finditer(r"\S+", line):
        overlap = np.minimum(rights, word.end()) - np.maximum(lefts, word.start())
        cells[overlap.argmax()].append(word[0])
    return [" ".join(words) for words in cells]
