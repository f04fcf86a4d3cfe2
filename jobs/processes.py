"""Long work, shared between this process and others on the same machine.

Threads would not help: the work is many short numpy calls, between which they wait for each other.
"""

import gc
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib.externals import loky  # unlike Python's own pool, safe in any script

from forecast.errors import InputError
from jobs import memory

_WORTH_STARTING_S = 3  # of work still to do
_IDLE_S = 60  # after which a process ends, so that none outlives a run that was killed
_WAITING, _HELD = 3, 4  # for each process: items to do, and those with results in memory
_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Processes:
    """One for each of so many ``cores``, this process included.

    The ``others`` start when they are first worth it, and end with the ``stack``.
    """

    def __init__(self, cores: int, stack: ExitStack) -> None:
        self.others, self._stack = cores - 1, stack
        self._executor: Any = None

    def map(
        self, work: Callable[[Any, Any], Any], shared: Any, items: Iterable[Any], count: int
    ) -> Iterator[Any]:
        """Each of ``count`` items' ``work(shared, item)``, in order. Short work all stays here."""
        items, spent = iter(items), 0.0
        for done in range(count):
            seconds_left = spent / max(done, 1) * (count - done)
            worthwhile = self._executor or seconds_left > _WORTH_STARTING_S
            if worthwhile and count - done > 1 and self.others:
                break
            start = time.perf_counter()
            result = work(shared, next(items))
            spent += time.perf_counter() - start
            yield result
        else:
            return
        with TemporaryDirectory() as folder:  # so that it is not sent again with each item
            with (path := Path(folder, "shared")).open("wb") as file:
                pickle.dump(shared, file, pickle.HIGHEST_PROTOCOL)
            elsewhere = partial(_with_shared, work, path)
            yield from self.share(partial(work, shared), elsewhere, items, count - done)

    def share(
        self,
        here: Callable[[Any], Any],
        elsewhere: Callable[[Any], Any],
        items: Iterable[Any],
        count: int,
    ) -> Iterator[Any]:
        """Each item's result, in order. The others are kept busy, and rather than wait for them
        this process takes a later item."""
        items, started = iter(items), deque[Future[Any]]()
        try:
            while count or started:
                has_room = count > 0 and len(started) < _HELD * (self.others + 1)
                # The others have items waiting: fewer towards the end, so that all end together.
                wanted = self.others * min(count // 2 + 1, _WAITING)
                if has_room and sum(not each.done() for each in started) < wanted:
                    started.append(self._submit(elsewhere, next(items)))
                elif has_room and not started[0].done():
                    started.append(_done_now(here, next(items)))
                else:
                    yield started.popleft().result()
                    continue
                count -= 1
        except BrokenExecutor:
            raise InputError(
                "One of the run's processes was killed, perhaps for lack of memory. Set "
                "compute.threads = 1, and run the dates that are missing."
            ) from None

    def _submit(self, work: Callable[[Any], Any], item: Any) -> Future[Any]:
        if self._executor is None:
            start = {"initializer": _begin, "initargs": gc.get_threshold(), "env": _ONE_THREAD}
            self._executor = loky.ProcessPoolExecutor(self.others, timeout=_IDLE_S, **start)
            self._stack.callback(self._executor.shutdown, kill_workers=True)
        future: Future[Any] = self._executor.submit(work, item)
        return future


def _begin(*collection_thresholds: int) -> None:
    gc.set_threshold(*collection_thresholds)
    memory.keep_for_reuse()


def _done_now(work: Callable[[Any], Any], item: Any) -> Future[Any]:
    """Any error is raised in its turn, after the results before it."""
    future = Future[Any]()
    try:
        future.set_result(work(item))
    except Exception as error:
        future.set_exception(error)
    return future


def _with_shared(work: Callable[[Any, Any], Any], path: Path, item: Any) -> Any:
    return work(_loaded(path), item)


@lru_cache(maxsize=1)
def _loaded(path: Path) -> Any:
    """From the private folder that ``Processes.map`` has just written."""
    with path.open("rb") as file:
        return pickle.load(file)
