"""From weather to a field's chance of an epidemic.

For each day on which the field may flower, and for each member, the weather is summed up as factors
and the model turns those into a chance. The field's chance is the mean of them all.

Growers' fields, held-out surveys and ``verify`` all take this path, with no shortcut.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from forecast.arrays import Bools, Floats, Ints, mean_of_known
from forecast.canopy.series import canopy_values
from forecast.crops.crop import SOWINGS, Season
from forecast.crops.stages import Calendar, Morning
from forecast.diseases.disease import Disease
from forecast.diseases.factors import (
    LENGTHS,
    SPAN,
    Factor,
    days_read,
    days_used,
    factor_values,
    largest_window_share,
    shifted_factor_values,
    variables_of,
)
from forecast.diseases.model import LocalClimate, RiskModel, Severity
from forecast.fields import ROTATION, Fields, Rotation, Stages, resistance_score
from forecast.places import Locations, from_degrees
from forecast.risk.forecaster import (
    MOST_MISSING_DAYS,
    Assessment,
    Doubt,
    Forecaster,
    Status,
    in_batches,
)
from forecast.risk.nearby import Reports, share_nearby
from forecast.weather.history import FILL_DAYS
from forecast.weather.members import Ensemble, Members

ALWAYS_NEEDED = ("tmean_c", "rh_pct")
"""A day without these counts as missing, whatever the model reads."""

_CLIMATE_DAYS = (-10, -5, 0, 5, 10)  # from the usual flowering: the dates that make a climate
_FEWEST_SEASONS = 5  # fewer past seasons may all have been dry
_GAUGE_DAYS = 30  # in which rain must have been measured
_COLDER_CELLS_DAYS = 45  # cells higher than any in the overview may flower so much later


@dataclass(frozen=True)
class Gaps:
    """As (``days``, fields), the days before the ``issue`` that are ``missing`` at some fields."""

    days: Ints
    missing: Bools
    issue: int

    def too_long(self, stages: Stages, shift: int = 0) -> Bools:
        """Where over three days that matter are missing, had the ``stages`` come ``shift`` later.

        The last four days matter, and all that any factor could read. So no choice of factors can
        hide an outage.
        """
        rows, reach = self.missing.any(axis=1), max(LENGTHS)
        day = self.days[rows, None]
        first, last = stages["heading"] + shift - reach, stages["flowering"] + shift + reach
        matters = ((day >= first) & (day <= last)) | (day >= self.issue - MOST_MISSING_DAYS - 1)
        return np.asarray((self.missing[rows] & matters).sum(axis=0) > MOST_MISSING_DAYS)


def chance_of_epidemic(
    model: RiskModel,
    members: Members,
    gaps: Gaps,
    stages: Stages,
    resistance: Floats,
    surroundings: Floats,
    *,
    date_error: int = 0,
    explain: bool = False,
) -> Assessment:
    """Run a model on each flowering date and member, and only then take the mean.

    Parameters
    ----------
    members, gaps
        The fields' weather, on all the days that the model reads; and the past days that it lacks.
    stages
        Each field's day numbers of heading and flowering.
    resistance, surroundings
        For each field, as ``RiskModel.probability`` takes them. ``resistance`` may also be
        (varieties, fields), so that several varieties share the work on the weather.
    date_error
        Flowering is as likely to come so many days early, or late, as on the day given.
    explain
        Whether ``details`` gives what the model can ``explain``, beside its key factors.
    """
    used = days_used(model.factors, members.days, stages)
    unobserved = used & ~members.measured
    # Where all the days were measured, every member is the same, and only the first counts.
    distinct = unobserved.any(axis=0) | (np.arange(len(members)) == 0)[:, None]

    shifts = (0, -date_error, date_error) if date_error else (0,)
    by_date = shifted_factor_values(model.factors, members.weather, members.days, stages, shifts)
    chances = []
    for shift, factors in zip(shifts, by_date, strict=True):
        valid = np.isfinite(factors.sum(axis=-1)) & np.isfinite(stages["flowering"])
        valid &= ~gaps.too_long(stages, shift)
        if shift == 0:
            valid &= distinct
            on_time_factors, on_time_valid = factors, valid
        chances.append(_each_members_chance(model, factors, valid, resistance, surroundings))

    # The mean over the members of each date, and then over the dates. Both add to the spread.
    count = on_time_valid.sum(axis=0)
    value = np.where(count > 0, _mean_over_members_and_dates(np.array(chances)), np.nan)
    spread = np.sqrt(_mean_over_members_and_dates((np.array(chances) - value) ** 2))

    # All else describes the likeliest date.
    mean_factors = on_time_factors.sum(axis=0) / np.maximum(count, 1, dtype=factors.dtype)[:, None]
    details = {f.name: mean_factors[:, model.factors.index(f)] for f in model.key_factors}
    if explain:
        details |= model.explain(mean_factors, np.atleast_2d(resistance)[0], surroundings)
    unfamiliar = model.unfamiliar(_as_rows(on_time_factors)).reshape(on_time_valid.shape)
    from_past_season = members.from_past_season & used & on_time_valid[:, None]
    past = (members.days < gaps.issue)[:, None]
    still_ahead = (used & ~past).any(axis=0) | np.isnan(stages["flowering"])
    status = np.select(
        [
            gaps.too_long(stages),
            (count == 0) & still_ahead,
            np.isnan(np.atleast_2d(value)[0]),
            _is_outlook(model, members.days, stages, from_past_season, count),
        ],
        [Status.NO_DATA, Status.TOO_EARLY, Status.NO_DATA, Status.OUTLOOK],
        Status.FORECAST,
    )
    return Assessment(
        status=status,
        value=value,
        score=value,
        spread=spread,
        unobserved_share=_days_in(unobserved) / np.maximum(_days_in(used), 1),
        filled_days=_days_in(unobserved & past).astype(float),
        members=count.astype(float),
        past_seasons=_distinct_seasons(members, from_past_season),
        unfamiliar=(unfamiliar & on_time_valid).sum(axis=0) > count / 2,
        weather_only=np.isnan(surroundings[:, int(model.reads_nearby) :].sum(axis=1)),
        rank=np.full(len(count), np.nan),
        usual=model.usual_chance(resistance),
        doubt=np.full(len(count), Doubt.NONE),
        details=details,
    )


def _each_members_chance(
    model: RiskModel, factors: Floats, valid: Bools, resistance: Floats, surroundings: Floats
) -> Floats:
    """For each member, in the shape of ``resistance``.

    It is NaN where not ``valid``, and those ``factors`` are set to 0.
    """
    if not valid.all():
        np.copyto(factors, 0, where=~valid[..., None])
    members = len(factors)
    rows, around = _as_rows(factors), np.tile(surroundings, (members, 1))
    by_variety = []
    for variety in np.atleast_2d(resistance):
        chances = model.probability(rows, np.tile(variety, members), around)
        by_variety.append(np.where(valid, chances.reshape(valid.shape), np.nan))
    return np.stack(by_variety, axis=1).reshape(members, *resistance.shape)


def _as_rows(factors: Floats) -> Floats:
    """From (members, fields, factors) to a table with each member's fields in turn."""
    members, fields, count = factors.shape
    return factors.reshape(members * fields, count)


