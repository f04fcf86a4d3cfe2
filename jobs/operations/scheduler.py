"""The day's jobs, and the process that stays up and looks each minute for those that are due.

A daily trigger at a local time fires twice when the clocks go back, and knows nothing of runs
missed while the process was down. So the trigger is in UTC, and the journal decides the rest.
"""

import hashlib
import logging
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from threading import Event
from typing import Any

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from data_sources.storage import BusyError, digest, locked
from forecast.errors import InputError
from forecast.knowledge import Inputs, morning_of
from jobs.audit import is_surveyed, surveys_and_ratings
from jobs.check import font_gap
from jobs.clock import require_sound_clock
from jobs.diary import gather
from jobs.fetch import fetch_imagery, fetch_weather
from jobs.fields import forecast_faults
from jobs.operations.journal import (
    REPLACED,
    Attempts,
    Journal,
    Postponed,
    Stopped,
    due_at,
    in_season,
    local,
    missed_days,
    schedule_folder,
)
from jobs.operations.logs import log, logging_to, redact
from jobs.operations.send import mail_settings, read_outbox, rehearse, send, send_note
from jobs.operations.status import (
    days_since_login,
    disk_gaps,
    failed_humidity,
    forecast_gaps,
    outages,
    source_days,
    source_gaps,
)
from jobs.readers import has_readers
from jobs.run import run
from jobs.settings.file import load_settings
from jobs.surveys import train
from jobs.workspace import Workspace
from reports.archive.forecasts import recent_damage
from reports.archive.revisions import Revision, current_revision
from reports.mail.delivery import MailError
from reports.mail.ledger import Ledger
from reports.web.site import refresh_after_run

_LEARNING = {"epidemic_at", "epidemic_above", "model", "variables", "stages"}

_ALERTS_KEPT, _MOST_SHOWN = timedelta(days=30), 50

_LOGIN_EVERY_DAYS = 5

FETCH_WITHIN_S = 20 * 60
"""The longest that a bulletin waits for its sources."""


