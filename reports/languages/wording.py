"""Facts in one reader's words. Babel knows each language's dates, numbers, lists and plurals."""

import logging
import re
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from babel import Locale
from babel.dates import format_date
from babel.lists import format_list
from babel.numbers import format_decimal, format_percent

from forecast.diseases.words import Words
from forecast.errors import InputError
from reports.languages import facts
from reports.languages.catalogue import available, catalogue, keys_of_disease_words
from reports.languages.facts import Text

log = logging.getLogger("phytocast")


class Wording:
    """One ``language``, with any file of it in the ``folder`` of the user's settings.

    >>> say = Wording("pt")
    >>> say("table.spray_by", date=facts.day(date(2024, 9, 25)))
    'Último dia para aplicar: 25 set'
    """

    def __init__(self, language: str = "en", folder: Path | None = None) -> None:
        known = catalogue(language, folder)
        self.language, self.locale, self.phrases = language, known.locale, known.phrases

    def __call__(self, key: str, **values: Text | int) -> str:
        """The phrase at a ``key``, with its blanks filled."""
        phrase, count = self.phrases[key], values.get("count")
        form = "other"
        if isinstance(count, int):
            form, values["count"] = self.locale.plural_form(count), facts.number(count)
        if isinstance(phrase, dict):
            phrase = phrase.get(form, phrase["other"])
        return phrase.format(**self.all_of(values))

    def word(self, text: Text) -> str:
        """A fact in words. Plain text stays as it is."""
        match text:
            case str():
                return text
            case {"fact": "phrase", "key": key, "values": values}:
                return self(key, **values)
            case {"fact": "day", "day": day, "pattern": pattern}:
                return _day(day, self(f"dates.{pattern}"), self.locale)
            case {"fact": "number", "value": value, "pattern": pattern}:
                return _number(value, pattern, self.locale)
            case {"fact": "percent", "value": value}:
                return _percent(value, self.locale)
            case {"fact": "list", "items": items}:
                return format_list(self.all_of(items), locale=self.locale)
            case {"fact": "joined", "parts": parts, "by": mark}:
                return self(f"marks.{mark}").join(self.all_of(parts))
            case {"fact": "sentence", "text": part}:
                said = self.word(part)
                return self("line.sentence", text=said[:1].upper() + said[1:])
            case {"fact": "words", "written": written, "values": values}:
                said = self._of_a_disease(Words(**written))
                return said.format(**self.all_of(values)) if values else said
        raise KeyError(text)

    def all_of(self, content: Any) -> Any:
        """Some lists and dictionaries, with every fact within them in words."""
        if isinstance(content, dict):
            if "fact" in content:
                return self.word(content)
            return {name: self.all_of(part) for name, part in content.items()}
        if isinstance(content, list | tuple):
            return [self.all_of(part) for part in content]
        return content

    def section(self, *names: str) -> dict[str, Any]:
        """The phrases whose keys begin with one of these ``names``, for a template or a script."""
        return {key: text for key, text in self.phrases.items() if key.split(".")[0] in names}

    def days_to_fill(self) -> dict[str, list[str]]:
        """For a script: each way to write a day, in each month, such as "{day} Sep {year}"."""

        def blanked(pattern: str, month: int) -> str:
            text = _day(f"1999-{month:02d}-28", self(f"dates.{pattern}"), self.locale)
            return re.sub("(19)?99", "{year}", text).replace("28", "{day}")

        patterns = ("day", "full_day", "first_of_span", "last_of_span")
        return {
            pattern: [blanked(pattern, month) for month in range(1, 13)] for pattern in patterns
        }

    def day(self, when: date, *, year: bool = False) -> str:
        return self.word(facts.day(when, year=year))

    @property
    def name(self) -> str:
        """What the language's own speakers call it."""
        name = self.locale.display_name or self.language
        return name[0].upper() + name[1:]

    def _of_a_disease(self, written: Words) -> str:
        """From the catalogue, or else from the disease's own file."""
        translated = self.phrases.get(keys_of_disease_words().get(written.en, ""), written.en)
        if translated != written.en:
            return str(translated)
        return written.in_language(self.locale.language)


Wordings = dict[str, Wording]
"""By the language's code."""


def wordings(folder: Path | None) -> Wordings:
    """Every language. A user's file that cannot be read costs only its own."""
    found = {}
    for language in available(folder):
        try:
            found[language] = Wording(language, folder)
        except InputError as error:
            log.warning("%s That file is passed over.", error)
            if language in available():
                found[language] = Wording(language)
    return found


@lru_cache(maxsize=4096)
def _day(day: str, pattern: str, locale: Locale) -> str:
    """Without the point of a month's short name, which would meet a sentence's full stop."""
    text = format_date(date.fromisoformat(day), pattern, locale)
    return text if pattern.endswith(".") else text.removesuffix(".")


@lru_cache(maxsize=4096)
def _number(value: float, pattern: str, locale: Locale) -> str:
    return format_decimal(value, pattern, locale).replace("-", "−")


@lru_cache(maxsize=1024)
def _percent(value: int, locale: Locale) -> str:
    return format_percent(value / 100, locale=locale)