def _mean_over_members_and_dates(values: Floats) -> Floats:
    """Of (dates, members, fields). Each date counts alike, however many members it has."""
    return mean_of_known(mean_of_known(values, axis=1))


def _days_in(marked: Bools) -> Ints:
    return np.asarray(marked.sum(axis=0, dtype=np.int16))


def _is_outlook(
    model: RiskModel, days: Ints, stages: Stages, from_past_season: Bools, members: Ints
) -> Bools:
    """Whether past seasons fill most of some window, over all of a field's ``members``."""
    if not from_past_season.any():
        return np.zeros(len(members), dtype=bool)
    filled = from_past_season.sum(axis=0, dtype=np.float32)
    return largest_window_share(model.factors, filled, days, stages) > members / 2 + 1e-3


def _distinct_seasons(members: Members, from_past_season: Bools) -> Floats:
    """How many past seasons filled any day, at each field."""
    drew_on_its_season = np.asarray(from_past_season.any(axis=1))
    count = np.zeros(drew_on_its_season.shape[1])
    for season in np.unique(members.past_season[members.past_season >= 0]):
        count += drew_on_its_season[members.past_season == season].any(axis=0)
    return count


def shrunk_by_skill(
    model: RiskModel, result: Assessment, lead: Floats, had_forecast: Bools | bool
) -> Assessment:
    """Where some days were not observed, move a chance towards the usual one for its variety, as
    far as such chances failed to come true.

    Parameters
    ----------
    model, result
        A model, and what ``chance_of_epidemic`` gave with it.
    lead
        Each field's days from the forecast to flowering.
    had_forecast
        Whether there was a weather forecast, for all the fields or for each.
    """
    from_forecast = had_forecast & (result.status != Status.OUTLOOK)
    share = np.where(result.unobserved_share > 0, model.believed(lead, from_forecast), 1)
    value = np.where(share == 1, result.value, result.usual + share * (result.value - result.usual))
    return replace(result, value=value, score=value, spread=share * result.spread)


