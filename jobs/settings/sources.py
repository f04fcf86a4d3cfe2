"""[[stations]], [[forecasts]] and [weather]"""

from typing import Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from data_sources.units import UNITS
from data_sources.weather_files import FORECAST_COLUMNS, WeatherLayout
from jobs.settings.fields import File, Pattern, Section, TableSettings, Zone, known


class WeatherFiles(TableSettings):
    source: Literal["files"] = "files"
    path: Pattern
    name: str | None = None
    units: dict[str, str] = Field(default_factory=dict)
    positions: File | None = None
    timezone: Zone | None = None

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name in self.columns:
            known(name, FORECAST_COLUMNS, "a column of ours (ours go on the left)")
        for name, unit in self.units.items():
            known(unit, UNITS[known(name, UNITS, "a column with units")], f"a unit of {name}")
        return self

    @property
    def label(self) -> str:
        return self.name or self.path.name

    @property
    def weather_layout(self) -> WeatherLayout:
        return WeatherLayout(self.layout, self.units, self.positions, self.timezone)


class WeatherSettings(Section):
    kriging: Literal["drift", "ordinary"] = "drift"
