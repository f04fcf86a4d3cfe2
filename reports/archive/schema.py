"""The archive's tables, and those of a saved model. All open without phytocast."""

import pyarrow as pa

from data_sources.storage import FORMAT_VERSIONS
from forecast.tables import DATE, FORECAST_TABLES, NUMBER, SCORES, TEXT

_COUNT = pa.int32()
_RUN = {"issue_date": DATE, "revision": pa.int32(), "kind": TEXT}

SCHEMAS = {
    "runs": pa.schema(
        _RUN
        | {"created_at": pa.timestamp("us"), "synthetic": pa.bool_()}
        | dict.fromkeys(["region", "version", "settings", "models", "inputs"], TEXT)
    ),
    **{name: pa.schema(_RUN | columns) for name, columns in FORECAST_TABLES.items()},
    "district_weather": pa.schema(
        _RUN
        | {"district": TEXT, "date": DATE, "source": TEXT}
        | dict.fromkeys(["tmean_c", "rh_pct", "rain_mm"], NUMBER)
    ),
    "verification": pa.schema(
        _RUN
        | {"disease": TEXT, "district": TEXT, "model": TEXT, "line": pa.int32()}
        | {"lat": NUMBER, "lon": NUMBER, "flowering": DATE, "known_at": DATE}
        | {"lead": pa.int32(), "status": TEXT, "probability": NUMBER, "risk": TEXT}
        | {"epidemic": pa.bool_(), "flowering_error": NUMBER, "season": pa.int32()}
    ),
    "diary": pa.schema(
        dict.fromkeys(["entry", "field_id", "field"], TEXT)
        | {"date": DATE, "event": TEXT, "value": NUMBER, "text": TEXT, "disease": TEXT}
        | {"strip": pa.bool_(), "source": TEXT, "made_by": TEXT}
        | dict.fromkeys(["known_at", "withdrawn_at"], pa.timestamp("us"))
        | {"note": TEXT}
    ),
    "advice_record": pa.schema(
        dict.fromkeys(["disease", "field_id", "field"], TEXT)
        | {"lat": NUMBER, "lon": NUMBER, "season": _COUNT, "kind": TEXT}
        | {"advice": TEXT, "told_on": DATE, "flowering": DATE}
        | {"sprayed": pa.bool_(), "sprayed_on": DATE}
        | {"rating": NUMBER, "rated_by": TEXT, "strip": pa.bool_(), "unsprayed": NUMBER}
        | {"epidemic": pa.bool_()}
        | dict.fromkeys(["net_return_kg_ha", "action_return_kg_ha", "always_return_kg_ha"], NUMBER)
        | dict.fromkeys(["toxin", "yield"], NUMBER)
    ),
    "field_canopy": pa.schema(
        dict.fromkeys(["field_id", "field", "crop"], TEXT)
        | {"season": _COUNT, "date": DATE, "ndvi": NUMBER, "neighbours": _COUNT}
        | dict.fromkeys(["nearby_low", "nearby_median", "nearby_high"], NUMBER)
        | {"verdict": TEXT}
    ),
}


_MODEL = dict.fromkeys(["disease", "model_id", "model"], TEXT)
ENDS = ("", "_low", "_high")
_VERSION = {"format_version": str(FORMAT_VERSIONS["model tables"])}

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
        | {score + end: NUMBER for score in SCORES for end in ENDS},
        _VERSION,
    ),
}
