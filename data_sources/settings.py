"""The kinds of value and section that settings are made of. Each source has its own section."""

from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from data_sources.tables.table import Layout
from data_sources.tables.values import Mark, Order
from forecast.errors import one_of


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ".")) / path.expanduser()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist. Paths are relative to the settings file.")
    return path


def _month_day(text: Any) -> Any:
    try:
        day = date.fromisoformat(f"2000-{text}")
    except ValueError:
        raise ValueError(f'{text!r} is not a month and day. Write it as "06-20".') from None
    return day.month, day.day


Pattern = Annotated[Path, AfterValidator(_beside_settings)]
File = Annotated[Pattern, AfterValidator(_existing)]
MonthDay = Annotated[tuple[int, int], BeforeValidator(_month_day)]
Zone = Annotated[str, AfterValidator(lambda z: one_of(z, _zones(), "a time zone"))]


class Section(BaseModel):
    """A table of the settings file. An unknown key is refused, with the nearest valid one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _no_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            one_of(key, cls.model_fields, "a setting here")
        return given


class TableSettings(Section):
    """How one of the user's tables is laid out."""

    columns: dict[str, str] = {}
    missing: tuple[float | str, ...] = ()
    decimal: Mark | None = None
    date_order: Order | None = None
    sheet: str | None = None

    @property
    def layout(self) -> Layout:
        return Layout(self.columns, self.missing, self.decimal, self.date_order, self.sheet)
