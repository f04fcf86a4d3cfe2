"""The crop's usual calendar, and the season that a date belongs to."""

from dataclasses import dataclass
from datetime import date

from forecast.arrays import as_date, day_number
from forecast.crop.phenology import Wheat

MonthDay = tuple[int, int]

SOWINGS = {"early": -1, "usual": 0, "late": 1}
_SEASON_ENDS_AFTER_FLOWERING = 120
_DAYS_TO_FLOWER = {"spring": 110, "winter": 220}  # a rough guide, where no usual date is given


@dataclass(frozen=True)
class Crop:
    """Fields are sown from ``spread`` days before the usual ``sowing`` to as long after it."""

    wheat: Wheat | None  # None for rice, which keeps to its usual dates
    variety: str
    sowing: MonthDay
    spread: int
    flowering: MonthDay | None

    def season_on(self, day: int) -> "Season":
        """The season under way, or the next one once the crop is long harvested."""
        year = as_date(day).year + 1
        while Season(self, year).first > day:
            year -= 1
        over = day > Season(self, year).expected_flowering + _SEASON_ENDS_AFTER_FLOWERING
        return Season(self, year + over)

    def season_flowering_near(self, day: int) -> "Season":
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
        habit = "winter" if self.crop.wheat and self.crop.wheat.vernalisation else "spring"
        return self.usual_flowering or self.sowing() + _DAYS_TO_FLOWER[habit]

    @property
    def last(self) -> int:
        """The last day on which any field could flower."""
        return self.expected_flowering + self.crop.spread + 70


def _on(year: int, month_day: MonthDay) -> int:
    return day_number(date(year, month_day[0], 1)) + month_day[1] - 1
