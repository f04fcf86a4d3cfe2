"""Surveys as fields to learn from: one per place and season, with its weather around flowering."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints, as_date, as_dates, day_numbers, years_earlier
from forecast.assess import ALWAYS_NEEDED
from forecast.canopy.series import CANOPY_LIBRARY, CanopySource, canopy_values
from forecast.crops.crop import Crop, Season
from forecast.crops.stages import Calendar, Morning
from forecast.crops.wheat import heading_day
from forecast.diseases.disease import Disease
from forecast.diseases.shipped import Shipped
from forecast.factors import SPAN, Factor, factor_values, library, smooth_basis, variables_of
from forecast.fields import RESISTANCE, Fields, Stages, resistance_score
from forecast.grid import Locations, Region
from forecast.knowledge import Inputs
from forecast.learning.predictors import Roles
from forecast.learning.trained import Epidemic
from forecast.learning.updating import Prior
from forecast.nearby import NEARBY, NOTICE_DAYS, Reports, share_nearby
from forecast.progress import Progress
from forecast.weather.history import (
    FORECAST_LIFE_DAYS,
    MOST_SEASONS,
    History,
    Member,
    complete,
    pairs,
)
from forecast.weather.surfaces import Network, PredictionPoints
from forecast.weather.variables import Weather

MATCH_WITHIN_M = 5_000
"""How near a survey a series of ``survey_weather`` must lie."""

CANOPY_DAYS = 60
"""How long before flowering the scenes are read."""

DETECTED, SPRAYED, REVISITED = "detected, not scouted", "sprayed", "visited again later"
UNDATED, GAPS = "no flowering date", "gaps in the weather around flowering"
"""Reasons for which a survey is not learnt from."""

_SURVEYED = "surveyed"  # the trait that holds the day of the survey

_PLACE, _TRAITS = ["lat", "lon", "season"], ["resistance", "sowing", "flowering"]

_SHIFTS = (0, 1, -1, 2, -2)

_FEWEST_DAYS = 20


def usable_surveys(
    inputs: Inputs, moment: datetime, crop: Crop, epidemic: Epidemic
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The labelled surveys known at a moment, and how many were left out for what reason."""
    known = inputs.known(moment).surveys
    assert inputs.surveys is not None
    assert known is not None
    surveys, left_out = labelled_surveys(known, crop, epidemic)
    return surveys, {"not yet known": len(inputs.surveys) - len(known), **left_out}


