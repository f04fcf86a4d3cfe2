"""The archive by month. A finished month's small files are copied into one, to be read faster.

A pack is named for the revisions that it holds, so one that is out of date is never read.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from data_sources.storage import atomic
from reports.archive.revisions import Revision, current, revisions

PACKED = ("districts", "runs")


@dataclass(frozen=True)
class Month:
    name: str  # as 2024-09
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
        parts = []
        for revision in self.revisions:
            part = read_table(revision.folder / f"{table}.parquet")
            mark = pa.repeat(revision in self.current, len(part))
            parts.append(part.append_column("is_current", mark))
        return pa.concat_tables(parts, promote_options="default")


def read_table(path: Path) -> pa.Table:
    """Opens the file once, so that it may be replaced meanwhile."""
    with pq.ParquetFile(path) as file:
        return file.read()


def packs_folder(home: Path) -> Path:
    return home / "archive" / "packs"


def months(home: Path) -> list[Month]:
    """Oldest first."""
    groups = groupby(revisions(home), key=lambda revision: revision.issue_date.isoformat()[:7])
    return [Month(name, list(own), home) for name, own in groups]


def pack_months(home: Path) -> None:
    """Pack each month but the newest, which is still growing, and drop outdated packs."""
    wanted = {month.pack(table): (month, table) for month in months(home)[:-1] for table in PACKED}
    for path, (month, table) in wanted.items():
        if not path.exists():
            rows = month.read(table)
            if table == "districts":  # a district's rows together are read, and shrink, best
                rows = rows.sort_by("district")
            with atomic(path) as draft:
                pq.write_table(rows, draft, row_group_size=2048, compression="zstd")
    for path in set(packs_folder(home).glob("*.parquet")) - set(wanted):
        path.unlink(missing_ok=True)
