"""The health of a home folder. It only reads, so it works beside a running job."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from data_sources.weather.files import WeatherFiles
from forecast.arrays import day_number
from forecast.errors import InputError, some
from forecast.knowledge import Inputs
from forecast.region.conditions import WeatherSummary
from forecast.risk.forecaster import MOST_MISSING_DAYS
from forecast.weather.bias import STAND_IN
from forecast.weather.humidity import DRIER_THAN_OTHERS, DRY_IN_RAIN, FLAT
from forecast.weather.quality import STUCK, with_few_neighbours
from forecast.weather.variables import MAIN, VARIABLES
from jobs.clock import clock_fault
from jobs.fetch import source_states
from jobs.operations.journal import PATIENCE, Job, Journal, due_at, in_season, local
from jobs.operations.logs import redact
from jobs.operations.send import read_outbox
from jobs.readers import has_readers
from jobs.workspace import Workspace
from reports.archive.forecasts import recent_damage
from reports.archive.revisions import Revision, read_table, revisions
from reports.mail.ledger import Ledger
from reports.mail.letter import one_line
from reports.models import newest_model

_RECENT = timedelta(days=2)  # an older failure is shown, but a later day has taken its place

_HISTORY_AFTER_DAYS = 60  # a file that ends this long ago is kept for its past seasons

_LEAST_FREE_MB = 100

_UNTRIED_DAYS = 30  # a third of the life of Microsoft's refresh tokens

_SENSOR_FAULT_DAYS = 7  # long enough for a station whose readings come late


@dataclass
class Health:
    sections: dict[str, list[str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        last = {"Needs a person": self.problems} if self.problems else {"All is well": []}
        return "\n\n".join(
            "\n".join([title, *(f"  {one_line(redact(line))}" for line in lines)])
            for title, lines in (self.sections | last).items()
        )


def health(workspace: Workspace) -> Health:
    """A part that cannot be read is itself a problem, and hides none of the others."""
    inspection = _Inspection(workspace)
    parts: dict[str, Callable[[], list[str]]] = {
        "Forecast": inspection.forecast,
        "Last success": inspection.jobs,
        "Sources": inspection.sources,
        "Stations": inspection.stations,
        "Mail": inspection.mail,
    }
    report = Health()
    for title, part in parts.items():
        try:
            report.sections[title] = part()
        except (InputError, OSError) as error:
            report.sections[title] = ["cannot be read"]
            inspection.problems.append(str(error))
    report.problems = [*dict.fromkeys(inspection.problems), *disk_gaps(workspace.home)]
    return report


class _Inspection:
    """Each part returns its lines, and adds to ``problems``."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.now, self.today = workspace, datetime.now(UTC), workspace.now().date()
        self.problems: list[str] = []

    def forecast(self) -> list[str]:
        workspace, newest = self.workspace, self._issued
        self.problems += filter(None, [clock_fault(workspace.home, self.today)])
        self.problems += recent_damage(workspace.home, self.today)
        late = self.now >= due_at(workspace, self.today) + PATIENCE
        owed = self.today if late else self.today - timedelta(days=1)
        if in_season(workspace, owed) and (newest is None or newest.issue_date < owed):
            self.problems.append(f"No forecast was issued on {owed}. Is the scheduler running?")
        if self._fresh:
            self.problems += forecast_gaps(self._fresh) + outages(workspace, self._fresh)
            self.problems += failed_humidity(workspace, self._fresh)
        at, zone = workspace.settings.schedule.at, workspace.settings.region.timezone
        return [
            f"in season: due daily at {at:%H:%M}, {zone}" if self._season else "out of season",
            f"newest issued: {newest.issue_date}, revision {newest.number}"
            if newest
            else "none has been issued",
        ]

    def jobs(self) -> list[str]:
        """Successes are read from what the jobs leave, so those run by hand count too."""
        workspace, lines = self.workspace, []
        cards = [
            newest_model(workspace.home, key, self.today) for key in workspace.settings.disease
        ]
        made = self._issued.read("runs")["created_at"].iloc[0] if self._issued else None
        states = [state for state in source_states(workspace) if state.kind != "imagery"]
        fetched = [self._zoned(state.last_success) for state in states]
        successes = {
            "fetch": min(filter(None, fetched), default=None) if all(fetched) else None,
            "train": max((card.created for card in cards if card), default=None),
            "run": made.to_pydatetime().replace(tzinfo=UTC) if made else None,
            "send": Ledger(workspace.home).last_sent(),
        }
        for name in dict.fromkeys([*successes, *self._journal.jobs]):
            job, success = self._journal.job(name), successes.get(name)
            if name == "fetch" and not fetched:
                success = job.succeeded
            line = f"{name}: {self._time(success)}"
            if job.error and job.failed and not (success and success > job.failed):
                line += f"; failed {self._time(job.failed)}"
                told = name == "fetch" and self._journal.failed_sources  # under Sources
                if self.now - job.failed < _RECENT and not told:
                    self.problems.append(f"{name} failed: {job.error}")
            elif name not in successes and not job.running_since:
                continue
            if job.running_since:
                line += f"; started {self._time(job.running_since)}, and has not ended"
            lines.append(line)
        return lines

    def sources(self) -> list[str]:
        workspace = self.workspace
        days = source_days(workspace, self._known)
        lines = {name: f"{name}: {self._age(day)}" for name, day in days.items()}
        lines |= {entry.label: f"{entry.label}: a map" for entry in workspace.settings.maps}
        self.problems += workspace.sources.damaged
        problems = source_gaps(workspace, days, self.today)
        for state in source_states(workspace):
            lines[state.name] += f"; fetched {self._time(self._zoned(state.last_success))}"
            if state.last_error:
                lines[state.name] += f"; failed {self._time(self._zoned(state.last_attempt))}"
                problems.append(f"{state.name} cannot be fetched: {state.last_error}")
        if self._season:
            self.problems += problems
        return list(lines.values())

    def stations(self) -> list[str]:
        """Networks always have a few stations down, so only a silence of all is a problem."""
        workspace, issue = self.workspace, day_number(self.today)
        history = workspace.history(self._known)
        weather = WeatherSummary.of(history, workspace.region, workspace.land.overview, issue)
        if self._season and not weather.reporting:
            self.problems.append("No station within 100 km has reported in the last three days.")
        silent = ", ".join(weather.silent) or "none"
        return [f"reporting: {len(weather.reporting)}", f"silent for over three days: {silent}"]

    def mail(self) -> list[str]:
        mail, days = self.workspace.settings.mail, days_since_login(self.workspace, self._journal)
        if mail and mail.oauth and days and days > _UNTRIED_DAYS:
            self.problems.append(
                f"The mail's login has not worked for {days} days, and an unused token expires. "
                "Leave the scheduler running all year."
            )
        if not has_readers(self.workspace):
            return ["no recipients are set"]
        if not self._fresh:
            return ["no bulletin of today or yesterday to send"]
        outbox = read_outbox(self.workspace, self._fresh)
        started = self._journal.job("send").running_since
        self.problems += outbox.problems
        if outbox.letters and not (started and self.now - started < PATIENCE):
            self.problems.append(outbox.unsent)
        states = [entry.state for entry in outbox.stuck]
        return [
            f"bulletin of {self._fresh.issue_date}: {outbox.served} up to date, "
            f"{len(outbox.letters)} unsent, {states.count('refused')} refused, "
            f"{states.count('unconfirmed')} unconfirmed"
        ]

    @cached_property
    def _journal(self) -> Journal:
        return Journal.read(self.workspace.home, self.today)

    @cached_property
    def _season(self) -> bool:
        return in_season(self.workspace, self.today)

    @cached_property
    def _known(self) -> Inputs:
        return self.workspace.sources.known(self.workspace.now())

    @cached_property
    def _issued(self) -> Revision | None:
        issued = (
            each for each in reversed(revisions(self.workspace.home)) if each.kind == "issued"
        )
        return next(issued, None)

    @property
    def _fresh(self) -> Revision | None:
        newest = self._issued
        return newest if newest and (self.today - newest.issue_date).days <= 1 else None

    def _zoned(self, clock: datetime | None) -> datetime | None:
        return clock and clock.replace(tzinfo=ZoneInfo(self.workspace.settings.region.timezone))

    def _time(self, moment: datetime | None) -> str:
        return f"{local(self.workspace, moment):%Y-%m-%d %H:%M}" if moment else "never"

    def _age(self, day: date | None) -> str:
        if day is None:
            return "has nothing"
        days = (self.today - day).days
        return f"newest {day}, {days} day{'' if days == 1 else 's'} old"


