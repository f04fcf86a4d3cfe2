"""The archive's tables."""

import pandas as pd
import pyarrow as pa

_TEXT, _NUMBER, _DATE = pa.string(), pa.float64(), pa.date32()
_RUN = {"issue_date": _DATE, "revision": pa.int32(), "kind": _TEXT}
_FORECAST = {
    "status": _TEXT,
    "probability": _NUMBER,
    "index": _NUMBER,
    "risk": _TEXT,
    "rank": _NUMBER,
    "spread": _NUMBER,
    "unobserved_share": _NUMBER,
    "outlook_share": _NUMBER,
    "unfamiliar_share": _NUMBER,
    "weather_only_share": _NUMBER,
    "covered_share": _NUMBER,
    "filled_days": _NUMBER,
    "members": _NUMBER,
    "past_seasons": _NUMBER,
    "heading": _DATE,
    "flowering": _DATE,
    "flowering_basis": _TEXT,
}
ADVICE_COLUMNS = {
    "advice": _TEXT,
    "advice_status": _TEXT,
    "advice_probability": _NUMBER,
    "advice_risk": _TEXT,
    "flowering_since": _DATE,
    "spray_from": _DATE,
    "spray_until": _DATE,
    "first_flowering": _DATE,
    "last_flowering": _DATE,
}
_DISTRICT = _RUN | dict.fromkeys(["disease", "district", "model", "variety"], _TEXT)
_HECTARES = dict.fromkeys(["crop_ha", "hectares_at_risk", "hectares_high"], _NUMBER)

SCHEMAS = {
    "runs": pa.schema(
        _RUN
        | {"created_at": pa.timestamp("us"), "synthetic": pa.bool_()}
        | dict.fromkeys(["region", "version", "settings", "models", "inputs"], _TEXT)
    ),
    "districts": pa.schema(_DISTRICT | _FORECAST | _HECTARES | ADVICE_COLUMNS),
    "cases": pa.schema(_DISTRICT | {"fields": _TEXT} | _FORECAST),
    "factors": pa.schema(_DISTRICT | {"factor": _TEXT, "label": _TEXT, "value": _NUMBER}),
    "verification": pa.schema(
        _RUN
        | {"disease": _TEXT, "district": _TEXT, "model": _TEXT, "line": pa.int32()}
        | {"lat": _NUMBER, "lon": _NUMBER, "flowering": _DATE, "known_at": _DATE}
        | {"lead": pa.int32(), "status": _TEXT, "probability": _NUMBER, "risk": _TEXT}
        | {"epidemic": pa.bool_(), "flowering_error": _NUMBER}
    ),
    "dropped": pa.schema(
        _RUN
        | {"station": _TEXT, "date": _DATE, "time": _TEXT, "variable": _TEXT}
        | {"value": _NUMBER, "reason": _TEXT}
    ),
}


def as_arrow(name: str, table: pd.DataFrame) -> pa.Table:
    """The schema's columns in its types; NaN becomes NULL."""
    columns = [
        pa.array(table[field.name], from_pandas=True).cast(field.type)
        if table[field.name].notna().any()
        else pa.nulls(len(table), field.type)
        for field in SCHEMAS[name]
    ]
    return pa.Table.from_arrays(columns, schema=SCHEMAS[name])
