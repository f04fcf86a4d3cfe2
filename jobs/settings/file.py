"""Reading the whole settings file."""

import re
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import (
    Field,
    ValidationError,
    model_validator,
)

from forecast.errors import InputError
from jobs.settings.crop import CropSettings
from jobs.settings.disease import DiseaseKey, DiseaseSettings
from jobs.settings.fields import Section
from jobs.settings.operations import MailSettings, ScheduleSettings
from jobs.settings.region import RegionSettings
from jobs.settings.services import Service
from jobs.settings.sources import (
    ForecastEntry,
    ImageEntry,
    ReanalysisEntry,
    StationEntry,
    WeatherSettings,
)


class Settings(Section):
    mail: MailSettings | None = None
    schedule: ScheduleSettings = ScheduleSettings()
    region: RegionSettings
    crop: CropSettings | None = None
    crop_is_a_guess: bool = False
    weather: WeatherSettings = WeatherSettings()
    stations: tuple[StationEntry, ...] = ()
    forecasts: tuple[ForecastEntry, ...] = ()
    reanalysis: tuple[ReanalysisEntry, ...] = ()
    imagery: tuple[ImageEntry, ...] = ()
    disease: dict[DiseaseKey, DiseaseSettings] = Field({"fhb": DiseaseSettings()}, min_length=1)

    @property
    def services(self) -> list[Service]:
        """The entries that are fetched, the most urgent kinds first."""
        entries = [*self.forecasts, *self.stations, *self.reanalysis, *self.imagery]
        return [entry for entry in entries if isinstance(entry, Service)]

    @model_validator(mode="after")
    def _each_service_once(self) -> Self:
        shelves = [(entry.KIND, entry.folder) for entry in self.services]
        for kind, folder in shelves:
            if shelves.count((kind, folder)) > 1:
                raise ValueError(f"[[{kind}]] lists {folder} twice. Keep one of them.")
        return self


def load_settings(path: Path, folder: Path | None = None) -> Settings:
    """Paths in the file are relative to ``folder``, by default its own."""
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Name the settings file with -c FILE, or "
            "write one with `phytocast init`."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    _inherit_crop(given)
    try:
        return Settings.model_validate(given, context={"folder": folder or path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error.errors()[0])}") from None


def _inherit_crop(given: dict[str, Any]) -> None:
    """A disease's own ``crop`` needs to state only what differs from ``[crop]``."""
    diseases, crop = given.get("disease"), given.get("crop")
    for disease in diseases.values() if isinstance(diseases, dict) else ():
        if isinstance(disease, dict) and isinstance(crop, dict):
            own = disease.get("crop", {})
            disease["crop"] = crop | own if isinstance(own, dict) else own


def _explain(error: Any) -> str:
    parts = [f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error["loc"] if p != "[key]"]
    place = "".join(parts).lstrip(".") or "top level"
    if error["type"] == "missing":
        return f"{place} is missing. Add it."
    if error["type"] == "value_error":
        return f"{place}: {error['ctx']['error']}"
    if error["type"] == "tuple_type" and isinstance(error["input"], dict):
        return f"{place} is a list of sources. Head each with [[{place}]], in double brackets."
    expected = re.sub(r" or instance of \w+", "", error["msg"]).replace("tuple", "list")
    return f"{place} is {error['input']!r}. {expected.replace('Input', 'It')}."
