"""The guard against a clock that was set back, which would pass an old day off as today."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from data_sources.storage import DamagedError
from forecast.errors import InputError
from jobs.workspace import Workspace
from reports.archive.revisions import revisions

_DRIFT = timedelta(minutes=10)  # what a time server may correct


def clock_fault(home: Path, today: date) -> str | None:
    """What shows that the clock is behind the newest forecast that was issued, if anything does."""
    issued = [revision for revision in revisions(home) if revision.kind == "issued"]
    if not issued or (newest := issued[-1]).issue_date < today:
        return None
    if newest.issue_date > today:
        sign = f"it says {today}, but a forecast was issued on {newest.issue_date}"
    else:
        try:
            made = newest.read("runs")["created_at"].iloc[0].to_pydatetime().replace(tzinfo=UTC)
        except DamagedError:
            return None
        if made <= (now := datetime.now(UTC)) + _DRIFT:
            return None
        sign = f"it says {now:%H:%M} UTC, but today's forecast was issued at {made:%H:%M}"
    return (
        f"The clock seems to have been set back: {sign}. Set the clock right. If it was wrong then "
        f"and is right now, move {newest.folder} out of the archive."
    )


def require_sound_clock(workspace: Workspace) -> None:
    """Whatever is fetched or mailed under a wrong date would stay wrong."""
    if fault := clock_fault(workspace.home, workspace.now().date()):
        raise InputError(fault)