class Daily:
    """With ``once``, the work is due whatever the hour. Hold the schedule folder's lock."""

    def __init__(self, workspace: Workspace, stop: Event, *, once: bool) -> None:
        self._opened, self._stop, self._once = replace(workspace, progress=self._steps), stop, once
        self._journal = Journal.read_or_begin(workspace.home, workspace.now().date())
        self._attempts = Attempts(workspace.home, self._journal, self._delay, eager=once)
        self._mail_problems: list[str] = []
        self._attempts.note_crashes()

    def check(self) -> bool:
        """Do what is due. Returns whether all of it went well."""
        try:
            self._attempts.guard("settings", self._reload)
            if any(job.crashes for job in self._journal.jobs.values()):
                self._alert()  # now, in case the next try goes the same way
            if self._once or datetime.now(UTC) >= due_at(self._opened, self._today):
                worked = self._attempts.guard("schedule", self._work)
                if worked and self._wants_imagery():
                    self._alert()  # now, so that the operator need not wait for the imagery
                    self._attempts.run("imagery", self._imagery)
            finished = True
        except Postponed:
            finished = False
        except Stopped:
            log.info("Asked to stop: what is left will be done at the next start")
            return True
        self._alert()
        return finished and not self._problems()

    def _work(self) -> None:
        require_sound_clock(self._opened)
        today, journal = self._today, self._journal
        season = in_season(self._opened, today)
        if journal.day != today:
            journal.turn_to(today)
            self._attempts.save()
            log.info("%s: %s", today, "in season" if season else "out of season, so no bulletin")
        self._mail_problems = []
        missed = missed_days(self._opened, journal.since, today)
        if season or missed:
            self._do("fetch", self._fetch)
        if season:
            self._do("train", self._train)
            self._do("run", self._run)
            self._send()
        if self._login_is_due(season):
            self._do("login", self._log_in)
        if "run" in journal.done:  # growers should not wait for the hindcasts
            self._pages()
        if missed and ("run" in journal.done or not season):
            self._attempts.run("catch up", lambda: self._catch_up(missed))
            self._pages()
        elif "pages" in journal.jobs and journal.jobs["pages"].error and not season:
            self._pages()

    def _pages(self) -> None:
        self._do("pages", lambda: refresh_after_run(self._opened.home, self._opened.path.parent))

    def _do(self, name: str, work: Callable[[], None]) -> None:
        def finish() -> None:
            work()
            self._journal.done.append(name)

        self._halt_if_asked()
        if name not in self._journal.done:
            self._attempts.run(name, finish)

    def _fetch(self) -> None:
        """The bulletin does not wait for a dead source, and is made again if one comes back."""
        journal = self._journal
        results = fetch_weather(self._workspace, within_s=FETCH_WITHIN_S)
        for result in results:
            if result.ok:
                log.info("fetch: %s: %s", result.name, result.message)
        failed = {result.name: result.message for result in results if not result.ok}
        whole_failure = journal.job("fetch").failures and not journal.failed_sources
        if (whole_failure or set(journal.failed_sources) - set(failed)) and "run" in journal.done:
            journal.done = [name for name in journal.done if name not in ("run", "pages")]
        journal.failed_sources = list(failed)
        if failed:
            raise InputError("\n".join(f"{name}: {error}" for name, error in failed.items()))

    def _wants_imagery(self) -> bool:
        fetched = any(entry.KIND == "imagery" for entry in self._opened.settings.services)
        return (
            fetched and "imagery" not in self._journal.done and in_season(self._opened, self._today)
        )

    def _imagery(self) -> None:
        """For tomorrow's bulletin, a few minutes at each check, so that no mail waits long."""
        results = fetch_imagery(self._workspace)
        for result in results:
            if result.ok:
                log.info("imagery: %s: %s", result.name, result.message)
        if failed := [f"{result.name}: {result.message}" for result in results if not result.ok]:
            raise InputError("\n".join(failed))
        if not any(result.unfinished for result in results):
            self._journal.done.append("imagery")

    def _train(self) -> None:
        workspace, journal = self._workspace, self._journal
        try:
            journal.surveys = surveys_digest(workspace)
            if journal.surveys and journal.surveys != journal.trained_on:
                for folder in train(workspace):
                    log.info("train: saved %s", folder)
                journal.trained_on = journal.surveys
        except InputError as error:
            if not isinstance(error, BusyError):
                journal.done.append("train")  # the same surveys would fail again
            raise

    def _run(self) -> None:
        workspace, now = self._workspace, self._opened.now()
        log.info("run: wrote %s", run(workspace, now.date(), now))
        revision = current_revision(workspace.home, now.date())
        assert revision
        days = source_days(workspace, workspace.sources.known(now))
        self._journal.warnings = [
            *(warning for warning in self._journal.warnings if warning.endswith(REPLACED)),
            *workspace.sources.damaged,
            *recent_damage(workspace.home, now.date()),
            *outages(workspace, revision),
            *failed_humidity(workspace, revision),
            *source_gaps(workspace, days, now.date()),
            *forecast_gaps(revision),
            *forecast_faults(revision.read("fields")),
            *gather(workspace, workspace.surroundings.finder).problems,
        ]
        self._journal.warnings += filter(None, [font_gap(workspace)])
        for warning in self._journal.warnings:
            log.warning("run: %s", warning)

    def _send(self) -> None:
        """Today's issued bulletin, or its correction, and nothing else."""
        workspace = self._workspace
        revision = current_revision(workspace.home, self._today)
        if not (has_readers(workspace) and revision and revision.kind == "issued"):
            return

        def deliver() -> None:
            _, left = send(workspace)
            self._mail_problems = left.problems
            if left.letters:
                raise MailError(left.unsent)

        self._halt_if_asked()
        if self._mail_owed(revision) or self._journal.job("send").error:
            self._attempts.run("send", deliver)

    def _login_is_due(self, season: bool) -> bool:
        if not self._opened.settings.mail:
            return False
        days = days_since_login(self._opened, self._journal)
        return not season if days is None else days >= _LOGIN_EVERY_DAYS

    def _log_in(self) -> None:
        """A refresh token that lies unused between seasons expires, and a password can be changed.
        Either would cost the first bulletin, and the alert too."""
        log.info("login: %s", rehearse(self._opened, mail_settings(self._opened).timeout_s))

    def _mail_owed(self, revision: Revision) -> bool:
        """A look without the lock, so that an idle minute gets in nobody's way."""
        try:
            outbox = read_outbox(self._opened, revision)
        except InputError:
            return True  # the attempt will report it
        self._mail_problems = outbox.problems
        return bool(outbox.letters or outbox.quiet) or Ledger(self._opened.home).damaged

    def _catch_up(self, days: list[date]) -> None:
        workspace = self._workspace
        for day in self._steps(days, "Catching up"):
            self._journal.done = [name for name in self._journal.done if name != "pages"]
            log.info("catch up: wrote the hindcast %s", run(workspace, day))

    def _problems(self) -> dict[str, str]:
        """By a key that changes when the operator should be told again: daily, as a rule."""
        journal, today, problems = self._journal, self._today, {}
        for name, job in journal.jobs.items():
            if job.error and job.failed and local(self._opened, job.failed).date() == today:
                occasion = journal.surveys if name == "train" and journal.surveys else today
                problems[f"{occasion} {name} {job.crashes > 0}"] = f"{name} failed: {job.error}"
        if journal.day == today and (problems or journal.done):
            problems |= {f"{today} disk": text for text in disk_gaps(self._opened.home)}
        if journal.day == today:
            for text in map(redact, [*journal.warnings, *self._mail_problems]):
                problems[f"{today} {text}"] = text
        return problems

    def _alert(self) -> None:
        problems = {k: v for k, v in self._problems().items() if not v.startswith("alert failed")}
        if untold(self._opened, self._journal, problems):
            self._attempts.run("alert", lambda: alert(self._opened, self._journal, problems))

    def _reload(self) -> None:
        """Edits take effect without a restart. After a bad one, the last good settings serve."""
        self._opened = replace(self._opened, settings=load_settings(self._opened.path))
        self._attempts.delay = self._delay

    def _steps(self, steps: Sequence[Any], description: str) -> Iterator[Any]:
        """Long work reports each step, which is where it can stop with nothing half done."""
        for step in steps:
            self._halt_if_asked()
            yield step

    def _halt_if_asked(self) -> None:
        if self._stop.is_set():
            raise Stopped

    @property
    def _workspace(self) -> Workspace:
        """A workspace reads each file once, so each job gets its own."""
        return replace(self._opened)

    @property
    def _today(self) -> date:
        return self._opened.now().date()

    @property
    def _delay(self) -> timedelta:
        return timedelta(minutes=self._opened.settings.schedule.retry_minutes)


