"""The rows that a forecast adds to the archive."""

import pandas as pd

from forecast.forecaster import ProbabilityForecaster
from forecast.outcome import Outcome
from reports.archive.schema import ADVICE_COLUMNS


def outcome_tables(outcome: Outcome) -> dict[str, pd.DataFrame]:
    forecaster = outcome.forecaster
    common = {"disease": forecaster.disease.key}
    own = common | {"model": forecaster.model_name, "variety": forecaster.variety}
    renamed = {name: f"advice_{name}" for name in ("status", "probability", "risk")}
    districts = outcome.districts.join(outcome.advice.rename(columns=renamed)[list(ADVICE_COLUMNS)])
    labels = {name: name.replace("_", " ") for name in outcome.advice if name.startswith("effect_")}
    if isinstance(forecaster, ProbabilityForecaster):
        labels |= {factor.name: factor.label for factor in forecaster.model.key_factors}
        labels |= {factor.name: factor.label for factor in forecaster.model.canopy}
    values = outcome.advice.reindex(columns=["district", *labels]).melt(
        "district", var_name="factor"
    )
    return {
        "districts": districts.assign(**own),
        "cases": outcome.cases.assign(**common),
        "factors": values.assign(label=values["factor"].map(labels), **own),
    }
