"""How anything is written under the home folder: atomically, under a lock, with a version."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from forecast.errors import InputError

FORMAT_VERSIONS = {"archive": 1, "model": 1, "store": 1}

_UNFINISHED = ".unfinished-"


def require_version(kind: str, found: object, path: Path) -> None:
    if found != FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{path} has {kind} format {found}, and this phytocast reads format "
            f"{FORMAT_VERSIONS[kind]}. Upgrade phytocast to open it."
        )


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Be the only writer of a home folder. The system frees the lock if the process dies."""
    home.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another phytocast is writing to {home}. Wait for it to end.") from None
    try:
        for leftover in home.glob(f"{_UNFINISHED}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        lock.release()


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A temporary folder from which things can be moved into ``parent`` in one step."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=_UNFINISHED) as folder:
        yield Path(folder)


def publish(finished: Path, target: Path) -> None:
    """Flush a file or folder to disk and move it into place. Readers see all of it or none."""
    for path in [finished, *finished.rglob("*")]:
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    target.parent.mkdir(parents=True, exist_ok=True)
    finished.replace(target)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A path to write to, which replaces ``target`` only if the block ends without error."""
    with scratch(target.parent) as folder:
        yield folder / target.name
        publish(folder / target.name, target)