def surveys_digest(workspace: Workspace) -> str:
    """Changes when a survey is added, corrected or becomes known, or what is learnt changes.

    It is empty while no survey is known.
    """
    parts = []
    for key, disease in workspace.settings.disease.items():
        if is_surveyed(workspace, key):
            morning = morning_of(workspace.now().date())
            inputs = Inputs(surveys=surveys_and_ratings(workspace, key, morning))
            if (known := inputs.known(morning).surveys) is not None and len(known):
                rows = sorted(known.to_csv(index=False).splitlines())
                parts.append((key, disease.model_dump_json(include=_LEARNING), rows))
    return hashlib.sha256(repr(parts).encode()).hexdigest() if parts else ""


def untold(workspace: Workspace, journal: Journal, problems: Mapping[str, str]) -> list[str]:
    """The operators who have yet to hear of one of the problems, which come by key."""
    operators = workspace.settings.mail.operators if workspace.settings.mail else ()
    return [
        to for to in operators if any(digest(to, key) not in journal.alerts for key in problems)
    ]


def alert(workspace: Workspace, journal: Journal, problems: Mapping[str, str]) -> None:
    today, texts = workspace.now().date(), list(problems.values())
    subject = f"phytocast needs attention: {workspace.settings.region.name}, {today}"
    if len(texts) > _MOST_SHOWN:
        texts = [*texts[:_MOST_SHOWN], f"There are {len(texts) - _MOST_SHOWN} more."]
    ending = (
        "Failed jobs are tried again by themselves. `phytocast status` shows how things stand, "
        f"and the log is {workspace.home.resolve() / 'logs' / 'schedule.log'}."
    )
    failures = []
    journal.alerts = {
        mark: day for mark, day in journal.alerts.items() if today - day < _ALERTS_KEPT
    }
    for operator in untold(workspace, journal, problems):
        state, detail = send_note(workspace, operator, subject, "\n\n".join([*texts, ending]))
        if state in ("sent", "unconfirmed"):
            log.info("alert: told %s", operator)
            journal.alerts |= {digest(operator, key): today for key in problems}
        else:
            failures.append(f"The alert for {operator} was {state}: {detail}.")
    if failures:
        raise MailError(" ".join(failures))


def schedule(workspace: Workspace, *, once: bool) -> bool:
    """Work until SIGTERM or Ctrl-C, or ``once``. Returns False if that once left a problem."""
    file, zone = workspace.home / "logs" / "schedule.log", workspace.settings.region.timezone
    with (
        _stop_on_signal() as stop,
        locked(
            schedule_folder(workspace.home), f"A scheduler is already running on {workspace.home}."
        ),
        logging_to(file, zone, echo=True),
    ):
        daily = Daily(workspace, stop, once=once)
        if once:
            return daily.check()
        log.info("Started: the work is due daily at %s, %s", workspace.settings.schedule.at, zone)
        scheduler = minutely(daily.check)
        scheduler.start()
        while not stop.wait(1):  # on Windows, a wait with no end is deaf to Ctrl-C
            pass
        scheduler.shutdown(wait=True)
        log.info("Stopped")
        return True


def minutely(check: Callable[[], object]) -> BackgroundScheduler:
    """A scheduler that checks at once and then each minute: however late, and one at a time."""
    # It would warn at every minute that a long check is still going.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(timezone=UTC, executors={"default": ThreadPoolExecutor(1)})
    scheduler.add_job(
        check,
        CronTrigger(second=0, timezone=UTC),
        next_run_time=datetime.now(UTC),
        misfire_grace_time=None,
        coalesce=True,
        max_instances=1,
    )
    return scheduler


@contextmanager
def _stop_on_signal() -> Iterator[Event]:
    stop, signals = Event(), (signal.SIGTERM, signal.SIGINT)
    before = [signal.signal(number, lambda *_: stop.set()) for number in signals]
    try:
        yield stop
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
