"""The archive's folders. Each run of a date adds a revision, which never changes afterwards."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow.parquet as pq

from data_sources.storage import FORMAT_VERSIONS, publish, require_version, scratch
from forecast.errors import InputError
from reports.archive.schema import as_arrow

Kind = Literal["issued", "hindcast"]

_PUBLIC = ("*.tif", "bulletin.pdf", "bulletin.txt")
_PENDING = ".showing-"  # marks a date whose copy in bulletins/ may lag behind the archive


@dataclass(frozen=True)
class Revision:
    issue_date: date
    number: int
    kind: Kind
    folder: Path

    def write(self, tables: Mapping[str, pd.DataFrame]) -> None:
        for name, table in tables.items():
            table = table.assign(issue_date=self.issue_date, revision=self.number, kind=self.kind)
            pq.write_table(as_arrow(name, table), self.folder / f"{name}.parquet")

    def read(self, name: str) -> pd.DataFrame:
        return pq.ParquetFile(self.folder / f"{name}.parquet").read().to_pandas()


def grid_files(folder: Path, disease: str) -> tuple[Path, Path]:
    """A revision's grid of the probability or index, and that of the other bands."""
    return folder / f"risk-{disease}.tif", folder / f"cells-{disease}.tif"


def revisions(home: Path, issue_date: date | None = None) -> list[Revision]:
    """The published revisions of one date or of all, oldest first."""
    _check_format(home)
    found = []
    for kind in ("issued", "hindcast"):
        for folder in (home / "archive").glob(f"{issue_date or '????-??-??'}/[0-9]*-{kind}"):
            day, number = date.fromisoformat(folder.parent.name), int(folder.name.split("-")[0])
            found.append(Revision(day, number, kind, folder))
    return sorted(found, key=lambda revision: (revision.issue_date, revision.number))


def current(candidates: list[Revision]) -> list[Revision]:
    """For each date, the newest issued revision, else the newest hindcast."""
    ranked = sorted(candidates, key=lambda revision: (revision.kind == "issued", revision.number))
    return list({revision.issue_date: revision for revision in ranked}.values())


def current_revision(home: Path, issue_date: date) -> Revision | None:
    return next(iter(current(revisions(home, issue_date))), None)


@contextmanager
def new_revision(home: Path, issue_date: date, kind: Kind) -> Iterator[Revision]:
    """A draft to fill, which joins the archive whole if the block ends well. Hold the lock."""
    repair_bulletins(home)
    earlier = revisions(home, issue_date)
    number = max((each.number for each in earlier), default=0) + 1
    with scratch(home) as parent:
        (folder := parent / "revision").mkdir()
        yield (draft := Revision(issue_date, number, kind, folder))
        # Whatever takes space is written first, so a full disk stops the run before it shows.
        (shown,) = current([*earlier, draft])
        copy = _public_copy(shown, parent)
        if not (stamp := home / "archive" / "format.json").exists():
            (parent / stamp.name).write_text(json.dumps({"version": FORMAT_VERSIONS["archive"]}))
            publish(parent / stamp.name, stamp)
        (parent / "mark").touch()
        publish(parent / "mark", mark := home / f"{_PENDING}{issue_date}")
        publish(folder, home / "archive" / str(issue_date) / f"{number:03d}-{kind}")
        publish(copy, home / "bulletins" / str(issue_date), over_folder=True)
        mark.unlink()


def repair_bulletins(home: Path) -> None:
    """Bring ``bulletins`` level with the archive after a run that died. Hold the lock."""
    for mark in list(home.glob(f"{_PENDING}????-??-??")):
        day = date.fromisoformat(mark.name.removeprefix(_PENDING))
        if shown := current_revision(home, day):
            with scratch(home) as parent:
                publish(
                    _public_copy(shown, parent), home / "bulletins" / str(day), over_folder=True
                )
        mark.unlink()


def newest_bulletin(home: Path, issue_date: date) -> Path:
    """The last run's bulletin: in ``bulletins`` unless an issued one holds that place."""
    own = revisions(home, issue_date)
    shown = own[-1] in current(own)
    return (home / "bulletins" / str(issue_date) if shown else own[-1].folder) / "bulletin.pdf"


def _public_copy(revision: Revision, workspace: Path) -> Path:
    (copy := workspace / "public").mkdir()
    for pattern in _PUBLIC:
        for file in revision.folder.glob(pattern):
            shutil.copyfile(file, copy / file.name)
    return copy


def _check_format(home: Path) -> None:
    if (stamp := home / "archive" / "format.json").exists():
        try:
            version = json.loads(stamp.read_bytes())["version"]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{stamp} is damaged. Restore it from a backup.") from None
        require_version("archive", version, stamp)
