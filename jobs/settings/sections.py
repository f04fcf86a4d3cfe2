"""The sections of the settings. Each source of weather or images carries its own."""

import re
import unicodedata
from dataclasses import replace
from datetime import time
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator
from pyproj import CRS
from pyproj.exceptions import CRSError

from data_sources.recipients import RECIPIENT_COLUMNS, plain_address
from data_sources.settings import (
    Encoding,
    File,
    Files,
    MonthDay,
    Pattern,
    Section,
    TableSettings,
    Zone,
)
from data_sources.surveys import SURVEY_COLUMNS
from data_sources.tables.table import Layout
from data_sources.tables.values import Order
from data_sources.weather.files import WeatherFiles
from forecast.crops.crop import CROP_KINDS, Crop
from forecast.diseases import DISEASES, PUBLISHED
from forecast.diseases.disease import Disease
from forecast.diseases.economics import Spray
from forecast.diseases.factors import MEASURES
from forecast.diseases.words import Words
from forecast.errors import InputError, one_of, suggestion
from forecast.fields import resistance_score
from forecast.learning.predictors import AUTO
from forecast.risk.trained import MODELS, Epidemic
from reports.languages.catalogue import catalogue

_USABLE = sorted({name for measure in MEASURES.values() for name in measure.variables})
_INDICES = {name for disease in DISEASES.values() for name in disease.indices}
_MODELS = (*MODELS, *sorted(_INDICES))


def _projection(text: str) -> str:
    try:
        CRS(text)
    except CRSError:
        raise ValueError(f'{text!r} is not a projection. Give one such as "EPSG:4326".') from None
    return text


def _resolution(metres: float) -> float:
    if not 10 <= metres <= 50_000:
        raise ValueError(
            f"a cell of {metres:g} m is past the limit of 10 to 50,000 m. Give the resolution in "
            "metres: 250 is usual."
        )
    return metres


def _language(code: str, info: ValidationInfo) -> str:
    catalogue(code, (info.context or {}).get("folder"))
    return code


class RegionSettings(Section):
    name: str = Field(min_length=1)
    boundaries: File
    timezone: Zone
    district_column: str | None = None
    layer: str | None = None
    crs: Annotated[str, AfterValidator(_projection)] | None = None
    resolution_m: Annotated[float, AfterValidator(_resolution)] = 250
    elevation: File | None = None
    crop_area_column: str | None = None
    crop_mask: File | None = None
    crop_mask_values: tuple[int, ...] = ()
    language: Annotated[str, AfterValidator(_language)] = "en"
    encoding: Encoding | None = None
    credits: tuple[str, ...] = ()
    synthetic: bool = False


def _variety(text: str) -> str:
    try:
        resistance_score(text)
    except ValueError as error:
        raise ValueError(f"{text!r} {error}") from None
    return unicodedata.normalize("NFKC", text).upper().strip(" .")


def _pairs(given: Any) -> Any:
    """As pairs, since a crop's settings serve as a key."""
    if not isinstance(given, dict):
        raise ValueError('give each stage its date, as { v10 = "06-25" }.')
    return tuple((name.lower(), day) for name, day in given.items())


class CropSettings(Section):
    kind: Annotated[str, AfterValidator(lambda kind: one_of(kind, CROP_KINDS, "a kind of crop"))]
    sowing: MonthDay
    flowering: MonthDay | None = None
    sowing_spread_days: int = Field(14, ge=0, le=60)
    variety: Annotated[str, AfterValidator(_variety)] = "S"
    stages: Annotated[tuple[tuple[str, MonthDay], ...], BeforeValidator(_pairs)] = ()
    irrigated: bool = False
    row_spacing_cm: float = Field(76, ge=10, le=150)
    scouts: File | None = None
    date_order: Order | None = None

    @model_validator(mode="after")
    def _dates_agree(self) -> Self:
        self.definition()
        return self

    def definition(self) -> Crop:
        """The crop that these settings describe."""
        return Crop(
            CROP_KINDS[self.kind],
            self.sowing,
            self.flowering,
            self.sowing_spread_days,
            self.variety,
            dict(self.stages),
            self.irrigated,
            self.row_spacing_cm,
        )


