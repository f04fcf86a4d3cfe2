"""Write the site. Only the dates and seasons that changed are written again.

Open pages watch ``data/now.js``, so that file comes last, when all that it announces is there.
"""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from data_sources.storage import DamagedError, atomic, digest, file_digest, sweep
from forecast.errors import InputError
from reports.archive.field_records import whole_table
from reports.archive.revisions import (
    Period,
    Revision,
    current,
    on_intact_dates,
    pack_periods,
    packs_folder,
    read_table,
    revisions,
)
from reports.languages.facts import Text
from reports.languages.wording import Wordings, wordings
from reports.web import api
from reports.web.audit import totals_of
from reports.web.issue import Issue
from reports.web.maps import borders, outlines
from reports.web.pages import PAGES, Day, newest_of_each, pages, verdicts
from reports.web.record import read_record
from reports.web.sheets import (
    PARTS,
    day_sheet,
    download_sheet,
    part_of,
    season_parts,
    season_sheet,
)

_SOURCE = Path(__file__).parent

_MARK = ".phytocast"
"""Shows that the folder is ours, and lists what was written from which revisions."""

_OURS = (
    *("data/????-??*.js", "data/????-??.json", "data/season-*.js", "data/*.gpkg*.js"),
    *("bulletins/????-??-??.*", f"{api.FOLDER}/**/*.json", f"{api.FOLDER}/districts.geojson"),
    *(f"{page}.*.html" for page in PAGES),
)


