"""The day's work, in order. Each check does only what is left, so any number of them is safe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from threading import Event
from typing import Any

from data_sources.storage import BusyError
from forecast.errors import InputError
from jobs.fetch import fetch
from jobs.operations.alerts import alert, untold
from jobs.operations.attempts import Attempts, Postponed, Stopped
from jobs.operations.calendar import due_at, in_season, local, missed_days
from jobs.operations.gaps import disk_gaps, forecast_gaps, source_days, source_gaps
from jobs.operations.journal import Journal
from jobs.operations.logs import log, redact
from jobs.operations.outbox import read_outbox
from jobs.operations.send import send
from jobs.operations.surveys import surveys_digest
from jobs.project import Project
from jobs.run import run
from jobs.settings.file import load_settings
from jobs.train import train
from jobs.web import keep_level
from reports.archive.revisions import Revision, current_revision
from reports.mail.smtp import MailError


class Daily:
    """With ``once``, the work is due whatever the hour. Hold the schedule folder's lock."""

    def __init__(self, project: Project, stop: Event, *, once: bool) -> None:
        self._opened, self._stop, self._once = replace(project, progress=self._steps), stop, once
        self._journal = Journal.read(project.home, project.now().date())
        self._attempts = Attempts(project.home, self._journal, self._delay, eager=once)
        self._mail_problems: list[str] = []
        self._attempts.note_crashes()

    def check(self) -> bool:
        """Do what is due. Returns whether all of it went well."""
        try:
            self._attempts.guard("settings", self._reload)
            if any(job.crashes for job in self._journal.jobs.values()):
                self._alert()  # now, in case the next try goes the same way
            if self._once or datetime.now(UTC) >= due_at(self._opened, self._today):
                self._attempts.guard("schedule", self._work)
            finished = True
        except Postponed:
            finished = False
        except Stopped:
            log.info("Asked to stop: what is left will be done at the next start")
            return True
        self._alert()
        return finished and not self._problems()

    def _work(self) -> None:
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
        if missed and ("run" in journal.done or not season):
            self._attempts.run("catch up", lambda: self._catch_up(missed))
        if "run" in journal.done:
            self._do("pages", lambda: keep_level(self._opened.home))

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
        results = fetch(self._project)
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

    def _train(self) -> None:
        project, journal = self._project, self._journal
        try:
            journal.surveys = surveys_digest(project)
            if journal.surveys and journal.surveys != journal.trained_on:
                for folder in train(project):
                    log.info("train: saved %s", folder)
                journal.trained_on = journal.surveys
        except InputError as error:
            if not isinstance(error, BusyError):
                journal.done.append("train")  # the same surveys would fail again
            raise

    def _run(self) -> None:
        project, now = self._project, self._opened.now()
        log.info("run: wrote %s", run(project, now.date(), now))
        revision = current_revision(project.home, now.date())
        assert revision
        days = source_days(project, project.known(now))
        self._journal.warnings = [*source_gaps(project, days, now.date()), *forecast_gaps(revision)]
        for warning in self._journal.warnings:
            log.warning("run: %s", warning)

    def _send(self) -> None:
        """Today's issued bulletin, or its correction, and nothing else."""
        project, mail = self._project, self._opened.settings.mail
        revision = current_revision(project.home, self._today)
        if not (mail and mail.recipients and revision and revision.kind == "issued"):
            return

        def deliver() -> None:
            _, left = send(project)
            self._mail_problems = left.problems
            if left.letters:
                raise MailError(left.unsent)

        self._halt_if_asked()
        if self._mail_owed(revision) or self._journal.job("send").error:
            self._attempts.run("send", deliver)

    def _mail_owed(self, revision: Revision) -> bool:
        """A look without the lock, so that an idle minute gets in nobody's way."""
        try:
            outbox = read_outbox(self._opened, revision)
        except InputError:
            return True  # the attempt will report it
        self._mail_problems = outbox.problems
        return bool(outbox.letters or outbox.quiet)

    def _catch_up(self, days: list[date]) -> None:
        project = self._project
        for day in self._steps(days, "Catching up"):
            log.info("catch up: wrote the hindcast %s", run(project, day))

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
    def _project(self) -> Project:
        """A project reads each file once, so each job gets its own."""
        return replace(self._opened)

    @property
    def _today(self) -> date:
        return self._opened.now().date()

    @property
    def _delay(self) -> timedelta:
        return timedelta(minutes=self._opened.settings.schedule.retry_minutes)
