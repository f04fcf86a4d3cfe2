"""Today's advice for the private pages, and the taking of their entries.

The weather is kriged once for each day or run, and kept. A field is then forecast when it is first
asked for, and again whenever its diary changes.
"""

import logging
import re
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from data_sources.identity import FieldFinder
from data_sources.storage.diary import Account, DiaryStore
from forecast.advice.decisions import ADVICE, Adviser
from forecast.advice.diary import as_entries
from forecast.advice.register import Register
from forecast.errors import InputError
from jobs.compute import one_blas_thread
from jobs.day import Day
from jobs.diary import Gathered, from_pages, gather
from jobs.fields import placed, with_diary
from jobs.project import Project
from jobs.readers import readers_languages
from jobs.serving.entries import RefusedError, entry_from
from jobs.workspace import Workspace
from reports.archive.field_records import whole_table, whole_table_file
from reports.archive.revisions import revisions
from reports.bulletin.advice import cautions
from reports.bulletin.fields import is_faulty
from reports.languages import facts
from reports.languages.facts import Text
from reports.languages.wording import Wording, Wordings, wordings
from reports.mail.news import names_for_one_reader
from reports.web.private import OwnField, PrivatePage

log = logging.getLogger("phytocast")

FIELDS_A_PAGE = 20
_SECONDS_BETWEEN_LOOKS = 60

Rows = list[dict[str, Any]]


@dataclass
class _Today:
    """One morning's models, with the register, its diary and its ``canopy``. ``rows`` holds each
    field's rows of ``field_risk`` so far, and ``edition`` is the diary's when ``pages`` was last
    read."""

    workspace: Workspace
    finder: FieldFinder
    register: Register
    written: Gathered
    canopy: pd.DataFrame
    day: Day | None = None
    advisers: dict[str, Adviser] = field(default_factory=dict)
    rows: dict[str, Rows] = field(default_factory=dict)
    pages: pd.DataFrame = field(default_factory=as_entries)
    edition: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, workspace: Workspace, finder: FieldFinder) -> "_Today":
        """Without weather or a model there is no advice, but the diary still works."""
        written = gather(workspace, finder, pages=False)
        canopy = whole_table(workspace.home, "field_canopy")
        today = cls(workspace, finder, placed(workspace, finder), written, canopy)
        try:
            day = Day.of(workspace, None, None)
            today.advisers = {key: day.adviser(key) for key in workspace.settings.disease}
            today.day = day
        except (InputError, OSError) as error:
            log.warning("The private pages have no advice: %s", error)
        return today

    def diary(self, ids: Collection[str]) -> Gathered:
        """Some fields' entries, up to this moment."""
        if (edition := DiaryStore(self.workspace.home).edition()) != self.edition:
            new = as_entries(from_pages(self.workspace, self.finder, after=self.edition[0]))
            self.pages = pd.concat([self.pages[~self.pages["entry"].isin(new["entry"])], new])
            self.edition = edition
            for changed in new["field_id"]:
                self.rows.pop(changed, None)
        tables = (rows[rows["field_id"].isin(ids)] for rows in (self.written.entries, self.pages))
        return Gathered(as_entries(*tables), incomplete=self.written.incomplete)

    def advice(self, ids: Collection[str], diary: Gathered) -> dict[str, Rows]:
        """Each of some fields' rows, most urgent first."""
        if self.day and (lacking := [each for each in ids if each not in self.rows]):
            chosen = self.register[self.register.table["field_id"].isin(lacking)]
            chosen = with_diary(chosen, diary, self.workspace.now())
            found: dict[str, Rows] = {each: [] for each in lacking}
            for key, adviser in self.advisers.items():
                for row in chosen.forecast(adviser, self.day.crop(key).morning).to_dict("records"):
                    found[row["field_id"]].append(row)
            self.rows |= {each: sorted(rows, key=_urgency) for each, rows in found.items()}
        return {each: self.rows.get(each, []) for each in ids}


def _urgency(row: Mapping[str, Any]) -> int:
    return ADVICE.index(row["advice"])


