"""The archive's folders. Each run of a date adds a revision, which never changes afterwards.

A past period's small files are also packed into one, for speed. A pack is named for the revisions
that it holds, so one that is out of date is never read.
"""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from data_sources.storage import (
    FORMAT_VERSIONS,
    DamagedError,
    atomic,
    file_digest,
    publish,
    require_version,
    scratch,
    writing,
)
from forecast.knowledge import Kind
from forecast.tables import typed
from reports.archive.schema import SCHEMAS

_PUBLIC = ("*.tif", "bulletin*.pdf", "bulletin.txt", "districts.csv")
_PENDING = ".showing-"  # marks a date whose copy in bulletins/ may lag behind the archive

PACKED = ("districts", "runs")


@dataclass(frozen=True)
class Revision:
    """One run of one date, and its ``folder`` in the archive."""

    issue_date: date
    number: int
    kind: Kind
    folder: Path

    @property
    def bulletin(self) -> Path:
        """The PDF or, if none was drawn, the short text."""
        pdf = self.folder / "bulletin.pdf"
        return pdf if pdf.exists() else pdf.with_suffix(".txt")

    def bulletin_in(self, language: str) -> Path:
        """The PDF in a ``language``, if one was drawn for its readers; else the usual one."""
        pdf = self.folder / f"bulletin.{language}.pdf"
        return pdf if pdf.exists() else self.bulletin

    def write(self, tables: Mapping[str, pd.DataFrame]) -> None:
        for name, table in tables.items():
            identity = {"issue_date": self.issue_date, "revision": self.number, "kind": self.kind}
            pq.write_table(typed(table, SCHEMAS[name], identity), self.folder / f"{name}.parquet")

    def words(self) -> dict[str, Any]:
        """All that its bulletin says, in the language that it was issued in."""
        path = self.folder / "bulletin.json"
        try:
            return dict(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError):
            raise DamagedError(_damaged(path)) from None

    def facts(self) -> dict[str, Any] | None:
        """The same in no language; None if it kept only its words, or they alone are intact."""
        try:
            return dict(json.loads((self.folder / "facts.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def read(self, name: str) -> pd.DataFrame:
        """One of its tables. A column that it lacks is empty, and so are fields if it has none."""
        path, schema = self.folder / f"{name}.parquet", SCHEMAS[name]
        tables = [] if name == "fields" and not path.exists() else [read_table(path)]
        return pa.concat_tables(
            [schema.empty_table(), *tables], promote_options="default"
        ).to_pandas()


def grid_files(folder: Path, disease: str) -> tuple[Path, Path]:
    """A revision's grid of the probability or index, and that of the other bands."""
    return folder / f"risk-{disease}.tif", folder / f"cells-{disease}.tif"


def diseases_in(revision: Revision) -> list[str]:
    """By either grid, so that a lost one is an error to read and not a silent gap."""
    names = (path.stem.partition("-") for path in revision.folder.glob("*.tif"))
    return sorted({disease for prefix, _, disease in names if prefix in ("risk", "cells")})


def has_disease(revision: Revision, disease: str) -> bool:
    return any(path.exists() for path in grid_files(revision.folder, disease))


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
    target = home / "archive" / str(issue_date) / f"{number:03d}-{kind}"
    with writing(target), scratch(home) as parent:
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
        publish(folder, target)
        with writing(public := home / "bulletins" / str(issue_date)):
            publish(copy, public, over_folder=True)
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
    of_date = revisions(home, issue_date)
    folder = (
        home / "bulletins" / str(issue_date)
        if of_date[-1] in current(of_date)
        else of_date[-1].folder
    )
    return folder / of_date[-1].bulletin.name


def _public_copy(revision: Revision, parent: Path) -> Path:
    (copy := parent / "public").mkdir()
    for pattern in _PUBLIC:
        for file in revision.folder.glob(pattern):
            shutil.copyfile(file, copy / file.name)
    return copy


def _check_format(home: Path) -> None:
    if (stamp := home / "archive" / "format.json").exists():
        try:
            version = json.loads(stamp.read_bytes())["version"]
        except (ValueError, LookupError, TypeError):
            raise DamagedError(f"{stamp} is damaged. Restore it from a backup.") from None
        require_version("archive", version, stamp)


@dataclass(frozen=True)
class Period:
    name: str  # as 2024 or 2024-09
    revisions: Sequence[Revision]
    home: Path

    @cached_property
    def current(self) -> list[Revision]:
        return sorted(current(list(self.revisions)), key=lambda revision: revision.issue_date)

    @cached_property
    def stamp(self) -> str:
        """Changes when a revision is added or removed, or deleted and made again."""
        digest = hashlib.sha256()
        for revision in self.revisions:
            # os.stat on text is several times faster than pathlib, and runs for every revision.
            try:
                file = os.stat(f"{revision.folder}/districts.parquet")  # noqa: PTH116
            except FileNotFoundError:  # whatever reads it will say so
                continue
            facts = (
                revision.issue_date,
                revision.number,
                revision.kind,
                file.st_size,
                file.st_mtime_ns,
            )
            digest.update(repr(facts).encode())
        return digest.hexdigest()[:16]

    def pack(self, table: str) -> Path:
        return packs_folder(self.home) / f"{table}-{self.name}-{self.stamp}.parquet"

    def read(self, table: str) -> pa.Table:
        """Every revision's rows, with ``is_current`` to mark those in force."""
        parts, in_force = [], set(self.current)
        for revision in self.revisions:
            part = read_table(revision.folder / f"{table}.parquet")
            mark = pa.repeat(revision in in_force, len(part))
            parts.append(part.append_column("is_current", mark))
        return pa.concat_tables(parts, promote_options="default")


def read_table(path: Path) -> pa.Table:
    """Opens the file once, so that it may be replaced meanwhile."""
    try:
        with pq.ParquetFile(path) as file:
            return file.read(use_threads=False)  # most are too small for threads to pay
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) not in (None, errno.ENOENT):  # the system's trouble
            raise
        raise DamagedError(_damaged(path)) from None


def damage_in(checked: Iterable[Revision]) -> list[str]:
    """A sentence for each table or text of these revisions that can no longer be read."""
    found = []
    for revision in checked:
        tables = {
            *revision.folder.glob("*.parquet"),
            *(revision.folder / f"{n}.parquet" for n in PACKED),
        }
        for path in sorted(tables):
            try:
                _require_readable(path, file_digest(path) if path.exists() else None)
            except DamagedError as error:
                found.append(str(error))
        try:
            revision.words()
        except DamagedError as error:
            found.append(str(error))
    return found


@lru_cache(maxsize=1000)
def _require_readable(path: Path, digest: str | None) -> None:
    """A replay asks about the same tables for a week of dates. Each content is read once."""
    read_table(path)


def on_intact_dates(candidates: Sequence[Revision]) -> list[Revision]:
    """Less the damaged ones, and all of a date whose revision in force is damaged: those that it
    replaced must not come back."""
    damaged = {revision for revision in candidates if damage_in([revision])}
    lost = {revision.issue_date for revision in damaged.intersection(current(list(candidates)))}
    return [each for each in candidates if each not in damaged and each.issue_date not in lost]


def _damaged(path: Path) -> str:
    return f"{path} is damaged or missing. Restore it from a backup, or move its folder away."


def verification_file(home: Path) -> Path:
    return home / "archive" / "verification.parquet"


def packs_folder(home: Path) -> Path:
    return home / "archive" / "packs"


def periods(home: Path) -> list[Period]:
    """Whole years, then the months of the newest year."""
    found = revisions(home)
    newest = found[-1].issue_date.year if found else 0

    def period_name(revision: Revision) -> str:
        day = revision.issue_date
        return f"{day:%Y}" if day.year < newest else f"{day:%Y-%m}"

    return [
        Period(name, list(in_period), home) for name, in_period in groupby(found, key=period_name)
    ]


def pack_periods(home: Path) -> None:
    """Pack each period but the newest, which is still growing, and drop outdated packs."""
    wanted = {each.pack(table): (each, table) for each in periods(home)[:-1] for table in PACKED}
    for path, (period, table) in wanted.items():
        if not path.exists():
            try:
                rows = period.read(table)
            except DamagedError:  # a pack only saves time, and a query will name the file
                continue
            if table == "districts":  # a district's rows together are read, and shrink, best
                rows = rows.sort_by("district")
            with atomic(path) as draft:
                pq.write_table(rows, draft, row_group_size=8192, compression="zstd")
    for path in set(packs_folder(home).glob("*.parquet")) - set(wanted):
        path.unlink(missing_ok=True)
