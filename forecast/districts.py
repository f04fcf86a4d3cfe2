"""Crop-weighted district figures from cells. Sums add across tiles; means are taken last."""

import numpy as np
import pandas as pd

from forecast.arrays import Floats, as_dates, ratio
from forecast.assess import Assessment, Status
from forecast.crop.stages import Basis, Stages
from forecast.forecaster import Forecaster
from forecast.models.base import RISKS, risk_level
from forecast.region import Cells

_MEANS = ("probability", "spread", "unobserved_share", "filled_days", "members", "past_seasons")


def district_sums(
    forecaster: Forecaster, cells: Cells, stages: Stages, result: Assessment
) -> pd.DataFrame:
    """Weighted sums, one row per district that has any of these cells."""
    covered, dated = np.isfinite(result.probability), np.isfinite(stages.flowering)
    level = risk_level(result.probability, forecaster.model.thresholds)
    terms = {
        "weight": np.ones(len(cells)),
        "covered": covered,
        "dated": dated,
        "heading": stages.heading,
        "flowering": stages.flowering,
        "at_risk": level >= 1,
        "high": level == 2,
        **{name: np.where(covered, getattr(result, name), 0) for name in _MEANS},
        **{status.name: result.status == status for status in Status},
        **{basis.name: stages.basis == basis for basis in Basis},
        **{f.name: result.factors[:, i] for i, f in enumerate(forecaster.model.factors)},
    }
    return pd.DataFrame(terms, dtype=float).mul(cells.weight, axis=0).groupby(cells.district).sum()


def district_means(forecaster: Forecaster, sums: pd.DataFrame, districts: int) -> pd.DataFrame:
    """One row per district. It has a probability only if half its crop or more has one."""
    sums = sums.reindex(range(districts), fill_value=0.0)
    weight, covered = sums["weight"].to_numpy(), sums["covered"].to_numpy()
    enough = (weight > 0) & (covered >= weight / 2)

    def mean(name: str) -> Floats:
        return np.where(enough, ratio(sums[name].to_numpy(), covered), np.nan)

    heading, flowering = (
        np.round(ratio(sums[stage].to_numpy(), sums["dated"].to_numpy()))
        for stage in ("heading", "flowering")
    )
    status = np.select(
        [
            weight == 0,
            ~enough & (sums["NO_DATA"] >= sums["TOO_EARLY"]),
            ~enough,
            flowering + forecaster.disease.spray_days < forecaster.issue,
            mean("OUTLOOK") >= 0.5,
        ],
        [Status.NO_CROP, Status.NO_DATA, Status.TOO_EARLY, Status.PAST_WINDOW, Status.OUTLOOK],
        Status.FORECAST,
    )
    basis = sums[[basis.name for basis in Basis]].idxmax(axis=1).str.lower()
    level = risk_level(mean("probability"), forecaster.model.thresholds)
    return pd.DataFrame(
        {
            "status": [Status(code).name.lower() for code in status],
            "risk": pd.Series(np.array([*RISKS, None])[level], dtype="str"),
            **{name: mean(name) for name in _MEANS},
            "outlook_share": mean("OUTLOOK"),
            "covered_share": ratio(covered, weight),
            "at_risk_share": np.where(enough, ratio(sums["at_risk"].to_numpy(), weight), np.nan),
            "high_share": np.where(enough, ratio(sums["high"].to_numpy(), weight), np.nan),
            "heading": as_dates(heading),
            "flowering": as_dates(flowering),
            "flowering_basis": basis.where(np.isfinite(flowering)),
            **{factor.name: mean(factor.name) for factor in forecaster.model.factors},
        }
    )
