"""Write commented settings for a boundary file."""

import json
from dataclasses import dataclass
from pathlib import Path

from pyproj import Transformer
from tzfpy import get_tz

from data_sources.boundaries import read_region
from data_sources.storage import publish, scratch
from forecast.errors import InputError
from jobs.settings import services
from jobs.settings.file import load_settings

NON_COMMERCIAL = (
    "Open-Meteo's free service is for non-commercial use only. With a paid plan, put its key in "
    "the environment as OPEN_METEO_API_KEY."
)

_TEMPLATE = """\
# Settings for phytocast. Paths are relative to this file; docs/sources.md explains the sources.
# Keep passwords and keys out of it: a copy is archived with every run.
{guess}
[region]
name = {name}
boundaries = {boundaries}
{district_column}
timezone = {timezone}
{crs}
# crop_area_column = "wheat_ha"  # hectares of the crop in each district
# crop_mask = "wheat.tif"        # without it, images show all land and not only the crop
# elevation = "elevation.tif"

[crop]
kind = {kind}  # or {other_kind}
sowing = {sowing}  # the usual date, as month-day
{flowering}  # the usual date; it makes the crop's dates much surer
variety = "S"  # the usual resistance to head blight: S, MS, MR or R

# Stations within 100 km are found by themselves. One that several sources list counts once.
[[stations]]
source = "meteostat"
url = "{meteostat}"

[[stations]]
source = "ghcnh"  # history and rain, about two days behind
url = "{ghcnh}"

[[stations]]
source = "iem"  # airports' current temperature and humidity
url = "{iem}"

# [[stations]]
# source = "files"  # your own tables
# path = "stations/*.csv"

# Open-Meteo's free service is for NON-COMMERCIAL use only.
# With a paid plan, put its key in the environment as OPEN_METEO_API_KEY.
[[forecasts]]
source = "open_meteo"
url = "{ensemble}"

[[reanalysis]]
source = "open_meteo"  # past seasons, and the weather where no station is near
url = "{archive}"

[[imagery]]
source = "earth_search"  # Sentinel-2
url = "{earth_search}"

[[imagery]]
source = "planetary_computer"  # the Sentinel-2 scenes that Earth Search lacks
url = "{planetary_computer}"

# [[imagery]]
# source = "modis"  # coarse, and its satellites end in 2027

# [[imagery]]
# source = "sentinel_hub"  # needs SH_CLIENT_ID and SH_CLIENT_SECRET in the environment
# host = "copernicus"      # or "commercial"

# With no surveys, the published US model is used. To train your own:
# [disease.fhb]
# surveys = "surveys.csv"
# value_column = "fhb_index"
# epidemic_at = 10
"""
_GUESS = """
# [crop] is a guess from the latitude, and every bulletin says so.
# Correct it, then delete this line:
crop_is_a_guess = true
"""
_SERVICES: dict[str, type[services.Service]] = {
    "meteostat": services.MeteostatSettings,
    "ghcnh": services.GhcnhSettings,
    "iem": services.IemSettings,
    "ensemble": services.EnsembleSettings,
    "archive": services.ReanalysisSettings,
    "earth_search": services.EarthSearchSettings,
    "planetary_computer": services.PlanetaryComputerSettings,
}


@dataclass(frozen=True)
class Answers:
    """What the user stated. The rest is found from the boundaries."""

    name: str | None = None
    district_column: str | None = None
    crs: str | None = None
    timezone: str | None = None
    kind: str | None = None
    sowing: str | None = None
    flowering: str | None = None


def init(path: Path, boundaries: Path, given: Answers) -> list[str]:
    """Write the settings to ``path``, and return what the user should know about them."""
    if path.exists():
        raise InputError(f"{path} exists already. Move it away, or name another file with -c.")
    if not boundaries.exists():
        raise InputError(f"{boundaries} does not exist. Give a file of district polygons.")
    name = given.name or boundaries.stem
    region = read_region(boundaries, name, given.district_column, None, 250, given.crs)
    centre = region.districts.union_all().representative_point()
    lon, lat = Transformer.from_crs(region.crs, 4326, always_xy=True).transform(centre.x, centre.y)
    timezone = given.timezone or get_tz(lon, lat)
    kind, sowing = _usual_crop(lat, given.kind)
    sowing, guessed = given.sowing or sowing, not (given.kind and given.sowing)
    text = _TEMPLATE.format(
        guess=_GUESS if guessed else "",
        name=_quoted(name),
        boundaries=_quoted(_from_folder(path.parent, boundaries)),
        district_column=_optional("district_column", given.district_column, "name"),
        timezone=_quoted(timezone),
        crs=_optional("crs", given.crs, "EPSG:4326"),
        kind=_quoted(kind),
        other_kind=_quoted("spring_wheat" if kind == "winter_wheat" else "winter_wheat"),
        sowing=_quoted(sowing),
        flowering=_optional("flowering", given.flowering, "MM-DD"),
        **{key: entry.model_fields["url"].default for key, entry in _SERVICES.items()},
    )
    _write_if_valid(path, text)
    notes = [f"Districts: {len(region.districts)}. Time zone: {timezone}."]
    if guessed:
        notes.append(
            f"The crop is a guess: {kind.replace('_', ' ')}, sown on {sowing} (month-day). Correct "
            "[crop] before you rely on a bulletin."
        )
    return [*notes, NON_COMMERCIAL, "Next: `phytocast fetch`, then `phytocast run`."]


def _usual_crop(lat: float, kind: str | None) -> tuple[str, str]:
    """Winter wheat in the north's middle latitudes; elsewhere spring wheat in the cool season."""
    kind = kind or ("winter_wheat" if lat >= 32 else "spring_wheat")
    if lat < 0:
        return kind, "06-10" if kind == "spring_wheat" else "05-01"
    if kind == "winter_wheat":
        return kind, "10-01" if lat >= 48 else "10-15"
    return kind, "04-15" if lat >= 38 else "11-20"


def _write_if_valid(path: Path, text: str) -> None:
    with scratch(path.parent) as folder:
        (draft := folder / path.name).write_text(text, encoding="utf-8")
        try:
            load_settings(draft, path.parent)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{draft}: ")) from None
        publish(draft, path)


def _from_folder(folder: Path, file: Path) -> str:
    folder, file = folder.resolve(), file.parent.resolve() / file.name
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _optional(key: str, value: str | None, example: str) -> str:
    return f"{key} = {_quoted(value)}" if value else f"# {key} = {_quoted(example)}"
