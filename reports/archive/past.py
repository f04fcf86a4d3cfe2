"""What later jobs read back from the archive: past issues, their weather, and their record."""

from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from data_sources.storage import atomic
from reports.archive.revisions import Revision, current, revisions
from reports.archive.schema import as_arrow

_RECENT_DAYS, _WEATHER_DAYS = 7, 35


def previous_issue(home: Path, disease: str, issue: date) -> pd.DataFrame | None:
    for back in range(1, _RECENT_DAYS + 1):
        for revision in current(revisions(home, issue - timedelta(days=back))):
            table = revision.read("districts")
            if (own := table["disease"] == disease).any():
                return table[own]
    return None


def save_recent_weather(folder: Path, days: pd.DataFrame, issue: date) -> None:
    """Keep the checked station days that a run's windows read."""
    days[days["date"] >= _weather_since(issue)].to_parquet(folder / "weather.parquet", index=False)


def recent_weather(revision: Revision, days: pd.DataFrame) -> pd.DataFrame:
    """Station days, with the recent ones as that run had them."""
    kept = pd.read_parquet(revision.folder / "weather.parquet")
    return pd.concat(
        [days[days["date"] < _weather_since(revision.issue_date)], kept], ignore_index=True
    )


def _weather_since(issue: date) -> pd.Timestamp:
    return pd.Timestamp(issue - timedelta(days=_WEATHER_DAYS))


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
