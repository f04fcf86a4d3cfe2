"""Write the site. Only the months that changed are worded again, and the map's page comes last."""

import json
import os
import shutil
from collections.abc import Mapping
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from filelock import FileLock

from data_sources.storage import atomic, digest, sweep
from forecast.errors import InputError
from forecast.verification import by_lead, reliability
from reports.archive.grids import Geography
from reports.archive.query import query
from reports.archive.revisions import Period, months, pack_periods, packs_folder, read_table
from reports.bulletin.wording import Wording
from reports.web.sheets import fills, month_sheets, outlines

_STATIC = ("map.js", "style.css")
_LISTED = ("date", "file", "full_day", "kind", "revision", "synthetic", "shapes")
_LISTED_BY_DISEASE = ("disease", "name", "season", "headline")
_OURS = ("data/????-??.js", "data/????-??.json", "data/*.gpkg.js", "bulletins/????-??-??.*")

_COUNTS = ("surveys", "hits", "misses", "false_alarms", "correct_lows", "no_class", "outlooks")

_SCORES = ("auc", "brier")

_MARK = ".phytocast"


def refresh_pages(home: Path) -> Path:
    """Returns the site's folder. Call it after a run or `verify`, with or without the home's lock:
    it only reads the revisions, and waits for any other refresh."""
    site = home / "web"
    site.mkdir(parents=True, exist_ok=True)
    with FileLock(home / ".web.lock"):
        if any(site.iterdir()) and not (site / _MARK).exists():
            raise InputError(f"{site} holds files that phytocast did not write. Move them.")
        if not (site / _MARK).exists():
            (site / _MARK).touch()
        for folder in (site, site / "data", site / "bulletins", packs_folder(home)):
            sweep(folder)
        write_site(home, site)
        pack_periods(home)
    return site


def refresh_after_run(home: Path) -> None:
    """After the archive grows: the packs, and the pages too once someone has asked for them."""
    if (home / "web" / _MARK).exists():
        refresh_pages(home)
    else:
        with FileLock(home / ".web.lock"):
            pack_periods(home)


