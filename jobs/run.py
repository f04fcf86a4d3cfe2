"""The daily run: forecast, archive, and write the bulletin."""

import hashlib
import json
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import pandas as pd

from data_sources.storage import locked
from forecast.arrays import day_number
from forecast.errors import InputError
from forecast.knowledge import Inputs, morning_of
from forecast.outcome import Outcome
from forecast.weather.summary import WeatherSummary
from jobs.disease import forecast_disease
from jobs.fetched_notes import credits
from jobs.operations.comments import read_comment
from jobs.project import Project
from reports.archive.readback import require_whole_grids
from reports.archive.revisions import Kind, Revision, new_revision, newest_bulletin, revisions
from reports.archive.schema import outcome_tables
from reports.bulletin.pdf import Bulletin, write_bulletin


def run(project: Project, issue_date: date | None = None, now: datetime | None = None) -> Path:
    """Forecast one morning, today by default, and return the bulletin's path."""
    now = now or project.now()
    issue_date = issue_date or now.date()
    if issue_date > now.date():
        raise InputError(f"{issue_date} is in the future: it is {now.date()} in the region.")
    kind: Kind = "issued" if issue_date == now.date() else "hindcast"
    moment = now if kind == "issued" else morning_of(issue_date)
    project.require_stations()
    known = project.known(moment)
    history, dropped = project.history(known)
    with locked(project.home), new_revision(project.home, issue_date, kind) as revision:
        outcomes = [
            forecast_disease(project, disease, known, history, moment, revision.folder)
            for disease in project.settings.disease
        ]
        require_whole_grids(revision.folder)
        tables = [outcome_tables(outcome) for outcome in outcomes]
        revision.write({name: pd.concat([each[name] for each in tables]) for name in tables[0]})
        revision.write({"runs": _record(project, known, outcomes), "dropped": dropped})
        region, issue = project.region, day_number(issue_date)
        weather = WeatherSummary.of(history, dropped, region, project.overview, issue)
        own, sources = project.settings.region, project.source_notes(known)
        bulletin = Bulletin(
            own.name,
            own.synthetic,
            region,
            outcomes,
            weather,
            sources,
            language=own.language,
            credits=credits(project.settings),
        )
        if kind == "issued":
            comment = read_comment(project.home, issue_date)
            bulletin = replace(bulletin, comment=comment, corrects=_corrects(project, revision))
        write_bulletin(bulletin, revision)
    return newest_bulletin(project.home, issue_date)


def _corrects(project: Project, draft: Revision) -> int | None:
    """The day's last issued revision that forecast anything else. A mere repeat corrects none."""

    def forecast(revision: Revision) -> pd.DataFrame:
        return revision.read("districts").drop(columns="revision")

    for earlier in reversed(revisions(project.home, draft.issue_date)):
        if earlier.kind == "issued" and not forecast(earlier).equals(forecast(draft)):
            return earlier.number
    return None


def _row_digests(known: Inputs) -> dict[str, str]:
    """The store keeps growing, so a source in it is pinned by the rows known at that moment."""
    digests: dict[str, hashlib._Hash] = defaultdict(hashlib.sha256)
    for table in filter(len, (*known.fetched, *known.forecasts, *known.reanalysis, *known.scenes)):
        name = f"{table['source'].iloc[0]}, as known at {known.moment:%Y-%m-%d %H:%M:%S}"
        digests[name].update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return {name: digest.hexdigest() for name, digest in digests.items()}


@cache
def _code_digest() -> str:
    """Tells apart any two states of the source that share a version number."""
    digest = hashlib.sha256()
    for package in ("forecast", "data_sources", "reports", "jobs"):
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _record(project: Project, known: Inputs, outcomes: list[Outcome]) -> pd.DataFrame:
    models = {
        each.forecaster.disease.key: each.card.id if each.card else each.forecaster.model_name
        for each in outcomes
    }
    record = {
        "created_at": datetime.now(UTC).replace(tzinfo=None),
        "region": project.settings.region.name,
        "synthetic": project.settings.region.synthetic,
        "version": f"{version('phytocast')}+{_code_digest()}",
        # Analysts read this, and [mail] holds addresses and an account's name.
        "settings": project.settings.model_dump_json(exclude={"mail"}),
        "models": json.dumps(models),
        "inputs": json.dumps(project.fingerprints() | _row_digests(known)),
    }
    return pd.DataFrame([record])
