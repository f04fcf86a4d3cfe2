"""A season's stages at any cells: as scouted in a district, else as modelled and seen to green."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats
from forecast.canopy import green_up
from forecast.canopy.series import Canopy, CanopySource
from forecast.crop.season import Crop, Season
from forecast.crop.stages import StageModel, Stages, scouted_days
from forecast.ground import Ground
from forecast.locations import Locations
from forecast.weather.history import History
from forecast.weather.surfaces import Probe

_GREEN_BEFORE_FLOWERING_DAYS = 15  # a later rise is another crop's


@dataclass(frozen=True)
class Morning:
    """What a forecast starts from. ``overview`` is points that stand for the region, weighted."""

    issue: int
    history: History
    overview: tuple[Probe, Floats]
    imagery: CanopySource | None = None
    scouts: pd.DataFrame | None = None
    districts: int = 0

    def canopy(self, places: Locations, season: Season) -> Canopy | None:
        if self.imagery is None:
            return None
        return self.imagery.at(places, season.first, min(self.issue - 1, season.last))

    def overview_ground(self, season: Season) -> Ground:
        places = self.overview[0].places
        return Ground(places, canopy=self.canopy(places, season))


@dataclass(frozen=True)
class Calendar:
    model: StageModel
    scouted: Floats  # (heading and flowering, districts), then a blank for no district
    usual_warmth: float = np.nan  # thermal time at the region's green-up

    @classmethod
    def fit(cls, crop: Crop, morning: Morning, season: Season | None = None) -> "Calendar":
        season = season or crop.season_on(morning.issue)
        model = StageModel.fit(morning.history, season, morning.issue, *morning.overview)
        calendar = cls(model, scouted_days(morning.scouts, season, morning.districts + 1))
        ground = morning.overview_ground(season)
        if ground.canopy is None:
            return calendar
        warmth = calendar._warmth(ground.canopy, model.temperatures(ground)[0])
        return replace(calendar, usual_warmth=green_up.usual_warmth(*warmth))

    def stages(self, ground: Ground, sowings: tuple[str, ...]) -> dict[str, Stages]:
        tmean, enough = self.model.temperatures(ground)
        heading, flowering = self.scouted[:, ground.district]
        shift = self._shift(ground, tmean)
        return self.model.stages(ground, tmean, enough, sowings, (heading, flowering), shift)

    def flowering_from(self, ground: Ground, sowing: Floats) -> Floats:
        """Flowering of fields with their own sowing days; as any cell's where that is NaN."""
        usual = self.stages(ground, ("usual",))["usual"].flowering
        return np.where(np.isnan(sowing), usual, self.model.flowering_from(ground, sowing))

    def flowering_on(self, ground: Ground, days: list[Floats]) -> list[Stages]:
        """The stages of fields that flower on given days, whatever the model says."""
        tmean = self.model.temperatures(ground)[0]
        return [
            Stages.from_flowering(tmean, self.model.days, np.zeros(len(ground)) + d) for d in days
        ]

    def _warmth(self, canopy: Canopy, tmean: Floats) -> tuple[Floats, Bools]:
        last = self.model.season.expected_flowering - _GREEN_BEFORE_FLOWERING_DAYS
        day, bare = green_up.green_up_day(canopy, last)
        sown = self.model.days >= self.model.season.sowing()
        return green_up.warmth_until(day, tmean[sown], self.model.days[sown]), bare

    def _shift(self, ground: Ground, tmean: Floats) -> Floats:
        if ground.canopy is None or np.isnan(self.usual_warmth):
            return np.zeros(len(ground))
        extra = self._warmth(ground.canopy, tmean)[0] - self.usual_warmth
        return green_up.shift_days(
            extra, tmean, self.model.days, self.model.season.expected_flowering
        )