def labelled_surveys(
    rows: pd.DataFrame, crop: Crop, epidemic: Epidemic
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows to learn from, with ``season`` and ``epidemic``, and the rest counted by reason."""
    rows = with_earlier_sprays(rows.assign(season=season_years(rows, crop)))
    scouted = rows[~rows["detected"]]
    valued = scouted.dropna(subset="value")
    last = last_visits(valued)
    surveys = last[~last["sprayed"]].copy()
    surveys["epidemic"] = epidemic.among(surveys["value"].to_numpy())
    surveys["resistance"] = surveys["resistance"].fillna(resistance_score(crop.variety))
    return surveys, {
        DETECTED: len(rows) - len(scouted),
        "no value": len(scouted) - len(valued),
        REVISITED: len(valued) - len(last),
        SPRAYED: len(last) - len(surveys),
    }


def season_years(surveys: pd.DataFrame, crop: Crop) -> Ints:
    """Each survey's season, by its year of sowing."""
    from_sowing = day_numbers(surveys["sowing"]) + crop.kind.days_to_flowering
    days = day_numbers(surveys["flowering"].fillna(surveys["date"]))
    days = np.where(np.isnan(days), from_sowing, days)
    return np.array([crop.season_flowering_near(int(day)).year for day in days], dtype=int)


def all_known_by(surveys: pd.DataFrame) -> date:
    """The first morning on which every survey, and the weather of its windows, was known."""
    flowering = day_numbers(surveys["flowering"].fillna(surveys["date"]))
    return as_date(max(day_numbers(surveys["known_at"]).max(), flowering.max() + SPAN[-1] + 1))


def last_visits(surveys: pd.DataFrame) -> pd.DataFrame:
    """Of dated visits to one field in a ``season``, the last.

    Rows at one position are separate fields if their variety class, sowing or flowering differ,
    or if they were surveyed on the same day.
    """
    surveys = with_shared_traits(surveys)
    latest = surveys.groupby([*_PLACE, *_TRAITS], dropna=False)["date"].transform("max")
    return surveys[surveys["date"].isna() | (surveys["date"] == latest)]


def with_earlier_sprays(surveys: pd.DataFrame) -> pd.DataFrame:
    """A field that was marked as ``sprayed`` on one visit stays so for the rest of its ``season``.

    A visit that marks some rows at the position itself is of several plots, and keeps its marks.
    """
    surveys, field = with_shared_traits(surveys), [*_PLACE, *_TRAITS]
    marks = surveys.assign(marked=surveys["date"].where(surveys["sprayed"]))
    first = marks.groupby(field, dropna=False)["marked"].transform("min")
    own_marks = marks.groupby([*field, "date"], dropna=False)["sprayed"].transform("any")
    return surveys.assign(sprayed=surveys["sprayed"] | ((first < surveys["date"]) & ~own_marks))


def with_shared_traits(surveys: pd.DataFrame) -> pd.DataFrame:
    """A dated visit that leaves the variety class, sowing or flowering blank takes that of the
    other visits to its position in the ``season``, if they agree."""
    surveys = surveys.copy()
    for trait in _TRAITS:
        given = surveys.groupby(_PLACE)[trait]
        agreed = given.transform("first").where(given.transform("nunique") == 1)
        surveys[trait] = surveys[trait].fillna(agreed.where(surveys["date"].notna()))
    return surveys


def survey_fields(surveys: pd.DataFrame, places: Locations, region: Region) -> Fields:
    """Each row as a field, with the ``sowing``, ``flowering`` and ``resistance`` that it gives."""
    return Fields.at(
        places,
        district=region.district_of(places.xy),
        sowing=day_numbers(surveys["sowing"]),
        stages={"flowering": day_numbers(surveys["flowering"])},
        traits={
            RESISTANCE: surveys["resistance"].to_numpy(float),
            _SURVEYED: day_numbers(surveys["date"]),
        },
    )


def with_flowering(fields: Fields, seasons: Ints, morning: Morning) -> Fields:
    """Fields of several ``seasons``, by year of sowing. Each flowers as surveyed, or else as a run
    would date it; NaN where that cannot be told."""
    flowering = fields.stage("flowering").copy()
    for year in np.unique(seasons[np.isnan(flowering)]).tolist():
        season, rows = Season(morning.crop, year), np.isnan(flowering) & (seasons == year)
        then = replace(morning, issue=min(morning.issue, season.last))
        dated = Calendar.fit(then, season).dated(then.with_canopy(fields[rows], season))
        flowering[rows] = dated.stage("flowering")
    return replace(fields, stages={"flowering": flowering})


def kriged(history: History, names: Sequence[str], places: Locations, days: Ints) -> Weather:
    """The stations' weather on ``days``, which has a column per location and any other axes."""
    distinct, row = np.unique(days, return_inverse=True)
    points, column = PredictionPoints(places), np.arange(len(places))
    return {
        name: history.network.krige(name, values).at(points)[row, column]
        for name, values in history.network.matrices(history.days, names, distinct).items()
    }


def matched(table: History, names: Sequence[str], places: Locations, days: Ints) -> Weather:
    """The same from the nearest series within 5 km that has the day, with no kriging."""
    network: Network = table.network
    distinct, row = np.unique(days, return_inverse=True)
    distance = cdist(places.xy, network.places.xy)
    weather = {name: np.full(days.shape, np.nan) for name in names}
    for name, values in network.matrices(table.days, names, distinct).items():
        for column, away in enumerate(distance):
            for site in np.argsort(-away)[np.sort(-away) >= -MATCH_WITHIN_M]:  # the nearest last
                series = values[row[..., column], site]
                np.copyto(weather[name][..., column], series, where=np.isfinite(series))
    return weather


@dataclass(frozen=True)
class SurveyWeather:
    """Arrays of (years back, ``SPAN``, surveys). Year 0 is the survey's own season."""

    years: Weather
    from_stations: Bools  # of the survey's own season

    @classmethod
    def gather(
        cls,
        stations: History,
        table: History,
        names: Sequence[str],
        places: Locations,
        flowering: Ints,
        past_seasons: int = MOST_SEASONS,
    ) -> "SurveyWeather":
        """Each season comes whole from the stations if they cover it, else from the table."""
        backs = range(past_seasons + 1)
        anchors = np.array([[years_earlier(day, back) for day in flowering] for back in backs])
        days = anchors[:, None, :] + SPAN[None, :, None]
        ours, theirs = kriged(stations, names, places, days), matched(table, names, places, days)
        use = complete(ours).sum(axis=1) >= complete(theirs).sum(axis=1)
        return cls(
            {name: np.where(use[:, None], ours[name], theirs[name]) for name in names}, use[0]
        )

    def __getitem__(self, surveys: Bools | Ints) -> "SurveyWeather":
        years = {name: values[..., surveys] for name, values in self.years.items()}
        return SurveyWeather(years, self.from_stations[surveys])

    def year(self, back: int, names: Sequence[str] | None = None) -> Weather:
        return {name: self.years[name][back] for name in names or self.years}

    def members(
        self, names: Sequence[str], days: Ints, forecasts: Sequence[Weather] = ()
    ) -> Iterator[Member]:
        """As a run would have them: any forecast members, continued by earlier seasons."""
        rows = days - SPAN[0]
        years = [self.year(back, names) for back in range(1, len(self.years[names[0]]))]
        held = np.array([complete(year)[rows].mean(axis=0) >= 0.5 for year in years])
        usable, order = held.sum(axis=0), np.argsort(~held, axis=0, kind="stable")
        each = np.arange(len(usable))
        for member, season in pairs(len(forecasts), int(usable.max(initial=0))):
            turn = season or 0
            if forecasts:  # a survey with fewer seasons goes round them again
                turn = turn % np.maximum(usable, 1)
            back = 1 + order[turn, each]
            weather = {name: self.years[name][back, rows[:, None], each] for name in names}
            covered = np.zeros((len(days), len(each)), dtype=bool)
            if member is not None:
                ahead = {name: forecasts[member][name][rows] for name in names}
                covered = complete(ahead)
                weather = {name: np.where(covered, ahead[name], weather[name]) for name in names}
            yield Member(weather, covered, season)


@dataclass(frozen=True)
class SurveyedFields:
    """Fields of any seasons, each with its weather on an axis of days from its own flowering."""

    fields: Fields
    weather: SurveyWeather
    factors: list[Factor]
    canopy: Floats  # (fields, CANOPY_LIBRARY)
    reports: Reports | None = None

    @classmethod
    def gather(
        cls,
        disease: Disease,
        fields: Fields,
        morning: Morning,
        table: History,
        past_seasons: int = MOST_SEASONS,
    ) -> "SurveyedFields":
        """Every field needs a flowering date. ``table`` has weather beyond the stations.

        The ``past_seasons`` serve only to replay forecasts: the factors need none.
        """
        names = _usable_variables(disease, morning.history, table)
        places, flowering = fields.places, fields.stage("flowering").astype(int)
        weather = SurveyWeather.gather(
            morning.history, table, names, places, flowering, past_seasons
        )
        own = set(names) & set(disease.variables)
        factors = [*library(own, disease.stages), *smooth_basis(own)]
        for model in disease.published:
            factors += model.factors if set(names) >= set(variables_of(model.factors)) else ()
        canopy = _canopy(morning.imagery, places, flowering, morning.issue)
        return cls(fields, weather, list(dict.fromkeys(factors)), canopy)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, rows: Ints | Bools) -> "SurveyedFields":
        return replace(
            self, fields=self.fields[rows], weather=self.weather[rows], canopy=self.canopy[rows]
        )

    def nearby(self, lead: int = 0) -> Floats:
        """What scouts had found nearby so many days before flowering, and before the survey."""
        surveyed = self.fields.traits.get(_SURVEYED, np.nan)
        mornings = np.fmin(self.flowering - max(lead, 0), surveyed - NOTICE_DAYS)
        return share_nearby(self.reports, self.fields.places.xy, mornings)

    @property
    def flowering(self) -> Ints:
        """Day numbers."""
        return self.fields.stage("flowering").astype(int)

    @cached_property
    def stages(self) -> Stages:
        """In days from each field's flowering."""
        flowering = np.zeros(len(self))
        heading = heading_day(self.weather.year(0)["tmean_c"], SPAN, flowering)
        return {"heading": heading, "flowering": flowering}

    @cached_property
    def values(self) -> Floats:
        """The ``factors`` as (fields, factors); NaN where a day of the window is missing."""
        return factor_values(self.factors, self.weather.year(0), SPAN, self.stages)

    def table(self) -> pd.DataFrame:
        """Each field's ``heading`` and ``flowering`` dates, and every factor under its name."""
        dates = {name: as_dates(self.flowering + days) for name, days in self.stages.items()}
        weather = pd.DataFrame(self.values, columns=[factor.name for factor in self.factors])
        canopy = pd.DataFrame(self.canopy, columns=[factor.name for factor in CANOPY_LIBRARY])
        optional = canopy.assign(**{NEARBY: self.nearby()}).dropna(axis=1, how="all")
        return pd.concat([pd.DataFrame(dates), weather, optional], axis=1)


