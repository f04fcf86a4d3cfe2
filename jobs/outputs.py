"""The check, made before any long work, that a command's outputs destroy nothing."""

from collections.abc import Iterable
from pathlib import Path

from forecast.errors import InputError

_RECORDS = ("archive", "bulletins", "models", "store")


def require_writable(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], home: Path | None = None
) -> None:
    """No output may replace an input, another output, a folder, or the records under ``home``."""
    taken = {path.resolve() for path in inputs if path}
    records = [home / name for name in _RECORDS] if home else []
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(
                f"Writing {path} would replace an input or another output. Choose another name."
            )
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        if file := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(
                f"{path} cannot be written, since {file} is a file. Choose another name."
            )
        for folder in records:
            if path.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{folder} is phytocast's own record. Save {path.name} elsewhere.")
        taken.add(path.resolve())
