"""Reading the whole settings file."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import (
    Field,
    ValidationError,
)

from forecast.errors import InputError
from jobs.settings.crop import CropSettings
from jobs.settings.disease import DiseaseKey, DiseaseSettings
from jobs.settings.fields import Section
from jobs.settings.operations import MailSettings, ScheduleSettings
from jobs.settings.region import RegionSettings
from jobs.settings.sources import WeatherFiles, WeatherSettings


class Settings(Section):
    mail: MailSettings | None = None
    schedule: ScheduleSettings = ScheduleSettings()
    region: RegionSettings
    crop: CropSettings | None = None
    weather: WeatherSettings = WeatherSettings()
    stations: tuple[WeatherFiles, ...] = ()
    forecasts: tuple[WeatherFiles, ...] = ()
    disease: dict[DiseaseKey, DiseaseSettings] = Field({"fhb": DiseaseSettings()}, min_length=1)


def load_settings(path: Path) -> Settings:
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Name the settings file with -c FILE, or "
            "try `phytocast demo`."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    _inherit_crop(given)
    try:
        return Settings.model_validate(given, context={"folder": path.parent})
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
