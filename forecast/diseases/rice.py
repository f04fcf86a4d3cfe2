"""Leaf blast and sheath blight of rice, which one simulation model follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from forecast.arrays import Floats
from forecast.crops.crop import Season
from forecast.crops.temperatures import EARLIEST_SOWING_DAYS
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import UNCHECKED, Words
from forecast.fields import Fields
from forecast.weather.variables import Weather

RICE_DAYS = 120
_LONGEST_CROP_DAYS = 180


@dataclass(frozen=True, kw_only=True)
class Epirice(IndexModel):
    """The area under unmanaged disease intensity since establishment, by EPIRICE.

    Savary et al. (2012), doi:10.1016/j.cropro.2011.11.009, with the parameters of epicrop.
    Each modifier is (first point, step, values).
    """

    onset: int
    sites: tuple[float, float]  # at the start, and at most
    growth: float
    senescence: float
    infection: float
    latent: int
    infectious: int
    aggregation: float
    by_temperature: tuple[float, float, tuple[float, ...]]
    by_age: tuple[float, float, tuple[float, ...]]

    def period(self, season: Season) -> tuple[int, int]:
        return season.sowing() + self.onset, season.sowing() + RICE_DAYS - 1

    def period_of(self, fields: Fields, season: Season) -> tuple[Floats, Floats]:
        sown = np.where(np.isnan(fields.sowing), season.sowing(), fields.sowing)
        return sown + self.onset, sown + RICE_DAYS - 1

    def sowings(self, season: Season, today: int) -> tuple[int, int]:
        """Any crop that may still stand, or is soon to be sown: a region may have two a year."""
        earliest = min(season.first - EARLIEST_SOWING_DAYS, today - _LONGEST_CROP_DAYS)
        return earliest, max(season.expected_flowering, today + _LONGEST_CROP_DAYS)

    def first_day(self, season: Season, start: int, last: int) -> int:
        return start - self.onset

    def value(self, window: Window) -> Floats:
        """Each field's weather is moved up, so that the first row is its own establishment."""
        length, fields = next(iter(window.weather.values())).shape
        established = np.broadcast_to(window.start, fields) - self.onset - window.days[0]
        rows = established.clip(0).astype(int) + np.arange(min(length, RICE_DAYS))[:, None]
        lived = rows < length
        weather = {
            name: np.where(lived, np.take_along_axis(values, rows * lived, axis=0), 0)
            for name, values in window.weather.items()
        }
        whole = np.isfinite(list(weather.values())).all(axis=(0, 1))
        intensity = self.simulate({n: np.nan_to_num(v) for n, v in weather.items()})["intensity"]
        trapezoids = (intensity[:-1] + intensity[1:]) / 2
        return np.where(whole, (trapezoids * lived[1:]).sum(axis=0), np.nan)

    def simulate(self, weather: Weather) -> Weather:
        """Healthy and diseased sites, and intensity, on each day from establishment."""
        wet = (weather["rh_pct"] >= 90) | (weather["rain_mm"] >= 5)
        rate = self.infection * _modifier(weather["tmean_c"], *self.by_temperature) * wet
        healthy, diseased, intensity = np.zeros((3, *rate.shape))
        sites = np.full(rate.shape[1], float(self.sites[0]))
        total = np.zeros((len(rate) + 1, rate.shape[1]))  # of infections before each day
        lifetime = self.latent + self.infectious + 2
        for day in range(len(rate)):
            removed = total[max(day - lifetime, 0)]
            infectious = total[max(day - self.latent - 1, 0)] - removed
            healthy[day], diseased[day] = sites, total[day]
            intensity[day] = (total[day] - removed) / (sites + total[day] - removed)
            new = infectious * rate[day] * _modifier(np.array(day), *self.by_age)
            new *= (sites / (sites + total[day])) ** self.aggregation
            new += day + 1 == self.onset
            total[day + 1] = total[day] + new
            room = 1 - (sites + total[day]) / self.sites[1]
            lost = new + total[max(day - lifetime + 1, 0)] - removed
            sites = np.maximum(sites * (1 + self.growth * room - self.senescence) - lost, 1e-9)
        return {"healthy": healthy, "diseased": diseased, "intensity": intensity}


def _modifier(at: Floats, first: float, step: float, values: Sequence[float]) -> Floats:
    return np.asarray(np.interp(at, first + step * np.arange(len(values)), values, 0, 0))


_epirice = partial(
    Epirice,
    name="epirice",
    measure=Words("Simulated disease"),
    meaning=Words(
        "The number is the disease that a model builds up from this season's weather. It is "
        "not a probability, and assumes that the disease is about."
    ),
    credit=Words(
        "Model: EPIRICE (Savary et al. 2012), the disease that an unprotected crop "
        "would have built up. It is moderate above two thirds of past seasons, and high"
        " above nine tenths."
    ),
    variables=("tmean_c", "rh_pct", "rain_mm"),
    days=RICE_DAYS,
    thresholds=(2 / 3, 0.9),
    seasons=(5, 30),
)
_BLAST_BY_AGE = (1, 1, 1, 0.9, 0.8, 0.7, 0.64, 0.59, 0.53, 0.43, 0.32, 0.22, 0.16, 0.09, 0.03)
LEAF_BLAST = Disease(
    "leaf_blast",
    "rice",
    Words("Leaf blast of rice"),
    short_name=Words("Leaf blast"),
    index=_epirice(
        evidence=Words(
            "Checked on 17 seasons at Palampur in India, where it showed no skill. The weather "
            "there was weekly, so the test was weak."
        ),
        onset=15,
        sites=(600, 30000),
        growth=0.1,
        senescence=0.01,
        infection=1.14,
        latent=5,
        infectious=20,
        aggregation=1,
        by_temperature=(10, 5, (0, 0.5, 1, 0.6, 0.2, 0.05, 0.01, 0)),
        by_age=(0, 5, (*_BLAST_BY_AGE, *[0.02] * 3, *[0.01] * 7)),
    ),
)
SHEATH_BLIGHT = Disease(
    "sheath_blight",
    "rice",
    Words("Sheath blight of rice"),
    short_name=Words("Sheath blight"),
    index=_epirice(
        evidence=UNCHECKED,
        onset=30,
        sites=(25, 800),
        growth=0.2,
        senescence=0.005,
        infection=0.46,
        latent=3,
        infectious=120,
        aggregation=2.8,
        by_temperature=(12, 4, (0, 0.42, 0.94, 0.94, 1, 0.85, 0.64, 0)),
        by_age=(0, 10, (*[0.84] * 7, 0.88, 0.88, 1, 1, 1, 1)),
    ),
)
