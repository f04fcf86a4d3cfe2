"""A disease's finished forecast for the region's districts."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from forecast.advice import advise, advise_by_index
from forecast.arrays import Floats, ratio
from forecast.canopy.condition import Condition
from forecast.cases import district_cases
from forecast.crop.calendar import Morning
from forecast.districts import district_means, district_sums
from forecast.factors import SPAN
from forecast.forecaster import Forecaster, ProbabilityForecaster
from forecast.ground import Ground
from forecast.models.card import ModelCard
from forecast.region import Cells
from forecast.varieties import resistance_score
from forecast.windows import factor_values


@dataclass(frozen=True)
class Outcome:
    """``districts`` holds the usual field, and ``advice`` the fields that matter today. Both are
    indexed by district number. ``card`` is None for a published model."""

    forecaster: Forecaster
    card: ModelCard | None
    districts: pd.DataFrame
    advice: pd.DataFrame
    cases: pd.DataFrame
    today: float = np.nan  # the region's chance for a field that flowers on the issue date
    past: Floats = field(default_factory=lambda: np.empty(0))  # and on this date of past seasons
    canopy: Condition | None = None
    previous: pd.DataFrame | None = None  # the districts of the issue before, if recent
    record: pd.DataFrame | None = None  # verified forecasts of surveys known by now

    @classmethod
    def of(
        cls,
        forecaster: Forecaster,
        card: ModelCard | None,
        districts: pd.DataFrame,
        usual: pd.DataFrame,
        sample: Cells,
        morning: Morning,
        alongside: Forecaster | None = None,
    ) -> "Outcome":
        """``districts`` has each one's ``district`` name and ``crop_ha``. The usual field under a
        model ``alongside`` joins the cases."""
        table = districts.join(usual).assign(
            hectares_at_risk=districts["crop_ha"] * usual["at_risk_share"],
            hectares_high=districts["crop_ha"] * usual["high_share"],
        )
        if not isinstance(forecaster, ProbabilityForecaster):
            cases = table.assign(
                fields="usual", variety=forecaster.variety, model=forecaster.model_name
            )
            return cls(forecaster, card, table, advise_by_index(table), cases)
        canopy = morning.canopy(sample.places, forecaster.season)
        ground = Ground(sample.places, sample.district, canopy, np.float32)
        cases = district_cases(forecaster, sample, ground, usual).assign(
            model=forecaster.model_name
        )
        cases["district"] = districts["district"].to_numpy()[cases["district_id"]]
        when = forecaster.issue, forecaster.disease.spray_days
        advice = advise(cases, forecaster.variety, *when, skilful=bool(card and card.skilful))
        if alongside and len(sample):
            cases = pd.concat(
                [cases, _usual_case(alongside, sample, ground, districts)], ignore_index=True
            )
        return cls(forecaster, card, table, advice, cases, *_against_past(forecaster, morning))


def _usual_case(
    forecaster: Forecaster, sample: Cells, ground: Ground, districts: pd.DataFrame
) -> pd.DataFrame:
    stages = forecaster.calendar.stages(ground, ("usual",))["usual"]
    sums = district_sums(forecaster, sample, stages, forecaster.assess(ground, stages))
    table = district_means(forecaster, sums, len(districts)).join(districts["district"])
    return table.assign(fields="usual", variety=forecaster.variety, model=forecaster.model_name)


def _against_past(forecaster: ProbabilityForecaster, morning: Morning) -> tuple[float, Floats]:
    """By the weather alone, so that the seasons compare."""
    ground, weight = Ground(morning.overview[0].places), morning.overview[1]

    def regional(chance: Floats) -> float:
        made = np.isfinite(chance) @ weight
        return float(ratio(np.nan_to_num(chance) @ weight, made * (made >= weight.sum() / 2)))

    (stages,) = forecaster.calendar.flowering_on(ground, [np.array(forecaster.issue)])
    days, model, past = forecaster.issue + SPAN, forecaster.model, []
    for season in range(forecaster.future.seasons.members):
        weather = forecaster.future.seasons.at(ground, days, season)
        values = factor_values(model.factors, weather, days, stages)
        chance = model.probability(
            np.nan_to_num(values), np.full(len(ground), resistance_score(forecaster.variety))
        )
        past.append(regional(np.where(np.isfinite(values).all(axis=1), chance, np.nan)))
    return regional(forecaster.assess(ground, stages).value), np.array(past)[np.isfinite(past)]
