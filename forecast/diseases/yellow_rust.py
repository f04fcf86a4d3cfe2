"""Yellow rust of wheat, followed by its hours of cool dew."""

import numpy as np
import pandas as pd

from forecast.arrays import Floats
from forecast.crops.crop import Season
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import Words
from forecast.weather.hours import HourlyRule, Hours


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

    def period(self, season: Season) -> tuple[int, int]:
        flowering, spread = season.expected_flowering, season.crop.spread
        return max(flowering - 70 - spread, season.first + 10), flowering + 14 + spread

    def value(self, window: Window) -> Floats:
        return np.asarray(window.last("rust_hours", self.days).sum(axis=0))


YELLOW_RUST = Disease(
    "yellow_rust",
    "wheat",
    Words(
        en="Yellow rust of wheat",
        pt="Ferrugem amarela do trigo",
        zh="小麦条锈病",
    ),
    hourly=(HourlyRule("rust_hours", ("tmean_c", "rh_pct", "rain_mm"), _cool_dew),),
    index=RustHours(
        name="rust-hours",
        measure=Words(en="Hours of cool dew", pt="Horas de orvalho frio", zh="低温结露小时数"),
        meaning=Words(
            en="The number counts the hours of cool dew in the last ten days. It measures weather, "
            "and assumes that the disease is about.",
            pt="O número conta as horas de orvalho frio nos últimos dez dias. Mede o tempo e "
            "supõe que a doença esteja presente.",
            zh="该数值是近十天低温结露的小时数。它衡量的是天气，并假定已有病原。",
        ),
        credit=Words(
            en="Model: hours of cool dew in ten days (El Jarroudi et al. 2017). The index is "
            "moderate from 6 and high from 12.",
            pt="Modelo: horas de orvalho frio em dez dias (El Jarroudi et al. 2017). O índice "
            "é moderado a partir de 6 e alto a partir de 12.",
            zh="模型：十天内低温结露的小时数（El Jarroudi等，2017）。指数达到6为中等，达到12为高。",
        ),
        variables=("rust_hours",),
        days=10,
        thresholds=(6, 12),
        ahead=3,
    ),
)
