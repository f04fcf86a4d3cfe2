"""What a person should look into, though no job failed."""

import shutil
from datetime import date
from pathlib import Path

from forecast.assess import MOST_MISSING_DAYS
from forecast.knowledge import Inputs
from jobs.fetched_notes import source_notes
from jobs.project import Project
from jobs.settings.sources import WeatherFiles
from reports.archive.revisions import Revision
from reports.bulletin.wording import Wording

_HISTORY_AFTER_DAYS = 60  # a file that ends this long ago is kept for its past seasons
_LEAST_FREE_MB = 100


def source_days(project: Project, known: Inputs) -> dict[str, date | None]:
    """The newest day that each source has; for a weather forecast, its newest issue."""
    days = {note.name: note.last for note in source_notes(project, known).sources}
    for table in filter(len, known.forecasts):
        name, day = table["source"].iloc[0], table["issue_date"].max().date()
        days[name] = max(day, days.get(name) or day)
    return days


def source_gaps(project: Project, days: dict[str, date | None], today: date) -> list[str]:
    """The user's files that have stopped growing. A service's trouble shows when it is fetched."""
    entries, gaps = [*project.settings.stations, *project.settings.forecasts], []
    for name in (entry.label for entry in entries if isinstance(entry, WeatherFiles)):
        if (day := days.get(name)) is None:
            gaps.append(f"The source {name} has no readings.")
        elif MOST_MISSING_DAYS < (today - day).days <= _HISTORY_AFTER_DAYS:
            gaps.append(f"The source {name} has nothing after {day}.")
    return gaps


def forecast_gaps(revision: Revision) -> list[str]:
    table = revision.read("districts")
    blank = table[table["advice_status"] == "no_data"].groupby("disease")["district"]
    return [
        f"The {key} forecast of {revision.issue_date} has no data for {Wording().names([*names])}."
        for key, names in blank
    ]


def disk_gaps(home: Path) -> list[str]:
    if not home.exists() or (free := shutil.disk_usage(home).free // 10**6) >= _LEAST_FREE_MB:
        return []
    return [f"The disk that holds {home} has only {free} MB free."]
