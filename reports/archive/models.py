"""A saved model's facts and scores, as tables that open without phytocast."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from data_sources.storage import FORMAT_VERSIONS
from forecast.models.card import ModelCard
from forecast.models.skill import SCORES

_TEXT, _NUMBER, _COUNT, _DATE = pa.string(), pa.float64(), pa.int32(), pa.date32()
_MODEL = dict.fromkeys(["disease", "model_id", "model"], _TEXT)
_ENDS = ("", "_low", "_high")
_VERSION = {"format_version": str(FORMAT_VERSIONS["model"])}

MODEL_SCHEMAS = {
    "facts": pa.schema(
        _MODEL
        | {"created_at": pa.timestamp("us"), "trained_before": _DATE, "known_from": _DATE}
        | {"epidemic": _TEXT}
        | dict.fromkeys(["surveys", "seasons", "first_season", "last_season"], _COUNT)
        | dict.fromkeys(["base_rate", "moderate_from", "high_from"], _NUMBER)
        | dict.fromkeys(["tested_across_seasons", "skilful", "uses_resistance"], pa.bool_())
        | {"key_factors": _TEXT},
        _VERSION,
    ),
    "skills": pa.schema(
        _MODEL
        | {"source": _TEXT}
        | dict.fromkeys(["lead", "surveys", "groups"], _COUNT)
        | {score + end: _NUMBER for score in SCORES for end in _ENDS},
        _VERSION,
    ),
}


def model_tables(card: ModelCard) -> dict[str, pa.Table]:
    """One row of facts, and a row of skills for each lead and source of weather tested."""
    model = card.model
    own = {"disease": card.disease, "model_id": card.id, "model": model.name}
    moderate, high = model.thresholds or (None, None)
    facts = {
        "created_at": card.created,
        "trained_before": card.before,
        "known_from": card.known_from,
        "epidemic": str(card.epidemic),
        "surveys": card.surveys,
        "seasons": len(card.seasons),
        "first_season": min(card.seasons),
        "last_season": max(card.seasons),
        "base_rate": model.blend.base_rate,
        "moderate_from": moderate,
        "high_from": high,
        "tested_across_seasons": card.tested_across_seasons,
        "skilful": card.skilful,
        "uses_resistance": model.uses_resistance,
        "key_factors": ", ".join(factor.name for factor in model.key_factors),
    }
    skills = [
        asdict(skill)
        | {
            score + end: value
            for score in SCORES
            for end, value in zip(_ENDS, getattr(skill, score), strict=True)
        }
        for skill in card.skills
    ]
    return {
        name: _table([own | row for row in rows], MODEL_SCHEMAS[name])
        for name, rows in {"facts": [facts], "skills": skills}.items()
    }


def write_model_tables(folder: Path, card: ModelCard) -> None:
    for name, table in model_tables(card).items():
        pq.write_table(table, folder / f"{name}.parquet")


def _table(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    """NaN becomes NULL."""
    columns = [pa.array([row[f.name] for row in rows], f.type, from_pandas=True) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)
