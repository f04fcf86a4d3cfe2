"""The diseases that can be forecast."""

from dataclasses import dataclass
from typing import Literal

from forecast.models.base import RiskModel
from forecast.models.published import UsHumidityModel


@dataclass(frozen=True)
class Disease:
    """``variables`` and ``stages`` span its library of factors. Sprays work from the start of
    flowering to ``spray_days`` after."""

    key: str
    variables: tuple[str, ...]
    stages: tuple[str, ...]
    output: Literal["probability", "index"]
    published: RiskModel
    spray_days: int


DISEASES = {
    "fhb": Disease(
        key="fhb",
        variables=("tmean_c", "tmin_c", "rh_pct", "rain_mm"),
        stages=("heading", "flowering"),
        output="probability",
        published=UsHumidityModel(),
        spray_days=7,
    )
}
