"""Late blight of potato, followed by the modified Irish Rules or by Wallin's severity values."""

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats
from forecast.crops.crop import Season
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import Words
from forecast.fields import LAST_SPRAY
from forecast.weather.hours import MOST_MISSING_HOURS, HourlyRule, Hours
from forecast.weather.variables import LONGEST_RUN_HOURS

_SPORULATION_H, _DELAY_H, _WET_WITHIN_H, _LONGEST_BREAK_H = 10, 4, 3, 4
_FORECAST_MARGIN_H = 2
_ROUNDS_TO_AN_HOUR = 0.5  # between stations, and in a forecast, hours come in fractions


def _longest_spell(hours: Hours) -> Floats:
    """Each day's longest spell of favourable hours, by Cucak et al. (2019),
    doi:10.3390/agronomy9090515.

    An hour is favourable at 12 °C and 88% humidity or more. The tenth in a row is the first
    effective blight hour or, if the leaves are dry by then, the fourteenth. Up to that hour a spell
    counts as nine at most. From it on, breaks of up to four hours do not end the spell.

    The whole spell is kept, and not only its effective hours, because a near miss tells the
    kriging and the forecast's calibration more than a zero would.
    """
    readings = _on_one_clock(hours)
    wet_at = readings["clock"][(readings["rain_mm"] >= 0.1 - 1e-6) | (readings["rh_pct"] >= 90)]
    favourable = readings[(readings["tmean_c"] >= 12) & (readings["rh_pct"] >= 88)]
    clock, span = favourable["clock"], favourable["span"]

    # An hour or two without readings do not break a run, since a gap is no sign of drying.
    pause = (clock.diff() - span).fillna(np.inf)
    unbroken = (favourable["number"].diff() == 1) & (pause <= MOST_MISSING_HOURS)
    lasted, run = span + pause.where(unbroken, 0), (~unbroken).cumsum()
    in_a_row = lasted.groupby(run).cumsum().round(6)

    tenth_hour = clock - in_a_row + _SPORULATION_H
    wet_before = np.searchsorted(wet_at, tenth_hour - _WET_WITHIN_H - 1e-6)
    wet = np.searchsorted(wet_at, tenth_hour + _WET_WITHIN_H + 1e-6) > wet_before
    lead_in = _SPORULATION_H - 1 + np.where(wet, 0, _DELAY_H)

    spell = (pause > _LONGEST_BREAK_H + 1e-6).cumsum()
    infecting = (in_a_row >= lead_in + 1).groupby(spell).cummax()
    begins = infecting & (infecting.groupby(spell).cumsum() == 1)
    effective = (lasted * infecting).mask(begins, in_a_row - lead_in).groupby(spell).cumsum()
    length = in_a_row.clip(upper=_SPORULATION_H - 1).mask(infecting, _SPORULATION_H - 1 + effective)
    by_reading = length.reindex(range(len(hours.day)), fill_value=0)
    return np.minimum(hours.highest(by_reading), LONGEST_RUN_HOURS)


def _on_one_clock(hours: Hours) -> pd.DataFrame:
    """The readings that count, each with its ``number`` and a ``clock`` [h] that only rises. It
    leaps a day ahead from one series to the next."""
    table = hours.table[["time", "span", "tmean_c", "rh_pct", "rain_mm"]].reset_index(drop=True)
    table = table[table["span"] > 0]
    day, step = hours.day[table.index], table["time"].diff() / pd.Timedelta(hours=1)
    before = np.roll(day, 1)
    same_series = ((day == before) | hours.followed[before]) & (step > 0)
    return table.assign(number=np.arange(len(table)), clock=step.where(same_series, 24).cumsum())


class IrishRules(IndexModel):
    """The effective blight hours of the longest spell that reached into the last two days.

    Any is an infection period. Keeping it in view for a second day is our own rule.
    """

    def value(self, window: Window) -> Floats:
        spell = window.since("blight_run_h", self.days, window.start).max(axis=0)
        return np.asarray(np.maximum(spell - (_SPORULATION_H - 1), 0))

    def infects(self, window: Window) -> Bools:
        """A forecast spell that falls two hours short counts too: a miss can cost the crop."""
        spell = window.since("blight_run_h", 1, window.start)[0]
        return np.asarray(spell.round() >= _SPORULATION_H - _FORECAST_MARGIN_H)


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
    """The sum of the last 14 days' values, as the Crop Risk Tool counts them. Starting it again
    after a spray is our own rule."""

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


WALLIN = Wallin(
    name="wallin",
    measure=Words("Severity values"),
    meaning=Words(
        "The number adds up the last 14 days, each scored from 0 to 4 by its mild, humid "
        "hours. It measures weather, and assumes that the disease is about."
    ),
    credit=Words(
        "Model: Wallin's severity values, as the Crop Risk Tool counts them from emergence. "
        "Risk is moderate from 3 in 14 days or 30 in the season, and high from 14 in 14 days "
        "with 30 in the season."
    ),
    evidence=Words(
        "Checked on nine seasons at Oak Park in Ireland: risk was never high before blight "
        "was seen, so act on moderate risk."
    ),
    variables=("wallin_points",),
    days=14,
    thresholds=(3, 14),
    stages=("emergence", "maturity"),
    traits=(LAST_SPRAY,),
)
LATE_BLIGHT = Disease(
    "late_blight",
    "potato",
    Words("Late blight of potato"),
    short_name=Words("Late blight"),
    hourly=(
        HourlyRule("blight_run_h", ("tmean_c", "rh_pct"), _longest_spell),
        HourlyRule("wallin_points", ("tmean_c", "rh_pct"), _severity_value),
    ),
    index=IrishRules(
        name="irish-rules",
        measure=Words("Blight hours"),
        meaning=Words(
            "The number counts the hours of infection in the last two days' longest spell of "
            "mild, humid weather. It assumes that the disease is about."
        ),
        credit=Words(
            "Model: the modified Irish Rules (Cucak et al. 2019). Risk is high from the tenth "
            "hour in a row at 12 °C and 88% humidity or more. A spray is taken to last 7 days."
        ),
        evidence=Words(
            "Checked on nine seasons at Oak Park in Ireland: risk was high 4 to 14 days before "
            "blight was seen in all nine, and on 22% of earlier days."
        ),
        variables=("blight_run_h",),
        days=2,
        thresholds=(_ROUNDS_TO_AN_HOUR, _ROUNDS_TO_AN_HOUR),
        stages=("emergence", "maturity"),
        traits=(LAST_SPRAY,),
        cover_days=7,
        protects=True,
    ),
    other_indices=(WALLIN,),
)
