"""One disease's forecast for one morning, fitted once and then read at any fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from pyproj import Transformer

from forecast.arrays import Bools, Floats, Ints
from forecast.assess import (
    ALWAYS_NEEDED,
    MOST_MISSING_DAYS,
    Assessment,
    RiskModel,
    assess,
    days_needed,
    variables_read,
)
from forecast.canopy.series import canopy_values
from forecast.crops.crop import SOWINGS, Season
from forecast.crops.stages import Calendar, Morning
from forecast.decisions import Policy, decide_by_index
from forecast.diseases.disease import Disease, Published
from forecast.diseases.index import IndexModel
from forecast.diseases.shipped import Shipped, after_previous_crop
from forecast.factors import SPAN, factor_values, variables_of
from forecast.fields import PREVIOUS_CROP, Fields, Stages, resistance_score
from forecast.following import FEWEST_SEASONS_TO_RANK, Follower
from forecast.grid import Locations
from forecast.learning.trained import ModelCard, TrainedModel
from forecast.nearby import Reports, share_nearby
from forecast.severity import Severity
from forecast.weather.history import FILL_DAYS, Ensemble, KrigedDays
from forecast.weather.variables import Weather

_CLIMATE_DAYS = (-10, -5, 0, 5, 10)  # from the usual flowering: the dates that make a climate
_LIKELY_MARGIN_DAYS = 12  # for the error of a date, and cells that flower unlike the overview
_MEMBERS_TO_SHARE = 8  # from so many, the early and the late date each take half of them


@dataclass(frozen=True)
class Forecaster:
    """Holds only arrays, so reading it at a tile of cells is a pure function.

    ``reports`` are the disease's surveys that were known that morning, if it has any.
    """

    disease: Disease
    issue: int
    calendar: Calendar
    model: RiskModel | IndexModel
    reports: Reports | None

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

    @property
    def stations(self) -> Locations:
        """The places that it kriges from."""
        raise NotImplementedError

    @property
    def severity(self) -> Severity | None:
        """The amounts of disease that go with its chances, if they are known."""
        return None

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
    observed: KrigedDays
    ensemble: Ensemble
    card: ModelCard | None = None

    @classmethod
    def fit(
        cls,
        disease: Disease,
        model: RiskModel | ModelCard,
        calendar: Calendar,
        morning: Morning,
        reports: Reports | None = None,
    ) -> "ProbabilityForecaster":
        """Krige the weather that the model will read, as it was known that morning."""
        card = model if isinstance(model, ModelCard) else None
        model = model.model if isinstance(model, ModelCard) else model
        history, issue, season = morning.history, morning.issue, calendar.season
        overview = morning.overview
        if isinstance(model, Shipped):
            model = _anchored(model, disease, season, morning)
        modelled = [calendar.dated(overview, sowing).stage("flowering") for sowing in SOWINGS]
        flowering = np.concatenate([*modelled, calendar.scouted["flowering"]])
        if np.isnan(flowering).all():
            flowering = np.array([season.expected_flowering])
        start = max(int(np.nanmin(flowering)) + SPAN[0], issue - MOST_MISSING_DAYS)
        end = max(int(np.nanmax(flowering)) + SPAN[-1], issue)
        names = variables_read(model)
        # Cells higher or colder than any in the overview flower later, hence the margin.
        last = max(end, min(end + 45, season.last + SPAN[-1]))
        ahead = range(issue + SPAN[0], max(end, issue + SPAN[-1]) + _LIKELY_MARGIN_DAYS)
        seasons = history.past_seasons(
            names, issue - FILL_DAYS, last, np.arange(start, end + 1), ahead
        )
        ensemble = Ensemble(history.forecast(names, issue), seasons)
        first = min(season.first, issue - FILL_DAYS)
        earliest = min(int(np.nanmin(flowering)), issue - disease.spray_days)
        past = range(earliest + SPAN[0] - _LIKELY_MARGIN_DAYS, issue)
        observed = history.observed(sorted({*names, *ALWAYS_NEEDED}), first, issue - 1, past)
        ensemble = replace(ensemble, filled=history.filled(observed))
        return cls(disease, issue, calendar, model, reports, observed, ensemble, card)

    @property
    def stations(self) -> Locations:
        return self.observed.sites

    @cached_property
    def policy(self) -> Policy:
        """How its chances become decisions."""
        if (card := self.card) is None:
            return Policy.of(self.disease, self.model)
        disease = self.disease.with_epidemics_from(card.epidemic.limit)
        across_seasons = card.tested_across_seasons
        return Policy.of(disease, self.model, card.skills, across_seasons=across_seasons)

    @property
    def severity(self) -> Severity | None:
        return self.model.severity

    @property
    def has_forecast(self) -> bool:
        """Whether a weather forecast, rather than past seasons alone, gives the days ahead."""
        ahead = self.ensemble.forecast
        return bool(ahead.members and ahead.holds(np.array(self.issue)))

    def decide(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        return self.policy.decide(forecasts, self.issue, has_forecast=self.has_forecast)

    def closed(self, flowering: Floats) -> Bools:
        return flowering + self.disease.spray_days < self.issue

    def assess(self, fields: Fields, *, explain: bool = False) -> Assessment:
        return self.adjusted(fields, self.unadjusted(fields, explain=explain))

    def adjusted(self, fields: Fields, result: Assessment) -> Assessment:
        """Rank the chances, shrink them by the skill at their lead, and allow for the last crop."""
        model = self.model
        if isinstance(model, Shipped):
            result = replace(result, rank=model.rank(result.value, fields.resistance(self.variety)))
        if isinstance(model, TrainedModel) and model.trust:
            leads = fields.stage("flowering") - self.issue
            result = result.shrunk(model, leads, self.has_forecast)
        if PREVIOUS_CROP in fields.traits:
            value = after_previous_crop(result.value, fields.traits[PREVIOUS_CROP], model.rotation)
            result = replace(result, value=value, score=value)
        return result

    def unadjusted(
        self, fields: Fields, varieties: Sequence[str] = (), *, explain: bool = False
    ) -> Assessment:
        """The model's own chance, over every member.

        Where nobody saw the flowering, it is as likely to be ``date_error`` early or late. With
        ``varieties``, the result holds all the fields once for each, in the place of their own.
        """
        error, (early, late) = fields.date_error, fields.early_and_late
        days = np.union1d(days_needed(early, self.issue), days_needed(late, self.issue))
        observed = self.observed.at(fields.points, days)
        on_time = self._on_dates(fields, varieties, fields.stages, observed, days, explain=explain)
        if not len(unsure := np.flatnonzero(error)):
            return on_time
        some, others = fields, []
        if len(unsure) < len(fields):
            some, observed = fields[unsure], {name: v[:, unsure] for name, v in observed.items()}
        shared = self.ensemble.size >= _MEMBERS_TO_SHARE
        rows = np.tile(error != 0, len(varieties) or 1)
        for half, stages in enumerate((early, late)):
            own = replace(self, ensemble=replace(self.ensemble, half=half)) if shared else self
            dates = {name: each[unsure] for name, each in stages.items()}
            moved = own._on_dates(some, varieties, dates, observed, days)
            value, spread = np.full((2, len(rows)), np.nan)
            value[rows], spread[rows] = moved.value, moved.spread
            others.append(replace(on_time, value=value, spread=spread))
        return on_time.pooled_with(others)

    def resistances(self, fields: Fields, varieties: Sequence[str]) -> Floats:
        """As (``varieties``, fields). Without any, the one row holds each field's own."""
        each = [fields.of_variety(variety) for variety in varieties] or [fields]
        return np.array([own.resistance(self.variety) for own in each])

    def _on_dates(
        self,
        fields: Fields,
        varieties: Sequence[str],
        stages: Stages,
        observed: Weather,
        days: Ints,
        *,
        explain: bool = False,
    ) -> Assessment:
        return assess(
            self.model,
            observed,
            days,
            stages,
            self.resistances(fields, varieties),
            self.issue,
            partial(self.ensemble.members, fields.points),
            self.surroundings(fields),
            modelled=self.ensemble.modelled(fields.points, days),
            explain=explain,
        )

    def surroundings(self, fields: Fields) -> Floats:
        """The canopy and nearby finds that the model reads, as (fields, factors)."""
        model, flowering = self.model, fields.stage("flowering")
        canopy = canopy_values(model.canopy, fields.canopy, flowering, self.issue)
        if isinstance(model, TrainedModel) and model.reads_nearby:
            share = share_nearby(self.reports, fields.places.xy, np.fmin(flowering, self.issue))
            return model.with_nearby(share, canopy)
        return canopy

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
        today = self.unadjusted(fields).value
        return float(fields.mean(today)), np.array(past)[np.isfinite(past)]


