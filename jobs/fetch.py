"""Bring the store up to date, and say how each source is doing."""

import os
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime

import pandas as pd

from data_sources.services.http import Http, explain
from data_sources.services.service import Download, Service
from data_sources.shapes import locate
from data_sources.storage import locked, sweep
from data_sources.store import Attempt, to_utc
from jobs.workspace import Workspace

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


def fetch(workspace: Workspace) -> list[SourceResult]:
    """Fetch every service. A source that fails is reported, and never raised or left half written.

    Bad settings, a store from a later release and a second writer do raise InputError.
    """
    own = workspace.settings.region
    locate(own.boundaries, workspace.region, own.timezone)
    folders = [workspace.sources.folder(entry) for entry in workspace.settings.services]
    with locked(workspace.home):
        for folder in folders:
            folder.create()
            sweep(folder.root, deep=True)
        return [_fetch(workspace, entry) for entry in workspace.settings.services]


def source_states(workspace: Workspace) -> list[SourceState]:
    """From the store alone, for every service in the settings."""

    def local(attempts: list[Attempt]) -> datetime | None:
        times = [
            each.at.tz_convert(workspace.sources.timezone).tz_localize(None) for each in attempts
        ]
        return times[-1].to_pydatetime() if times else None

    states = []
    for entry in workspace.settings.services:
        attempts = workspace.sources.folder(entry).attempts()
        good = [each for each in attempts if each.error is None]
        last = attempts[-1] if attempts else Attempt(pd.NaT, None, [], None)
        times = local(attempts[-1:]), local(good[-1:])
        states.append(
            SourceState(entry.label, entry.KIND, *times, last.newest, last.error, (*last.skipped,))
        )
    return states


def _fetch(workspace: Workspace, entry: Service) -> SourceResult:
    sources, error, newest = workspace.sources, None, None
    now = to_utc(workspace.now(), sources.timezone)
    secrets = tuple(os.environ.get(name, "") for name in entry.SECRETS)
    crops, http, elsewhere = list(workspace.crops.values()), Http(entry.limits), set[str]()
    download = Download(
        sources.folder(entry),
        http,
        sources.land,
        crops,
        elsewhere,
        now,
        sources.timezone,
        workspace.progress,
        secrets,
    )
    try:
        with closing(http):
            for other in workspace.settings.services:
                if other.KIND == entry.KIND == "imagery" and other is not entry:
                    elsewhere.update(sources.scenes_of(other)["group"])
            entry.update(download)
    except Exception as failure:  # whatever one source does, the others are still fetched
        error = explain(failure, secrets)
    try:
        newest = sources.newest(entry)
        download.folder.record(Attempt(now, error, download.skipped, newest))
    except (OSError, ValueError) as failure:
        error = error or explain(failure)
    return SourceResult(entry.label, error is None, error or _message(entry, download), newest)


def _message(entry: Service, download: Download) -> str:
    unit = {"imagery": "scenes", "stations": "hours"}.get(entry.KIND, "days")
    parts = [f"new or corrected {unit}: {download.added:,}", *download.remarks]
    parts += [f"skipped {note}" for note in download.skipped[:_NAMED]]
    if (more := len(download.skipped) - _NAMED) > 0:
        parts.append(f"and {more} more, which `phytocast check` lists")
    return "; ".join(parts)