def days_since_login(workspace: Workspace, journal: Journal) -> int | None:
    """Since the mail server last took a message or a trial login, if it ever has."""
    moments = [journal.jobs.get("login", Job()).succeeded]
    with suppress(InputError):  # a ledger that cannot be read is reported when mail is sent
        moments.append(Ledger(workspace.home).last_sent())
    last = max(filter(None, moments), default=None)
    return (workspace.now().date() - local(workspace, last).date()).days if last else None


def source_days(workspace: Workspace, known: Inputs) -> dict[str, date | None]:
    """The newest day that each source has; for a weather forecast, its newest issue."""
    days = {note.name: note.last for note in workspace.sources.notes(known)}
    for table in filter(len, known.forecasts):
        name, day = table["source"].iloc[0], table["issue_date"].max().date()
        days[name] = max(day, days.get(name) or day)
    return days


def source_gaps(workspace: Workspace, days: dict[str, date | None], today: date) -> list[str]:
    """The user's files that have stopped growing. A service's trouble shows when it is fetched."""
    entries, gaps = [*workspace.settings.stations, *workspace.settings.forecasts], []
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
        f"The {key} forecast of {revision.issue_date} has no data for {some([*names])}."
        for key, names in blank
    ]


def outages(workspace: Workspace, revision: Revision) -> list[str]:
    """A model fills the days that the stations miss, so the forecast itself shows no gap."""
    days = read_table(revision.folder / "weather.parquet").to_pandas()
    modelled = days["station"].str.startswith(STAND_IN)
    lately = days["date"] >= pd.Timestamp(revision.issue_date - timedelta(days=MOST_MISSING_DAYS))
    silent = not days.loc[~modelled & lately, list(MAIN)].notna().any(axis=None)
    names = [
        VARIABLES[name].label
        for name in MAIN
        if (given := days[name].notna())[modelled & lately].any()
        and not given[~modelled & lately].any()
        and (silent or given[~modelled].any())  # or no station ever measures it
    ]
    if not (names and workspace.settings.stations):
        return []
    return [
        f"No station has reported {' or '.join(names)} in the three days before "
        f"{revision.issue_date}. A weather model stands in, so the forecast is less sure."
    ]


