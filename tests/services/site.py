"""A two-district region under the loopback services' scenes and stations."""

import geopandas as gpd
import shapely

from forecast.arrays import day_number
from forecast.locations import Locations
from jobs.project import Project

TIMEZONE = "America/Sao_Paulo"
NORTH_WEST, SOUTH_EAST = (-28.21, -52.44), (-28.29, -52.31)
SETTINGS = f"""
[region]
name = "Loopback"
synthetic = true
boundaries = "districts.geojson"
timezone = "{TIMEZONE}"
resolution_m = {{resolution}}

[crop]
kind = "spring_wheat"
sowing = "06-20"
flowering = "09-22"
"""


def write_boundaries(folder):
    boxes = [shapely.box(west, -28.3, west + 0.075, -28.2) for west in (-52.45, -52.375)]
    districts = gpd.GeoDataFrame({"name": ["West", "East"]}, geometry=boxes, crs=4326)
    districts.to_file(folder / "districts.geojson")
    return folder / "districts.geojson"


def follow_clock(monkeypatch, services):
    """Make the services' time the project's."""

    def now(project):
        return services.now.tz_convert(TIMEZONE).tz_localize(None).to_pydatetime()

    monkeypatch.setattr(Project, "now", now)


def open_site(folder, *entries, resolution=250):
    write_boundaries(folder)
    text = "\n".join([SETTINGS.format(resolution=resolution), *entries])
    (folder / "phytocast.toml").write_text(text)
    return Project.open(folder / "phytocast.toml")


def canopy_of(project, moment=None):
    """All that is known at a point in the north-west, and one in the south-east."""
    moment = moment or project.now()
    places = Locations.from_degrees(project.region.crs, *zip(NORTH_WEST, SOUTH_EAST, strict=True))
    return project.imagery(project.known(moment)).at(places, 0, day_number(moment.date()))
