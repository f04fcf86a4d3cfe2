"""The process that stays up: APScheduler wakes it each minute to see what is due.

A daily trigger at a local time fires twice when the clocks go back, and knows nothing of runs
missed while the process was down. So the trigger is in UTC, and the journal decides the rest.
"""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from data_sources.storage import locked
from jobs.operations.daily import Daily
from jobs.operations.journal import schedule_folder
from jobs.operations.logs import log, logging_to
from jobs.workspace import Workspace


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
def _stop_on_signal() -> Iterator[threading.Event]:
    stop, signals = threading.Event(), (signal.SIGTERM, signal.SIGINT)
    before = [signal.signal(number, lambda *_: stop.set()) for number in signals]
    try:
        yield stop
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
