"""Who gets the bulletin. One bad row is reported, and never costs the others their mail."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from data_sources.tables.table import Layout, Table
from data_sources.tables.values import column_key
from forecast.errors import suggestion

RECIPIENT_COLUMNS = {
    "email": ("e_mail", "mail", "email_address", "e_mail_address"),
    "districts": ("district",),
    "when": (),
    "language": ("lang", "idioma"),
}
"""Our columns, and their other usual names."""

_ATOM = r"[a-z0-9_%&'+/=~-]+"
_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@(?:{_LABEL}(?:\.{_LABEL})+|localhost)")
_NAMED = re.compile(r"[^<>@]*<([^<>]*)>")
_SEPARATOR = re.compile(r"[;,|\n；，、]")
_ONLY_RISES = {"": False, "daily": False, "rises": True, "rise": True}


@dataclass(frozen=True)
class Recipient:
    """No ``districts`` means the whole region, and no ``language`` the region's."""

    address: str
    districts: frozenset[str] = frozenset()
    only_rises: bool = False
    language: str | None = None


def plain_address(text: str) -> str:
    """The one address in a text, in lower case and ASCII, so that one mailbox has one spelling."""
    text = text.strip().lower()
    named = _NAMED.fullmatch(text)
    mailbox, _, domain = (named[1] if named else text).removeprefix("mailto:").rpartition("@")
    try:
        address = f"{mailbox}@{domain.encode('idna').decode()}"
    except UnicodeError:
        address = ""
    if len(address) > 254 or not _ADDRESS.fullmatch(address):
        raise ValueError("is not one email address. Write it as grower@example.org.")
    return address


def read_recipients(
    path: Path,
    columns: Mapping[str, str],
    districts: Collection[str],
    layout: Layout | None = None,
    languages: Mapping[str, Collection[str]] | None = None,
) -> tuple[list[Recipient], list[str]]:
    """Each address once, and what is wrong in the file. An unclear wish gets all the mail.

    ``languages`` has, by its code, the other names of each language that a reader may ask for.
    """
    codes = {
        column_key(name): code
        for code, others in (languages or {}).items()
        for name in (*others, code)
    }
    names = [name for ours, others in RECIPIENT_COLUMNS.items() for name in (ours, *others)]
    table = Table(path, names, replace(layout or Layout(), columns=columns))
    email, followed, when, language = (
        next((name for name in (ours, *others) if name in table), ours)
        for ours, others in RECIPIENT_COLUMNS.items()
    )
    table.require(email)
    cells = [table.text(name).fillna("") for name in (email, followed, when, language)]
    spellings = _spellings(districts)
    recipients: dict[str, Recipient] = {}
    problems = []

    def report(line: int, name: str, problem: str) -> None:
        problems.append(str(table.error(line, name, problem)))

    for line, written, listed, wish, tongue in zip(table.lines, *cells, strict=True):
        if written.startswith("#"):
            continue
        try:
            address = plain_address(written)
        except ValueError as error:
            report(line, email, f"{error} The row gets no mail.")
            continue
        try:
            its_districts = _followed(listed, spellings)
        except KeyError as error:
            hint = suggestion(error.args[0], districts)
            report(line, followed, f"names an unknown district. {hint} The row gets all districts.")
            its_districts = frozenset()
        if column_key(wish) not in _ONLY_RISES:
            report(line, when, 'is neither "daily" nor "rises". The row gets daily mail.')
        # A variant that has no file of its own, such as pt-BR, is read as its language.
        code = codes.get(column_key(tongue)) or codes.get(column_key(tongue).partition("_")[0])
        if tongue and not code:
            known = ", ".join(languages or ())
            report(line, language, f"is none of {known}. The row gets the region's language.")
        new = Recipient(address, its_districts, _ONLY_RISES.get(column_key(wish), False), code)
        recipients[address] = _merged(recipients.get(address, new), new)
    if not len(table):
        problems.append(f"{path} has a header but no recipients. Add a row for each.")
    return list(recipients.values()), problems


def _spellings(districts: Iterable[str]) -> dict[str, set[str]]:
    spellings: dict[str, set[str]] = {}
    for name in districts:
        spellings.setdefault(column_key(name), set()).add(name)
    return spellings


def _followed(cell: str, spellings: Mapping[str, set[str]]) -> frozenset[str]:
    """The districts in a list. A name may itself hold a separator, so the longest match wins."""
    parts = [part.strip() for part in _SEPARATOR.split(cell) if part.strip()]
    if [part.lower() for part in parts] == ["all"] and "all" not in spellings:
        return frozenset()
    found: set[str] = set()
    while parts:
        for count in range(len(parts), 0, -1):
            if names := spellings.get(column_key(" ".join(parts[:count]))):
                found |= names
                parts = parts[count:]
                break
        else:
            raise KeyError(parts[0])
    return frozenset(found)


def _merged(one: Recipient, other: Recipient) -> Recipient:
    districts = one.districts | other.districts if one.districts and other.districts else ()
    only_rises = one.only_rises and other.only_rises
    return Recipient(one.address, frozenset(districts), only_rises, one.language or other.language)
