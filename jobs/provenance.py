"""What made a forecast: its settings, models, inputs and code."""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import pandas as pd

from data_sources.storage import file_digest
from forecast.knowledge import Inputs
from forecast.outcome import Outcome
from jobs.project import Project


def run_record(project: Project, known: Inputs, outcomes: list[Outcome]) -> pd.DataFrame:
    models = {
        each.forecaster.disease.key: each.card.id if each.card else each.forecaster.model_name
        for each in outcomes
    }
    inputs = {str(path): file_digest(path) for path in project.files() if path.is_file()}
    record = {
        "created_at": datetime.now(UTC).replace(tzinfo=None),
        "region": project.settings.region.name,
        "synthetic": project.settings.region.synthetic,
        "version": f"{version('phytocast')}+{_code_digest()}",
        # Analysts read this, and [mail] holds addresses and an account's name.
        "settings": project.settings.model_dump_json(exclude={"mail"}),
        "models": json.dumps(models),
        "inputs": json.dumps(inputs | _row_digests(known)),
    }
    return pd.DataFrame([record])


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
