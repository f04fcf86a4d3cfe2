"""[disease.NAME]"""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    model_validator,
)

from data_sources.surveys import SURVEY_COLUMNS
from forecast.diseases import DISEASES
from jobs.settings.crop import CropSettings
from jobs.settings.fields import File, TableSettings, known
from jobs.settings.sources import WeatherFiles


class DiseaseSettings(TableSettings):
    surveys: File | None = None
    value_column: str = "value"
    epidemic_at: float | None = None
    epidemic_above: float | None = None
    survey_weather: (
        Annotated[WeatherFiles, BeforeValidator(lambda v: {"path": v} if isinstance(v, str) else v)]
        | None
    ) = None
    crop: CropSettings | None = None

    @model_validator(mode="after")
    def _surveys_are_described(self) -> Self:
        for name in self.columns:
            known(name, SURVEY_COLUMNS, "a column of ours (ours go on the left)")
        if self.surveys and (self.epidemic_at is None) == (self.epidemic_above is None):
            raise ValueError("surveys need either epidemic_at or epidemic_above. Set one of them.")
        return self


DiseaseKey = Annotated[str, AfterValidator(lambda key: known(key, DISEASES, "a known disease"))]
