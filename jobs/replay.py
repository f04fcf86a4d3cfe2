"""A period's mornings, run again. Other processes forecast the dates while this one archives them.

Dates join the archive in order, since each bulletin says what changed since the one before.
"""

import logging
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from threading import get_ident
from uuid import uuid4

from data_sources.storage import locked
from forecast.errors import InputError
from forecast.regional import Forecast
from jobs import run as daily
from jobs.compute import Workers, in_order, workers
from jobs.settings.file import Settings, load_settings
from jobs.settings.sections import ComputeSettings
from jobs.workspace import Workspace

log = logging.getLogger("phytocast")

_FEWEST_DATES = 6  # to be worth starting other processes
_MOST_PROCESSES = 4  # one process cannot archive the forecasts of more
_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")

_opened: dict[str, Workspace] = {}
"""In another process: the workspace of the replay under way, so that its files are read once."""


@dataclass(frozen=True)
class _Replay:
    """What another process needs to open the same workspace. ``name`` is new for each replay."""

    name: str
    path: Path
    home: Path
    settings: Settings
    now: datetime


def replay(workspace: Workspace, days: Sequence[date]) -> Generator[Path, None, None]:
    """Run each morning, and yield its bulletin's path.

    A cluster takes whole dates if its workers share this disk, and otherwise each date's tiles.
    """
    with workers(workspace.settings.compute) as pool, ExitStack() as stack:
        can_share_dates = pool.share_disk(workspace.home) if pool.client else pool.threads > 1
        if len(days) < _FEWEST_DATES or not can_share_dates:
            for day in days:
                yield daily.run(workspace, day)
            return
        for made, warnings in _forecasts(workspace, days, pool, stack):
            for warning in warnings:
                log.warning("%s", warning)
            provenance = replace(made.provenance, settings=daily.settings_as_archived(workspace))
            with locked(workspace.home):
                bulletin = daily.publish(workspace, replace(made, provenance=provenance))
            yield bulletin


def _forecasts(
    workspace: Workspace, days: Sequence[date], pool: Workers, stack: ExitStack
) -> Iterator[tuple[Forecast, list[str]]]:
    """Each date's forecast and warnings, in order. Closing ``stack`` ends any processes started."""
    path, home = workspace.path.absolute(), workspace.home.absolute()
    # Read again by its full path, so that the files it names are found from any folder.
    settings = load_settings(path).model_copy(update={"compute": ComputeSettings(threads=1)})
    forecast = partial(_forecast, _Replay(uuid4().hex, path, home, settings, workspace.now()))
    if pool.client:
        yield from pool.each_on_the_cluster(forecast, days)
        return
    from joblib.externals import loky  # unlike Python's own pool, safe in any script

    count = min(pool.threads, _MOST_PROCESSES)
    executor = loky.ProcessPoolExecutor(count, env=_ONE_THREAD)
    stack.callback(executor.shutdown, kill_workers=True)
    try:
        yield from in_order(partial(executor.submit, forecast), days, count + 1)
    except BrokenExecutor:
        raise InputError(
            "A process of the replay was killed, perhaps for lack of memory. The dates so far are "
            "archived. Set compute.threads = 1, and replay the rest."
        ) from None


def _forecast(job: _Replay, day: date) -> tuple[Forecast, list[str]]:
    """A morning's forecast, and its warnings for the process that the user sees."""
    if (workspace := _opened.get(job.name)) is None:
        _opened.clear()
        workspace = _opened[job.name] = Workspace(job.path, job.home, job.settings)
    log.addHandler(kept := BufferingHandler(capacity=10**6))
    try:
        made = daily.forecast(workspace, day, job.now)
    finally:
        log.removeHandler(kept)
    # A cluster's worker may forecast several dates at once, each on a thread of its own.
    own = [record for record in kept.buffer if record.thread == get_ident()]
    return made, [record.getMessage() for record in own]