def _anchored(model: Shipped, disease: Disease, season: Season, morning: Morning) -> Shipped:
    """A fit that cannot have seen this region's season, ranked among five or more past ones."""
    overview, usual = morning.overview, season.expected_flowering
    to_degrees = Transformer.from_crs(morning.history.crs, 4326, always_xy=True)
    lon, lat = to_degrees.transform(*overview.places.xy.T)
    model = model.blind_to(lat, lon, season.year) or model
    days = np.arange(usual + _CLIMATE_DAYS[0] + SPAN[0], usual + _CLIMATE_DAYS[-1] + SPAN[-1] + 1)
    needed = usual + np.array(_CLIMATE_DAYS)
    seasons = morning.history.past_seasons(variables_of(model.factors), days[0], days[-1], needed)
    past, cropped = [], overview[overview.weight > 0]
    for each in range(seasons.members):
        weather, tables = seasons.at(cropped.points, days, each), []
        for day in needed:
            stages = cropped.flowering_on(day).stages
            tables.append(factor_values(model.factors, weather, days, stages))
        table = np.concatenate(tables)
        whole = np.isfinite(table).all(axis=1)
        if whole.any():
            past.append(table[whole])
    if len(past) < FEWEST_SEASONS_TO_RANK:
        return model
    resistance = resistance_score(season.crop.variety)
    return model.anchored(np.concatenate(past), resistance, disease.epidemic_share)


