"""One disease's forecast for one morning, fitted once and then read at any fields."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.assess import (
    ALWAYS_NEEDED,
    MOST_MISSING_DAYS,
    Assessment,
    MemberSums,
    RiskModel,
    Status,
    assess,
    days_needed,
)
from forecast.canopy.series import canopy_values
from forecast.crops.crop import SOWINGS, Season
from forecast.crops.stages import Calendar, Morning
from forecast.decisions import Policy, decide_by_index
from forecast.diseases.disease import Disease, IndexModel, Published
from forecast.factors import SPAN, factor_values, variables_of
from forecast.fields import Fields
from forecast.learning.trained import ModelCard, TrainedModel
from forecast.weather.history import FILL_DAYS, Ensemble, KrigedDays, complete

FEWEST_SEASONS_TO_RANK = 5


@dataclass(frozen=True)
class Forecaster:
    """Holds only arrays, so reading it at a tile of cells is a pure function."""

    disease: Disease
    issue: int
    calendar: Calendar
    observed: KrigedDays
    ensemble: Ensemble
    model: RiskModel | IndexModel

    @property
    def season(self) -> Season:
        return self.calendar.season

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

    def assess(self, fields: Fields, *, explain: bool = False) -> Assessment:
        """The forecast at fields that ``calendar.dated`` has dated.

        ``explain`` adds the model's key factors, and what each theme adds to the chance.
        """
        raise NotImplementedError

    def decide(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        """The decision for each row of a table from ``district_means``: see ``Policy.decide``."""
        raise NotImplementedError


@dataclass(frozen=True)
class ProbabilityForecaster(Forecaster):
    """The chance of an epidemic, from a model of the weather around each field's flowering."""

    model: RiskModel
    card: ModelCard | None = None

    @classmethod
    def fit(
        cls, disease: Disease, model: RiskModel | ModelCard, calendar: Calendar, morning: Morning
    ) -> "ProbabilityForecaster":
        """Krige the weather that the model will read, as it was known that morning."""
        card = model if isinstance(model, ModelCard) else None
        model = model.model if isinstance(model, ModelCard) else model
        history, issue, season = morning.history, morning.issue, calendar.season
        overview = morning.overview
        modelled = [calendar.dated(overview, sowing).stage("flowering") for sowing in SOWINGS]
        flowering = np.concatenate([*modelled, calendar.scouted["flowering"]])
        if np.isnan(flowering).all():
            flowering = np.array([season.expected_flowering])
        start = max(int(np.nanmin(flowering)) + SPAN[0], issue - MOST_MISSING_DAYS)
        end = max(int(np.nanmax(flowering)) + SPAN[-1], issue)
        names = variables_of(model.factors) or list(ALWAYS_NEEDED)
        # Cells higher or colder than any in the overview flower later, hence the margin.
        last = max(end, min(end + 45, season.last + SPAN[-1]))
        ensemble = Ensemble(
            history.forecast(names, issue),
            history.past_seasons(names, issue - FILL_DAYS, last, np.arange(start, end + 1)),
        )
        first = min(season.first, issue - FILL_DAYS)
        observed = history.observed(sorted({*names, *ALWAYS_NEEDED}), first, issue - 1)
        return cls(disease, issue, calendar, observed, ensemble, model, card)

    @cached_property
    def policy(self) -> Policy:
        """How its chances become decisions."""
        if (card := self.card) is None:
            return Policy.of(self.disease, self.model)
        disease = self.disease.with_epidemics_from(card.epidemic.limit)
        across_seasons = card.tested_across_seasons
        return Policy.of(disease, self.model, card.skills, across_seasons=across_seasons)

    def decide(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        ahead = self.ensemble.forecast
        has_forecast = bool(ahead.members and ahead.holds(np.array(self.issue)))
        return self.policy.decide(forecasts, self.issue, has_forecast=has_forecast)

    def closed(self, flowering: Floats) -> Bools:
        return flowering + self.disease.spray_days < self.issue

    def assess(self, fields: Fields, *, explain: bool = False) -> Assessment:
        days = days_needed(fields.stages, self.issue)
        return assess(
            self.model,
            self.observed.at(fields.points, days),
            days,
            fields.stages,
            fields.resistance(self.variety),
            self.issue,
            partial(self.ensemble.members, fields.points),
            canopy_values(self.model.canopy, fields.canopy, fields.stage("flowering"), self.issue),
            explain=explain,
        )

    def against_past_seasons(self, overview: Fields) -> tuple[float, Floats]:
        """The region's chance for fields that flower today, and on this date of each past season.

        It rests on the weather alone, so that the seasons compare.
        """
        fields = self.calendar.dated(overview.flowering_on(self.issue))
        days, past = self.issue + SPAN, []
        for season in range(self.ensemble.seasons.members):
            weather = self.ensemble.seasons.at(fields.points, days, season)
            values = factor_values(self.model.factors, weather, days, fields.stages)
            chance = self.model.probability(np.nan_to_num(values), fields.resistance(self.variety))
            past.append(fields.mean(np.where(np.isfinite(values).all(axis=1), chance, np.nan)))
        return float(fields.mean(self.assess(fields).value)), np.array(past)[np.isfinite(past)]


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
        """Krige the weather that the index will read, as it was known that morning."""
        history, issue, season = morning.history, morning.issue, calendar.season
        forecast, last = history.forecast(model.variables, issue), issue - 1
        ahead = np.arange(issue, issue + model.ahead)
        covered = complete(forecast.at(morning.overview.points, ahead)).all(axis=1)
        last += int(covered.cumprod().sum())
        last = int(np.clip(last, *model.period(season)))
        days = np.arange(model.first_day(season, last), last + 1)
        seasons = history.past_seasons(model.variables, days[0], last, days)
        observed = history.observed(model.variables, min(days[0], issue - 4), issue - 1)
        return cls(disease, issue, calendar, observed, Ensemble(forecast, seasons), model, days)

    def closed(self, flowering: Floats) -> Bools:
        return np.full(len(flowering), self.issue > self.model.period(self.season)[1])

    def decide(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        return decide_by_index(forecasts)

    def assess(self, fields: Fields, *, explain: bool = False) -> Assessment:
        observed = self.observed.at(fields.points, self.days)
        seen, early = complete(observed), self.issue < self.model.period(self.season)[0]
        missing = (~seen & (self.days < self.issue)[:, None]).sum(axis=0)
        recent = complete(
            self.observed.at(fields.points, self.issue - np.arange(1, MOST_MISSING_DAYS + 2))
        )
        possible = (missing <= MOST_MISSING_DAYS) & recent.any(axis=0) & (not early)
        whole, sums = seen.all(axis=0), MemberSums(len(fields))

        def add(weather: dict[str, Floats], where: Bools) -> None:
            if where.any():
                sums.add(self.model.index({n: v[:, where] for n, v in weather.items()}), where)

        add(observed, possible & whole)
        for member in (
            self.ensemble.members(fields.points, self.days) if (possible & ~whole).any() else ()
        ):
            weather = {n: np.where(seen, observed[n], member.weather[n]) for n in observed}
            add(weather, possible & ~whole & complete(weather).all(axis=0))

        rank, seasons = self._rank(fields, sums.mean)
        status = np.where(sums.count > 0, Status.FORECAST, Status.NO_DATA)
        return Assessment(
            status=np.full(len(fields), Status.TOO_EARLY) if early else status,
            value=sums.mean,
            score=rank if self.model.relative else sums.mean,
            spread=sums.spread,
            unobserved_share=1 - seen.mean(axis=0),
            filled_days=missing.astype(float),
            members=sums.count,
            past_seasons=seasons,
            unfamiliar=np.zeros(len(fields), dtype=bool),
            weather_only=np.zeros(len(fields), dtype=bool),
            rank=rank,
        )

    def _rank(self, fields: Fields, index: Floats) -> tuple[Floats, Floats]:
        """The share of past seasons with a lower index on these dates, and their number."""
        lower, count = np.zeros((2, len(fields)))
        for season in range(self.ensemble.seasons.members):
            weather = self.ensemble.seasons.at(fields.points, self.days, season)
            whole = complete(weather).all(axis=0)
            past = self.model.index({name: np.nan_to_num(days) for name, days in weather.items()})
            lower += whole * np.where(np.isclose(past, index, atol=0), 0.5, past < index)
            count += whole
        ranked = (count >= FEWEST_SEASONS_TO_RANK) & np.isfinite(index)
        return np.where(ranked, ratio(lower, count), np.nan), count


def fit_forecaster(
    disease: Disease, model: ModelCard | Published | None, calendar: Calendar, morning: Morning
) -> Forecaster:
    """``model`` was trained here, or published. Without one, the disease's own serves."""
    if disease.index:
        return IndexForecaster.fit(disease, disease.index, calendar, morning)
    chosen = model or (disease.published[0] if disease.published else TrainedModel.untrained())
    return ProbabilityForecaster.fit(disease, chosen, calendar, morning)
