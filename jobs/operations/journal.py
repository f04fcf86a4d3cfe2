"""The scheduler's own record. APScheduler forgets missed runs on a restart, so it keeps none."""

from datetime import date, datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from data_sources.storage import read_record, write_record


class Job(BaseModel):
    """Times are in UTC. ``error`` is empty unless the last try failed."""

    running_since: datetime | None = None
    waiting_since: datetime | None = None  # for another process to free the lock
    succeeded: datetime | None = None
    failed: datetime | None = None
    error: str = ""
    failures: int = 0  # in a row, today
    crashes: int = 0  # in a row
    retry_at: datetime | None = None


class Journal(BaseModel):
    """``done`` lists the jobs that need no further try on ``day``. ``surveys`` is a digest of
    those last seen, and ``alerts`` holds what the operator has been told."""

    since: date
    jobs: dict[str, Job] = Field(default_factory=dict)
    day: date | None = None
    done: list[str] = Field(default_factory=list)
    failed_sources: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    surveys: str = ""
    trained_on: str = ""
    alerts: dict[str, date] = Field(default_factory=dict)

    @classmethod
    def read(cls, home: Path, today: date) -> Self:
        return read_record(_path(home), "journal", cls) or cls(since=today)

    def write(self, home: Path) -> None:
        write_record(_path(home), "journal", self)

    def turn_to(self, day: date) -> None:
        self.day, self.done, self.warnings, self.failed_sources = day, [], [], []
        for job in self.jobs.values():
            job.failures, job.retry_at, job.waiting_since = 0, None, None

    def job(self, name: str) -> Job:
        return self.jobs.setdefault(name, Job())


def schedule_folder(home: Path) -> Path:
    """The scheduler holds this folder's lock for as long as it lives."""
    return home / "schedule"


def _path(home: Path) -> Path:
    return schedule_folder(home) / "journal.json"
