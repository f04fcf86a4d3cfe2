"""[crop]"""

import unicodedata
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from data_sources.tables.dates import Order
from forecast.crop.phenology import SPRING_WHEAT, WINTER_WHEAT
from forecast.crop.season import Crop
from forecast.varieties import resistance_score
from jobs.settings.fields import File, MonthDay, Section


def _variety(text: str) -> str:
    try:
        resistance_score(text)
    except ValueError as error:
        raise ValueError(f"{text!r} {error}") from None
    return unicodedata.normalize("NFKC", text).upper().strip(" .")


class CropSettings(Section):
    kind: Literal["spring_wheat", "winter_wheat", "rice"]
    sowing: MonthDay
    flowering: MonthDay | None = None
    sowing_spread_days: int = Field(14, ge=0, le=60)
    variety: Annotated[str, AfterValidator(_variety)] = "S"
    scouts: File | None = None
    date_order: Order | None = None

    @model_validator(mode="after")
    def _flowers_after_sowing(self) -> Self:
        if self.flowering:
            days = (date(2000, *self.flowering) - date(2000, *self.sowing)).days % 366
            if not 35 <= days <= 320:
                raise ValueError(
                    f"flowering is {days} days after sowing, and a crop takes 35 to 320. "
                    "Write both as month-day."
                )
        return self

    @property
    def grown(self) -> Literal["rice", "wheat"]:
        return "rice" if self.kind == "rice" else "wheat"

    @property
    def calendar(self) -> Crop:
        wheat = {"spring_wheat": SPRING_WHEAT, "winter_wheat": WINTER_WHEAT}.get(self.kind)
        return Crop(wheat, self.variety, self.sowing, self.sowing_spread_days, self.flowering)