def factor_roles(
    disease: Disease, columns: Mapping[Factor, int], resistance: int | None, barred: Collection[str]
) -> Roles:
    """What the models are told of a table's weather factors, and of its column of resistance.

    ``columns`` gives each factor's number. ``barred`` names published models that may not compete.
    """
    shared = set(library(variables_of(columns)))
    traits = () if resistance is None else (resistance,)
    published = {}
    for model in disease.published:
        readable = columns.keys() >= set(model.factors) and (traits or not model.uses_resistance)
        if readable and model.name not in barred and not isinstance(model, Shipped):
            published[model.name] = (*(columns[each] for each in model.factors), resistance or 0)
    signs = dict.fromkeys(columns.values(), int(disease.warm_and_wet))
    return Roles(
        traits=traits,
        signs=signs | dict.fromkeys(traits, -1),
        published=published,
        smooth=tuple(number for factor, number in columns.items() if factor.bell),
        reserved=tuple(number for factor, number in columns.items() if factor not in shared),
    )


def barred_models(disease: Disease, surveys: pd.DataFrame) -> list[str]:
    """The published models that may have been fitted to any ``lat``, ``lon`` and ``season``."""
    lat, lon, season = surveys[["lat", "lon", "season"]].to_numpy(float).T
    competing = [model for model in disease.published if not isinstance(model, Shipped)]
    return [model.name for model in competing if model.may_have_seen(lat, lon, season)]


