"""Each language's phrases: our file of it, under any that a user keeps beside their settings.

A key is a path such as "advice.spray". A phrase that follows its ``{count}`` has a form for each of
the language's plural categories. English stands in for whatever a language lacks.
"""

import json
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from pathlib import Path
from string import Formatter
from typing import Any

from babel import Locale, UnknownLocaleError

from forecast.diseases import DISEASES
from forecast.diseases.words import UNCHECKED, Words
from forecast.errors import InputError, some

Phrase = str | dict[str, str]

PLURALS = ("zero", "one", "two", "few", "many", "other")

_OURS = Path(__file__).parent
_USERS_PREFIX = "language-"


@dataclass(frozen=True)
class Catalogue:
    """A language's ``phrases``, and the ``faults`` of the user's file of it."""

    locale: Locale
    phrases: Mapping[str, Phrase]
    faults: tuple[str, ...] = ()


def users_file(folder: Path, language: str) -> Path:
    return folder / f"{_USERS_PREFIX}{language}.toml"


def available(folder: Path | None = None) -> list[str]:
    """The codes of our languages, and of those in the ``folder`` of the user's settings."""
    files = [*_OURS.glob("*.toml"), *(folder.glob(f"{_USERS_PREFIX}*.toml") if folder else ())]
    return sorted({file.stem.removeprefix(_USERS_PREFIX) for file in files})


def catalogue(language: str, folder: Path | None = None) -> Catalogue:
    """The ``language`` with a code such as "pt" or "pt-PT". A variant builds on its language."""
    if language not in available(folder):
        raise InputError(
            f"{language!r} is not one of the languages {', '.join(available(folder))}. "
            "`phytocast language CODE` starts a new one."
        )
    if folder and (path := users_file(folder, language)).exists():
        return _with_users(language, path, path.read_bytes())
    return _ours(language)


def locale_of(language: str) -> Locale:
    """The rules of its dates, numbers, lists and plurals."""
    try:
        return Locale.parse(language, sep="-")
    except (ValueError, UnknownLocaleError):
        raise InputError(
            f'{language!r} is no language\'s code. Give one such as "fr" or "pt-PT".'
        ) from None


@cache
def our_phrases(language: str) -> dict[str, Phrase]:
    """Those of our own file alone. The diseases have their English in their files."""
    path = _OURS / f"{language}.toml"
    phrases = dict(_flat(tomllib.loads(path.read_text("utf-8")))) if path.exists() else {}
    if language == "en":
        phrases |= {key: english for english, key in keys_of_disease_words().items()}
    return phrases


@cache
def _ours(language: str) -> Catalogue:
    phrases = our_phrases("en") | our_phrases(language.partition("-")[0])
    return Catalogue(locale_of(language), phrases)


@lru_cache(maxsize=32)
def _with_users(language: str, path: Path, content: bytes) -> Catalogue:
    """A phrase whose blanks are wrong is not used: it could lose a date, or stop the morning."""
    try:
        given, ours = dict(_flat(tomllib.loads(content.decode("utf-8-sig")))), _ours(language)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    english = our_phrases("en")
    usable = {key: text for key, text in given.items() if key in english and fits(key, text)}
    shipped = our_phrases(language.partition("-")[0])
    problems = {
        "has phrases that phytocast does not know": given.keys() - english.keys(),
        "has phrases that are empty or have wrong {blanks} or date letters, so they are not used": (
            given.keys() & english.keys() - usable.keys()
        ),
        "lacks phrases, which stay in English": english.keys() - given.keys() - shipped.keys(),
    }
    faults = [f"{path} {what}: {some(sorted(keys))}." for what, keys in problems.items() if keys]
    return Catalogue(ours.locale, {**ours.phrases, **usable}, tuple(faults))


def fits(key: str, translation: object) -> bool:
    """Whether a ``translation`` has the blanks of the English phrase. It may leave out the count
    in any plural form but "other"."""
    english = our_phrases("en")[key]
    wanted = _blanks(english["other"] if isinstance(english, dict) else english)
    forms = translation if isinstance(translation, dict) else {"other": translation}
    if wanted is None or (len(forms) > 1 and isinstance(english, str) and "count" not in wanted):
        return False
    if not key.startswith("marks.") and not all(str(text).strip() for text in forms.values()):
        return False
    if key.startswith("dates.") and not wanted:  # a pattern, in which other letters need quotes
        unquoted = "".join(str(translation).split("'")[::2])
        letters = {each for each in unquoted if each.isascii() and each.isalpha()}
        return "d" in letters and letters <= set("dMLy")
    return all(
        _blanks(text) in ([wanted] if form == "other" else [wanted, wanted - {"count"}])
        for form, text in forms.items()
    )


def _blanks(text: object) -> set[str] | None:
    """None unless it is text whose blanks are plain names."""
    if not isinstance(text, str):
        return None
    try:
        found = [parts[1:] for parts in Formatter().parse(text) if parts[1] is not None]
    except ValueError:
        return None
    if any(spec or conversion for _, spec, conversion in found):
        return None
    return {str(name) for name, _, _ in found}


def _flat(table: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Phrase]]:
    for name, entry in table.items():
        if isinstance(entry, dict) and not ("other" in entry and entry.keys() <= set(PLURALS)):
            yield from _flat(entry, f"{path}{name}.")
        else:
            yield path + name, entry


@cache
def keys_of_disease_words() -> dict[str, str]:
    """By its English, the key of each name and sentence in the diseases' files."""
    owners: list[tuple[str, Any]] = []
    for disease in DISEASES.values():
        indices = [*disease.indices.values()]
        models = [*disease.ready_models, *indices, *(each.timing for each in indices)]
        owners.append((disease.key, disease))
        owners += [(f"{disease.key}.{model.name}", model) for model in models if model]
        parts = enumerate(disease.shipped.parts if disease.shipped else (), start=1)
        owners += [(f"{disease.key}.{part.name}-{number}", part) for number, part in parts]
    keys = {UNCHECKED.en: "disease.unchecked"}
    for path, owner in owners:
        for field in fields(owner):
            if isinstance(written := getattr(owner, field.name), Words):
                keys.setdefault(written.en, f"disease.{path}.{field.name}")
    return keys


def starter(language: str) -> str:
    """The text of a file to translate: every phrase, with the plural forms of the ``language``."""
    known = _ours(language)
    forms = [form for form in PLURALS if form in {*known.locale.plural_form.tags, "other"}]
    lines = [
        f"# phytocast in {known.locale.english_name}. Translate what stands between quotes, and "
        "keep each {blank}.",
        "# In [dates], d is the day, MMM the month's short name and y the year.",
    ]
    sections: dict[str, list[str]] = {}
    for key, phrase in known.phrases.items():
        section, _, name = key.rpartition(".")
        if isinstance(phrase, dict):
            texts = {f"{name}.{form}": phrase.get(form, phrase["other"]) for form in forms}
        else:
            texts = {name: phrase}
        sections.setdefault(section, []).extend(
            f"{name} = {json.dumps(text, ensure_ascii=False)}" for name, text in texts.items()
        )
    for section, entries in sections.items():
        lines += ["", f"[{section}]", *entries]
    return "\n".join(lines) + "\n"