def with_doubts(model: RiskModel, result: Assessment, flaw: Doubt) -> Assessment:
    """Name each field's doubt. A chance that is in doubt is no lower than the usual one.

    ``result`` is from this ``model``, and ``flaw`` is the doubt that holds wherever it serves.
    """
    causes = {
        Doubt.NO_DATA: np.isnan(result.value),
        Doubt.UNMEASURED: result.filled_days > MOST_MISSING_DAYS,
        Doubt.NO_WEATHER: result.weather_only & (not model.reads_weather_without_images),
        Doubt.UNFAMILIAR: result.unfamiliar,
        Doubt.OUTLOOK: (result.status == Status.OUTLOOK) & (result.past_seasons < _FEWEST_SEASONS),
    }
    doubt = np.select(list(causes.values()), list(causes), Doubt.NONE)
    if flaw:
        doubt = np.where(doubt == Doubt.NO_DATA, doubt, flaw)
    too_low = (doubt != Doubt.NONE) & (result.value < result.usual)
    value = np.where(too_low, result.usual, result.value)
    return replace(result, value=value, score=value, doubt=doubt)


def after_previous_crop(chance: Floats, rotation: Floats, effects: tuple[float, float]) -> Floats:
    """The ``chance`` in fields that each have a ``rotation``.

    ``effects`` is what the log odds gain after maize, and after a break crop.
    """
    added = np.select([rotation == Rotation.MAIZE, rotation == Rotation.BREAK_CROP], effects, 0)
    return np.where(added == 0, chance, expit(logit(chance) + added))


def variables_read(model: RiskModel) -> list[str]:
    """The weather that a ``model``'s members must give. One with no factors still needs some."""
    return variables_of(model.factors) or list(ALWAYS_NEEDED)


@dataclass(frozen=True)
class ChanceForecaster(Forecaster):
    """The chance of an epidemic, from a model of the weather around each field's flowering.

    ``flaw`` is why none of that model's low chances can be trusted, if none can.
    """

    model: RiskModel
    ensemble: Ensemble
    flaw: Doubt = Doubt.NONE

    @classmethod
    def fit(
        cls,
        disease: Disease,
        model: RiskModel,
        calendar: Calendar,
        morning: Morning,
        reports: Reports | None = None,
    ) -> "ChanceForecaster":
        """Krige the weather that a ``model`` will read, as it was known that ``morning``.

        ``calendar`` dates the ``disease``'s crop, and ``reports`` are its surveys so far.
        """
        history, issue, season = morning.history, morning.issue, calendar.season
        model = model.for_region(_local_climate(disease, season, morning))
        names = variables_read(model)

        dated = [calendar.dated(morning.overview, sowing) for sowing in SOWINGS]
        flowering = np.concatenate(
            [*(fields.stage("flowering") for fields in dated), calendar.scouted["flowering"]]
        )
        if np.isnan(flowering).all():
            flowering = np.array([season.expected_flowering])
        start = max(int(np.nanmin(flowering)) + SPAN[0], issue - MOST_MISSING_DAYS)
        end = max(int(np.nanmax(flowering)) + SPAN[-1], issue)
        last = max(end, min(end + _COLDER_CELLS_DAYS, season.last + SPAN[-1]))
        seasons = history.past_seasons(names, issue - FILL_DAYS, last, np.arange(start, end + 1))

        first = min(season.first, issue - FILL_DAYS)
        observed = history.observed(sorted({*names, *ALWAYS_NEEDED}), first, issue - 1)
        forecast = history.forecast(names, issue)
        ensemble = Ensemble(observed, forecast, seasons, history.filled(observed))
        return cls(disease, issue, calendar, model, reports, ensemble)

    @property
    def stations(self) -> Locations:
        return self.ensemble.observed.sites

    @property
    def severity(self) -> Severity | None:
        return self.model.severity

    @property
    def has_forecast(self) -> bool:
        """Whether a weather forecast, rather than past seasons alone, gives the days ahead."""
        ahead = self.ensemble.forecast
        return bool(ahead.members and ahead.holds(np.array(self.issue)))

    def closed(self, flowering: Floats) -> Bools:
        return flowering + self.disease.spray_days < self.issue

    def assess(self, fields: Fields) -> Assessment:
        return self.adjusted(fields, self.model_chance(fields))

    def model_chance(
        self, fields: Fields, varieties: Sequence[str] = (), *, explain: bool = False
    ) -> Assessment:
        """``chance_of_epidemic`` at some dated ``fields``, and if asked to, ``explain`` it.

        Given classes of ``varieties``, it is for each of those in place of the fields' own.
        """
        batches = []
        for date_error in np.unique(fields.date_error) if len(fields) else [0]:
            rows = np.flatnonzero(fields.date_error == date_error)
            by_date = rows[np.argsort(fields.stage("flowering")[rows], kind="stable")]
            batches += in_batches(by_date, self.ensemble.size)
        if len(batches) == 1:
            return self._chance_in_batch(fields, varieties, explain=explain)
        parts = [
            self._chance_in_batch(fields[rows], varieties, explain=explain) for rows in batches
        ]
        return Assessment.joined(parts)[np.argsort(np.concatenate(batches))]

    def _chance_in_batch(
        self, fields: Fields, varieties: Sequence[str], *, explain: bool
    ) -> Assessment:
        """At fields that have one ``date_error``."""
        date_error = int(fields.date_error.max(initial=0))
        days = days_read(self.model.factors, fields.stages, margin=date_error)
        resistance = fields.resistance(self.variety)
        if varieties:
            resistance = np.outer(list(map(resistance_score, varieties)), np.ones(len(fields)))
        return chance_of_epidemic(
            self.model,
            self.ensemble.at(fields.places, days),
            self._gaps(fields, date_error),
            fields.stages,
            resistance,
            self._surroundings(fields),
            date_error=date_error,
            explain=explain,
        )

    def _gaps(self, fields: Fields, date_error: int) -> Gaps:
        earliest = np.fmin.reduce(fields.stage("heading"), initial=self.issue)
        days = np.arange(int(earliest) - max(LENGTHS) - date_error, self.issue)
        return Gaps(days, ~self.ensemble.observed.known(fields.places, days), self.issue)

    def _surroundings(self, fields: Fields) -> Floats:
        flowering = fields.stage("flowering")
        canopy = canopy_values(self.model.canopy, fields.canopy, flowering, self.issue)
        if not self.model.reads_nearby:
            return canopy
        finds = share_nearby(self.reports, fields.places.xy, np.fmin(flowering, self.issue))
        return np.column_stack([finds, canopy])

    def adjusted(self, fields: Fields, result: Assessment) -> Assessment:
        """From the ``result`` of ``model_chance`` at some ``fields`` to each one's one chance.

        It is ranked among past seasons, shrunk by the skill at its lead, raised to the usual chance
        if it is in doubt, and then moved by the previous crop.
        """
        rank = self.model.rank(result.value, fields.resistance(self.variety))
        lead = fields.stage("flowering") - self.issue
        result = shrunk_by_skill(self.model, result, lead, self.has_forecast)
        result = with_doubts(self.model, result, self.flaw)
        value, usual = result.value, result.usual
        if ROTATION in fields.traits:
            rotation, effects = fields.traits[ROTATION], self.model.rotation
            value, usual = after_previous_crop(np.array([value, usual]), rotation, effects)
        return replace(result, value=value, score=value, rank=rank, usual=usual)

    def against_past_seasons(self, overview: Fields) -> tuple[float, Floats]:
        """It rests on the weather alone, so that the seasons compare."""
        fields = self.calendar.dated(overview.flowering_on(self.issue))
        days = days_read(self.model.factors, fields.stages)
        weather = self.ensemble.seasons.members_at(fields.places, days)
        factors = factor_values(self.model.factors, weather, days, fields.stages)
        unseen = np.full((len(fields), self.model.reads_nearby + len(self.model.canopy)), np.nan)
        whole, resistance = np.isfinite(factors.sum(axis=-1)), fields.resistance(self.variety)
        past = fields.mean(_each_members_chance(self.model, factors, whole, resistance, unseen))
        return float(fields.mean(self.model_chance(fields).value)), past[np.isfinite(past)]