def shipped_for(
    disease: Disease, surveys: pd.DataFrame, factors: Collection[Factor]
) -> Shipped | None:
    """The disease's shipped model, if these factors can feed it, in a fit that cannot have seen
    any of the surveys' ``lat``, ``lon`` and ``season``."""
    lat, lon, season = surveys[["lat", "lon", "season"]].to_numpy(float).T
    for model in disease.published:
        if isinstance(model, Shipped) and set(model.factors) <= set(factors):
            return model.blind_to(lat, lon, season)
    return None


def prior_of(
    model: Shipped,
    columns: Mapping[Factor, int],
    resistance: int,
    seasons: Ints,
    *,
    same_epidemic: bool,
) -> Prior:
    """A shipped model as the prior for a table, given its columns' numbers: see ``Prior.of``."""
    read = [*(columns[factor] for factor in model.factors), resistance]
    return Prior.of(read, model.intercept, model.slopes, seasons, same_epidemic=same_epidemic)


def forecast_members(
    history: History,
    names: Sequence[str],
    places: Locations,
    flowering: Ints,
    leads: Sequence[int],
    progress: Progress,
) -> dict[int, list[Weather]]:
    """By lead, the weather forecast that each survey's field had so many days before flowering."""
    members: dict[int, list[Weather]] = {lead: [] for lead in leads}
    issues = [
        issue
        for issue in np.unique(flowering[:, None] - np.array(leads)).tolist()
        if issue - (history.forecast_issued(issue) or 0) <= FORECAST_LIFE_DAYS
    ]
    for issue in progress(issues, "Replaying weather forecasts") if issues else ():
        forecast = history.as_on(issue).forecast(names, issue)
        for lead, own in members.items():
            fields = np.flatnonzero(flowering - lead == issue)
            points = PredictionPoints(places[fields])
            for member in range(forecast.members if len(fields) else 0):
                if member == len(own):
                    own.append({name: np.full((len(SPAN), len(places)), np.nan) for name in names})
                for name, values in forecast.at(points, issue + lead + SPAN, member).items():
                    own[member][name][:, fields] = values
    return {lead: own for lead, own in members.items() if own}


