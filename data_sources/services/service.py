"""What every service has in its settings, and one download from it.

Items are taken one by one, and a bad one is named and skipped.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

import pandas as pd
from pydantic import AfterValidator, Field

from data_sources.land import Land
from data_sources.services.http import Http, Limits, ServiceError, Unavailable, explain
from data_sources.settings import Section
from data_sources.store import SourceFolder
from forecast.crops.crop import Crop
from forecast.progress import Progress, silently

SETTLES_AFTER = pd.Timedelta(days=60)
"""A period is fetched again, for late data and corrections, until it is this long over."""

_DOWN_AFTER = 5  # items in a row


def _address(text: str) -> str:
    parts = urlsplit(text)
    if parts.query or parts.username:
        raise ValueError("the address holds a query or a login. Keep secrets in the environment.")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"{text!r} is not a web address. Start it with https://.")
    return text.rstrip("/")


Address = Annotated[str, AfterValidator(_address)]


@dataclass
class Download:
    """One fetch of one source into its ``folder`` of the store, for the ``crops`` on some ``land``.

    ``now`` is in UTC. ``elsewhere`` names the acquisitions that other sources of imagery gave, and
    ``added`` counts the new rows or scenes.
    """

    folder: SourceFolder
    http: Http
    land: Land
    crops: Sequence[Crop]
    elsewhere: Collection[str]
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
        fetched = self.folder.fetched_at(part)
        return fetched is not None and fetched > end + SETTLES_AFTER

    def take(self, items: Mapping[str, Callable[[], int]]) -> set[str]:
        """Fetch each item, and return the names of those that failed.

        Last time's failures go last, so that they cannot pass for a service that is down.
        """
        before = [note for each in self.folder.attempts()[-1:] for note in each.skipped]
        suspect = {note.split(": ")[0] for note in before}
        failed, in_a_row = {}, 0
        order = sorted(items, key=lambda name: name in suspect)
        for name in self.progress(order, f"Fetching {self.folder.source}") if order else ():
            try:
                self.added += items[name]()
                in_a_row = 0
            except Exception as error:  # whatever a reply holds, it costs only its own item
                failed[name] = explain(error, self.secrets)
                self.skipped.append(f"{name}: {failed[name]}")
                in_a_row = in_a_row + 1 if isinstance(error, Unavailable) else 0
                if in_a_row == _DOWN_AFTER or getattr(error, "status", None) in (401, 429):
                    raise ServiceError(failed[name]) from None
        worked_before = any(each.error is None for each in self.folder.attempts())
        if failed and len(failed) == len(items) and (in_a_row or not worked_before):
            raise ServiceError(self.skipped[-1])
        return set(failed)


class Service(Section):
    """An entry of the settings that names a service. Subclass it in a new file to add one.

    ``pause_s`` separates requests, and ``retry_wait_s`` doubles with each retry.

    Attributes
    ----------
    KIND
        The list of the settings that it belongs in: stations, forecasts, reanalysis or imagery.
    SOURCE
        The value of ``source`` that chooses it.
    TITLE, CREDIT
        What the bulletin calls it, and the sentence that its data must be credited with.
    SECRETS
        The environment variables that hold its keys, which no message may show.
    """

    KIND: ClassVar[str]
    SOURCE: ClassVar[str]
    TITLE: ClassVar[str]
    CREDIT: ClassVar[str]
    SECRETS: ClassVar[tuple[str, ...]] = ()

    source: str
    url: Address
    name: str | None = None
    timeout_s: float = Field(60, gt=0, le=3600)
    retries: int = Field(3, ge=0, le=8)
    retry_wait_s: float = Field(5, ge=0, le=120)
    pause_s: float = Field(0, ge=0, le=120)

    @property
    def label(self) -> str:
        """Its name in the bulletin."""
        return self.name or self.TITLE

    @property
    def folder(self) -> str:
        """Its name in the store."""
        return self.source

    @property
    def limits(self) -> Limits:
        return Limits(self.timeout_s, self.retries, self.retry_wait_s, self.pause_s)

    def update(self, download: Download) -> None:
        """Bring its folder of the store up to date."""
        raise NotImplementedError
