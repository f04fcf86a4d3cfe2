"""The forecast of a disease that is followed by an index."""

from dataclasses import dataclass

import numpy as np

from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.assess import MOST_MISSING_DAYS, Assessment, Status, Tally
from forecast.crop.calendar import Calendar, Morning
from forecast.crop.stages import Stages
from forecast.diseases import Disease
from forecast.forecaster import Forecaster
from forecast.ground import Ground
from forecast.models.indices import IndexModel
from forecast.weather.members import Future, complete

FEWEST_SEASONS_TO_RANK = 5


@dataclass(frozen=True)
class IndexForecaster(Forecaster):
    """The index runs to yesterday, and on as far as a weather forecast allows. Past seasons never
    stand in for days ahead: they would only pull it towards the usual."""

    model: IndexModel
    days: Ints

    @classmethod
    def fit(
        cls, disease: Disease, model: IndexModel, calendar: Calendar, morning: Morning
    ) -> "IndexForecaster":
        history, issue, season = morning.history, morning.issue, calendar.model.season
        forecast, last = history.forecast(model.variables, issue), issue - 1
        ahead = np.arange(issue, issue + model.ahead)
        last += int(complete(forecast.at(morning.overview[0], ahead)).all(axis=1).cumprod().sum())
        last = int(np.clip(last, *model.period(season)))
        days = np.arange(model.first_day(season, last), last + 1)
        seasons = history.past_seasons(model.variables, days[0], last, days)
        observed = history.observed(model.variables, min(days[0], issue - 4), issue - 1)
        return cls(disease, issue, calendar, observed, Future(forecast, seasons), model, days)

    def closed(self, flowering: Floats) -> Bools:
        return np.full(len(flowering), self.issue > self.model.period(self.season)[1])

    def assess(
        self,
        ground: Ground,
        stages: Stages,
        resistance: Floats | float | None = None,
        *,
        explain: bool = False,
    ) -> Assessment:
        observed = self.observed.at(ground, self.days)
        seen, early = complete(observed), self.issue < self.model.period(self.season)[0]
        missing = (~seen & (self.days < self.issue)[:, None]).sum(axis=0)
        recent = complete(
            self.observed.at(ground, self.issue - np.arange(1, MOST_MISSING_DAYS + 2))
        )
        possible = (missing <= MOST_MISSING_DAYS) & recent.any(axis=0) & (not early)
        whole, tally = seen.all(axis=0), Tally(len(ground))

        def add(weather: dict[str, Floats], where: Bools) -> None:
            if where.any():
                tally.add(self.model.index({n: v[:, where] for n, v in weather.items()}), where)

        add(observed, possible & whole)
        for member in self.future.members(ground, self.days) if (possible & ~whole).any() else ():
            weather = {n: np.where(seen, observed[n], member.weather[n]) for n in observed}
            add(weather, possible & ~whole & complete(weather).all(axis=0))

        rank, seasons = self._rank(ground, tally.mean)
        status = np.where(tally.count > 0, Status.FORECAST, Status.NO_DATA)
        return Assessment(
            status=np.full(len(ground), Status.TOO_EARLY) if early else status,
            value=tally.mean,
            score=rank if self.model.relative else tally.mean,
            spread=tally.spread,
            unobserved_share=1 - seen.mean(axis=0),
            filled_days=missing.astype(float),
            members=tally.count,
            past_seasons=seasons,
            unfamiliar=np.zeros(len(ground), dtype=bool),
            weather_only=np.zeros(len(ground), dtype=bool),
            rank=rank,
        )

    def _rank(self, ground: Ground, index: Floats) -> tuple[Floats, Floats]:
        """The share of past seasons with a lower index on these dates, and their number."""
        lower, count = np.zeros((2, len(ground)))
        for season in range(self.future.seasons.members):
            weather = self.future.seasons.at(ground, self.days, season)
            whole = complete(weather).all(axis=0)
            past = self.model.index({name: np.nan_to_num(days) for name, days in weather.items()})
            lower += whole * np.where(np.isclose(past, index, atol=0), 0.5, past < index)
            count += whole
        ranked = (count >= FEWEST_SEASONS_TO_RANK) & np.isfinite(index)
        return np.where(ranked, ratio(lower, count), np.nan), count
