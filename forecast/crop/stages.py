"""Heading and flowering dates at any location, from what is known on the issue date."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints, day_numbers, mean_of_known
from forecast.crop import phenology
from forecast.crop.phenology import Example, Wheat
from forecast.crop.season import Season
from forecast.weather.history import History, Stretch
from forecast.weather.surfaces import Probe

_OBSERVED_SHARE = 0.8  # of the days since sowing
_TUNE_AHEAD_DAYS = 30


class Basis(IntEnum):
    """What a flowering date rests on."""

    THERMAL_TIME = 0
    USUAL_DATE = 1
    SCOUTS = 2


@dataclass(frozen=True)
class Stages:
    """Day numbers per location; NaN where they cannot be told."""

    heading: Floats
    flowering: Floats
    basis: Ints

    @classmethod
    def from_flowering(cls, tmean: Floats, days: Ints, flowering: Floats) -> "Stages":
        heading = phenology.heading_day(tmean, days, flowering)
        return cls(heading, flowering, np.full(len(flowering), Basis.THERMAL_TIME))


@dataclass(frozen=True)
class StageModel:
    """One season's crop development. ``wheat`` is None if it needed tuning and could not be tuned.

    Days not observed take the expected temperature: the forecast's mean, else the mean of past
    seasons, else that of the latest days. Thermal time is nearly linear, so means serve here.
    """

    season: Season
    issue: int
    wheat: Wheat | None
    observed: Stretch
    expected: tuple[Stretch, ...]

    @classmethod
    def fit(
        cls, history: History, season: Season, issue: int, sample: Probe, weight: Floats
    ) -> "StageModel":
        """Tune the crop so that the weighted sample flowers on the usual date in a mean season."""
        first, last = season.first, season.last
        expected = (history.forecast_mean(issue), history.climate(first, last))
        observed = history.observed(["tmean_c"], first, min(last, issue - 1))
        model = cls(season, issue, season.crop.wheat, observed, expected)
        if season.usual_flowering is None or season.crop.wheat is None:
            return model
        examples = model._past_examples(history, sample, weight)
        if not examples and season.usual_flowering <= issue + _TUNE_AHEAD_DAYS:
            examples = _example(season, *model.temperatures(sample), sample, weight)
        return replace(
            model, wheat=phenology.tune(season.crop.wheat, examples) if examples else None
        )

    @property
    def days(self) -> Ints:
        return np.arange(self.season.first, self.season.last + 1)

    def temperatures(self, probe: Probe) -> tuple[Floats, Bools]:
        """The season's daily means, and where enough were observed since sowing to trust them."""
        tmean = self.observed.at(probe, self.days)["tmean_c"]
        enough = _enough(tmean, self.season, self.issue)
        for stretch in self.expected:
            gaps = np.isnan(tmean).any(axis=1)
            guess = stretch.at(probe, self.days[gaps])["tmean_c"]
            tmean[gaps] = np.where(np.isnan(tmean[gaps]), guess, tmean[gaps])
        return _carry_forward(tmean), enough

    def stages(
        self, probe: Probe, sowings: tuple[str, ...], scouted: tuple[Floats, Floats] | None = None
    ) -> dict[str, Stages]:
        """Stages of each sowing. Scouts' (heading, flowering) replace the usual sowing's dates,
        and the other sowings move with it."""
        tmean, enough = self.temperatures(probe)
        modelled = enough & (self.wheat is not None)
        sown = {which: self.season.sowing(which) for which in ("usual", *sowings)}
        flowering = {which: self._flowering(tmean, probe, sown[which], modelled) for which in sown}
        seen_heading, seen = scouted or np.full((2, len(probe)), np.nan)
        basis = np.select([np.isfinite(seen), modelled], [Basis.SCOUTS, 0], Basis.USUAL_DATE)
        result = {}
        for which in sowings:
            apart = flowering[which] - flowering["usual"]
            apart = np.where(np.isnan(apart), self._apart(sown[which]), apart)
            dates = np.where(np.isfinite(seen), seen + apart, flowering[which])
            heading = phenology.heading_day(tmean, self.days, dates)
            heading = np.where(np.isfinite(seen_heading), seen_heading + apart, heading)
            result[which] = Stages(heading, dates, basis)
        return result

    def flowering_from(self, probe: Probe, sowing: Floats) -> Floats:
        """Flowering of fields with their own sowing days; the usual sowing where that is NaN."""
        tmean, enough = self.temperatures(probe)
        sowing = np.nan_to_num(sowing, nan=self.season.sowing())
        return self._flowering(tmean, probe, sowing, enough & (sowing >= self.season.first))

    def _flowering(self, tmean: Floats, probe: Probe, sowing: Any, modelled: Bools) -> Floats:
        usual = (self.season.usual_flowering or np.nan) + self._apart(sowing)
        if self.wheat is None:
            return np.zeros(len(probe)) + usual
        lat = probe.places.lat
        dates = phenology.flowering_day(tmean, self.season.first, sowing, lat, self.wheat)
        return np.where(modelled, dates, usual)

    def _apart(self, sowing: Any) -> Floats:
        """Without weather, flowering is taken to spread half as widely as sowing."""
        return np.asarray(np.trunc((sowing - self.season.sowing()) / 2))

    def _past_examples(self, history: History, sample: Probe, weight: Floats) -> list[Example]:
        examples = []
        for back in history.years_back(self.season.first, self.season.last):
            past = Season(self.season.crop, self.season.year - back)
            days = np.arange(past.first, past.last + 1)
            tmean = history.observed(["tmean_c"], past.first, past.last).at(sample, days)["tmean_c"]
            enough = _enough(tmean, past, past.expected_flowering)
            examples += _example(past, _carry_forward(tmean), enough, sample, weight)
        return examples


