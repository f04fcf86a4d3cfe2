"""The libraries that come with the extra ``spectra``."""

from importlib import import_module
from types import ModuleType

from forecast.errors import InputError


class MissingExtraError(InputError):
    """A library of the extra is not installed."""


def from_extra(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise MissingExtraError(
            f"{module.split('.')[0]} is needed and not installed. "
            "In phytocast's source folder, run: pip install '.[spectra]'"
        ) from None
