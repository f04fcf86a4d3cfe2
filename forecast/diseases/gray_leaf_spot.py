"""Gray leaf spot of maize, which follows a month of high dew points."""

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats
from forecast.diseases.crop_risk_tool import WEATHER_RISK, WEATHER_RISK_MEANING
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import UNCHECKED, Words
from forecast.weather.hours import HourlyRule, Hours


def _lowest_dew_point(hours: Hours) -> Floats:
    return hours.by_stamp().lowest(hours["dew_point_c"])


class GrayLeafSpot(IndexModel):
    """The Crop Risk Tool's regression, which it credits to Smith and Webster."""

    def value(self, window: Window) -> Floats:
        nights, dew_point = window.mean("tmin_c", 21), window.mean("dew_point_min_c", 30)
        return np.asarray(expit(-2.9467 - 0.03729 * nights + 0.6534 * dew_point))


GRAY_LEAF_SPOT = Disease(
    "gray_leaf_spot",
    "maize",
    Words("Gray leaf spot of maize"),
    short_name=Words("Gray leaf spot"),
    hourly=(HourlyRule("dew_point_min_c", ("dew_point_c",), _lowest_dew_point),),
    index=GrayLeafSpot(
        name="gray-leaf-spot-cpn",
        measure=WEATHER_RISK,
        meaning=WEATHER_RISK_MEANING,
        credit=Words(
            "Model: the Crop Protection Network's Crop Risk Tool, from V10 to R3. Risk is "
            "moderate from 40% and high from 60%."
        ),
        evidence=UNCHECKED,
        variables=("tmin_c", "dew_point_min_c"),
        days=30,
        thresholds=(0.40, 0.60),
        stages=("v10", "r3"),
        output="probability",
    ),
)
