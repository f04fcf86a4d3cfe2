"""When the daily work is due: the hour, the season, and the days that were missed."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from forecast.arrays import day_number
from forecast.crop.season import Season
from jobs.disease import disease_of
from jobs.project import Project
from reports.archive.revisions import current_revision, revisions

DAYS_BEFORE, DAYS_AFTER = 45, 30
"""The season's margins around the usual flowering of the earliest and the latest sowing."""

CATCH_UP_DAYS = 60

_CROP_TO_PROTECT = ("wait", "prepare", "spray", "no_spray_needed", "no_advice")


def due_at(project: Project, day: date) -> datetime:
    """One moment in UTC. An hour that the clocks skip falls an hour later, and of an hour that
    they repeat the first pass counts."""
    zone = ZoneInfo(project.settings.region.timezone)
    return datetime.combine(day, project.settings.schedule.at, zone).astimezone(UTC)


def local(project: Project, moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(project.settings.region.timezone))


def in_season(project: Project, day: date) -> bool:
    if chosen := project.settings.schedule.season:
        (first, last), today = chosen, (day.month, day.day)
        return first <= today <= last if first <= last else not last < today < first
    return any(_followed(project, key, day) for key in project.settings.disease)


def missed_days(project: Project, since: date, today: date) -> list[date]:
    """Days in season, from ``since`` to yesterday, that have no forecast."""
    days = [today - timedelta(days=back) for back in range(CATCH_UP_DAYS, 0, -1)]
    return [
        day
        for day in days
        if day >= since and not revisions(project.home, day) and in_season(project, day)
    ]


def _followed(project: Project, key: str, day: date) -> bool:
    number, index = day_number(day), disease_of(project, key).index
    season = project.crop_settings(key).calendar.season_flowering_near(number)
    first, last = index.period(season) if index else _span(season)
    late = not index and last < number <= season.last
    return first <= number <= last or (late and _still_flowering(project, key, day))


def _span(season: Season) -> tuple[int, int]:
    """With no usual flowering date the expected one can be weeks out, so the margins widen."""
    flowering, spread = season.expected_flowering, season.crop.spread
    if season.usual_flowering is None:
        return flowering - spread - 2 * DAYS_BEFORE, season.last
    return flowering - spread - DAYS_BEFORE, flowering + spread + DAYS_AFTER


def _still_flowering(project: Project, key: str, day: date) -> bool:
    """Whether the last forecast of the week before left any spray window open or to come."""
    for back in range(1, 8):
        if revision := current_revision(project.home, day - timedelta(days=back)):
            table = revision.read("districts")
            return bool(table["advice"][table["disease"] == key].isin(_CROP_TO_PROTECT).any())
    return False
