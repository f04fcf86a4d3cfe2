"""The archive's tables, and the rows that a forecast adds to them."""

import pandas as pd
import pyarrow as pa

from forecast.outcome import Outcome

_TEXT, _NUMBER, _DATE = pa.string(), pa.float64(), pa.date32()
_RUN = {"issue_date": _DATE, "revision": pa.int32(), "kind": _TEXT}
_FORECAST = {
    "status": _TEXT,
    "probability": _NUMBER,
    "index": _NUMBER,
    "risk": _TEXT,
    "spread": _NUMBER,
    "unobserved_share": _NUMBER,
    "outlook_share": _NUMBER,
    "covered_share": _NUMBER,
    "filled_days": _NUMBER,
    "members": _NUMBER,
    "past_seasons": _NUMBER,
    "heading": _DATE,
    "flowering": _DATE,
    "flowering_basis": _TEXT,
}
_ADVICE = {
    "advice": _TEXT,
    "advice_status": _TEXT,
    "advice_probability": _NUMBER,
    "advice_risk": _TEXT,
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
    "districts": pa.schema(_DISTRICT | _FORECAST | _HECTARES | _ADVICE),
    "cases": pa.schema(_DISTRICT | {"fields": _TEXT} | _FORECAST),
    "factors": pa.schema(_DISTRICT | {"factor": _TEXT, "label": _TEXT, "value": _NUMBER}),
    "dropped": pa.schema(
        _RUN
        | {"station": _TEXT, "date": _DATE, "time": _TEXT, "variable": _TEXT}
        | {"value": _NUMBER, "reason": _TEXT}
    ),
}


def outcome_tables(outcome: Outcome) -> dict[str, pd.DataFrame]:
    forecaster, factors = outcome.forecaster, outcome.forecaster.model.factors
    common = {"disease": forecaster.disease.key, "model": forecaster.model.name, "index": None}
    renamed = {name: f"advice_{name}" for name in ("status", "probability", "risk")}
    advice = outcome.advice.rename(columns=renamed | {"flowering": "spray_from"})[list(_ADVICE)]
    districts = outcome.districts.join(advice).assign(variety=forecaster.variety, **common)
    labels = {factor.name: factor.label for factor in factors}
    ids = ["district", "disease", "model", "variety"]
    values = districts[[*ids, *labels]].melt(ids, var_name="factor")
    return {
        "districts": districts,
        "cases": outcome.cases.assign(**common),
        "factors": values.assign(label=values["factor"].map(labels)),
    }


def as_arrow(name: str, table: pd.DataFrame) -> pa.Table:
    """The schema's columns in its types; NaN becomes NULL."""
    columns = [pa.array(table[f.name], from_pandas=True).cast(f.type) for f in SCHEMAS[name]]
    return pa.Table.from_arrays(columns, schema=SCHEMAS[name])
