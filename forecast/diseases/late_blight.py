"""Late blight of potato, followed by Wallin's severity values as the Crop Risk Tool counts them."""

import numpy as np

from forecast.arrays import Floats
from forecast.crops.crop import Season
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import Words
from forecast.fields import LAST_SPRAY
from forecast.weather.hours import HourlyRule, Hours

_COLDEST_C = 7.2
_HOURS_TO_EXCEED = {11.6: (15, 18, 21), 15.0: (12, 15, 18, 21), 26.6: (9, 12, 15, 18)}
"""By the highest temperature [°C] at which they hold."""

_WORST_DAY, _SEASON_LIMIT = 4, 30


def _severity_value(hours: Hours) -> Floats:
    """From 0 to 4, by the day's hours at 90% or more, and their temperature up to 19:00."""
    humid = hours["rh_pct"] >= 90
    duration = hours.by_stamp().count(humid)
    warmth = hours.until(19).mean("tmean_c", where=humid).round(6)
    bands = [(warmth >= _COLDEST_C) & (warmth <= highest) for highest in _HOURS_TO_EXCEED]
    values = [np.digitize(duration - 1e-6, limits) for limits in _HOURS_TO_EXCEED.values()]
    return np.where(np.isnan(duration), np.nan, np.select(bands, values, 0))


class Wallin(IndexModel):
    """The sum of the last 14 days' values. Starting it again after a spray is our own rule."""

    def first_day(self, season: Season, start: int, last: int) -> int:
        return min(start, last - self.days + 1)

    def value(self, window: Window) -> Floats:
        first = np.fmax(window.start, window.traits[LAST_SPRAY] + 1)
        return np.asarray(window.since("wallin_points", self.days, first).sum(axis=0))

    def score(self, window: Window, value: Floats) -> Floats:
        """Risk is at least moderate once the season's sum reaches 30, and never high before.

        Where the season has gaps, each counts as the worst of days. If that alone would call for
        scouting, there is no class.
        """
        moderate, high = self.thresholds
        season = _this_season(window)
        at_least = np.nansum(season, axis=0).round(4)
        at_most = at_least + _WORST_DAY * np.isnan(season).sum(axis=0)
        established = at_most >= _SEASON_LIMIT
        score = np.where(established, np.maximum(value, moderate), np.minimum(value, high - 1))
        unknown = established & (at_least < _SEASON_LIMIT) & (value.round(4) < moderate)
        return np.where(unknown, np.nan, score)

    def details(self, window: Window) -> dict[str, Floats]:
        return {
            "severity_value_yesterday": window.last("wallin_points", 1)[0],
            "severity_values_this_season": _this_season(window).sum(axis=0),
        }


def _this_season(window: Window) -> Floats:
    return window.since("wallin_points", len(window.days), window.start)


LATE_BLIGHT = Disease(
    "late_blight",
    "potato",
    Words(en="Late blight of potato", pt="Requeima da batata", zh="马铃薯晚疫病"),
    hourly=(HourlyRule("wallin_points", ("tmean_c", "rh_pct"), _severity_value),),
    index=Wallin(
        name="wallin",
        measure=Words(en="Severity values", pt="Valores de severidade", zh="严重度值"),
        meaning=Words(
            en="The number adds up the last 14 days, each scored from 0 to 4 by its mild, humid "
            "hours. It measures weather, and assumes that the disease is about.",
            pt="O número soma os últimos 14 dias, cada um com nota de 0 a 4 pelas suas horas "
            "amenas e úmidas. Mede o tempo e supõe que a doença esteja presente.",
            zh="该数值是近14天的累计值，每天按温和潮湿的小时数计0至4分。"
            "它衡量的是天气，并假定已有病原。",
        ),
        credit=Words(
            en="Model: Wallin's severity values, as the Crop Risk Tool counts them from emergence. "
            "Risk is moderate from 3 in 14 days or 30 in the season, and high from 14 in 14 days "
            "with 30 in the season.",
            pt="Modelo: valores de severidade de Wallin, contados desde a emergência como na Crop "
            "Risk Tool. O risco é moderado a partir de 3 em 14 dias ou 30 na safra, e alto a "
            "partir de 14 em 14 dias com 30 na safra.",
            zh="模型：Wallin严重度值，按Crop Risk Tool的方法自出苗起累计。"
            "14天内达到3或全季达到30为中等；14天内达到14且全季达到30为高。",
        ),
        variables=("wallin_points",),
        days=14,
        thresholds=(3, 14),
        stages=("emergence", "maturity"),
        traits=(LAST_SPRAY,),
    ),
)
