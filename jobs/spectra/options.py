"""Checks of what the user asked for, made before any long work."""

import re
from collections.abc import Collection
from pathlib import Path

from forecast.errors import InputError, suggestion
from forecast.spectra.spectra import Spectra, describe


def one_of(name: str, choices: Collection[str], what: str) -> str:
    if name not in choices:
        raise InputError(f"There is no {what} {name!r}. {suggestion(name, choices)}")
    return name


def several(text: str, choices: Collection[str], what: str) -> tuple[str, ...]:
    """Names with commas between them; "none" is no name."""
    names = [] if text == "none" else text.split(",")
    return tuple(one_of(name.strip(), choices, what) for name in names)


def within(spectra: Spectra, wanted: str | None) -> Spectra:
    """The bands in a range written as "490-890"."""
    if wanted is None:
        return spectra
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) *[-–:,] *(\d+(?:\.\d+)?)", wanted)):
        raise InputError(f"--range {wanted!r} is not a range. Write it in nm, as 490-890.")
    if len((kept := spectra.between(float(match[1]), float(match[2]))).nm) < 3:
        raise InputError(f"--range {wanted} keeps under three bands of {describe(spectra.nm)}.")
    return kept


def beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}.{ending}")