def refresh_pages(home: Path, settings_folder: Path | None = None) -> Path:
    """Returns the site's folder. Call it after a run or `verify`, with or without the home's lock:
    it only reads the revisions, and waits for any other refresh. The ``settings_folder`` may hold
    more languages.

    A damaged date is left out, so that today's advice is still published, and is then raised.
    """
    folder, says = home / "web", wordings(settings_folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(home / ".web.lock"):
        if any(folder.iterdir()) and not (folder / _MARK).exists():
            raise InputError(f"{folder} holds files that phytocast did not write. Move them.")
        if not (folder / _MARK).exists():
            (folder / _MARK).touch()
        sweep(folder, deep=True)
        sweep(packs_folder(home))
        try:
            _Site(home, folder, says, wanted=set()).write(revisions(home))
        except DamagedError:
            _Site(home, folder, says, wanted=set()).write(on_intact_dates(revisions(home)))
            raise
        pack_periods(home)
    return folder


def refresh_after_run(home: Path, settings_folder: Path) -> None:
    """After the archive grows: the packs, and the pages too once someone has asked for them."""
    if (home / "web" / _MARK).exists():
        refresh_pages(home, settings_folder)
    else:
        with FileLock(home / ".web.lock"):
            pack_periods(home)


@dataclass(frozen=True)
class _Site:
    """Each file is replaced in one step, so the site can be read meanwhile.

    ``wanted`` gathers the files that belong to it. Any other of ours is left over, and is removed.
    """

    home: Path
    folder: Path
    says: Wordings
    wanted: set[str]

    @cached_property
    def edition(self) -> str:
        """Changes with anything that shapes the site's files, so that an upgrade or a change to a
        language writes them again."""
        return digest(_source_digest(), {code: say.phrases for code, say in self.says.items()})

    def write(self, published: list[Revision]) -> None:
        kept = self._kept()
        shown = {str(revision.issue_date): revision for revision in current(published)}
        days = [self._day(shown[day], kept["days"].get(day)) for day in sorted(shown)]
        seasons = {}
        for season in sorted({season for day in days for season in day["seasons"]}):
            season_days = [day for day in days if season in day["seasons"]]
            seasons[str(season)] = self._season(
                season, season_days, shown, kept["seasons"].get(str(season))
            )
        for shapes, day in {day["shapes"]: day["date"] for day in days}.items():
            self._shapes(shapes, Issue(shown[day]))
        if days:
            self._latest(Issue(shown[days[-1]["date"]]), kept["shapes"])
        self._lists(_region(published), days, {k: v["districts"] for k, v in seasons.items()})
        contents = {"days": {day["date"]: day for day in days}, "seasons": seasons}
        self._json(_MARK, contents | {"shapes": days[-1]["shapes"] if days else None})
        for path in {path for pattern in _OURS for path in self.folder.glob(pattern)}:
            if path.relative_to(self.folder).as_posix() not in self.wanted:
                path.unlink()
        for district in self.folder.glob(f"{api.FOLDER}/districts/*/"):
            if not any(district.iterdir()):
                district.rmdir()

    def _kept(self) -> dict[str, Any]:
        """What the last refresh wrote. If that cannot be told, everything is written again."""
        try:
            kept = json.loads((self.folder / _MARK).read_bytes())
            return {key: kept[key] for key in ("days", "seasons", "shapes")}
        except (ValueError, LookupError, TypeError):
            return {"days": {}, "seasons": {}, "shapes": None}

    def _has(self, names: Sequence[str]) -> bool:
        """Whether these files, which belong to the site, are there already."""
        self.wanted.update(names)
        return all((self.folder / name).exists() for name in names)

    def _day(self, revision: Revision, kept: Day | None) -> Day:
        """Returns what the lists need of it."""
        issue, day = Issue(revision), str(revision.issue_date)
        stamp = digest(Period(day, [revision], self.home).stamp, issue.file, self.edition)
        names = [f"{api.FOLDER}/{kind}/{day}.json" for kind in ("dates", "decisions")]
        whole = self._has([*names, *_sheet_files(day), bulletin := f"bulletins/{issue.file}"])
        if whole and kept and kept["stamp"] == stamp:
            return kept
        if bulletin.endswith(".pdf"):
            _link(revision.bulletin, self.folder / bulletin)
        else:  # the mark tells a browser that it is UTF-8, whatever the host says
            self._text(bulletin, "\ufeff" + revision.bulletin.read_text("utf-8"))
        quoted = {language: issue.quoted(say) for language, say in self.says.items()}
        self._script(day, day_sheet(issue, quoted))
        self._script(f"{day}-download", download_sheet(issue.districts))
        self._json(names[0], api.day_file(issue))
        self._json(names[1], api.decisions_file(issue))
        return _listed(issue, quoted, self.says) | {"stamp": stamp}

    def _season(
        self, season: int, days: list[Day], shown: dict[str, Revision], kept: dict[str, Any] | None
    ) -> dict[str, Any]:
        stamp = digest([day["stamp"] for day in days])
        parts = [f"season-{season}-{part}" for part in range(PARTS)]
        if kept and kept["stamp"] == stamp:
            names = [f"{api.FOLDER}/{api.season_path(each, season)}" for each in kept["districts"]]
            if self._has([*names, *_sheet_files(*parts)]):
                return kept
        tables = [Issue(shown[d["date"]]).districts.assign(synthetic=d["synthetic"]) for d in days]
        rows = pd.concat(tables, ignore_index=True).query("season == @season")
        for part, its_rows in zip(parts, season_parts(rows), strict=True):
            self._script(part, season_sheet(its_rows))
            self._script(f"{part}-download", download_sheet(its_rows))
        for name, content in api.season_files(rows, season):
            self._json(f"{api.FOLDER}/{name}", content)
        return {"stamp": stamp, "districts": sorted(rows["district"].unique())}

    def _shapes(self, name: str, issue: Issue) -> None:
        """The files are named for the shapes and for our edition, so they never go stale."""
        drawn, located = (f"{name}-{use}-{self.edition}" for use in ("outlines", "borders"))
        if not self._has([f"data/{drawn}.js", f"data/{located}.js"]):
            districts = issue.geography.districts(self.home)
            self._script(drawn, outlines(districts))
            self._script(located, borders(districts))

    def _latest(self, issue: Issue, kept_shapes: str | None) -> None:
        newest = self.folder / api.FOLDER / "dates" / f"{issue.revision.issue_date}.json"
        self._text(f"{api.FOLDER}/latest.json", newest.read_text("utf-8"))
        name = f"{api.FOLDER}/districts.geojson"
        if not self._has([name]) or kept_shapes != issue.geography.shapes:
            with atomic(self.folder / name) as draft:
                api.write_shapes(issue.geography.districts(self.home), draft)

    def _lists(
        self, region: dict[str, str], days: list[Day], seasons: dict[str, list[str]]
    ) -> None:
        """The pages, and the files that say what there is."""
        record, diseases = read_record(self.home), newest_of_each(days)
        self._json(f"{api.FOLDER}/schema.json", api.schema())
        self._json(f"{api.FOLDER}/index.json", api.index_file(region, days, seasons))
        names = sorted({name for season_names in seasons.values() for name in season_names})
        calendar = {
            "issues": [
                [day["date"], disease["key"], disease["season"], disease["variety"]]
                for day in days
                for disease in day["diseases"]
            ],
            "seasons": [int(season) for season in seasons],
            "districts": [[name, part_of(name)] for name in names],
        }
        self._script("calendar", calendar)
        for path in (_SOURCE / "static").glob("[!.]*"):
            self._text(path.name, path.read_text("utf-8"))
        audit = totals_of(whole_table(self.home, "advice_record"))
        for name, text in pages(region, days, record, audit, self.edition, self.says):
            self._text(name, text)
        now = {
            "edition": self.edition,
            "stamp": digest([day["stamp"] for day in days], str(record), str(audit)),
            "timezone": region["timezone"],
            "diseases": [
                each | {"record": verdicts(record, each["key"], self.says)} for each in diseases
            ],
        }
        self._script("now", now)

    def _script(self, name: str, data: object) -> None:
        """As a script, which unlike JSON also loads when the page is opened from a disk."""
        content = json.dumps(data, separators=(",", ":"), allow_nan=False, default=str)
        self._text(f"data/{name}.js", f"received[{json.dumps(name)}] = {content};\n")

    def _json(self, name: str, data: object) -> None:
        self._text(name, json.dumps(data, separators=(",", ":"), allow_nan=False, default=str))

    def _text(self, name: str, text: str) -> None:
        """An unchanged file keeps its date, so that it is not uploaded again."""
        path, content = self.folder / name, text.encode()
        if not (self._has([name]) and path.read_bytes() == content):
            with atomic(path) as draft:
                draft.write_bytes(content)


def _sheet_files(*names: str) -> list[str]:
    """Those of some dates, or parts of a season: what the pages show, and what they download."""
    return [f"data/{name}{use}.js" for name in names for use in ("", "-download")]


def _listed(issue: Issue, quoted: dict[str, Any], says: Wordings) -> dict[str, Any]:
    revision, diseases = issue.revision, issue.bulletin["diseases"]
    return {
        "date": str(revision.issue_date),
        "kind": revision.kind,
        "revision": revision.number,
        "file": issue.file,
        "language": issue.bulletin["language"],
        "synthetic": issue.synthetic,
        "shapes": issue.geography.shapes,
        "seasons": sorted(issue.districts["season"].unique().tolist()),
        "varieties": sorted({*issue.districts["variety"].dropna(), *issue.sowings["variety"]}),
        "diseases": [
            _listed_disease(issue, told, quoted, says)
            for told in sorted(diseases, key=lambda told: told.get("order", 0))
        ],
    }


def _listed_disease(
    issue: Issue, told: dict[str, Any], quoted: dict[str, Any], says: Wordings
) -> dict[str, Any]:
    def by_language(text: Text) -> dict[str, str]:
        return {language: say.word(text) for language, say in says.items()}

    key = told["key"]
    return {
        "key": key,
        "output": told["output"],
        "scouting": issue.scouting(told),
        "season": issue.season(key),
        "variety": issue.variety(key),
        "advice": issue.of(key)["advice"].value_counts().to_dict(),
        "names": by_language(issue.name(told)),
        "measures": by_language(issue.measure(told)),
        "evidence": by_language(issue.evidence(told)),
        "headlines": {
            each["language"]: each["diseases"][key]["headline"] for each in quoted.values()
        },
    }


def _region(published: list[Revision]) -> dict[str, str]:
    """From the settings of the run made last."""
    if not published:
        return {"name": "", "language": "en", "timezone": "UTC"}
    runs = (revision.folder / "runs.parquet" for revision in published)
    last = max(runs, key=lambda path: path.stat().st_mtime_ns)
    return dict(json.loads(read_table(last)["settings"][0].as_py())["region"])


@cache
def _source_digest() -> str:
    kinds = (".py", ".js", ".css", ".html")
    sources = sorted(path for path in _SOURCE.rglob("*") if path.suffix in kinds)
    return digest(version("phytocast"), [file_digest(path) for path in sources])


def _link(source: Path, target: Path) -> None:
    """A hard link takes no room; a disk without them gets a copy."""
    if not (target.exists() and target.samefile(source)):
        with atomic(target) as draft:
            try:
                os.link(source, draft)
            except OSError:
                shutil.copyfile(source, draft)
