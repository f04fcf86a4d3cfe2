"""A forecast's entry in the archive, and what later jobs read back from past entries."""

import json
from contextlib import suppress
from datetime import date, timedelta
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from data_sources.storage import DamagedError, code_digest
from forecast.region.forecast import RECENT_DAYS, Forecast
from reports.archive.grids import store_shapes, write_grids
from reports.archive.revisions import (
    Revision,
    current,
    damage_in,
    read_table,
    revisions,
    verification_file,
)

_LOOK_BACK_DAYS = 7


def write_forecast(home: Path, forecast: Forecast, revision: Revision) -> None:
    """Fill a draft revision with a forecast's tables, grids and provenance."""
    store_shapes(home, forecast.region, revision.folder)
    forecast.station_days.to_parquet(revision.folder / "weather.parquet", index=False)
    for key, disease in forecast.diseases.items():
        tags = {
            "issue_date": str(forecast.issue_date),
            "disease": key,
            "model": disease.forecaster.model.name,
            "synthetic": str(forecast.provenance.synthetic).lower(),
        }
        write_grids(revision.folder, disease, tags)
    tables = {name: rows for name, rows in forecast.tables.items() if name != "fields" or len(rows)}
    tables |= {"district_weather": forecast.district_weather(), "runs": _run_record(forecast)}
    revision.write(tables)


def corrected_revision(home: Path, draft: Revision) -> int | None:
    """The day's last issued revision that forecast anything else. A mere repeat corrects none."""

    def forecast(revision: Revision) -> pd.DataFrame:
        return revision.read("districts").drop(columns="revision")

    for earlier in reversed(revisions(home, draft.issue_date)):
        try:
            if earlier.kind == "issued" and not forecast(earlier).equals(forecast(draft)):
                return earlier.number
        except DamagedError:  # it may have said anything
            return earlier.number
    return None


def previous_issue(home: Path, disease: str, issue: date) -> pd.DataFrame | None:
    """A disease's districts in the newest forecast of the week before a date, if there is one."""
    for back in range(1, _LOOK_BACK_DAYS + 1):
        for revision in current(revisions(home, issue - timedelta(days=back))):
            with suppress(DamagedError):  # see ``recent_damage``
                table = revision.read("districts")
                if (of_disease := table["disease"] == disease).any():
                    return table[of_disease]
    return None


def recent_damage(home: Path, issue: date) -> list[str]:
    """A sentence for each damaged file among those that a day's bulletin and mail look back on.
    They are made without it."""
    days = [issue - timedelta(days=back) for back in range(_LOOK_BACK_DAYS + 1)]
    found = damage_in(revision for day in days for revision in revisions(home, day))
    try:
        if verification_file(home).exists():
            read_table(verification_file(home))
    except DamagedError:
        found.append(f"{verification_file(home)} is damaged. `phytocast verify` makes it anew.")
    return found


def recent_weather(revision: Revision, days: pd.DataFrame) -> pd.DataFrame:
    """Station days, with the recent ones as that run had them."""
    kept = read_table(revision.folder / "weather.parquet").to_pandas()
    since = pd.Timestamp(revision.issue_date - timedelta(days=RECENT_DAYS))
    return pd.concat([days[days["date"] < since], kept], ignore_index=True)


def track_record(home: Path, disease: str, issue: date) -> pd.DataFrame | None:
    """A disease's verified forecasts, of the surveys that were known by a date."""
    try:
        table = read_table(verification_file(home)).to_pandas()
    except DamagedError:  # or there is none
        return None
    return table[(table["disease"] == disease) & (table["known_at"] <= issue)]


def this_version() -> str:
    """The version of phytocast, as a run records it. It changes with any change to the code."""
    return f"{version('phytocast')}+{code_digest()}"


def _run_record(forecast: Forecast) -> pd.DataFrame:
    models = {
        key: disease.card.id if disease.card else disease.forecaster.model.name
        for key, disease in forecast.diseases.items()
    }
    record = {
        "created_at": forecast.provenance.created.replace(tzinfo=None),
        "region": forecast.name,
        "synthetic": forecast.provenance.synthetic,
        "version": this_version(),
        "settings": forecast.provenance.settings,
        "models": json.dumps(models),
        "inputs": json.dumps(forecast.provenance.inputs),
    }
    return pd.DataFrame([record])
