"""Entries of [[stations]], [[forecasts]], [[reanalysis]] and [[imagery]] that name a service."""

from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from jobs.settings.fields import Section


def _address(text: str) -> str:
    parts = urlsplit(text)
    if parts.query or parts.username:
        raise ValueError("the address holds a query or a login. Keep secrets in the environment.")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"{text!r} is not a web address. Start it with https://.")
    return text.rstrip("/")


Address = Annotated[str, AfterValidator(_address)]


class Service(Section):
    """``pause_s`` separates requests, and ``retry_wait_s`` doubles with each retry."""

    KIND: ClassVar[str]
    TITLE: ClassVar[str]

    source: str
    url: Address
    name: str | None = None
    timeout_s: float = Field(60, gt=0, le=3600)
    retries: int = Field(3, ge=0, le=8)
    retry_wait_s: float = Field(5, ge=0, le=120)
    pause_s: float = Field(0, ge=0, le=120)

    @property
    def label(self) -> str:
        return self.name or self.TITLE

    @property
    def folder(self) -> str:
        """Its name in the store."""
        return self.source


class StationService(Service):
    KIND = "stations"
    within_km: float = Field(100, ge=0, le=500)
    years: int = Field(2, ge=0, le=30)


class MeteostatSettings(StationService):
    TITLE = "Meteostat"
    url: Address = "https://data.meteostat.net"


class GhcnhSettings(StationService):
    TITLE = "NOAA GHCNh"
    url: Address = "https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly"


class IemSettings(StationService):
    TITLE = "Iowa Mesonet"
    url: Address = "https://mesonet.agron.iastate.edu"
    years: int = Field(1, ge=0, le=30)
    pause_s: float = Field(1.1, ge=0, le=120)


class OpenMeteoService(Service):
    """Its pause is per call as the service counts them, of which 600 a minute are free."""

    pause_s: float = Field(0.11, ge=0, le=120)
    retry_wait_s: float = Field(10, ge=0, le=120)  # three retries outlast the minute's quota
    timeout_s: float = Field(120, gt=0, le=3600)


class EnsembleSettings(OpenMeteoService):
    KIND, TITLE = "forecasts", "Open-Meteo forecast"
    url: Address = "https://ensemble-api.open-meteo.com"
    model: str = "ecmwf_ifs025_ensemble"


class ReanalysisSettings(OpenMeteoService):
    KIND, TITLE = "reanalysis", "Open-Meteo reanalysis"
    url: Address = "https://archive-api.open-meteo.com"
    years: int = Field(21, ge=0, le=30)


class ImageService(Service):
    KIND = "imagery"
    years: int = Field(1, ge=0, le=30)


class EarthSearchSettings(ImageService):
    TITLE = "Sentinel-2 at Earth Search"
    url: Address = "https://earth-search.aws.element84.com/v1"
    collection: Literal["sentinel-2-c1-l2a", "sentinel-2-l2a"] = "sentinel-2-c1-l2a"


class PlanetaryComputerSettings(ImageService):
    TITLE = "Sentinel-2 at Planetary Computer"
    url: Address = "https://planetarycomputer.microsoft.com/api"


class SentinelHubSettings(ImageService):
    TITLE = "Sentinel-2 at Sentinel Hub"
    HOSTS: ClassVar[dict[str, tuple[str, str]]] = {
        "copernicus": (
            "https://sh.dataspace.copernicus.eu",
            "https://identity.dataspace.copernicus.eu/auth/realms/CDSE",
        ),
        "commercial": (
            "https://services.sentinel-hub.com",
            "https://services.sentinel-hub.com/auth/realms/main",
        ),
    }
    host: Literal["copernicus", "commercial"] = "copernicus"
    token_url: Address

    @model_validator(mode="before")
    @classmethod
    def _addresses_go_together(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if ("url" in given) != ("token_url" in given):
            raise ValueError("url and token_url belong to one account. Set both, or only host.")
        url, realm = cls.HOSTS.get(str(given.get("host")), cls.HOSTS["copernicus"])
        return {"url": url, "token_url": f"{realm}/protocol/openid-connect/token"} | given

    @model_validator(mode="after")
    def _credentials_travel_encrypted(self) -> Self:
        for parts in map(urlsplit, (self.url, self.token_url)):
            if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
                raise ValueError("http:// would send the credentials unencrypted. Use https://.")
        return self


class ModisSettings(ImageService):
    TITLE = "MODIS"
    url: Address = "https://modis.ornl.gov/rst/api/v1"
    product: Literal["MOD13Q1", "MYD13Q1"] = "MOD13Q1"
    timeout_s: float = Field(90, gt=0, le=3600)

    @property
    def label(self) -> str:
        return self.name or f"MODIS {self.product}"

    @property
    def folder(self) -> str:
        return f"modis-{self.product.lower()}"
