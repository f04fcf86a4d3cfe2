"""Crop-weighted district figures from cells. Sums add across tiles; means are taken last."""

import numpy as np
import pandas as pd

from forecast.arrays import Floats, as_dates, ratio
from forecast.assess import Assessment, Status
from forecast.crop.stages import Basis, Stages
from forecast.forecaster import Forecaster
from forecast.models.base import risk_level, risk_names
from forecast.region import Cells

_MEANS = ("spread", "unobserved_share", "filled_days", "members", "past_seasons")
_DETAIL = "detail:"


def district_sums(
    forecaster: Forecaster, cells: Cells, stages: Stages, result: Assessment
) -> pd.DataFrame:
    """Weighted sums, one row per district that has any of these cells."""
    covered, level = np.isfinite(result.value), risk_level(result.score, forecaster.thresholds)
    averaged = {
        name: getattr(result, name)
        for name in ("value", "score", "unfamiliar", "weather_only", *_MEANS)
    }
    averaged |= {_DETAIL + name: values for name, values in result.details.items()}
    shown = {f"has:{name}": covered & np.isfinite(v) for name, v in result.details.items()}
    terms = {
        **shown,
        "rank": result.rank,
        "ranked": np.isfinite(result.rank),
        "weight": np.ones(len(cells)),
        "covered": covered,
        "classed": level >= 0,
        "dated": np.isfinite(stages.flowering),
        "heading": stages.heading,
        "flowering": stages.flowering,
        "at_risk": level >= 1,
        "high": level == 2,
        **{name: np.where(covered, values, 0) for name, values in averaged.items()},
        **{status.name: result.status == status for status in Status},
        **{basis.name: stages.basis == basis for basis in Basis},
    }
    districts, position = np.unique(cells.district, return_inverse=True)
    weight = cells.weight
    sums = [np.bincount(position, np.nan_to_num(term * weight)) for term in terms.values()]
    return pd.DataFrame(np.transpose(sums), districts, list(terms))


def district_means(forecaster: Forecaster, sums: pd.DataFrame, districts: int) -> pd.DataFrame:
    """One row per district. It has a value only if half its crop or more has one."""
    sums = sums.reindex(range(districts), fill_value=0.0)

    def mean(name: str, over: str = "covered", of: str | None = None) -> Floats:
        enough = (sums[over] >= sums["weight"] / 2).to_numpy()
        return np.where(enough, ratio(sums[name].to_numpy(), sums[of or over].to_numpy()), np.nan)

    value, flowering = mean("value"), np.round(mean("flowering", "dated"))
    status = np.select(
        [
            sums["weight"] == 0,
            np.isnan(value) & (sums["NO_DATA"] >= sums["TOO_EARLY"]),
            np.isnan(value),
            forecaster.closed(flowering),
            mean("OUTLOOK") >= 0.5,
        ],
        [Status.NO_CROP, Status.NO_DATA, Status.TOO_EARLY, Status.PAST_WINDOW, Status.OUTLOOK],
        Status.FORECAST,
    )
    basis = sums[[basis.name for basis in Basis]].idxmax(axis=1).str.lower()
    names = [column.removeprefix(_DETAIL) for column in sums.columns if column.startswith(_DETAIL)]
    details = {name: mean(_DETAIL + name, f"has:{name}") for name in names}
    return pd.DataFrame(
        {
            "status": [Status(code).name.lower() for code in status],
            **{"probability": np.nan, "index": np.nan, forecaster.disease.output: value},
            "risk": pd.Series(
                risk_names(mean("score", "classed"), forecaster.thresholds), dtype="str"
            ),
            "rank": mean("rank", "ranked"),
            **{name: mean(name) for name in _MEANS},
            "outlook_share": mean("OUTLOOK"),
            "unfamiliar_share": mean("unfamiliar"),
            "weather_only_share": mean("weather_only"),
            "covered_share": ratio(sums["covered"].to_numpy(), sums["weight"].to_numpy()),
            "at_risk_share": mean("at_risk", "classed", "weight"),
            "high_share": mean("high", "classed", "weight"),
            "heading": as_dates(np.round(mean("heading", "dated"))),
            "flowering": as_dates(flowering),
            "flowering_basis": basis.where(np.isfinite(flowering)),
            **details,
        }
    )
