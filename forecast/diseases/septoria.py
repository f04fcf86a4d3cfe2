"""Septoria leaf blotch of wheat, followed by its runs of humid hours."""

from functools import partial

import numpy as np

from forecast.arrays import Floats
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import Words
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


_NEEDS = ("rh_pct", "rain_mm")
SEPTORIA = Disease(
    "septoria",
    "wheat",
    Words(en="Septoria of wheat", pt="Septoriose do trigo", zh="小麦壳针孢叶枯病"),
    hourly=(
        HourlyRule("humid_run_h", _NEEDS, _longest_humid_run),
        HourlyRule("same_day_run_h", _NEEDS, partial(_longest_humid_run, within_the_day=True)),
    ),
    index=HumidityModel(
        name="septoria-humidity",
        measure=Words(en="Humid hours in a row", pt="Horas úmidas seguidas", zh="连续潮湿小时数"),
        meaning=Words(
            en="The number is the longest run of humid hours in the last three days. It measures "
            "weather, and assumes that the disease is about.",
            pt="O número é a maior sequência de horas úmidas nos últimos três dias. Mede o tempo "
            "e supõe que a doença esteja presente.",
            zh="该数值是近三天内最长的连续潮湿小时数。它衡量的是天气，并假定已有病原。",
        ),
        credit=Words(
            en="Model: the humidity model of Aarhus University and SEGES, from stage 32 to 75. "
            "Risk is high from 20 hours. They do not count in the ten days from a spray.",
            pt="Modelo: modelo de umidade da Universidade de Aarhus e da SEGES, do estádio 32 ao "
            "75. O risco é alto a partir de 20 horas. Elas não contam nos dez dias após uma "
            "aplicação.",
            zh="模型：奥胡斯大学与SEGES的湿度模型，适用于生育期32至75。"
            "达到20小时为高。施药后十天内不计。",
        ),
        variables=("humid_run_h", "same_day_run_h"),
        days=3,
        thresholds=(20, 20),
        stages=("gs32", "gs75"),
        traits=(LAST_SPRAY,),
        ahead=3,
    ),
)
