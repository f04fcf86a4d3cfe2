"""The names of plots, flights and bands, as people write them."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

from data_sources.tables.values import value_key
from forecast.errors import InputError, suggestion
from forecast.plots.features import BANDS

IMAGE_SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".img", ".png", ".jpg", ".jpeg")
ALPHA, SKIP = "alpha", "skip"

_DATE = re.compile(r"(?<!\d)(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)")
_BANDS = {band.replace("_", ""): band for band in (*BANDS, ALPHA, SKIP)} | {
    "b": "blue",
    "g": "green",
    "r": "red",
    "re": "red_edge",
    "nearinfrared": "nir",
}


def key(name: str) -> str:
    """What two spellings of a plot's name share, one of which may be its image's."""
    text = value_key(name)
    return value_key(text.rpartition(".")[0]) if text.endswith(IMAGE_SUFFIXES) else text


def in_counting_order(paths: Iterable[Path]) -> list[Path]:
    """So that 2 comes before 10."""
    return sorted(paths, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name.casefold()))


def name_flights(paths: Sequence[Path]) -> dict[str, Path]:
    """By the dates in their paths, earliest first; else by their names, in the order given."""
    full = [path.absolute() for path in paths]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The same images are given twice. Give each flight once.")
    levels = [
        [path.name if path.is_dir() else path.stem for path in full],
        [path.parent.name for path in full],
        [path.parent.parent.name for path in full],
    ]
    for days in ([_date_in(name) for name in names] for names in levels):
        if all(days) and len(set(days)) == len(paths):
            return dict(sorted(zip(days, paths, strict=True)))
    numbered = [f"flight {number + 1}" for number in range(len(paths))]
    distinct = next((names for names in levels if len(set(names)) == len(paths)), numbered)
    return dict(zip(distinct, paths, strict=True))


def _date_in(name: str) -> str:
    found = _DATE.search(name)
    try:
        return date(int(found[1]), int(found[3]), int(found[4])).isoformat() if found else ""
    except ValueError:
        return ""


def band_named(text: str | None) -> str | None:
    """Our name for "Red edge", "NIR (842 nm)" and the like."""
    return _BANDS.get(re.sub(r"\d{3}.*|[\W_]", "", (text or "").casefold()))


def parse_bands(text: str) -> tuple[str, ...]:
    bands = []
    for name in text.split(","):
        if (band := band_named(name)) is None:
            hint = suggestion(name.strip(), (*BANDS, ALPHA, SKIP))
            raise InputError(f"--bands: {name.strip()!r} is no band. {hint}")
        if band in bands and band != SKIP:
            raise InputError(
                f"--bands names {band} twice. Name each band once, in the file's order."
            )
        bands.append(band)
    return tuple(bands)