class Desk:
    """Safe to use from several threads. An entry is saved without waiting for any forecast."""

    def __init__(self, project: Project) -> None:
        settings = project.workspace.settings
        assert settings.diary.url is not None
        self.url, self.store = settings.diary.url, DiaryStore(project.home)
        self._folder, self._usual_language = project.workspace.path.parent, settings.region.language
        self._listed_languages: dict[str, str] = {}
        self._project = project
        self._made_for: object = None
        self._today: _Today | None = None
        self._record: tuple[object, pd.DataFrame] = None, pd.DataFrame()
        self._reading, self._forecasting = threading.Lock(), threading.Lock()

    def keep_ready(self) -> None:
        """Krige each new day or run as it comes, so that no reader waits for that. Never
        returns."""
        while True:
            with suppress(InputError, OSError), self._forecasting:  # a reader's request will log it
                self._current()
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def wordings(self) -> Wordings:
        return wordings(self._folder)

    def wording(self, reader: Account | None) -> Wording:
        """In the language that they chose, else the recipients' table gives, else the region's."""
        own = [reader.language, self._listed_languages.get(reader.address)] if reader else []
        says = self.wordings()
        return next(says[code] for code in [*own, self._usual_language, "en"] if code in says)

    def take(self, reader: Account, form: Mapping[str, str]) -> None:
        """Save or withdraw the entry that a form describes."""
        workspace, finder = self._register()
        own = finder.owned_by(reader.address) if finder else pd.DataFrame(columns=["field_id"])
        if (rows := own[own["field_id"] == form.get("field")]).empty:
            raise RefusedError("field", 404)
        row, now, entry = rows.iloc[0], workspace.now(), None
        if (number := form.get("withdraw")) is None:
            diseases = _diseases_of(workspace, row)
            crop = workspace.crop_of(diseases[0], row["kind"]) if diseases else None
            entry = self.store.add(reader, entry_from(form, row, crop, diseases, now.date()), now)
        elif not (
            re.fullmatch("[0-9]{1,15}", number) and self.store.withdraw(int(number), now, reader)
        ):
            raise RefusedError("field", 404)
        try:
            self._record_answer(row["field_id"], entry)
        except Exception:  # the entry is saved, and must not be reported as lost
            log.exception("The advice that followed an entry was not recorded.")

    def _record_answer(self, field_id: str, entry: int | None) -> None:
        """No run archives what a field is told between two mornings."""
        with self._forecasting:
            today = self._current()
            assert today is not None
            rows = today.advice([field_id], today.diary([field_id]))[field_id]
        if rows := [row for row in rows if not is_faulty(row)]:  # as with last season's dates
            self.store.record_answers(pd.DataFrame(rows), entry, today.workspace.now())

    def page(self, reader: Account, number: int, first: str | None) -> PrivatePage:
        """A page of a reader's fields: any that is to come ``first``, then the most urgent."""
        workspace, notes, last = self._register()[0], {}, True
        fields: list[OwnField] = []
        record = pd.DataFrame(columns=["field_id", "season"])
        with self._forecasting:
            if (today := self._current()) and len(own := today.finder.owned_by(reader.address)):
                fields, last = self._fields(today, reader, own, number, first)
                notes, record = self._notes(today), self._audit(today)
                record = record[record["field_id"].isin(own["field_id"])]
        region = workspace.settings.region
        names = {key: facts.words(workspace.disease(key).name) for key in workspace.crops}
        about = region.name, region.synthetic, workspace.now().date(), reader.stopped
        return PrivatePage(*about, names, fields, record, notes, number, last)

    def _fields(
        self, today: _Today, reader: Account, own: pd.DataFrame, number: int, first: str | None
    ) -> tuple[list[OwnField], bool]:
        """Those on one page, and whether it is the last."""
        diary = today.diary(ids := list(own["field_id"]))
        advice = today.advice(ids, diary)
        ids.sort(key=lambda each: min(map(_urgency, advice[each]), default=0))
        shown = ids[number * FIELDS_A_PAGE : (number + 1) * FIELDS_A_PAGE]
        shown = list(dict.fromkeys([first, *shown] if first in advice else shown))
        entries = diary.known(today.workspace.now()).entries.dropna(subset=["entry", "event"])
        entries = entries[entries["field_id"].isin(shown)].sort_values("date", kind="stable")
        is_own = (entries["source"] == "page") & (entries["made_by"] == f"reader {reader.number}")
        records = entries.assign(own=is_own).to_dict("records")
        views = today.canopy[today.canopy["field_id"].isin(shown)].to_dict("records")
        rows = own.assign(name=names_for_one_reader(own)).set_index("field_id")
        fields = [
            OwnField(
                each,
                rows.at[each, "name"],
                _diseases_of(today.workspace, rows.loc[each]),
                advice[each],
                [entry for entry in records if entry["field_id"] == each],
                [view for view in views if view["field_id"] == each],
            )
            for each in shown
        ]
        return fields, len(ids) <= (number + 1) * FIELDS_A_PAGE

    def _notes(self, today: _Today) -> dict[tuple[str, str], Text]:
        return {
            (key, advice): caution
            for key, adviser in today.advisers.items()
            for advice, caution in cautions(adviser).items()
        }

    def _audit(self, today: _Today) -> pd.DataFrame:
        """``advice_record``, with each field's present id."""
        path = whole_table_file(today.workspace.home, "advice_record")
        if (stamp := (today.finder, path.exists() and path.stat().st_mtime_ns)) != self._record[0]:
            rows = whole_table(today.workspace.home, "advice_record")
            self._record = stamp, rows.assign(field_id=today.finder.stored(rows))
        return self._record[1]

    def _register(self) -> tuple[Workspace, FieldFinder | None]:
        """As the files now are."""
        with self._reading:
            workspace = self._project.workspace
            return workspace, workspace.register()

    @one_blas_thread()
    def _current(self) -> _Today | None:
        """None without a register. Hold the lock for forecasting."""
        workspace, finder = self._register()
        day = workspace.now().date()
        made_for = id(workspace), finder, day, revisions(workspace.home, day)
        if made_for != self._made_for:
            self._today = self._made_for = None  # so that two mornings are never in memory at once
            self._today = _Today.of(workspace, finder) if finder else None
            self._listed_languages = readers_languages(workspace)
            self._made_for = made_for
        return self._today


def _diseases_of(workspace: Workspace, row: pd.Series) -> list[str]:
    """The keys of those that are followed in the crop of a row of the register."""
    return [
        key
        for key, crop in workspace.crops.items()
        if (
            workspace.is_main_crop(key)
            if pd.isna(row["crop"])
            else crop.kind.species == row["crop"]
        )
    ]
