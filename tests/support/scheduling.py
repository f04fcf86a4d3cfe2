"""The real scheduler on a clock that stands still until a test moves it."""

import queue
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import time_machine
from apscheduler.events import EVENT_JOB_ERROR, EVENT_JOB_EXECUTED

from jobs.operations.scheduler import Daily, minutely
from jobs.workspace import Workspace


@contextmanager
def running(settings, start):
    """Starts at a moment, and yields a function that moves to another. Each awaits its check."""
    with time_machine.travel(_stamp(start), tick=False) as traveller:
        scheduler = minutely(Daily(Workspace.open(settings), threading.Event(), once=False).check)
        checks = queue.Queue()
        scheduler.add_listener(checks.put, EVENT_JOB_EXECUTED | EVENT_JOB_ERROR)

        def await_check():
            assert checks.get(timeout=600).exception is None

        def move(moment):
            assert _stamp(moment) // 60 > time.time() // 60, "no check falls due"
            traveller.move_to(_stamp(moment))
            scheduler.wakeup()
            await_check()

        scheduler.start()
        try:
            await_check()
            yield move
        finally:
            scheduler.shutdown()


def _stamp(moment):
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).timestamp()
