"""A crop, its usual calendar, and the season that a date belongs to."""

from dataclasses import dataclass
from datetime import date

from forecast.arrays import as_date, day_number
from forecast.crops.wheat import SPRING_WHEAT, WINTER_WHEAT, Wheat
from forecast.errors import InputError

MonthDay = tuple[int, int]

SOWINGS = {"early": -1, "usual": 0, "late": 1}
_SEASON_ENDS_AFTER_FLOWERING = 120


@dataclass(frozen=True)
class CropKind:
    """A kind of crop: its stages, and the rule that dates them.

    ``development`` models flowering from the weather; a crop without it keeps to its usual dates.
    ``days_to_flowering`` is a rough guide from sowing, where no usual date is given.
    """

    species: str
    stages: tuple[str, ...]
    development: Wheat | None
    days_to_flowering: int


STAGES = ("heading", "flowering")

CROP_KINDS = {
    "spring_wheat": CropKind("wheat", STAGES, SPRING_WHEAT, 110),
    "winter_wheat": CropKind("wheat", STAGES, WINTER_WHEAT, 220),
    "rice": CropKind("rice", STAGES, None, 110),
}


@dataclass(frozen=True)
class Crop:
    """One crop as a region grows it. Its dates are its own: no other crop shares them.

    Attributes
    ----------
    kind
        Its stages and the rule that dates them: one of ``CROP_KINDS``.
    sowing, flowering
        The usual dates, as (month, day). The crop model is tuned to the second, if it is given.
    spread
        Early and late fields are sown so many days before and after the usual date.
    variety
        The class of resistance that most fields have, such as "MS".
    """

    kind: CropKind
    sowing: MonthDay
    flowering: MonthDay | None = None
    spread: int = 14
    variety: str = "S"

    def __post_init__(self) -> None:
        if self.flowering:
            days = (date(2000, *self.flowering) - date(2000, *self.sowing)).days % 366
            if not 35 <= days <= 320:
                raise InputError(
                    f"flowering is {days} days after sowing, and a crop takes 35 to 320. "
                    "Write both as month-day."
                )

    def season_on(self, day: int) -> "Season":
        """The season under way, or the next one once the crop is long harvested."""
        year = as_date(day).year + 1
        while Season(self, year).first > day:
            year -= 1
        over = day > Season(self, year).expected_flowering + _SEASON_ENDS_AFTER_FLOWERING
        return Season(self, year + over)

    def season_flowering_near(self, day: int) -> "Season":
        """The season whose usual flowering lies nearest to a day number."""
        year = as_date(day).year
        seasons = [Season(self, sown) for sown in range(year - 2, year + 2)]
        return min(seasons, key=lambda season: abs(season.expected_flowering - day))


@dataclass(frozen=True)
class Season:
    """One crop year, by the year of its usual sowing. Dates are day numbers."""

    crop: Crop
    year: int

    def sowing(self, which: str = "usual") -> int:
        return _on(self.year, self.crop.sowing) + SOWINGS[which] * self.crop.spread

    @property
    def first(self) -> int:
        return self.sowing("early")

    @property
    def usual_flowering(self) -> int | None:
        if self.crop.flowering is None:
            return None
        return _on(self.year + (self.crop.flowering <= self.crop.sowing), self.crop.flowering)

    @property
    def expected_flowering(self) -> int:
        """The usual day or, if none is given, a rough one."""
        return self.usual_flowering or self.sowing() + self.crop.kind.days_to_flowering

    @property
    def last(self) -> int:
        """The last day on which any field could flower."""
        return self.expected_flowering + self.crop.spread + 70


def _on(year: int, month_day: MonthDay) -> int:
    return day_number(date(year, month_day[0], 1)) + month_day[1] - 1
