"""White mold of soybean, followed by the chance that its fungus is releasing spores."""

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats
from forecast.diseases.crop_risk_tool import SPORES, cold_factor
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import UNCHECKED, Words
from forecast.fields import IRRIGATED, ROW_SPACING
from forecast.weather.hours import HIGHEST_HUMIDITY, HIGHEST_WIND

_WIDE_ROWS_CM = 57  # half way between the model's two spacings, of 15 and 30 inches
_IRRIGATED_THRESHOLDS = (0.005, 0.10)


class WhiteMold(IndexModel):
    """The chance of apothecia, after Willbur et al. (2018), doi:10.1094/PDIS-04-17-0504-RE.

    Dry land takes the mean of three regressions. Irrigated land has its own, which needs no wind.
    """

    def value(self, window: Window) -> Floats:
        heat, humidity = window.mean("tmax_c", 30), window.mean("rh_max_pct", 30)
        wind = window.mean("wind_max_ms", 30)
        regressions = [
            16.65 - 0.47 * heat - 1.01 * wind,
            17.19 - 0.68 * heat,
            8.2 - 0.86 * heat + 0.1 * humidity - 0.75 * wind,
        ]
        dry = expit(regressions).mean(axis=0) * cold_factor(window)
        wide_rows = window.traits[ROW_SPACING] >= _WIDE_ROWS_CM
        irrigated = expit(-52.65 - 2.38 * wide_rows + 0.65 * heat + 0.38 * humidity)
        return np.asarray(np.where(window.traits[IRRIGATED], irrigated, dry))

    def score(self, window: Window, value: Floats) -> Floats:
        """Irrigated land has lower limits, so its chances are stretched to fit dry land's."""
        stretched = np.interp(value, [0, *_IRRIGATED_THRESHOLDS, 1], [0, *self.thresholds, 1])
        return np.where(window.traits[IRRIGATED], stretched, value)


WHITE_MOLD = Disease(
    "white_mold",
    "soybean",
    Words("White mold of soybean"),
    short_name=Words("White mold"),
    hourly=(HIGHEST_HUMIDITY, HIGHEST_WIND),
    index=WhiteMold(
        name="white-mold-willbur",
        measure=SPORES,
        meaning=Words(
            "The number is the chance that the fungus is releasing spores, in fields that have "
            "it. It is not the chance of disease."
        ),
        credit=Words(
            "Model: Willbur et al. (2018), as the Crop Risk Tool runs it, from R1 to R3. On dry "
            "land, risk is moderate from 20% and high from 35%; under irrigation, from 0.5% and "
            "10%."
        ),
        evidence=UNCHECKED,
        variables=("tmax_c", "tmin_c", "rh_max_pct", "wind_max_ms"),
        days=30,
        thresholds=(0.20, 0.35),
        stages=("r1", "r3"),
        output="probability",
        traits=(IRRIGATED, ROW_SPACING),
    ),
)
