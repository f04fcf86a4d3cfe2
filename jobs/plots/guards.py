"""Checks made before any long work starts."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from forecast.errors import InputError

_EXTRAS = {
    "cnn": ("The 3D-CNN", ("torch", "safetensors")),
    "plots": ("Comparing yields", ("statsmodels",)),
}


def require_extra(extra: str) -> None:
    purpose, packages = _EXTRAS[extra]
    if missing := [package for package in packages if find_spec(package) is None]:
        raise InputError(
            f"{purpose} needs {' and '.join(missing)}. Install with: "
            f"pip install '.[{extra}]' in phytocast's source folder"
        )


def require_writable(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """No output may replace an input, another output or a folder."""
    taken = {path.resolve() for path in inputs if path}
    for path in outputs:
        if path.resolve() in taken:
            raise InputError(
                f"Writing {path} would replace a file of this run. Choose another name."
            )
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        if file := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(
                f"{path} cannot be written, since {file} is a file. Choose another name."
            )
        taken.add(path.resolve())