def scouted_days(scouts: pd.DataFrame | None, season: Season, districts: int) -> Floats:
    """This season's median scouted heading and flowering, as (2, districts)."""
    if scouts is None:
        return np.full((2, districts), np.nan)
    scouts = scouts[~scouts.index.duplicated(keep="last")]  # a field's latest news
    heading, flowering = day_numbers(scouts["heading"]), day_numbers(scouts["flowering"])
    flowering = np.where(np.isnan(flowering), heading + phenology.HEADING_DAYS, flowering)
    table = pd.DataFrame({"gap": flowering - heading, "flowering": flowering})
    current = (flowering >= season.first) & (flowering < season.first + 365)
    medians = table[current].groupby(scouts["district_id"].to_numpy()[current]).median().round()
    medians = medians.reindex(range(districts))
    return np.array([medians["flowering"] - medians["gap"], medians["flowering"]])


def _example(
    season: Season, tmean: Floats, enough: Bools, sample: Probe, weight: Floats
) -> list[Example]:
    if weight[enough].sum() == 0:
        return []
    lat, target = sample.places.lat[enough], season.expected_flowering
    return [Example(tmean[:, enough], season.first, season.sowing(), lat, weight[enough], target)]


def _enough(tmean: Floats, season: Season, until: int) -> Bools:
    """Whether most days from sowing up to ``until``, or to the usual flowering, were observed."""
    elapsed = max(min(until, season.expected_flowering) - season.sowing(), 0)
    seen = np.isfinite(tmean[season.crop.spread :][:elapsed]).sum(axis=0)
    return np.asarray((seen >= _OBSERVED_SHARE * elapsed) & (elapsed > 0))


def _carry_forward(tmean: Floats) -> Floats:
    """Fill each remaining gap with a running mean of about the ten days before it."""
    known = np.isfinite(tmean)
    if known.all():
        return tmean
    recent = mean_of_known(np.where(known.cumsum(axis=0) <= 10, tmean, np.nan))
    for today, seen in zip(tmean, known, strict=True):
        np.copyto(today, recent, where=~seen)
        recent += 0.1 * (today - recent)
    return tmean
