"""[[stations]], [[forecasts]], [[reanalysis]], [[imagery]] and [weather]"""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from data_sources.units import UNITS
from data_sources.weather_files import FORECAST_COLUMNS, WeatherLayout
from jobs.settings import services
from jobs.settings.fields import File, Pattern, Section, TableSettings, Zone, known


class WeatherFiles(TableSettings):
    source: Literal["files"] = "files"
    path: Pattern
    name: str | None = None
    units: dict[str, str] = Field(default_factory=dict)
    positions: File | None = None
    position: tuple[float, ...] = Field(default=(), min_length=2, max_length=3)
    timezone: Zone | None = None

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name in self.columns:
            known(name, (*FORECAST_COLUMNS, "since"), "a column of ours (ours go on the left)")
        for name, unit in self.units.items():
            known(unit, UNITS[known(name, UNITS, "a column with units")], f"a unit of {name}")
        return self

    @property
    def label(self) -> str:
        return self.name or self.path.name

    @property
    def weather_layout(self) -> WeatherLayout:
        return WeatherLayout(self.layout, self.units, self.positions, self.timezone, self.position)


class ImageFiles(Section):
    source: Literal["files"] = "files"
    path: File
    name: str | None = None
    bands: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name or self.path.name


def _by_source(**kinds: type[Section]) -> BeforeValidator:
    """Check an entry as the kind that its ``source`` names, so that errors speak of that alone."""

    def entry(given: Any, info: ValidationInfo) -> Section:
        if isinstance(given, Section):
            return given
        source = given.get("source") if isinstance(given, dict) else None
        kind = kinds[known(str(source or next(iter(kinds))), kinds, "a source here")]
        if isinstance(given, dict):
            given = {"source": next(iter(kinds))} | given
        return kind.model_validate(given, context=info.context)

    return BeforeValidator(entry)


StationEntry = Annotated[
    WeatherFiles | services.MeteostatSettings | services.GhcnhSettings | services.IemSettings,
    _by_source(
        files=WeatherFiles,
        meteostat=services.MeteostatSettings,
        ghcnh=services.GhcnhSettings,
        iem=services.IemSettings,
    ),
]
ForecastEntry = Annotated[
    WeatherFiles | services.EnsembleSettings,
    _by_source(files=WeatherFiles, open_meteo=services.EnsembleSettings),
]
ReanalysisEntry = Annotated[
    services.ReanalysisSettings, _by_source(open_meteo=services.ReanalysisSettings)
]
ImageEntry = Annotated[
    ImageFiles
    | services.EarthSearchSettings
    | services.PlanetaryComputerSettings
    | services.SentinelHubSettings
    | services.ModisSettings,
    _by_source(
        files=ImageFiles,
        earth_search=services.EarthSearchSettings,
        planetary_computer=services.PlanetaryComputerSettings,
        sentinel_hub=services.SentinelHubSettings,
        modis=services.ModisSettings,
    ),
]


class WeatherSettings(Section):
    kriging: Literal["drift", "ordinary"] = "drift"
