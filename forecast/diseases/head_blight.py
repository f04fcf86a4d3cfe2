"""Fusarium head blight of wheat. Each model gives the chance of a field index of 10% or more."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats
from forecast.diseases.disease import Disease
from forecast.diseases.economics import Spray
from forecast.diseases.factors import Factor
from forecast.diseases.model import Published, Severity, WrongNos
from forecast.diseases.shipped import Shipped, Trials
from forecast.diseases.words import Words


class UsHumidity(Published):
    """Coefficients and classes are those of the Crop Protection Network's Crop Risk Tool, which
    credits Shah, Paul, De Wolf and Madden. It has no resistant class: R counts as MR."""

    def probability(
        self, values: Floats, resistance: Floats, surroundings: Floats | None = None
    ) -> Floats:
        variety = np.interp(resistance, [0, 1, 2, 3], [0, -0.82795556, -1.4812696, -1.8484537])
        return np.asarray(expit(-3.6432643 + variety + 0.051459669 * values[:, 0]))


class BrazilStack(Published):
    """Carvalho and Del Ponte (2026), doi:10.1111/ppa.70173, with the coefficients and classes of
    Del Ponte's application. Every input lies after the start of flowering."""

    def members(self, values: Floats) -> Floats:
        tmin, humidity, dew_point, daily_rain = values.T
        h1, h2 = _spline(humidity, [64.64567, 74.33071, 80.35433, 87.40157])
        (d1,) = _spline(dew_point, [10.22943, 14.02429, 17.11])
        first = -2.8781874 + 0.53883988 * tmin - 0.07932981 * humidity
        first += 0.34703191 * h1 - 1.21812658 * h2
        second = 5.740245274 - 0.117068699 * humidity + 0.482242121 * h1 - 2.02021624 * h2
        second += -0.006828326 * dew_point + 0.532288414 * d1
        third = -8.4571786 + 0.57942204 * tmin + 0.01700918 * 5 * daily_rain
        return np.asarray(expit(np.column_stack([first, second, third])))

    def probability(
        self, values: Floats, resistance: Floats, surroundings: Floats | None = None
    ) -> Floats:
        return np.asarray(
            expit(-2.8931398 + self.members(values) @ [0.8888407, 2.741116, 2.3117934])
        )

    def may_have_seen(self, lat: Floats, lon: Floats, year: Floats) -> bool:
        return bool(((abs(lat + 28) < 6) & (abs(lon + 53) < 5) & (year <= 2024)).any())


def _spline(x: Floats, knots: Sequence[float]) -> list[Floats]:
    """The non-linear terms of a restricted cubic spline."""
    *inner, before, last = knots

    def cube(knot: float) -> Floats:
        return np.asarray(np.maximum(x - knot, 0) ** 3)

    return [
        (cube(t) + (cube(last) * (before - t) - cube(before) * (last - t)) / (last - before))
        / (last - knots[0]) ** 2
        for t in inner
    ]


US_HUMIDITY = UsHumidity(
    "us-humidity",
    Words(
        "Model: the published US humidity model (us-humidity), for a head blight index "
        "of 10% or more. It was not fitted to local surveys and is untested here."
    ),
    factors=(Factor("rh", "flowering", -13, 0),),
    thresholds=(0.24, 0.32),
    uses_resistance=True,
)
BRAZIL_STACK = BrazilStack(
    "brazil-stack",
    Words(
        "Model: the published Brazilian model (brazil-stack; Carvalho and Del Ponte "
        "2026), for a head blight index of 10% or more. It reads only weather after "
        "flowering begins, and is untested here."
    ),
    factors=(
        Factor("tmin", "flowering", 2, 10),
        Factor("rh", "flowering", 5, 10),
        Factor("dew", "flowering", 4, 10),
        Factor("rain", "flowering", 6, 10),
    ),
    thresholds=(0.30, 0.60),
    uses_resistance=False,
)


def _credit(trials: str) -> Words:
    """Given the ``trials`` that a fit learnt from."""
    return Words(
        "Model: phytocast's own (us-brazil), of the variety and the humidity, temperature and "
        f"rain around flowering, for a head blight index of 10% or more. It was fitted to "
        f"{trials}, and tested in another country, but not here."
    )


_US_PLOTS = Trials(lat=(24, 50), lon=(-125, -66), last_year=2015)
"""753 plots in 29 seasons, from Shah, De Wolf, Paul and Madden (doi:10.1094/PHYTO-10-22-0380-R)."""
_BRAZILIAN_TRIALS = Trials(lat=(-34, -22), lon=(-58, -48), last_year=2024)
"""125 trials in 20 seasons, from Carvalho and Del Ponte (2026, doi:10.1111/ppa.70173)."""