@dataclass(frozen=True)
class IndexForecaster(Forecaster):
    """A disease that is followed day by day, through the stages at which its model applies.

    ``lacking`` names what its hourly rules need, and no station has lately given by the hour.
    """

    model: IndexModel
    follower: Follower
    lacking: tuple[str, ...]

    @classmethod
    def fit(
        cls,
        disease: Disease,
        model: IndexModel,
        calendar: Calendar,
        morning: Morning,
        reports: Reports | None = None,
    ) -> "IndexForecaster":
        """Krige the weather that the index will read, as it was known that morning."""
        follower = Follower.fit(model, calendar.season, morning.history, morning.issue)
        absent = [rule for rule in disease.hourly if rule.name in follower.unreported]
        lacking = tuple(dict.fromkeys(name for rule in absent for name in rule.needs))
        return cls(disease, morning.issue, calendar, model, reports, follower, lacking)

    @property
    def stations(self) -> Locations:
        return next(iter(self.follower.observed.kriged.values())).sites

    def closed(self, flowering: Floats) -> Bools:
        """Its own ``assess`` says when the stages are past."""
        return np.zeros(len(flowering), dtype=bool)

    def decide(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        return decide_by_index(forecasts, self.lacking)

    def assess(self, fields: Fields, *, explain: bool = False) -> Assessment:
        return self.follower.today(fields)


def fit_forecaster(
    disease: Disease,
    model: ModelCard | Published | None,
    calendar: Calendar,
    morning: Morning,
    reports: Reports | None = None,
) -> Forecaster:
    """``model`` was trained here, or published. Without one, the disease's own serves."""
    if disease.index:
        return IndexForecaster.fit(disease, disease.index, calendar, morning, reports)
    chosen = model or (disease.published[0] if disease.published else TrainedModel.untrained())
    return ProbabilityForecaster.fit(disease, chosen, calendar, morning, reports)
