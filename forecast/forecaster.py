"""One disease's forecast for one morning, fitted once and then read at any cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats
from forecast.assess import ALWAYS_NEEDED, MOST_MISSING_DAYS, Assessment, assess, days_needed
from forecast.crop.season import SOWINGS, Crop, Season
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
class Morning:
    """What a forecast starts from. ``overview`` is points that stand for the region, weighted."""

    issue: int
    history: History
    scouts: pd.DataFrame | None
    overview: tuple[Probe, Floats]
    districts: int


@dataclass(frozen=True)
class Calendar:
    """The crop's stages: as scouted in a district, else as modelled."""

    model: StageModel
    scouted: Floats  # (heading and flowering, districts)

    @classmethod
    def fit(cls, crop: Crop, morning: Morning) -> "Calendar":
        season = crop.season_on(morning.issue)
        model = StageModel.fit(morning.history, season, morning.issue, *morning.overview)
        return cls(model, scouted_days(morning.scouts, season, morning.districts))

    def stages(self, cells: Cells, probe: Probe, sowings: tuple[str, ...]) -> dict[str, Stages]:
        heading, flowering = self.scouted[:, cells.district]
        return self.model.stages(probe, sowings, (heading, flowering))

    def flowering_on(self, probe: Probe, days: list[Floats]) -> list[Stages]:
        """The stages of fields that flower on given days, whatever the model says."""
        tmean = self.model.temperatures(probe)[0]
        return [
            Stages.from_flowering(tmean, self.model.days, np.zeros(len(probe)) + d) for d in days
        ]


@dataclass(frozen=True)
class Forecaster:
    """Holds only arrays, so reading it at a tile of cells is a pure function."""

    disease: Disease
    issue: int
    calendar: Calendar
    observed: Stretch
    future: Future

    @property
    def season(self) -> Season:
        return self.calendar.model.season

    @property
    def variety(self) -> str:
        return self.season.crop.variety

    @property
    def model_name(self) -> str:
        raise NotImplementedError

    @property
    def thresholds(self) -> tuple[float, float] | None:
        raise NotImplementedError

    def closed(self, flowering: Floats) -> Bools:
        """Whether it is too late to protect fields that flower on these days."""
        raise NotImplementedError

    def assess(
        self, probe: Probe, stages: Stages, variety: str | None = None, *, explain: bool = False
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
        stages = calendar.model.stages(morning.overview[0], tuple(SOWINGS)).values()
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

    @property
    def model_name(self) -> str:
        return self.model.name

    @property
    def thresholds(self) -> tuple[float, float] | None:
        return self.model.thresholds

    def closed(self, flowering: Floats) -> Bools:
        return flowering + self.disease.spray_days < self.issue

    def assess(
        self, probe: Probe, stages: Stages, variety: str | None = None, *, explain: bool = False
    ) -> Assessment:
        days = days_needed(stages, self.issue)
        return assess(
            self.model,
            self.observed.at(probe, days),
            days,
            stages,
            np.full(len(probe), resistance_score(variety or self.variety)),
            self.issue,
            lambda wanted: self.future.members(probe, wanted),
            explain=explain,
        )
