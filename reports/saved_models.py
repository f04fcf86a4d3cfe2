"""Saved models. A model is JSON data: opening one runs no code."""

import json
from datetime import date
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from data_sources.storage import FORMAT_VERSIONS, publish, require_version, scratch
from forecast.arrays import Floats
from forecast.errors import InputError
from forecast.models.card import ModelCard
from forecast.models.trained import TrainedModel

_CARD = TypeAdapter(ModelCard)


def save_model(home: Path, card: ModelCard, report: str) -> Path:
    """Write ``model.json`` and ``report.md`` to a new folder, and return it."""
    content = {
        "format_version": FORMAT_VERSIONS["model"],
        "card": _CARD.dump_python(card, mode="json"),
        "predictions": _own_predictions(card.model).tolist(),
    }
    target = home / "models" / card.disease / card.id
    with scratch(home) as parent:
        (folder := parent / "model").mkdir()
        (folder / "model.json").write_text(json.dumps(content), encoding="utf-8")
        (folder / "report.md").write_text(report, encoding="utf-8")
        publish(folder, target)
    return target


def load_model(path: Path) -> ModelCard:
    """Refit from the stored table, and check the result against the stored predictions."""
    try:
        content = json.loads(path.read_bytes())
        require_version("model", content["format_version"], path)
        card = _CARD.validate_python(content["card"])
        if np.allclose(_own_predictions(card.model), content["predictions"], rtol=0, atol=1e-6):
            return card
        problem = "no longer gives the predictions saved with it"
    except InputError:
        raise
    except (ValueError, LookupError, TypeError):
        problem = "is damaged"
    raise InputError(f"{path} {problem}. Delete its folder and train again.")


def newest_model(home: Path, disease: str, issue: date) -> ModelCard | None:
    """Of the models that learnt only from what was known by then: the one with the latest
    training cut, and of those the last trained."""
    for path in sorted((home / "models" / disease).glob("*/model.json"), reverse=True):
        if (card := load_model(path)).known_from <= issue:
            return card
    return None


def _own_predictions(model: TrainedModel) -> Floats:
    table = np.array(model.table)
    return model.probability(table[:, : len(model.factors)], table[:, -1])
