"""The archive by month and year. A past period's small files are packed into one, for speed.

A pack is named for the revisions that it holds, so one that is out of date is never read.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from data_sources.storage import atomic
from reports.archive.revisions import Revision, current, revisions

PACKED = ("districts", "runs")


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
        for each in self.revisions:
            # os.stat on text is several times faster than pathlib, and runs for every revision.
            file = os.stat(f"{each.folder}/districts.parquet")  # noqa: PTH116
            facts = each.issue_date, each.number, each.kind, file.st_size, file.st_mtime_ns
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
    with pq.ParquetFile(path) as file:
        return file.read()


def packs_folder(home: Path) -> Path:
    return home / "archive" / "packs"


def months(home: Path) -> list[Period]:
    """Oldest first."""
    return _grouped(home, revisions(home), lambda day: day.isoformat()[:7])


def periods(home: Path) -> list[Period]:
    """Whole years, then the months of the newest year."""
    found = revisions(home)
    newest = found[-1].issue_date.year if found else 0
    return _grouped(home, found, lambda day: day.isoformat()[: 4 if day.year < newest else 7])


def pack_periods(home: Path) -> None:
    """Pack each period but the newest, which is still growing, and drop outdated packs."""
    wanted = {each.pack(table): (each, table) for each in periods(home)[:-1] for table in PACKED}
    for path, (period, table) in wanted.items():
        if not path.exists():
            rows = period.read(table)
            if table == "districts":  # a district's rows together are read, and shrink, best
                rows = rows.sort_by("district")
            with atomic(path) as draft:
                pq.write_table(rows, draft, row_group_size=8192, compression="zstd")
    for path in set(packs_folder(home).glob("*.parquet")) - set(wanted):
        path.unlink(missing_ok=True)


def _grouped(home: Path, found: list[Revision], name_of: Callable[[date], str]) -> list[Period]:
    groups = groupby(found, key=lambda revision: name_of(revision.issue_date))
    return [Period(name, list(own), home) for name, own in groups]
