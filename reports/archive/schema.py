"""The archive's tables, and those of a saved model. All open without phytocast."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from data_sources.storage import FORMAT_VERSIONS
from forecast.learning.scores import SCORES
from forecast.learning.trained import ModelCard
from forecast.tables import DATE, FORECAST_TABLES, NUMBER, TEXT, typed

_COUNT = pa.int32()
_RUN = {"issue_date": DATE, "revision": pa.int32(), "kind": TEXT}

SCHEMAS = {
    "runs": pa.schema(
        _RUN
        | {"created_at": pa.timestamp("us"), "synthetic": pa.bool_()}
        | dict.fromkeys(["region", "version", "settings", "models", "inputs"], TEXT)
    ),
    **{name: pa.schema(_RUN | columns) for name, columns in FORECAST_TABLES.items()},
    "verification": pa.schema(
        _RUN
        | {"disease": TEXT, "district": TEXT, "model": TEXT, "line": pa.int32()}
        | {"lat": NUMBER, "lon": NUMBER, "flowering": DATE, "known_at": DATE}
        | {"lead": pa.int32(), "status": TEXT, "probability": NUMBER, "risk": TEXT}
        | {"epidemic": pa.bool_(), "flowering_error": NUMBER}
    ),
}


_MODEL = dict.fromkeys(["disease", "model_id", "model"], TEXT)
_ENDS = ("", "_low", "_high")
_VERSION = {"format_version": str(FORMAT_VERSIONS["model"])}

MODEL_SCHEMAS = {
    "facts": pa.schema(
        _MODEL
        | {"created_at": pa.timestamp("us"), "trained_before": DATE, "known_from": DATE}
        | {"epidemic": TEXT}
        | dict.fromkeys(["surveys", "seasons", "first_season", "last_season"], _COUNT)
        | dict.fromkeys(["base_rate", "moderate_from", "high_from"], NUMBER)
        | dict.fromkeys(["tested_across_seasons", "skilful", "uses_resistance"], pa.bool_())
        | {"key_factors": TEXT},
        _VERSION,
    ),
    "skills": pa.schema(
        _MODEL
        | {"source": TEXT}
        | dict.fromkeys(["lead", "surveys", "groups"], _COUNT)
        | {score + end: NUMBER for score in SCORES for end in _ENDS},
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
        {"source": skill.source, "lead": skill.lead, "surveys": skill.rows, "groups": skill.groups}
        | {
            score + end: value
            for score in SCORES
            for end, value in zip(_ENDS, getattr(skill, score), strict=True)
        }
        for skill in card.skills
    ]
    return {
        name: typed(pd.DataFrame(rows).assign(**own), MODEL_SCHEMAS[name])
        for name, rows in {"facts": [facts], "skills": skills}.items()
    }


def write_model_tables(folder: Path, card: ModelCard) -> None:
    for name, table in model_tables(card).items():
        pq.write_table(table, folder / f"{name}.parquet")
