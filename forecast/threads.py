"""Independent pieces of arithmetic, side by side on the threads that the caller allows."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed = ContextVar("threads", default=1)  # a new thread starts from the default


@contextmanager
def allowing_threads(count: int) -> Iterator[None]:
    """Within this block, ``side_by_side`` uses up to so many."""
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)


@contextmanager
def large_matrices() -> Iterator[None]:
    """Within this block, the library of linear algebra has those threads."""
    with threadpool_limits(_allowed.get()):
        yield


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Each item's ``work(item)``, in order. It pays only where long numpy calls do the work."""
    items = list(items)
    if (count := min(_allowed.get(), len(items))) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, items))
