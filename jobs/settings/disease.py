"""[disease.NAME]"""

import re
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from data_sources.surveys import SURVEY_COLUMNS
from data_sources.tables.table import Layout
from forecast.diseases import DISEASES, Disease
from forecast.errors import suggestion
from forecast.factors import MEASURES
from forecast.models.card import Epidemic
from forecast.models.names import AUTO, MODELS
from forecast.models.published import PUBLISHED
from jobs.settings.crop import CropSettings
from jobs.settings.fields import File, TableSettings, known
from jobs.settings.sources import WeatherFiles

_USABLE = sorted({name for measure in MEASURES.values() for name in measure.variables})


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
    crop_area_column: str | None = None
    model: Annotated[str, AfterValidator(lambda m: known(m, MODELS, "a model"))] = AUTO
    name: str | None = None
    variables: tuple[
        Annotated[str, AfterValidator(lambda v: known(v, _USABLE, "a variable"))], ...
    ] = ()
    stages: tuple[Literal["heading", "flowering"], ...] = ()
    spray_days: int | None = Field(default=None, ge=0, le=30)

    @property
    def epidemic(self) -> Epidemic:
        column = self.columns.get("value", self.value_column)
        if self.epidemic_at is not None:
            return Epidemic(column, self.epidemic_at, inclusive=True)
        return Epidemic(column, self.epidemic_above or 0, inclusive=False)

    @property
    def survey_layout(self) -> Layout:
        return replace(self.layout, columns={"value": self.value_column, **self.columns})

    def definition(self, key: str, crop: CropSettings) -> Disease:
        """A built-in disease as these settings change it, or one that they define."""
        if key not in DISEASES and not (self.name and self.surveys):
            raise ValueError(
                f"{key!r} is not a built-in disease. {suggestion(key, DISEASES)} To add a disease "
                "of your own, give it a name and surveys."
            )
        disease = DISEASES.get(key, Disease(key, crop.grown))
        if disease.crop != crop.grown:
            raise ValueError(
                f"it is a disease of {disease.crop}. Set kind in [disease.{key}.crop]."
            )
        if disease.index and (self.surveys or self.model != AUTO):
            raise ValueError(
                "it is followed by an index, which takes no surveys or model. To learn from "
                "surveys, add a disease of your own under another key."
            )
        if self.model in PUBLISHED and PUBLISHED[self.model] not in disease.published:
            raise ValueError(f"{self.model} is a head blight model. Choose another.")
        if crop.grown == "rice" and not disease.index and not crop.flowering:
            raise ValueError("rice needs its usual flowering date. Set flowering in [crop].")
        given = self.model_dump(
            include={"name", "variables", "stages", "spray_days"}, exclude_defaults=True
        )
        return replace(disease, **given)

    @model_validator(mode="after")
    def _surveys_are_described(self) -> Self:
        for name in self.columns:
            known(name, SURVEY_COLUMNS, "a column of ours (ours go on the left)")
        if self.surveys and (self.epidemic_at is None) == (self.epidemic_above is None):
            raise ValueError("surveys need either epidemic_at or epidemic_above. Set one of them.")
        return self


def _key(key: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", key):
        raise ValueError(f"{key!r} names files, so use lower-case letters, digits and _ only.")
    return key


DiseaseKey = Annotated[str, AfterValidator(_key)]
