"""From a user's file to text: the limit on its size, its encoding, and files that are no text."""

import re
from importlib.resources import files
from pathlib import Path
from typing import IO

from charset_normalizer import CharsetMatch, from_bytes

from forecast.errors import InputError

MOST_BYTES = 1_000_000_000
_BLOCK = 2**25

_WESTERN, _CHINESE = "cp1252", "gb18030"
_COUNTRIES = {
    _CHINESE: "CN SG",
    "cp950": "HK MO TW",
    "cp932": "JP",
    "cp949": "KP KR",
    "cp874": "TH",
    "cp1250": "AL BA CZ HR HU MD ME PL RO RS SI SK",
    "cp1251": "BG BY KG KZ MK MN RU TJ UA",
    "cp1253": "CY GR",
    "cp1254": "AZ TR",
    "cp1255": "IL",
    "cp1256": "AE AF BH DZ EG IQ IR JO KW LB LY MA OM PS QA SA SD SY TN YE",
    "cp1257": "EE LT LV",
    "cp1258": "VN",
}
"""Where Windows saves text in another code page than the Western one."""

_OTHER_FORMATS = {
    rb"(?s).{0,2000}urn:schemas-microsoft-com:office:spreadsheet": (
        "an XML workbook. Open it in a spreadsheet, and save it as xlsx"
    ),
    rb"(?is)\W*(<\?xml.{0,200})?<(!doctype html|html|table|meta)\b": (
        "a web page. If it shows the table, open it in a spreadsheet, and save it as xlsx"
    ),
    rb"\W*<\?xml": "XML. Export the table as CSV",
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"[^"]*"\s*:': "JSON. Export the table as CSV",
    rb"%PDF": "a PDF. Export the table as CSV from the program that made it",
    rb"CDF[\x01\x02\x05]|\x89HDF|GRIB[\s\S]{3}[\x01\x02]": "a grid of NetCDF, HDF or GRIB. Export "
    "the points that you need as CSV",
    rb"PAR1[\x00-\x1f]": "Parquet. Export the table as CSV",
    rb"SQLite format": "a SQLite database or a GeoPackage. Export the table as CSV",
    rb"Rar!|7z\xbc\xaf": "a RAR or 7z archive. Unpack it",
    rb'WDAT5|"TOB[123]"': "a logger's binary file. Export it as text with the logger's software",
}
"""How a file begins, what it then is, and how to convert it."""


def code_page_of(language: str, timezone: str) -> str:
    """The encoding of a region's text files that are not Unicode."""
    if language in ("zh", "pt"):
        return _CHINESE if language == "zh" else _WESTERN
    zones = files("tzdata.zoneinfo")
    countries = re.findall(r"(?m)^(\w\w)\t\S+\t(\S+)", (zones / "zone.tab").read_text("utf-8"))
    links = re.findall(r"(?m)^L (\S+) (\S+)", (zones / "tzdata.zi").read_text("utf-8"))
    country_of = {zone: country for country, zone in countries}
    renamed = {old: country_of.get(new) for new, old in links}  # such as Europe/Kiev
    country = (renamed | country_of).get(timezone)
    return next((page for page, used in _COUNTRIES.items() if country in used.split()), _WESTERN)


def decoded(content: bytes, code_page: str | None) -> CharsetMatch | None:
    """As Unicode or in the region's code page. With no region, that is Western or Chinese."""
    legacy = [code_page] if code_page else [_WESTERN, _CHINESE]
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", *legacy], threshold=0.9)
    # Accented UTF-8 can also pass for a code page, but a code page all but never passes for UTF-8.
    return min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)


def table_text(path: Path, content: bytes, encoding: str | None, code_page: str | None) -> str:
    """``encoding`` is the file's, if the user has stated it."""
    for start, kind in _OTHER_FORMATS.items():
        if re.match(start, content[:4000]):
            raise InputError(f"{path} is {kind}.")
    try:
        text = content.decode(encoding) if encoding else str(decoded(content, code_page) or "\0")
    except UnicodeError:
        raise InputError(f"{path} is not in {encoding}. Correct or remove its encoding.") from None
    if content and "\0" in text:
        raise InputError(
            f"{path} is not a text table, or is in an encoding that is unusual here. Save it as "
            "CSV (UTF-8) or xlsx, or set its encoding."
        )
    return _lines(text) if content else ""


def instrument_text(path: Path) -> str:
    """Instruments pad their headers with NUL, so no amount of noise disqualifies one."""
    found = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "latin_1"], threshold=9)
    return _lines(str(found.best()))


def _lines(text: str) -> str:
    text = text.lstrip("\ufeff").removesuffix("\x1a")  # with which DOS programs end a file
    return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text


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
