"""A model together with what it was trained on and how well it did."""

from dataclasses import dataclass
from datetime import date, datetime

from forecast.arrays import Floats, Ints
from forecast.models.skill import FEWEST_SEASONS, Skill, skill_at
from forecast.models.trained import TrainedModel


@dataclass(frozen=True)
class Epidemic:
    """The amount of disease that counts as an epidemic."""

    column: str
    limit: float
    inclusive: bool

    def among(self, values: Floats) -> Ints:
        return (values >= self.limit if self.inclusive else values > self.limit).astype(int)

    def __str__(self) -> str:
        return f"{self.column} {'≥' if self.inclusive else '>'} {self.limit:g}"


@dataclass(frozen=True)
class ModelCard:
    """``known_from`` is the first morning on which all that the model learnt from was known."""

    disease: str
    model: TrainedModel
    epidemic: Epidemic
    surveys: int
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

    @property
    def skilful(self) -> bool:
        """Whether it beat the base rate in hindsight and, if that was tested, at flowering."""
        tested = skill_at(self.skills, "observed", 0), skill_at(self.skills, "forecast", 0)
        return all(skill.brier_skill.value > 0 for skill in tested if skill)
