"""Where work is done: on this machine's cores, or on a Dask cluster.

A tile's files are read here and sent as arrays, so workers need no shared disk.
"""

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from joblib import cpu_count
from rasterio.errors import NotGeoreferencedWarning
from threadpoolctl import threadpool_limits

from data_sources.storage import scratch
from forecast.errors import InputError
from jobs import memory
from jobs.processes import Processes
from jobs.settings.sections import ComputeSettings

_MOST_CORES = 6  # by default: one process cannot read tiles, or archive dates, for more
_WORKER_WAIT_S = 60


@dataclass(frozen=True)
class Workers:
    """So many of this machine's ``cores`` and, if there is a cluster, Dask's ``client`` for it."""

    cores: int
    processes: Processes
    client: Any = None

    def map(
        self,
        work: Callable[..., Any],
        shared: Any,
        read: Callable[[Any], Any],
        items: Sequence[Any],
    ) -> Iterator[tuple[Any, Any]]:
        """Each item's ``read(item)`` and ``work(shared, that)``, in order, a few at a time."""
        memory.give_back_if_large()
        if self.client:
            # rasterio hides this warning in a way that threads undo.
            quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
            with quiet, ThreadPoolExecutor(self.cores) as readers:
                yield from self._on_the_cluster(work, shared, partial(readers.map, read), items)
            return
        given: deque[Any] = deque()

        def read_and_keep(item: Any) -> Any:
            given.append(read(item))
            return given[-1]

        for result in self.processes.map(work, shared, map(read_and_keep, items), len(items)):
            yield given.popleft(), result

    def each_on_the_cluster(
        self, work: Callable[[Any], Any], items: Sequence[Any]
    ) -> Iterator[Any]:
        """Each item's ``work(item)``, in order."""
        submit = partial(self.client.submit, _call, _Whole(work), pure=False)
        ahead = sum(self.client.nthreads().values()) + 1
        waiting: deque[Any] = deque()
        try:
            for item in items:
                waiting.append(submit(item))
                if len(waiting) > ahead:
                    yield self._gather([waiting.popleft()])[0]
            while waiting:
                yield self._gather([waiting.popleft()])[0]
        finally:
            for task in waiting:
                task.cancel()

    def can_share_dates(self, folder: Path) -> bool:
        """Whether there is more than one core, or a cluster whose workers all see this folder."""
        if not self.client:
            return self.cores > 1
        with scratch(folder) as mark:
            seen = self.client.run(os.path.exists, str(mark.resolve()))
        return bool(seen) and all(seen.values())

    def _on_the_cluster(
        self,
        work: Callable[..., Any],
        shared: Any,
        read_all: Callable[[Sequence[Any]], Iterable[Any]],
        items: Sequence[Any],
    ) -> Iterator[tuple[Any, Any]]:
        step = 3 * max(self.cores, sum(self.client.nthreads().values()))
        # As a task, unlike scattered data, it can be made again if a worker dies.
        held = self.client.submit(_same, _Whole(shared), pure=False)
        for start in range(0, len(items), step):
            inputs = list(read_all(items[start : start + step]))
            tasks = [
                self.client.submit(_apply, work, held, _Whole(one), pure=False) for one in inputs
            ]
            yield from zip(inputs, self._gather(tasks), strict=True)

    def _gather(self, tasks: list[Any]) -> list[Any]:
        """The tasks' results, however long they take, unless the cluster is left with no worker."""
        from distributed import KilledWorker, wait

        try:
            while True:
                try:
                    with self.client.as_current():
                        wait(tasks, timeout=5)  # type: ignore[no-untyped-call]
                    return list(self.client.gather(tasks))
                except TimeoutError:
                    self.client.wait_for_workers(1, timeout=_WORKER_WAIT_S)
        except (KilledWorker, TimeoutError, CancelledError) as error:
            raise InputError(f"The cluster could not finish the forecast ({error!r}).") from None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small, and numpy's and scipy's pools of threads only hinder each other."""
    with threadpool_limits(1):
        yield


class _Whole:
    """Keeps Dask from searching a value for tasks, and from taking its dataclasses apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(whole: _Whole) -> _Whole:
    return whole


def _call(work: _Whole, item: Any) -> Any:
    return work.value(item)


def _apply(work: Callable[..., Any], shared: _Whole, one: _Whole) -> Any:
    return work(shared.value, one.value)


@contextmanager
def workers(settings: ComputeSettings) -> Iterator[Workers]:
    """Those that ``[compute]`` asks for. A cluster stays connected until the block ends."""
    cores = settings.threads or min(cpu_count(), _MOST_CORES)  # it heeds a container's limit
    with ExitStack() as stack:
        client = stack.enter_context(_connected(settings.cluster)) if settings.cluster else None
        yield Workers(cores, Processes(cores, stack), client)


def _connected(cluster: str) -> Any:
    from distributed import Client

    try:
        return Client(cluster, timeout=15, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise InputError(
            f"No Dask scheduler answers at {cluster}. Start it, or remove compute.cluster to run "
            "on this machine."
        ) from None
