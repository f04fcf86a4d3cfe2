"""One fetch of one source: items are taken one by one, and a bad one is named and skipped."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from data_sources.services.http import ServiceError, Unavailable, explain
from data_sources.store.shelf import Shelf
from forecast.progress import Progress, silently

SETTLES_AFTER = pd.Timedelta(days=60)
"""A period is fetched again, for late data and corrections, until it is this long over."""

_DOWN_AFTER = 5  # items in a row


@dataclass
class Harvest:
    """``now`` is in UTC. ``added`` counts the new rows or scenes."""

    shelf: Shelf
    now: pd.Timestamp
    timezone: str
    progress: Progress = silently
    secrets: tuple[str, ...] = ()
    added: int = 0
    skipped: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def today(self) -> pd.Timestamp:
        return self.now.tz_convert(self.timezone).tz_localize(None).normalize()

    def settled(self, part: str, end: pd.Timestamp) -> bool:
        fetched = self.shelf.fetched_at(part)
        return fetched is not None and fetched > end + SETTLES_AFTER

    def take(self, items: Mapping[str, Callable[[], int]]) -> set[str]:
        """Fetch each item, and return the names of those that failed.

        Last time's failures go last, so that they cannot pass for a service that is down.
        """
        before = [note for each in self.shelf.attempts()[-1:] for note in each.skipped]
        suspect = {note.split(": ")[0] for note in before}
        failed, in_a_row = {}, 0
        order = sorted(items, key=lambda name: name in suspect)
        for name in self.progress(order, f"Fetching {self.shelf.source}") if order else ():
            try:
                self.added += items[name]()
                in_a_row = 0
            except Exception as error:  # whatever a reply holds, it costs only its own item
                failed[name] = explain(error, self.secrets)
                self.skipped.append(f"{name}: {failed[name]}")
                in_a_row = in_a_row + 1 if isinstance(error, Unavailable) else 0
                if in_a_row == _DOWN_AFTER or getattr(error, "status", None) in (401, 429):
                    raise ServiceError(failed[name]) from None
        worked_before = any(each.error is None for each in self.shelf.attempts())
        if failed and len(failed) == len(items) and (in_a_row or not worked_before):
            raise ServiceError(self.skipped[-1])
        return set(failed)
