"""One disease's forecast for one morning, fitted once and then read at any cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast.arrays import Floats
from forecast.assess import ALWAYS_NEEDED, MOST_MISSING_DAYS, Assessment, assess, days_needed
from forecast.crop.season import SOWINGS, Crop
from forecast.crop.stages import StageModel, Stages, scouted_days
from forecast.diseases import Disease
from forecast.factors import SPAN, variables_of
from forecast.models.base import RiskModel
from forecast.region import Cells
from forecast.varieties import resistance_score
from forecast.weather.history import FILL_DAYS, History, Stretch
from forecast.weather.members import Future
from forecast.weather.surfaces import Probe


@dataclass(frozen=True)
class Forecaster:
    """Holds only arrays, so reading it at a tile of cells is a pure function."""

    disease: Disease
    model: RiskModel
    issue: int
    stage_model: StageModel
    scouted: Floats  # (heading and flowering, districts)
    observed: Stretch
    future: Future

    @classmethod
    def fit(
        cls,
        disease: Disease,
        model: RiskModel,
        crop: Crop,
        issue: int,
        history: History,
        scouts: pd.DataFrame | None,
        overview: tuple[Probe, Floats],
        districts: int,
    ) -> "Forecaster":
        season = crop.season_on(issue)
        stage_model = StageModel.fit(history, season, issue, *overview)
        scouted = scouted_days(scouts, season, districts)
        stages = stage_model.stages(overview[0], tuple(SOWINGS)).values()
        flowering = np.concatenate([*(each.flowering for each in stages), scouted[1]])
        if np.isnan(flowering).all():
            flowering = np.array([season.expected_flowering])
        start = max(int(np.nanmin(flowering)) + SPAN[0], issue - MOST_MISSING_DAYS)
        end = max(int(np.nanmax(flowering)) + SPAN[-1], issue)
        names = variables_of(model.factors) or list(ALWAYS_NEEDED)
        # Cells higher or colder than any in the overview flower later, hence the margin.
        last = max(end, min(end + 45, season.last + SPAN[-1]))
        future = Future(
            history.forecast(names, issue),
            history.past_seasons(names, issue - FILL_DAYS, last, np.arange(start, end + 1)),
        )
        first = min(season.first, issue - FILL_DAYS)
        observed = history.observed(sorted({*names, *ALWAYS_NEEDED}), first, issue - 1)
        return cls(disease, model, issue, stage_model, scouted, observed, future)

    @property
    def variety(self) -> str:
        return self.stage_model.season.crop.variety

    def stages(self, cells: Cells, probe: Probe, sowings: tuple[str, ...]) -> dict[str, Stages]:
        heading, flowering = self.scouted[:, cells.district]
        return self.stage_model.stages(probe, sowings, (heading, flowering))

    def assess(self, probe: Probe, stages: Stages, variety: str | None = None) -> Assessment:
        days = days_needed(stages, self.issue)
        resistance = np.full(len(probe), resistance_score(variety or self.variety))
        observed = self.observed.at(probe, days)
        return assess(
            self.model,
            observed,
            days,
            stages,
            resistance,
            self.issue,
            lambda wanted: self.future.members(probe, wanted),
        )
