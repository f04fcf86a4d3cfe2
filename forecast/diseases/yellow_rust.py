"""Yellow rust of wheat, followed by the winter's mildness or by its hours of cool dew."""

import numpy as np
import pandas as pd

from forecast.arrays import Floats
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Months, Window
from forecast.diseases.words import Words
from forecast.fields import LAST_SPRAY, RESISTANCE, resistance_score
from forecast.weather.hours import HourlyRule, Hours

WINTER = Months("winter_c", "tmean_c", first=12, length=3)
_STAGES, _DAYS_EARLY = ("gs32", "gs75"), 25
_PER_CLASS = 0.09  # of resistance: one place among eleven winters, by judgement


class MildWinter(IndexModel):
    """The winter's mean temperature, against the place's own last ten.

    The fungus winters in living leaves, which frost kills. In the English survey, a winter that was
    mild for its place told more than its warmth did. The survey has no varieties.
    """

    def value(self, window: Window) -> Floats:
        return np.asarray(window.traits[WINTER.name])

    def score_of_rank(self, window: Window, rank: Floats, seasons: Floats) -> Floats:
        """Hazen's plotting position, so that the mildest of a few winters is never high."""
        position = (rank * seasons + 0.5) / (seasons + 1)
        classes_above = window.traits[RESISTANCE] - resistance_score("S")
        return np.asarray(position - _PER_CLASS * classes_above)


def _cool_dew(hours: Hours) -> Floats:
    """Spells of four hours or more that are cool, near saturation and rainless, even across
    midnight. El Jarroudi et al. (2017), doi:10.1094/PDIS-12-16-1766-RE."""
    fit = hours["tmean_c"].between(4, 16, inclusive="neither") & (hours["rh_pct"] > 92)
    fit &= hours["rain_mm"] <= 0.1 * hours["span"].clip(lower=1) + 1e-9
    step = hours["time"].diff() / pd.Timedelta(hours=1)
    spell = (~fit | ~step.between(0, 1.5 * hours["span"], inclusive="right")).cumsum()
    return hours.count(fit & ((fit * hours["span"]).groupby(spell).transform("sum") >= 4 - 1e-6))


class RustHours(IndexModel):
    """The hours in ten days that favour yellow rust, assuming that spores are about.

    El Jarroudi et al. (2017) saw epidemics from 5% of them, or 12 hours. Moderate, at half of
    that, is our own class.
    """

    def value(self, window: Window) -> Floats:
        return np.asarray(window.last("rust_hours", self.days).sum(axis=0))


RUST_HOURS = RustHours(
    name="rust-hours",
    measure=Words("Hours of cool dew"),
    meaning=Words(
        "The number counts the hours of cool dew in the last ten days. It measures weather, "
        "and assumes that the disease is about."
    ),
    credit=Words(
        "Model: hours of cool dew in ten days (El Jarroudi et al. 2017). The index is "
        "moderate from 6 and high from 12."
    ),
    evidence=Words(
        "We have never checked this model against disease in the field. In damp climates "
        "it calls for scouting on nearly every day."
    ),
    variables=("rust_hours",),
    days=10,
    thresholds=(6, 12),
    stages=_STAGES,
    days_early=_DAYS_EARLY,
    ahead=3,
)
YELLOW_RUST = Disease(
    "yellow_rust",
    "wheat",
    Words("Yellow rust of wheat"),
    short_name=Words("Yellow rust"),
    hourly=(HourlyRule("rust_hours", ("tmean_c", "rh_pct", "rain_mm"), _cool_dew),),
    index=MildWinter(
        name="mild-winter",
        measure=Words("Winter's mean temperature"),
        meaning=Words(
            "The number is the winter's mean temperature in °C. More rust survives a winter "
            "that is mild for the place, but new races and susceptible varieties matter more."
        ),
        credit=Words(
            "Model: phytocast's own. For a susceptible variety, risk is moderate after a winter "
            "milder than eight of the last ten, and high after one milder than all. Each class of "
            "resistance needs one winter more."
        ),
        evidence=Words(
            "Checked on 33 English seasons: it ranked a region with much yellow rust above one "
            "with little 65 times in 100. That is not clearly better than a coin's 50."
        ),
        variables=(),
        days=1,
        months=(WINTER,),
        seasons=(2, 10),
        thresholds=(0.75, 0.9),
        stages=_STAGES,
        days_early=_DAYS_EARLY,
        traits=(RESISTANCE, LAST_SPRAY),
        ahead=0,
        cover_days=14,
    ),
    other_indices=(RUST_HOURS,),
)
