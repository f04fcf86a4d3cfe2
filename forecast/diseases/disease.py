"""What a disease's file defines: its crop, the weather that it reads, and its models."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from forecast.crops.crop import STAGES
from forecast.diseases.economics import Spray
from forecast.diseases.index import IndexModel
from forecast.diseases.model import Published
from forecast.diseases.shipped import Shipped
from forecast.diseases.words import UNCHECKED, Words
from forecast.weather.hours import HourlyRule


@dataclass(frozen=True)
class Disease:
    """One disease: its crop, the weather that it reads, its models and its advice.

    Attributes
    ----------
    key
        Its table in the settings, ``[disease.KEY]``, and its name in the archive.
    crop
        The species that it attacks.
    name
        Its name in the bulletin.
    short_name
        What growers call it, where the crop goes without saying.
    variables, stages
        The weather and the crop stages that span the factors which its models learn from.
    spray_days
        A spray works from the start of flowering to so many days after.
    spray
        What a spray costs and saves. Without it, advice follows the risk classes.
    epidemic_from
        The amount of disease from which its published models, and ``spray``, count an epidemic.
    epidemic_share
        The usual share of epidemics here, for a model that was not trained here; NaN if unknown.
    warm_and_wet
        Whether more of any weather factor is known to favour it.
    shipped, published
        Models that give a probability without training: our own, and those of the literature.
    index
        In their place, an index of favourable weather. Such a disease learns nothing.
    other_indices
        Those that the setting ``model`` may choose instead.
    hourly
        The daily values that its model reads, and that only hourly weather can give.
    before_spraying
        What anyone who may spray must know.
    after_window
        What to do once it is too late to spray, with ``{where}`` for the districts most at risk.
    """

    key: str
    crop: str
    name: Words
    variables: tuple[str, ...] = ("tmean_c", "tmin_c", "rh_pct", "rain_mm")
    stages: tuple[str, ...] = STAGES
    spray_days: int = 7
    spray: Spray | None = None
    epidemic_from: float | None = None
    epidemic_share: float = np.nan
    warm_and_wet: bool = False
    shipped: Shipped | None = None
    published: tuple[Published, ...] = ()
    index: IndexModel | None = None
    other_indices: tuple[IndexModel, ...] = ()
    hourly: tuple[HourlyRule, ...] = ()
    before_spraying: Words | None = None
    after_window: Words | None = None
    short_name: Words | None = None

    @property
    def ready_models(self) -> tuple[Published, ...]:
        """Those that need no training. The first serves until one is trained."""
        return (self.shipped, *self.published) if self.shipped else self.published

    @property
    def indices(self) -> dict[str, IndexModel]:
        """Every index that may follow it, by name."""
        return {each.name: each for each in (self.index, *self.other_indices) if each}

    @property
    def hourly_read(self) -> tuple[HourlyRule, ...]:
        """The hourly rules without which its index has no value."""
        read = self.index.variables if self.index else ()
        return tuple(rule for rule in self.hourly if rule.name in read)

    @property
    def evidence(self) -> Words:
        """Where the model that serves untrained was checked against disease, and how it did."""
        model = self.index or next(iter(self.ready_models), None)
        return model.evidence if model else UNCHECKED

    @property
    def output(self) -> Literal["probability", "index"]:
        """The kind of number that its forecast gives."""
        return self.index.output if self.index else "probability"

    @property
    def measure(self) -> str:
        """What that number is, as the archive names it."""
        return self.index.measure.en.lower() if self.index else "chance of an epidemic"

    def with_epidemics_from(self, amount: float) -> "Disease":
        """For surveys that count an epidemic from this amount. If that is not the published one,
        their own amounts of disease must price a spray."""
        if self.spray is None or amount == self.epidemic_from:
            return self
        return replace(self, spray=replace(self.spray, amounts=None), epidemic_from=amount)