def _local_climate(disease: Disease, season: Season, morning: Morning) -> LocalClimate:
    overview, history = morning.overview, morning.history

    def past_seasons(factors: Sequence[Factor]) -> list[Floats]:
        cropped = overview[overview.weight > 0]
        dates = season.expected_flowering + np.array(_CLIMATE_DAYS)
        days = np.arange(dates[0] + SPAN[0], dates[-1] + SPAN[-1] + 1)
        seasons = history.past_seasons(variables_of(factors), days[0], days[-1], dates)
        weather = seasons.members_at(cropped.places, days)
        by_date = [
            factor_values(factors, weather, days, cropped.flowering_on(day).stages) for day in dates
        ]
        tables = (table[np.isfinite(table).all(axis=1)] for table in np.hstack(by_date))
        return [table for table in tables if len(table)]

    def has_rain() -> bool:
        days = np.arange(morning.issue - _GAUGE_DAYS, morning.issue)
        humidity, rain = (
            history.observed([name], days[0], days[-1]).known(overview.places, days)
            for name in ("rh_pct", "rain_mm")
        )
        tables = history.days, *history.forecasts
        usually = all(2 * table["rain_mm"].count() >= table["rh_pct"].count() for table in tables)
        return usually and bool(((humidity & ~rain).sum(axis=0) <= MOST_MISSING_DAYS).all())

    x, y = overview.places.xy.T.tolist()
    lon, lat = np.array(from_degrees(history.crs.srs).transform(x, y, direction="INVERSE"))
    resistance = resistance_score(season.crop.variety)
    share = disease.epidemic_share
    return LocalClimate(lat, lon, season.year, resistance, share, past_seasons, has_rain)
