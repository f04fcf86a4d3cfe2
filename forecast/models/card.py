"""A model together with what it was trained on and how well it did."""

from dataclasses import dataclass
from datetime import date, datetime

from forecast.models.base import FEWEST_SEASONS, Skill
from forecast.models.trained import TrainedModel


@dataclass(frozen=True)
class Epidemic:
    """The amount of disease that counts as an epidemic."""

    column: str
    limit: float
    inclusive: bool

    def __str__(self) -> str:
        return f"{self.column} {'≥' if self.inclusive else '>'} {self.limit:g}"


@dataclass(frozen=True)
class ModelCard:
    """``known_from`` is the first morning on which all that the model learnt from was known."""

    disease: str
    model: TrainedModel
    epidemic: Epidemic
    seasons: tuple[int, ...]
    skills: tuple[Skill, ...]
    known_from: date
    before: date
    created: datetime

    @property
    def id(self) -> str:
        return f"{self.before}-{self.created:%Y%m%dT%H%M%S%f}"

    @property
    def tested_across_seasons(self) -> bool:
        return len(self.seasons) >= FEWEST_SEASONS
