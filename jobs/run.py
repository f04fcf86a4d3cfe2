"""The daily run: forecast, archive, and write the bulletin."""

from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import pandas as pd

from data_sources.storage import locked
from forecast.arrays import day_number
from forecast.errors import InputError
from forecast.knowledge import morning_of
from forecast.weather.summary import WeatherSummary
from jobs.disease import forecast_disease
from jobs.fetched_notes import credits, source_notes
from jobs.operations.comments import read_comment
from jobs.project import Project
from jobs.provenance import run_record
from reports.archive.past import save_recent_weather
from reports.archive.readback import require_whole_grids
from reports.archive.revisions import Kind, Revision, new_revision, newest_bulletin, revisions
from reports.archive.rows import outcome_tables
from reports.archive.shapes import store_shapes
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
        store_shapes(project.home, project.region, revision.folder)
        save_recent_weather(revision.folder, history.days, issue_date)
        outcomes = [
            forecast_disease(
                project.growing(disease), disease, known, history, moment, revision.folder
            )
            for disease in project.settings.disease
        ]
        require_whole_grids(revision.folder)
        tables = [outcome_tables(outcome) for outcome in outcomes]
        revision.write({name: pd.concat([each[name] for each in tables]) for name in tables[0]})
        revision.write({"runs": run_record(project, known, outcomes), "dropped": dropped})
        region, issue = project.region, day_number(issue_date)
        weather = WeatherSummary.of(history, dropped, region, project.overview, issue)
        own, sources = project.settings.region, source_notes(project, known)
        bulletin = Bulletin(
            own.name,
            own.synthetic,
            region,
            outcomes,
            weather,
            sources,
            language=own.language,
            credits=credits(project.settings, known),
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
