"""Tar spot of maize, followed by the chance that its spores are about."""

from scipy.special import expit

from forecast.arrays import Floats
from forecast.diseases.crop_risk_tool import SPORES, cold_factor
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel, Window
from forecast.diseases.words import UNCHECKED, Words
from forecast.weather.hours import HIGHEST_HUMIDITY, HourlyRule, Hours


def _humid_night(hours: Hours) -> Floats:
    """The hours at 90% or more that are stamped from 20:00 yesterday to 06:00 today."""
    return hours.until(6, lasting=11).count(hours["rh_pct"] >= 90)


class TarSpot(IndexModel):
    """The mean of two regressions by Webster et al. (2023), doi:10.1038/s41598-023-44338-6."""

    def value(self, window: Window) -> Floats:
        warmth = window.mean("tmean_c", 30)
        by_humidity = 32.06987 - 0.89471 * warmth - 0.14373 * window.mean("rh_max_pct", 30)
        by_nights = 20.35950 - 0.91093 * warmth - 0.29240 * window.mean("humid_night_hours", 14)
        chance: Floats = (expit(by_humidity) + expit(by_nights)) / 2
        return chance * cold_factor(window)


TAR_SPOT = Disease(
    "tar_spot",
    "maize",
    Words("Tar spot of maize"),
    short_name=Words("Tar spot"),
    hourly=(HIGHEST_HUMIDITY, HourlyRule("humid_night_hours", ("rh_pct",), _humid_night)),
    index=TarSpot(
        name="tar-spot-webster",
        measure=SPORES,
        meaning=Words(
            "The number is the chance that spores are about. It is not the chance of disease."
        ),
        credit=Words(
            "Model: Webster et al. (2023), as the Crop Risk Tool runs it, from V10 to R3. Risk "
            "is moderate from 20% and high from 35%."
        ),
        evidence=UNCHECKED,
        variables=("tmean_c", "tmin_c", "rh_max_pct", "humid_night_hours"),
        days=30,
        thresholds=(0.20, 0.35),
        stages=("v10", "r3"),
        output="probability",
    ),
)
