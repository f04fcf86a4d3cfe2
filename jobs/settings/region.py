"""[region]"""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
)
from pyproj import CRS
from pyproj.exceptions import CRSError

from jobs.settings.fields import File, Section, Zone


def _projection(text: str) -> str:
    try:
        CRS(text)
    except CRSError:
        raise ValueError(f'{text!r} is not a projection. Give one such as "EPSG:4326".') from None
    return text


class RegionSettings(Section):
    name: str
    boundaries: File
    timezone: Zone
    district_column: str | None = None
    crs: Annotated[str, AfterValidator(_projection)] | None = None
    resolution_m: float = Field(250, gt=0)
    elevation: File | None = None
    crop_area_column: str | None = None
    crop_mask: File | None = None
    crop_mask_values: tuple[int, ...] = ()
    language: Literal["en", "pt", "zh"] = "en"
    credits: tuple[str, ...] = ()
    synthetic: bool = False
