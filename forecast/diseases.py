"""The diseases that are built in. Settings and surveys can define more."""

from dataclasses import dataclass
from typing import Literal

from forecast.factors import STAGES
from forecast.models.indices import LEAF_BLAST, SHEATH_BLIGHT, YELLOW_RUST, IndexModel
from forecast.models.published import BRAZIL_STACK, US_HUMIDITY, Published


@dataclass(frozen=True)
class Disease:
    """``variables`` and ``stages`` span the factors that its models learn from, and sprays work
    from the start of flowering to ``spray_days`` after. The first ``published`` model serves until
    one is trained. One with an ``index`` learns nothing."""

    key: str
    crop: Literal["wheat", "rice"]
    name: str | None = None  # for one that the bulletin's wording does not know
    variables: tuple[str, ...] = ("tmean_c", "tmin_c", "rh_pct", "rain_mm")
    stages: tuple[str, ...] = STAGES
    spray_days: int = 7
    warm_and_wet: bool = False  # whether more of any weather factor is known to favour it
    published: tuple[Published, ...] = ()
    index: IndexModel | None = None

    @property
    def output(self) -> Literal["probability", "index"]:
        return "index" if self.index else "probability"


DISEASES = {
    disease.key: disease
    for disease in (
        Disease("fhb", "wheat", warm_and_wet=True, published=(US_HUMIDITY, BRAZIL_STACK)),
        Disease("yellow_rust", "wheat", index=YELLOW_RUST),
        Disease("leaf_blast", "rice", index=LEAF_BLAST),
        Disease("sheath_blight", "rice", index=SHEATH_BLIGHT),
    )
}