def source_differences(stations: History, table: History, surveyed: SurveyedFields) -> pd.DataFrame:
    """``survey_weather`` against the stations where both cover a survey, by year and variable.

    ``bias`` is the table less the stations. ``day_shift`` is the lag that correlates best: 1 means
    that the table runs a day later.
    """
    names = list(surveyed.weather.years)
    places, flowering = surveyed.fields.places, surveyed.flowering
    days = SPAN[:, None] + flowering
    theirs = matched(table, names, places, days)
    ours = kriged(stations, names, places, days[None] - np.array(_SHIFTS)[:, None, None])
    year = flowering.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    rows = []
    for each in np.unique(year):
        for name in names:
            lagged, series = ours[name][..., year == each], theirs[name][:, year == each]
            both = np.isfinite(lagged).all(axis=0) & np.isfinite(series)
            if both.sum() >= _FEWEST_DAYS:
                bias = (series[both] - lagged[0, both]).mean()
                rows.append((each, name, both.sum(), bias, _shift(series[both], lagged[:, both])))
    return pd.DataFrame(rows, columns=["year", "variable", "days", "bias", "day_shift"])


def _shift(series: Floats, lagged: Floats) -> int:
    likeness = lagged @ (series - series.mean()) / np.maximum(lagged.std(axis=1), 1e-9)
    return _SHIFTS[int(likeness.argmax())]


def _canopy(imagery: CanopySource | None, places: Locations, flowering: Ints, issue: int) -> Floats:
    values = np.full((len(places), len(CANOPY_LIBRARY)), np.nan)
    if imagery is None:
        return values
    for period in np.unique(flowering // 100):  # one season's scenes at a time
        rows = flowering // 100 == period
        days = flowering[rows]
        canopy = imagery.at(places[rows], days.min() - CANOPY_DAYS, days.max())
        values[rows] = canopy_values(CANOPY_LIBRARY, canopy, days.astype(float), issue)
    return values


def _usable_variables(disease: Disease, stations: History, table: History) -> list[str]:
    """A variable that a source all but lacks would cost its surveys, or leave runs with no data."""
    published = variables_of(factor for model in disease.published for factor in model.factors)
    names = every = sorted({*disease.variables, *published, *ALWAYS_NEEDED})
    for source in (stations, table):
        reported = source.days[every].count()
        names = [name for name in names if reported[name] >= 0.25 * reported.max()]
    return sorted({*names, *ALWAYS_NEEDED})