_LIMITS = (-0.4, -2.0)
"""What the log odds lose for each degree of cool weather, and each unit of drought. The trials have
too little of either to fit these, so they are set by judgement: see docs/methods.md."""

_FROM_THE_US = Shipped(
    name="us-brazil",
    credit=_credit("753 US plots"),
    factors=tuple(Factor(measure, "flowering", -5, 10) for measure in ("rh", "cool", "drought")),
    uses_resistance=True,
    evidence=Words(
        "Checked on 878 trials in the US and Brazil, each with a fit to the other country: it "
        "ranked a plot with an epidemic above one without 72 and 77 times in 100, where a coin "
        "manages 50."
    ),
    intercept=-9.85208,
    slopes=(0.13591, *_LIMITS, -0.57249),
    thresholds=(0.15, 0.5),
    low=(54.5, 0, 0),
    typical=(70.39, 0.18, 0),
    high=(86.8, 4, 0),
    wrong_nos=WrongNos(
        spared=(46, 130, 200, 274, 349, 410, 471, 548, 614, 658),
        epidemics=(2, 11, 18, 35, 44, 55, 74, 99, 124, 141),
        here=False,
    ),
    trials=(_US_PLOTS,),
    rotation=(0.567, -0.329),
    severity=Severity(
        (2.0, 27.3),
        (0.0, 0.0, 0.0, 0.0, 0.2, 0.7, 1.4, 2.7, 4.1, 6.5, 10.0),
        (10.0, 11.6, 14.0, 16.1, 19.2, 22.1, 24.7, 30.4, 40.4, 50.0, 86.2),
    ),
)
_FROM_BRAZIL = replace(
    _FROM_THE_US,
    credit=_credit("125 Brazilian trials"),
    intercept=-9.11597,
    slopes=(0.13751, *_LIMITS, -0.92254),
    low=(55.5, 0, 0),
    typical=(77.36, 0.38, 0.02),
    high=(90.6, 3.8, 0.5),
    trials=(_BRAZILIAN_TRIALS,),
    rotation=(0.0, 0.0),  # only the US plots record the previous crop
    severity=Severity(
        (4.3, 28.8),
        (0.0, 0.4, 0.8, 1.4, 2.4, 4.5, 5.7, 6.6, 7.5, 8.8, 9.3),
        (10.0, 11.0, 12.6, 15.5, 18.1, 19.6, 24.4, 31.9, 45.7, 57.0, 92.2),
    ),
)
US_BRAZIL = replace(
    _FROM_THE_US,
    credit=_credit("878 trials in the US and Brazil"),
    intercept=-10.12228,
    slopes=(0.14016, *_LIMITS, -0.58035),
    typical=(71.38, 0.21, 0),
    high=(90.6, 4, 0.5),
    trials=(_US_PLOTS, _BRAZILIAN_TRIALS),
    parts=(_FROM_THE_US, _FROM_BRAZIL),
    severity=Severity(
        (2.3, 27.6),
        (0.0, 0.0, 0.0, 0.0, 0.4, 1.0, 1.8, 3.1, 4.9, 7.2, 10.0),
        (10.0, 11.4, 13.6, 16.0, 18.8, 21.9, 24.7, 30.6, 41.2, 50.7, 92.2),
    ),
)
"""``python -m benchmarks.shipped_model`` refits every other figure of the three."""

SPRAY = Spray(200, control=0.55, loss_kg_ha_per_point=46, amounts=(4.3, 28.8), assumed=True)
"""Brazilian figures: the loss is from Duffeck et al. (2020, doi:10.1094/PHYTO-04-19-0122-R), the
control from Machado et al. (2017, doi:10.1094/pdis-03-17-0340-re), and the mean index without and
with an epidemic from the trials of Carvalho and Del Ponte (2026). The cost is our own."""

HEAD_BLIGHT = Disease(
    "fhb",
    "wheat",
    Words("Fusarium head blight of wheat"),
    short_name=Words("Head blight"),
    spray=SPRAY,
    epidemic_from=10,
    warm_and_wet=True,
    shipped=US_BRAZIL,
    published=(US_HUMIDITY, BRAZIL_STACK),
    before_spraying=Words(
        "A strobilurin (QoI) fungicide at flowering can raise the toxin in the grain."
    ),
    after_window=Words(
        "Test grain for toxin first {where}, and harvest fields with bleached heads apart. "
        "The forecast ranks the risk: it cannot tell how much toxin there is."
    ),
)