def write_site(home: Path, site: Path) -> None:
    """Each file is replaced in one step, so the site can be read meanwhile."""
    published = months(home)
    region = _region(published)
    say = Wording(region["language"])
    static = {name: (files(__package__) / "static" / name).read_text("utf-8") for name in _STATIC}
    edition = digest(version("phytocast"), say.phrases, static)
    stamps = {month.name: digest(month.stamp, edition) for month in published}
    issues = [
        issue for month in published for issue in _write_month(month, stamps[month.name], site, say)
    ]
    for name, text in static.items():
        _write(site / name, text)
    newest = {issue["disease"]: issue for issue in issues}
    # Those still forecast come first, in the bulletin's order.
    order = sorted(newest.values(), key=lambda issue: issue["date"], reverse=True)
    names = {issue["disease"]: issue["name"] for issue in order}
    index = {
        "months": stamps,
        "timezone": region["timezone"],
        "issues": {
            key: [[each["date"], each["season"]] for each in issues if each["disease"] == key]
            for key in names
        },
    }
    common = {
        "say": say,
        "region": region["name"],
        "edition": edition,
        "synthetic": any(issue["synthetic"] for issue in issues),
    }
    pages: dict[str, dict[str, Any]] = {
        "bulletins": {"issues": issues, "several": len(names) > 1},
        "record": {"sections": record_sections(home, names, say)},
        "index": {"names": names, "index": index, "fills": fills(say)},
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for page, content in pages.items():
        text = templates.get_template(f"{page}.html").render(page=page, **common, **content)
        _write(site / f"{page}.html", text)
    wanted = {site / name for month in published for name in _month_files(month.name, issues)}
    for path in {path for pattern in _OURS for path in site.glob(pattern)} - wanted:
        path.unlink()


def _region(published: list[Period]) -> dict[str, str]:
    """From the settings of the run made last."""
    if not published:
        return {"name": "", "language": "en", "timezone": "UTC"}
    runs = (each.folder / "runs.parquet" for month in published for each in month.revisions)
    last = max(runs, key=lambda path: path.stat().st_mtime_ns)
    return dict(json.loads(read_table(last)["settings"][0].as_py())["region"])


def _write_month(month: Period, stamp: str, site: Path, say: Wording) -> list[dict[str, Any]]:
    """Returns what the lists need of each date and disease."""
    summary = site / "data" / f"{month.name}.json"
    if (issues := _kept(summary, stamp)) and all(
        (site / name).exists() for name in _month_files(month.name, issues)
    ):
        return issues
    data = month_sheets(month, say)
    for geography in {Geography.of(revision) for revision in month.current}:
        if not (site / "data" / f"{geography.shapes}.js").exists():
            _write_data(site, geography.shapes, outlines(geography.districts(month.home)))
    for revision in month.current:
        target = site / "bulletins" / f"{revision.issue_date}{revision.bulletin.suffix}"
        if target.suffix == ".pdf":
            _link(revision.bulletin, target)
        else:  # the mark tells a browser that it is UTF-8, whatever the host says
            _write(target, "\ufeff" + revision.bulletin.read_text("utf-8"))
    _write_data(site, month.name, data)
    issues = [{key: sheet[key] for key in _LISTED + _LISTED_BY_DISEASE} for sheet in data["sheets"]]
    _write(summary, json.dumps({"stamp": stamp, "issues": issues}))
    return issues


def _kept(summary: Path, stamp: str) -> list[dict[str, Any]]:
    try:
        kept = json.loads(summary.read_bytes())
        return list(kept["issues"]) if kept["stamp"] == stamp else []
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return []


def _month_files(month: str, issues: list[dict[str, Any]]) -> set[str]:
    own = [issue for issue in issues if issue["date"].startswith(month)]
    return {
        *(f"data/{month}.{suffix}" for suffix in ("js", "json")),
        *(f"data/{issue['shapes']}.js" for issue in own),
        *(f"bulletins/{issue['file']}" for issue in own),
    }


def _write_data(site: Path, name: str, data: dict[str, Any]) -> None:
    """As a script, which unlike JSON also loads when the page is opened from a disk."""
    content = json.dumps(data, separators=(",", ":"), allow_nan=False)
    _write(site / "data" / f"{name}.js", f"received[{json.dumps(name)}] = {content};\n")


def _write(path: Path, text: str) -> None:
    """An unchanged file keeps its date, so that it is not uploaded again."""
    if not (path.exists() and path.read_bytes() == text.encode()):
        with atomic(path) as draft:
            draft.write_bytes(text.encode())


def _link(source: Path, target: Path) -> None:
    """A hard link takes no room; a disk without them gets a copy."""
    if not (target.exists() and target.samefile(source)):
        with atomic(target) as draft:
            try:
                os.link(source, draft)
            except OSError:
                shutil.copyfile(source, draft)


def record_sections(home: Path, names: Mapping[str, str], say: Wording) -> list[dict[str, Any]]:
    """One for each disease and kind, since hindcasts are never mixed with issued forecasts."""
    rows = query(home, "SELECT * FROM verification ORDER BY disease, kind DESC")
    return [
        {
            "disease": names.get(disease, disease),
            "kind": kind,
            "leads": _leads(own, say),
            "bands": _bands(own, say),
        }
        for (disease, kind), own in rows.groupby(["disease", "kind"], sort=False)
    ]


def _leads(rows: pd.DataFrame, say: Wording) -> list[list[str]]:
    table = [[say(f"web.scores.{name}") for name in ("lead", *_COUNTS, *_SCORES)]]
    for row in by_lead(rows).to_dict("records"):
        when = "before" if row["lead"] > 0 else "after" if row["lead"] else "at"
        table.append(
            [
                say(f"web.scores.{when}", count=abs(row["lead"])),
                *(say.number(row[name], ",d") for name in _COUNTS),
                *("–" if pd.isna(row[name]) else say.number(row[name], ".2f") for name in _SCORES),
            ]
        )
    return table


def _bands(rows: pd.DataFrame, say: Wording) -> list[list[str]]:
    heads = [say(f"web.scores.{name}") for name in ("band", "forecasts", "surveys", "followed")]
    return [heads] + [
        [
            row["band"],
            *(say.number(row[name], ",d") for name in ("forecasts", "surveys")),
            say.number(row["epidemic_share"], ".0%"),
        ]
        for row in reliability(rows).to_dict("records")
    ]