class SpraySettings(Section):
    cost_kg_ha: float | None = Field(None, ge=0, le=5000)
    cost_per_ha: float | None = Field(None, ge=0)
    price_per_t: float | None = Field(None, gt=0)
    control: float | None = Field(None, gt=0, le=1)
    loss_kg_ha_per_point: float | None = Field(None, gt=0, le=1000)
    other_gain_kg_ha: float = Field(0, ge=0, le=5000)

    @model_validator(mode="after")
    def _one_cost(self) -> Self:
        if (self.cost_per_ha is None) != (self.price_per_t is None):
            raise ValueError("cost_per_ha and price_per_t go together, in one currency. Set both.")
        if self.cost_per_ha is not None and self.cost_kg_ha is not None:
            raise ValueError("the cost is given twice. Keep cost_kg_ha, or cost_per_ha.")
        if (cost := self._cost) and cost > 5000:
            raise ValueError(f"a spray would cost {cost:,.0f} kg/ha. Give the price of a tonne.")
        return self

    @property
    def _cost(self) -> float | None:
        if self.cost_per_ha is None or self.price_per_t is None:
            return self.cost_kg_ha
        return 1000 * self.cost_per_ha / self.price_per_t

    def definition(self, default: Spray | None) -> Spray:
        """A disease's own figures, as these settings change them."""
        given = self.model_dump(exclude={"cost_per_ha", "price_per_t"}, exclude_none=True)
        if self._cost is not None:
            given |= {"cost_kg_ha": self._cost, "assumed": False}
        if default:
            return replace(default, **given)
        if lacking := {"cost_kg_ha", "control", "loss_kg_ha_per_point"} - given.keys():
            raise InputError(f"its spray has no default figures. Set {', '.join(sorted(lacking))}.")
        return Spray(**given)


class DiseaseSettings(TableSettings):
    surveys: Files = ()
    value_column: str = "value"
    epidemic_at: float | None = None
    epidemic_above: float | None = None
    survey_weather: (
        Annotated[WeatherFiles, BeforeValidator(lambda v: {"path": v} if isinstance(v, str) else v)]
        | None
    ) = None
    crop: CropSettings | None = None
    second_kind: CropSettings | None = None
    crop_area_column: str | None = None
    model: Annotated[str, AfterValidator(lambda m: one_of(m, _MODELS, "a model"))] = AUTO
    use: str | None = None
    name: str | None = None
    variables: tuple[
        Annotated[str, AfterValidator(lambda v: one_of(v, _USABLE, "a variable"))], ...
    ] = ()
    stages: tuple[str, ...] = ()
    spray_days: int | None = Field(default=None, ge=0, le=30)
    spray: SpraySettings | None = None
    epidemic_share: float | None = Field(default=None, gt=0, lt=1)

    @property
    def epidemic(self) -> Epidemic:
        column = self.columns.get("value", self.value_column)
        if self.epidemic_at is not None:
            return Epidemic(column, self.epidemic_at, inclusive=True)
        return Epidemic(column, self.epidemic_above or 0, inclusive=False)

    @property
    def survey_files(self) -> str:
        """For a message."""
        return ", ".join(map(str, self.surveys)) or "The diary"

    @property
    def survey_layout(self) -> Layout:
        return replace(self.layout, columns={"value": self.value_column, **self.columns})

    def definition(self, key: str, crop: Crop) -> Disease:
        """A built-in disease as these settings change it, or one that they define."""
        if key not in DISEASES and not (self.name and self.surveys):
            raise InputError(
                f"{key!r} is not a built-in disease. {suggestion(key, DISEASES)} To add a disease "
                "of your own, give it a name and surveys."
            )
        disease = DISEASES.get(key) or Disease(
            key, crop.kind.species, Words(key), stages=crop.kind.stages
        )
        if disease.crop != crop.kind.species:
            raise InputError(
                f"it is a disease of {disease.crop}. Set kind and sowing in [disease.{key}.crop], "
                "or in a [[crop]] of its own."
            )
        if disease.index and (
            self.model not in (AUTO, *disease.indices) or self.use is not None or self.spray
        ):
            raise InputError(
                f"it is followed by an index, which takes no model but "
                f"{' or '.join(disease.indices)}, and prices no spray. To learn from surveys, add "
                "a disease of your own under another key."
            )
        disease = replace(disease, index=disease.indices.get(self.model, disease.index))
        own = [*disease.indices, *(model.name for model in disease.ready_models)]
        if self.model in (*PUBLISHED, *_INDICES) and self.model not in own:
            raise InputError(f"{self.model} is a model of another disease. Choose another.")
        if self.model in PUBLISHED and self.use is not None:
            raise InputError(
                f'model = "{self.model}" and use each put a model in service. Keep one of them.'
            )
        if not (disease.index or crop.kind.development or crop.flowering):
            raise InputError(
                f"{disease.crop} needs its usual flowering date. Set flowering for its crop."
            )
        for stage in self.stages:
            one_of(stage, crop.kind.stages, f"a stage of {disease.crop}")
        given = self.model_dump(
            include={"variables", "stages", "spray_days", "epidemic_share"}, exclude_defaults=True
        )
        if self.spray:
            given["spray"] = self.spray.definition(disease.spray)
        if self.name:
            given |= {"name": Words(self.name), "short_name": None}
        return replace(disease, **given)

    @model_validator(mode="after")
    def _surveys_are_described(self) -> Self:
        for name in self.columns:
            one_of(name, SURVEY_COLUMNS, "a column of ours (ours go on the left)")
        return self


