"""What the models of the Crop Protection Network's Crop Risk Tool share.

Their equations are those of github.com/bzbradford/cpn-crop-risk-tool, at commit 61a2caee.
"""

import numpy as np

from forecast.arrays import Floats
from forecast.diseases.index import Window
from forecast.diseases.words import Words

SPORES = Words(en="Chance of spores", pt="Chance de esporos", zh="孢子出现概率")
WEATHER_RISK = Words(en="Weather risk", pt="Risco pelo tempo", zh="天气风险值")
WEATHER_RISK_MEANING = Words(
    en="The number says how far the last 30 days' weather favours the disease, from 0 to 100%. "
    "It is not the chance of an epidemic.",
    pt="O número diz quanto o tempo dos últimos 30 dias favorece a doença, de 0 a 100%. Não é a "
    "chance de uma epidemia.",
    zh="该数值表示近30天天气对病害的有利程度（0至100%），不是病害流行的概率。",
)


def cold_factor(window: Window) -> Floats:
    """From 1 down to 0, as the mean minimum of 21 days falls from 10 °C to freezing."""
    return np.clip(window.mean("tmin_c", 21) / 10, 0, 1)