def failed_humidity(workspace: Workspace, revision: Revision) -> list[str]:
    """The humidity sensors that lately failed, where too few neighbours can take their place."""
    since = pd.Timestamp(revision.issue_date - timedelta(days=_SENSOR_FAULT_DAYS))
    log = revision.read("dropped").astype({"date": "datetime64[s]"})
    failed = log[
        log["variable"].isin(["rh_pct", "dew_point_c"])
        & log["reason"].isin([STUCK, FLAT, DRY_IN_RAIN, DRIER_THAN_OTHERS])
        & (log["date"] >= since)
    ]
    if failed.empty:
        return []
    days = read_table(revision.folder / "weather.parquet").to_pandas()
    days = days[~days["station"].str.startswith(STAND_IN) & (days["date"] >= since)]
    failed = failed[failed["station"].isin(with_few_neighbours(days, workspace.region.crs))]
    return [
        f"The humidity at {station} is treated as missing, last on {rows['date'].max():%Y-%m-%d}: "
        f"{rows['reason'].iloc[-1]}. Few stations are near, so the forecast is less sure. Check "
        "the sensor; the view dropped_values lists its readings."
        for station, rows in failed.groupby("station")
    ]


def disk_gaps(home: Path) -> list[str]:
    if not home.exists() or (free := shutil.disk_usage(home).free // 10**6) >= _LEAST_FREE_MB:
        return []
    return [f"The disk that holds {home} has only {free} MB free."]
