"""A disease's finished forecast for the region's districts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast.advice import advise
from forecast.cases import district_cases
from forecast.forecaster import Forecaster
from forecast.models.card import ModelCard
from forecast.region import Cells


@dataclass(frozen=True)
class Outcome:
    """``districts`` holds the usual field, and ``advice`` the fields that matter today. Both are
    indexed by district number. ``card`` is None for a published model."""

    forecaster: Forecaster
    card: ModelCard | None
    districts: pd.DataFrame
    advice: pd.DataFrame
    cases: pd.DataFrame

    @classmethod
    def of(
        cls,
        forecaster: Forecaster,
        card: ModelCard | None,
        districts: pd.DataFrame,
        usual: pd.DataFrame,
        sample: Cells,
    ) -> "Outcome":
        """``districts`` has each one's ``district`` name and ``crop_ha``."""
        spray_days = forecaster.disease.spray_days
        cases = district_cases(forecaster, sample, usual)
        cases["spray_until"] = cases["flowering"] + np.timedelta64(spray_days, "D")
        cases["district"] = districts["district"].to_numpy()[cases["district_id"]]
        table = districts.join(usual).assign(
            hectares_at_risk=districts["crop_ha"] * usual["at_risk_share"],
            hectares_high=districts["crop_ha"] * usual["high_share"],
        )
        advice = advise(cases, forecaster.variety, forecaster.issue, spray_days)
        return cls(forecaster, card, table, advice, cases)
