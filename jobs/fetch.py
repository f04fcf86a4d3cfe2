"""Bring the store up to date, and say how each source is doing."""

from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime

import pandas as pd

from data_sources.services.harvest import Harvest
from data_sources.services.http import Http, Limits, explain
from data_sources.storage import locked, sweep
from data_sources.store.shelf import Attempt
from data_sources.store.times import to_utc
from jobs.fetch_services import secrets, update
from jobs.project import Project
from jobs.settings.services import Service
from jobs.whereabouts import locate

_NAMED = 5


@dataclass(frozen=True)
class SourceResult:
    """A source that skipped some bad items is still ``ok``; ``message`` names them."""

    name: str
    ok: bool
    message: str
    newest: date | None


@dataclass(frozen=True)
class SourceState:
    """Times are on the region's clocks. ``last_error`` is None if the last attempt succeeded."""

    name: str
    kind: str
    last_attempt: datetime | None
    last_success: datetime | None
    newest: date | None
    last_error: str | None
    skipped: tuple[str, ...] = ()


def fetch(project: Project) -> list[SourceResult]:
    """Fetch every service. A source that fails is reported, and never raised or left half written.

    Bad settings, a store from a later release and a second writer do raise InputError.
    """
    own = project.settings.region
    locate(own.boundaries, project.region, own.timezone)
    shelves = [project.store.shelf(entry) for entry in project.settings.services]
    with locked(project.home):
        for shelf in shelves:
            shelf.create()
            sweep(shelf.root, deep=True)
        return [_fetch(project, entry) for entry in project.settings.services]


def source_states(project: Project) -> list[SourceState]:
    """From the store alone, for every service in the settings."""

    def local(attempts: list[Attempt]) -> datetime | None:
        times = [each.at.tz_convert(project.store.timezone).tz_localize(None) for each in attempts]
        return times[-1].to_pydatetime() if times else None

    states = []
    for entry in project.settings.services:
        attempts = project.store.shelf(entry).attempts()
        good = [each for each in attempts if each.error is None]
        last = attempts[-1] if attempts else Attempt(pd.NaT, None, [], None)
        times = local(attempts[-1:]), local(good[-1:])
        states.append(
            SourceState(entry.label, entry.KIND, *times, last.newest, last.error, (*last.skipped,))
        )
    return states


def _fetch(project: Project, entry: Service) -> SourceResult:
    store, error, newest = project.store, None, None
    now = to_utc(project.now(), store.timezone)
    harvest = Harvest(store.shelf(entry), now, store.timezone, project.progress, secrets())
    limits = Limits(entry.timeout_s, entry.retries, entry.retry_wait_s, entry.pause_s)
    try:
        with closing(Http(limits)) as http:
            update(project, entry, harvest, http)
    except Exception as failure:  # whatever one source does, the others are still fetched
        error = explain(failure, harvest.secrets)
    try:
        newest = store.newest(entry)
        harvest.shelf.record(Attempt(now, error, harvest.skipped, newest))
    except (OSError, ValueError) as failure:
        error = error or explain(failure)
    return SourceResult(entry.label, error is None, error or _message(entry, harvest), newest)


def _message(entry: Service, harvest: Harvest) -> str:
    unit = {"imagery": "scenes", "stations": "hours"}.get(entry.KIND, "days")
    parts = [f"new or corrected {unit}: {harvest.added:,}", *harvest.remarks]
    parts += [f"skipped {note}" for note in harvest.skipped[:_NAMED]]
    if (more := len(harvest.skipped) - _NAMED) > 0:
        parts.append(f"and {more} more, which `phytocast check` lists")
    return "; ".join(parts)
