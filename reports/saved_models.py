"""Saved forecast models. Each is plain numbers in JSON, checked on opening by predictions made
when it was saved."""

from datetime import date
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import TypeAdapter

from data_sources.storage import publish, scratch
from forecast.arrays import Floats
from forecast.errors import InputError
from forecast.models.card import ModelCard
from forecast.models.predictors import Blend
from forecast.training.tables import TableModel
from reports.archive.models import write_model_tables
from reports.model_files import ModelFile
from reports.report import Report

Saved = TypeVar("Saved", ModelCard, TableModel)

_FILE = "model.zip"
_COMMAND = {ModelCard: "run", TableModel: "model predict"}


def write_model(path: Path, saved: Saved) -> None:
    blend, typical = _blend(saved)
    rows = typical * np.random.default_rng(0).uniform(0.7, 1.3, (20, len(typical)))
    facts = TypeAdapter(type(saved)).dump_python(saved, mode="json")
    checks = {"rows": rows, "predictions": blend.probability(rows)}
    ModelFile(_COMMAND[type(saved)], facts, checks).save(path)


def read_model(path: Path, kind: type[Saved]) -> Saved:
    file = ModelFile.load(path, _COMMAND[kind])
    try:
        saved = TypeAdapter(kind).validate_python(file.facts)
        predictions = _blend(saved)[0].probability(file.arrays["rows"])
        if np.allclose(predictions, file.arrays["predictions"], rtol=0, atol=1e-6):
            return saved
    except (ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{path} no longer gives the predictions saved with it. Delete it, and refit.")


def save_model(home: Path, card: ModelCard, report: Report) -> Path:
    """Write the model and its report to a new folder, and return it."""
    target = home / "models" / card.disease / card.id
    with scratch(home) as parent:
        write_model(parent / "model" / _FILE, card)
        write_model_tables(parent / "model", card)
        (parent / "model" / "report.md").write_text(report.text(), encoding="utf-8")
        report.write_pdf(parent / "model" / "report.pdf")
        publish(parent / "model", target)
    return target


def saved_card(home: Path, disease: str, name: str) -> ModelCard:
    return read_model(home / "models" / disease / name / _FILE, ModelCard)


def newest_model(home: Path, disease: str, issue: date) -> ModelCard | None:
    """Of the models that learnt only from what was known by then: the one with the latest
    training cut, and of those the last trained."""
    for path in sorted((home / "models" / disease).glob(f"*/{_FILE}"), reverse=True):
        if (card := read_model(path, ModelCard)).known_from <= issue:
            return card
    return None


def _blend(saved: ModelCard | TableModel) -> tuple[Blend, Floats]:
    model = saved.model if isinstance(saved, ModelCard) else saved
    return model.blend, model.typical
