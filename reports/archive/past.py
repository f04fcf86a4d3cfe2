"""What a new bulletin reads from the archive: the issue before it, and the track record."""

from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from data_sources.storage import atomic
from reports.archive.revisions import current, revisions
from reports.archive.schema import as_arrow

_RECENT_DAYS = 7


def previous_issue(home: Path, disease: str, issue: date) -> pd.DataFrame | None:
    for back in range(1, _RECENT_DAYS + 1):
        for revision in current(revisions(home, issue - timedelta(days=back))):
            table = pd.read_parquet(revision.folder / "districts.parquet")
            if (own := table["disease"] == disease).any():
                return table[own]
    return None


def verification_file(home: Path) -> Path:
    return home / "archive" / "verification.parquet"


def save_verification(home: Path, table: pd.DataFrame) -> None:
    with atomic(verification_file(home)) as draft:
        pq.write_table(as_arrow("verification", table), draft)


def track_record(home: Path, disease: str, issue: date) -> pd.DataFrame | None:
    if not verification_file(home).exists():
        return None
    table = pd.read_parquet(verification_file(home))
    return table[(table["disease"] == disease) & (table["known_at"] <= issue)]
