"""The libraries that only some commands need, and the extras that bring them."""

from importlib.util import find_spec

from forecast.errors import InputError

_EXTRAS = {
    "spectra": ("spectral", "lightgbm", "xgboost"),
    "plots": ("statsmodels",),
    "cnn": ("torch", "safetensors"),
}


class MissingExtraError(InputError):
    """A library of an extra is not installed."""


def require_extra(extra: str, purpose: str) -> None:
    if missing := [package for package in _EXTRAS[extra] if find_spec(package) is None]:
        raise MissingExtraError(
            f"{purpose} needs the extra {extra}, of which {' and '.join(missing)} cannot be found. "
            f"In phytocast's source folder, run: pip install '.[{extra}]'"
        )
