"""When the daily work is due: the hour, the season, and the days that were missed."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from forecast.arrays import day_number
from forecast.crops.crop import Season
from jobs.workspace import Workspace
from reports.archive.revisions import current_revision, revisions

DAYS_BEFORE, DAYS_AFTER = 45, 30
"""The season's margins around the usual flowering of the earliest and the latest sowing."""

CATCH_UP_DAYS = 60

_CROP_TO_PROTECT = ("wait", "prepare", "spray", "no_spray_needed", "no_advice")


def due_at(workspace: Workspace, day: date) -> datetime:
    """One moment in UTC. An hour that the clocks skip falls an hour later, and of an hour that
    they repeat the first pass counts."""
    zone = ZoneInfo(workspace.settings.region.timezone)
    return datetime.combine(day, workspace.settings.schedule.at, zone).astimezone(UTC)


def local(workspace: Workspace, moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(workspace.settings.region.timezone))


def in_season(workspace: Workspace, day: date) -> bool:
    if chosen := workspace.settings.schedule.season:
        (first, last), today = chosen, (day.month, day.day)
        return first <= today <= last if first <= last else not last < today < first
    return any(_followed(workspace, key, day) for key in workspace.settings.disease)


def missed_days(workspace: Workspace, since: date, today: date) -> list[date]:
    """Days in season, from ``since`` to yesterday, that have no forecast."""
    days = [today - timedelta(days=back) for back in range(CATCH_UP_DAYS, 0, -1)]
    return [
        day
        for day in days
        if day >= since and not revisions(workspace.home, day) and in_season(workspace, day)
    ]


def _followed(workspace: Workspace, key: str, day: date) -> bool:
    number, index = day_number(day), workspace.disease(key).index
    season = workspace.crop(key).season_flowering_near(number)
    first, last = index.period(season) if index else _span(season)
    late = not index and last < number <= season.last
    return first <= number <= last or (late and _still_flowering(workspace, key, day))


def _span(season: Season) -> tuple[int, int]:
    """With no usual flowering date the expected one can be weeks out, so the margins widen."""
    flowering, spread = season.expected_flowering, season.crop.spread
    if season.usual_flowering is None:
        return flowering - spread - 2 * DAYS_BEFORE, season.last
    return flowering - spread - DAYS_BEFORE, flowering + spread + DAYS_AFTER


def _still_flowering(workspace: Workspace, key: str, day: date) -> bool:
    """Whether the last forecast of the week before left any spray window open or to come."""
    for back in range(1, 8):
        if revision := current_revision(workspace.home, day - timedelta(days=back)):
            table = revision.read("districts")
            return bool(table["advice"][table["disease"] == key].isin(_CROP_TO_PROTECT).any())
    return False
