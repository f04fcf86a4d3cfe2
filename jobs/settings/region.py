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


def _resolution(metres: float) -> float:
    if not 10 <= metres <= 50_000:
        raise ValueError(
            f"a cell of {metres:g} m is past the limit of 10 to 50,000 m. Give the resolution in "
            "metres: 250 is usual."
        )
    return metres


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
    language: Literal["en", "pt", "zh"] = "en"
    credits: tuple[str, ...] = ()
    synthetic: bool = False
