"""What the models of the Crop Protection Network's Crop Risk Tool share.

Their equations are those of github.com/bzbradford/cpn-crop-risk-tool, at commit 61a2caee.
"""

import numpy as np

from forecast.arrays import Floats
from forecast.diseases.index import Window
from forecast.diseases.words import Words

SPORES = Words("Chance of spores")
WEATHER_RISK = Words("Weather risk")
WEATHER_RISK_MEANING = Words(
    "The number says how far the last 30 days' weather favours the disease, from 0 to 100%. "
    "It is not the chance of an epidemic."
)


def cold_factor(window: Window) -> Floats:
    """From 1 down to 0, as the mean minimum of 21 days falls from 10 °C to freezing."""
    return np.clip(window.mean("tmin_c", 21) / 10, 0, 1)
