"""Where tiles are computed: on this machine's threads, or on a Dask cluster.

Files are always read here and tiles sent as arrays, so workers need no shared disk.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from dask.base import compute
from dask.delayed import delayed
from dask.system import CPU_COUNT
from rasterio.errors import NotGeoreferencedWarning
from threadpoolctl import threadpool_limits

from forecast.errors import InputError
from jobs.settings.sections import ComputeSettings

_MOST_THREADS = 8  # by default: each holds a tile in memory
_WORKER_WAIT_S = 60


@dataclass(frozen=True)
class Workers:
    threads: int
    client: Any = None

    def map(
        self,
        work: Callable[..., Any],
        shared: Any,
        read: Callable[[Any], Any],
        items: Sequence[Any],
    ) -> Iterator[tuple[Any, Any]]:
        """Each item's ``read(item)`` and ``work(shared, that)``, in order, a few at a time."""
        remote = sum(self.client.nthreads().values()) if self.client else 0
        step = 3 * max(self.threads, remote)
        # As a task, unlike scattered data, it can be made again if a worker dies.
        held = self.client and self.client.submit(_same, _Whole(shared), pure=False)
        for start in range(0, len(items), step):
            inputs = self._here(read, items[start : start + step])
            if self.client:
                tasks = [
                    self.client.submit(_apply, work, held, _Whole(one), pure=False)
                    for one in inputs
                ]
                results = self._gather(tasks)
            else:
                results = list(self._here(lambda one: work(shared, one), inputs))
            yield from zip(inputs, results, strict=True)

    def _here(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Sequence[Any]:
        call = delayed(lambda number: work(items[number]), pure=False)
        tasks = [call(number) for number in range(len(items))]
        # rasterio hides this warning in a way that threads undo.
        quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
        with threadpool_limits(1), quiet:
            done: Sequence[Any] = compute(*tasks, scheduler="threads", num_workers=self.threads)
        return done

    def _gather(self, tasks: list[Any]) -> list[Any]:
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


class _Whole:
    """Keeps Dask from searching a value for tasks, and from taking its dataclasses apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(whole: _Whole) -> _Whole:
    return whole


def _apply(work: Callable[..., Any], shared: _Whole, one: _Whole) -> Any:
    return work(shared.value, one.value)


@contextmanager
def workers(settings: ComputeSettings) -> Iterator[Workers]:
    threads = settings.threads or min(CPU_COUNT, _MOST_THREADS)
    if settings.cluster is None:
        yield Workers(threads)
        return
    from distributed import Client

    try:
        client = Client(settings.cluster, timeout=15, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise InputError(
            f"No Dask scheduler answers at {settings.cluster}. Start it, or remove compute.cluster "
            "to run on this machine."
        ) from None
    with client:
        yield Workers(threads, client)
