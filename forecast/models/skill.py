"""What is known of a model's skill."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

SCORES = ("auc", "brier_skill", "accuracy", "f1", "kappa")
FEWEST_SEASONS = 3

Source = Literal["observed", "forecast", "past_seasons"]
"""Where the weather of days after the issue date came from."""


class Estimate(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Skill:
    """Scores on held-out surveys, forecast ``lead`` days before flowering (None: in hindsight).

    Accuracy, F1 and kappa take high risk as the forecast of an epidemic.
    """

    source: Source
    lead: int | None
    surveys: int
    groups: int  # seasons held out in turn, or blocks of space
    auc: Estimate
    brier_skill: Estimate
    accuracy: Estimate
    f1: Estimate
    kappa: Estimate


def skill_at(skills: tuple[Skill, ...], source: Source, lead: float) -> Skill | None:
    """The score for this source at the nearest tested lead that is no shorter."""
    tested = sorted((s for s in skills if s.source == source), key=lambda s: s.lead or 0)
    return next((s for s in tested if s.lead is None or s.lead >= lead), None)
