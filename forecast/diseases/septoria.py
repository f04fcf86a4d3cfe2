"""Septoria leaf blotch of wheat, followed by the season's rain and by its runs of humid hours."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats, mean_of_known
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Months, Window
from forecast.diseases.words import UNCHECKED, Words
from forecast.fields import LAST_SPRAY
from forecast.weather.hours import WET_MINUTES, HourlyRule, Hours, looks_wet

_PROTECTED_DAYS = 10


def _longest_humid_run(hours: Hours, *, within_the_day: bool = False) -> Floats:
    """An hour is humid at 85% or more, with 0.2 mm of rain, or with 30 wet minutes."""
    humid = looks_wet(hours) | (hours.per_hour("wet_minutes", amount=True) >= WET_MINUTES)
    return hours.longest_run(humid, within_the_day=within_the_day)


class HumidityModel(IndexModel):
    """The humidity model of Aarhus University and SEGES, as VIPS runs it.

    Hours count from stage 32, and not in the ten days from a spray. Keeping a run in view for
    three days is our own rule, so that a reader who misses one bulletin does not miss the run.
    """

    def value(self, window: Window) -> Floats:
        first = np.fmax(window.start, window.traits[LAST_SPRAY] + _PROTECTED_DAYS)
        days_counted = window.days[-self.days :, None] - first + 1
        runs = np.minimum(window.since("humid_run_h", self.days, first), 24 * days_counted.clip(0))
        # On the first day that counts, the hours of the evening before do not.
        runs = np.where(days_counted == 1, window.last("same_day_run_h", self.days), runs)
        return np.asarray(runs.max(axis=0))


AUTUMN = Months("autumn_c", "tmean_c", first=10, length=2, on_the_crop=True)
_LEAST_KNOWN = 0.8  # of the days of rain


@dataclass(frozen=True, kw_only=True)
class SeasonRisk(IndexModel):
    """Our own logistic regression, fitted to the regions and seasons of the English survey.

    Rain splashes spores up to the last leaves, and a warm autumn lets the fungus settle in the
    seedlings. It gives the share of those regions in which Septoria covered 5% of the second leaf.

    Attributes
    ----------
    intercept, per_root_mm, per_degree
        Of the log odds: for the mean square root of each day's rain, and the autumn's temperature.
    autumns
        The coldest, the mean and the warmest of the survey's [°C]. One beyond them counts as the
        nearest. The mean serves where the autumn is unknown, or the wheat was not yet sown.
    """

    intercept: float
    per_root_mm: float
    per_degree: float
    autumns: tuple[float, float, float]

    def value(self, window: Window) -> Floats:
        coldest, usual, warmest = self.autumns
        autumn = np.nan_to_num(window.traits[AUTUMN.name], nan=usual).clip(coldest, warmest)
        log_odds = self.intercept + self.per_root_mm * self._root_rain(window)
        return np.asarray(expit(log_odds + self.per_degree * autumn))

    def details(self, window: Window) -> dict[str, Floats]:
        return {"root_rain": self._root_rain(window), AUTUMN.name: window.traits[AUTUMN.name]}

    def _root_rain(self, window: Window) -> Floats:
        """A missing day counts as the mean of the others, and never as dry."""
        rain = window.last("rain_mm", self.days)
        enough = np.isfinite(rain).mean(axis=0) >= _LEAST_KNOWN
        return np.where(enough, mean_of_known(np.sqrt(rain)), np.nan)


HUMIDITY_MODEL = HumidityModel(
    name="septoria-humidity",
    measure=Words("Humid hours in a row"),
    meaning=Words(
        "The number is the longest run of humid hours in the last three days. It measures "
        "weather, and assumes that the disease is about."
    ),
    credit=Words(
        "Model: the humidity model of Aarhus University and SEGES, from stage 32 to 75. "
        "Risk is high from 20 hours. They do not count in the ten days from a spray."
    ),
    evidence=UNCHECKED,
    variables=("humid_run_h", "same_day_run_h"),
    days=3,
    thresholds=(20, 20),
    stages=("gs32", "gs75"),
    traits=(LAST_SPRAY,),
    ahead=3,
)
SEASON_RISK = SeasonRisk(
    name="septoria-season",
    measure=Words("Season's risk"),
    meaning=Words(
        "The number says how far the last seven weeks' rain and the autumn's warmth favour the "
        "disease, from 0 to 100%. It ranks seasons, and is not one field's chance."
    ),
    credit=Words(
        "Model: phytocast's own, fitted to Defra and ADAS's survey of English winter wheat. "
        "Risk is moderate from 40% and high from 60%. Where there are hours, 20 humid ones in a "
        "row mark an infection period (Aarhus University and SEGES)."
    ),
    evidence=Words(
        "Checked on 26 English seasons, each held out: on 20 May it ranked a region with much "
        "Septoria above one with little 77 times in 100, where a coin manages 50."
    ),
    variables=("rain_mm",),
    days=49,
    months=(AUTUMN,),
    intercept=-9.142,
    per_root_mm=4.06,
    per_degree=0.495,
    autumns=(5.0, 9.2, 12.3),
    thresholds=(0.4, 0.6),
    stages=("gs32", "gs75"),
    days_early=20,
    output="probability",
    traits=(LAST_SPRAY,),
    ahead=0,
    cover_days=_PROTECTED_DAYS - 1,
    timing=HUMIDITY_MODEL,
)
"""``python -m benchmarks.disease_evidence england`` refits its figures."""

_NEEDS = ("rh_pct", "rain_mm")
SEPTORIA = Disease(
    "septoria",
    "wheat",
    Words("Septoria of wheat"),
    short_name=Words("Septoria"),
    hourly=(
        HourlyRule("humid_run_h", _NEEDS, _longest_humid_run),
        HourlyRule("same_day_run_h", _NEEDS, partial(_longest_humid_run, within_the_day=True)),
    ),
    index=SEASON_RISK,
    other_indices=(HUMIDITY_MODEL,),
)
