"""Fusarium head blight of wheat. Both models give the chance of a field index of 10% or more."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats
from forecast.diseases.disease import Disease, Published, Words
from forecast.economics import Spray
from forecast.factors import Factor


class UsHumidity(Published):
    """Coefficients and classes are those of the Crop Protection Network's Crop Risk Tool, which
    credits Shah, Paul, De Wolf and Madden. It has no resistant class: R counts as MR."""

    def probability(
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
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
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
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
        en="Model: the published US humidity model (us-humidity), for a head blight index "
        "of 10% or more. It was not fitted to local surveys and is untested here.",
        pt="Modelo: o modelo de umidade publicado nos EUA (us-humidity), para índice de "
        "giberela de 10% ou mais. Não foi ajustado a levantamentos locais nem testado "
        "aqui.",
        zh="模型：美国已发表的湿度模型（us-humidity），预测赤霉病指数达到10%或"
        "以上。未用本地调查拟合，也未在本地检验。",
    ),
    factors=(Factor("rh", "flowering", -13, 0),),
    thresholds=(0.24, 0.32),
    uses_resistance=True,
)
BRAZIL_STACK = BrazilStack(
    "brazil-stack",
    Words(
        en="Model: the published Brazilian model (brazil-stack; Carvalho and Del Ponte "
        "2026), for a head blight index of 10% or more. It reads only weather after "
        "flowering begins, and is untested here.",
        pt="Modelo: o modelo brasileiro publicado (brazil-stack; Carvalho e Del Ponte "
        "2026), para índice de giberela de 10% ou mais. Usa só o tempo após o início da"
        " floração e não foi testado aqui.",
        zh="模型：巴西已发表的模型（brazil-stack；Carvalho和Del Po"
        "nte，2026），预测赤霉病指数达到10%或以上。它只用始花后的天气，未在本地"
        "检验。",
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
SPRAY = Spray(200, control=0.55, loss_kg_ha_per_point=46, amounts=(4.3, 28.8), assumed=True)
"""Brazilian figures: the loss is from Duffeck et al. (2020, doi:10.1094/PHYTO-04-19-0122-R), the
control from Machado et al. (2017, doi:10.1094/pdis-03-17-0340-re), and the mean index without and
with an epidemic from the trials of Carvalho and Del Ponte (2026). The cost is our own."""

HEAD_BLIGHT = Disease(
    "fhb",
    "wheat",
    Words(
        en="Fusarium head blight of wheat",
        pt="Giberela do trigo",
        zh="小麦赤霉病",
    ),
    spray=SPRAY,
    epidemic_from=10,
    warm_and_wet=True,
    published=(US_HUMIDITY, BRAZIL_STACK),
    after_window=Words(
        en="Test grain for toxin first {where}, and harvest fields with bleached heads apart. "
        "The forecast ranks the risk: it cannot tell how much toxin there is.",
        pt="Analise micotoxinas primeiro nos grãos colhidos {where}, e colha à parte as lavouras "
        "com espigas esbranquiçadas. A previsão ordena o risco: não diz quanta toxina há.",
        zh="请优先检测{where}的籽粒毒素，有枯白穗的田块单独收获。预报只排列风险高低，不能给出毒素含量。",
    ),
)
