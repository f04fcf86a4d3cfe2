"""Frogeye leaf spot of soybean, which follows a month of hot and humid days."""

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats
from forecast.diseases.crop_risk_tool import WEATHER_RISK, WEATHER_RISK_MEANING
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import UNCHECKED, Words
from forecast.weather.hours import HourlyRule, Hours


def _damp_hours(hours: Hours) -> Floats:
    """The hours at 80% or more that are stamped from 00:00 to 23:00."""
    return hours.by_stamp().count(hours["rh_pct"] >= 80)


class Frogeye(IndexModel):
    """The Crop Risk Tool's regression, which it credits to Smith and Webster."""

    def value(self, window: Window) -> Floats:
        heat, damp = window.mean("tmax_c", 30), window.mean("damp_hours", 30)
        return np.asarray(expit(-5.92485 + 0.12208 * heat + 0.17326 * damp))


FROGEYE = Disease(
    "frogeye",
    "soybean",
    Words("Frogeye leaf spot of soybean"),
    short_name=Words("Frogeye leaf spot"),
    hourly=(HourlyRule("damp_hours", ("rh_pct",), _damp_hours),),
    index=Frogeye(
        name="frogeye-cpn",
        measure=WEATHER_RISK,
        meaning=WEATHER_RISK_MEANING,
        credit=Words(
            "Model: the Crop Protection Network's Crop Risk Tool, from R1 to R5. Risk is "
            "moderate from 40% and high from 50%."
        ),
        evidence=UNCHECKED,
        variables=("tmax_c", "damp_hours"),
        days=30,
        thresholds=(0.40, 0.50),
        stages=("r1", "r5"),
        output="probability",
    ),
)