def _key(key: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", key):
        raise ValueError(f"{key!r} names files, so use lower-case letters, digits and _ only.")
    return key


DiseaseKey = Annotated[str, AfterValidator(_key)]


class WeatherSettings(Section):
    kriging: Literal["drift", "ordinary"] = "drift"


class ComputeSettings(Section):
    """``cluster`` is the address of a dask.distributed scheduler; without it, tiles run here."""

    cluster: str | None = Field(default=None, pattern=r"^(tcp|tls)://[^@\s]+$")
    threads: int | None = Field(default=None, ge=1, le=256)


PASSWORD_VARIABLE = "PHYTOCAST_SMTP_PASSWORD"
OAUTH_VARIABLES = {
    "client_secret": "PHYTOCAST_OAUTH_CLIENT_SECRET",
    "refresh_token": "PHYTOCAST_OAUTH_REFRESH_TOKEN",
}


def _address(text: str) -> str:
    try:
        return plain_address(text)
    except ValueError as error:
        raise ValueError(f"{text!r} {error}") from None


def _sender(text: str) -> str:
    _address(text)
    return text


def _clock_time(given: Any) -> time:
    try:
        clock = time.fromisoformat(str(given).zfill(5) if ":" in str(given) else "")
    except ValueError:
        clock = None
    if clock is None or clock.tzinfo:
        raise ValueError(f'{given!r} is not a time on the region\'s clocks. Write it as "06:00".')
    return clock


def _host(text: str) -> str:
    if not text or text.count(":") == 1 or any(c.isspace() or c in "/@" for c in text):
        raise ValueError('give only a name, such as "smtp.example.org". The port has its own key.')
    return text


Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[
    tuple[Address, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


def _token_url(text: str) -> str:
    parts = urlsplit(text)
    local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not (local or (parts.scheme == "https" and parts.hostname)) or parts.username:
        raise ValueError("secrets are sent there, so give an address that starts with https://.")
    return text


class OAuthSettings(Section):
    token_url: Annotated[str, AfterValidator(_token_url)]
    client_id: str = Field(min_length=1)
    scope: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_secret(cls, given: Any) -> Any:
        for key, variable in OAUTH_VARIABLES.items():
            if isinstance(given, dict) and key in given:
                raise ValueError(
                    f"{key} does not belong in this file. Remove it, and set {variable} in the "
                    "environment."
                )
        return given


class MailSettings(Section):
    host: Annotated[str, AfterValidator(_host)]
    port: int | None = Field(None, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] | None = None
    ca_file: File | None = None
    username: str | None = None
    oauth: OAuthSettings | None = None
    timeout_s: float = Field(120, gt=0, le=3600)
    sender: Annotated[str, AfterValidator(_sender)]
    reply_to: Address | None = None
    operator: Addresses = ()
    recipients: Pattern | None = None  # a missing list must stop the mail, not the forecast
    columns: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, given: Any) -> Any:
        if isinstance(given, dict) and "password" in given:
            raise ValueError(
                f"a password does not belong in this file. Remove it, and set {PASSWORD_VARIABLE} "
                "in the environment."
            )
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.columns:
            one_of(name, RECIPIENT_COLUMNS, "a column of ours (ours go on the left)")
        if self.oauth and not self.username:
            raise ValueError("oauth needs username, the address of the mailbox that sends. Add it.")
        if self.username and self.security == "none":
            raise ValueError(
                'security = "none" would send the password in the clear. Remove it or username.'
            )
        return self

    @property
    def operators(self) -> tuple[str, ...]:
        """Who hears of failures. Somebody must, so the default is whoever reads the replies."""
        return self.operator or (self.reply_to or plain_address(self.sender),)


class ScheduleSettings(Section):
    at: Annotated[time, BeforeValidator(_clock_time)] = time(6)
    season: tuple[MonthDay, MonthDay] | None = None
    retry_minutes: int = Field(default=15, ge=1, le=240)
