"""One disease's forecast for one morning, fitted once and then read at any cells."""

from dataclasses import dataclass

import numpy as np

from forecast.arrays import Bools, Floats
from forecast.assess import ALWAYS_NEEDED, MOST_MISSING_DAYS, Assessment, assess, days_needed
from forecast.canopy.factors import canopy_values
from forecast.crop.calendar import Calendar, Morning
from forecast.crop.season import SOWINGS, Season
from forecast.crop.stages import Stages
from forecast.diseases import Disease
from forecast.factors import SPAN, variables_of
from forecast.ground import Ground
from forecast.models.base import RiskModel
from forecast.models.indices import IndexModel
from forecast.varieties import resistance_score
from forecast.weather.history import FILL_DAYS, Stretch
from forecast.weather.members import Future


@dataclass(frozen=True)
class Forecaster:
    """Holds only arrays, so reading it at a tile of cells is a pure function."""

    disease: Disease
    issue: int
    calendar: Calendar
    observed: Stretch
    future: Future
    model: RiskModel | IndexModel

    @property
    def season(self) -> Season:
        return self.calendar.model.season

    @property
    def variety(self) -> str:
        return self.season.crop.variety

    @property
    def model_name(self) -> str:
        return self.model.name

    @property
    def thresholds(self) -> tuple[float, float] | None:
        return self.model.thresholds

    def closed(self, flowering: Floats) -> Bools:
        """Whether it is too late to protect fields that flower on these days."""
        raise NotImplementedError

    def assess(
        self,
        ground: Ground,
        stages: Stages,
        resistance: Floats | float | None = None,
        *,
        explain: bool = False,
    ) -> Assessment:
        raise NotImplementedError


@dataclass(frozen=True)
class ProbabilityForecaster(Forecaster):
    model: RiskModel

    @classmethod
    def fit(
        cls, disease: Disease, model: RiskModel, calendar: Calendar, morning: Morning
    ) -> "ProbabilityForecaster":
        history, issue, season = morning.history, morning.issue, calendar.model.season
        stages = calendar.stages(morning.overview_ground(season), tuple(SOWINGS)).values()
        flowering = np.concatenate([*(each.flowering for each in stages), calendar.scouted[1]])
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
        return cls(disease, issue, calendar, observed, future, model)

    def closed(self, flowering: Floats) -> Bools:
        return flowering + self.disease.spray_days < self.issue

    def assess(
        self,
        ground: Ground,
        stages: Stages,
        resistance: Floats | float | None = None,
        *,
        explain: bool = False,
    ) -> Assessment:
        days = days_needed(stages, self.issue)
        return assess(
            self.model,
            self.observed.at(ground, days),
            days,
            stages,
            np.zeros(len(ground))
            + (resistance_score(self.variety) if resistance is None else resistance),
            self.issue,
            lambda wanted: self.future.members(ground, wanted),
            canopy_values(self.model.canopy, ground.canopy, stages.flowering, self.issue),
            explain=explain,
        )
