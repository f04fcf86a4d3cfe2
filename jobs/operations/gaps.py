"""Gaps in the weather that a person should look into, though no job failed."""

from collections.abc import Mapping
from datetime import date

from forecast.assess import MOST_MISSING_DAYS
from reports.archive.revisions import Revision
from reports.bulletin.wording import Wording


def source_gaps(newest: Mapping[str, date | None], today: date) -> list[str]:
    """``newest`` is each source's last day of station weather."""
    return [
        f"The source {name} has " + (f"nothing after {day}." if day else "no readings.")
        for name, day in newest.items()
        if day is None or (today - day).days > MOST_MISSING_DAYS
    ]


def forecast_gaps(revision: Revision) -> list[str]:
    table = revision.read("districts")
    names = list(table["district"][table["advice_status"] == "no_data"].unique())
    if not names:
        return []
    return [f"The forecast of {revision.issue_date} has no data for {Wording().names(names)}."]
