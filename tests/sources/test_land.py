"""Elevation and cropland from the world's maps, and rasters across the antimeridian."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import Transformer

from data_sources.land import Land
from data_sources.services.ornl import Ornl
from data_sources.services.scenes import degree_boxes, footprint_of
from forecast.grid import Region
from jobs.fetch import fetch
from jobs.workspace import Workspace
from tests.services.imagery import geotiff
from tests.services.land import height_at, is_cropland
from tests.services.site import SETTINGS, TIMEZONE, open_site

FIJI = [shapely.box(179.9, -16.9, 180, -16.7), shapely.box(-180, -16.9, -179.9, -16.7)]


def maps(services):
    return [services.entry("land", name) for name in ("copernicus_dem", "worldcover")]


def site_of(folder, boxes, timezone, entries):
    names = {"name": list("ab"[: len(boxes)])}
    gpd.GeoDataFrame(names, geometry=boxes, crs=4326).to_file(folder / "districts.geojson")
    text = SETTINGS.format(resolution=500).replace(TIMEZONE, timezone)
    (folder / "phytocast.toml").write_text("\n".join([text, *entries]))
    return Workspace.open(folder / "phytocast.toml")


def cells_of(land):
    cells, _ = land.cells(land.region.grid)
    to_degrees = Transformer.from_crs(land.region.crs, 4326, always_xy=True)
    return cells, *to_degrees.transform(*cells.places.xy.T)


@pytest.mark.parametrize(
    ("boxes", "timezone"),
    [([shapely.box(-51.1, -27.1, -50.9, -26.9)], TIMEZONE), (FIJI, "Pacific/Fiji")],
    ids=["where four tiles meet", "across the antimeridian"],
)
def test_a_fetch_gives_every_cell_its_height_and_its_cropland(services, tmp_path, boxes, timezone):
    workspace = site_of(tmp_path, boxes, timezone, maps(services))

    assert [result.ok for result in fetch(workspace)] == [True, True]

    cells, lon, lat = cells_of(workspace.land)
    smooth, pure = np.abs(lon - lon.round()) > 0.012, np.abs(lat * 20 - (lat * 20).round()) > 0.15
    assert np.isfinite([cells.places.elevation, cells.crop]).all()
    assert cells.places.elevation[smooth] == pytest.approx(height_at(lon[smooth]), abs=3)
    assert cells.crop[pure] == pytest.approx(1.0 * is_cropland(lat[pure]), abs=0.01)
    assert len(workspace.sources.credits(workspace.sources.known(workspace.now()))) == 2
    services.log.clear()
    fetch(workspace)
    assert not services.log


def test_the_sea_has_no_tiles_and_a_failed_tile_is_taken_next_time(services, tmp_path):
    services.maps.sea = {(-27, -51)}
    boxes = [shapely.box(-51.1, -27.1, -50.9, -26.9)]
    workspace = site_of(tmp_path, boxes, TIMEZONE, maps(services)[:1])
    services.fail("S28_00_W052", 500)
    assert (fetch(workspace)[0].ok, workspace.land.elevation) == (False, None)
    services.faults.clear(), services.log.clear()

    assert fetch(workspace)[0].ok

    cells, lon, lat = cells_of(workspace.land)
    assert not services.asked("S27_00_W052")
    assert np.isnan(cells.places.elevation[(lat > -26.98) & (lon > -50.98)]).all()
    assert np.isfinite(cells.places.elevation[(lat < -27) | (lon < -51)]).all()


def test_the_users_own_map_is_not_replaced(services, tmp_path):
    flat = geotiff(np.full((4, 4), 50, "int16"), Affine(1, 0, -54, 0, -1, -26), 4326)
    (tmp_path / "own.tif").write_bytes(flat)
    settings = open_site(tmp_path, *maps(services)).path
    settings.write_text(settings.read_text().replace("[region]", '[region]\nelevation = "own.tif"'))

    fetch(workspace := Workspace.open(settings))

    assert not services.asked("copernicus_dem")
    assert set(cells_of(workspace.land)[0].places.elevation.round()) == {50}


@pytest.fixture
def fiji():
    districts = gpd.GeoDataFrame({"name": ["a", "b"], "crop_ha": np.nan}, geometry=FIJI, crs=4326)
    return Region.from_districts(districts, 1000)


@pytest.mark.parametrize(("west", "width"), [(-180, 360), (0, 360), (179, 2), (-181, 2)])
def test_a_raster_is_read_on_both_sides_whatever_its_longitudes(fiji, tmp_path, west, width):
    lon = west + 0.02 * (np.arange(50 * width) + 0.5)
    heights = np.tile(500 + 1000 * np.clip(lon % 360 - 180, -0.4, 0.4), (50, 1)).astype("float32")
    (tmp_path / "map.tif").write_bytes(
        geotiff(heights, Affine(0.02, 0, west, 0, -0.02, -16.3), 4326)
    )
    (land := Land(fiji, tmp_path / "map.tif")).check()

    cells, lon, _ = cells_of(land)

    expected = 500 + 1000 * (lon % 360 - 180)
    assert cells.places.elevation == pytest.approx(expected, abs=11)  # half a pixel, at the seam
    assert land.at(cells.places.xy).elevation == pytest.approx(expected, abs=11)


def test_catalogues_are_asked_for_each_side_and_a_footprint_spans_both(fiji):
    (west, *_, east, _), (other_west, *_, other_east, _) = degree_boxes(fiji.grid)
    ring = [[179.5, -17.3], [-179.5, -17.3], [-179.5, -16.3], [179.5, -16.3], [179.5, -17.3]]

    footprint = footprint_of({"type": "Polygon", "coordinates": [ring]}, fiji.grid)

    assert [west, east, other_west, other_east] == pytest.approx(
        [179.9, 180, -180, -179.9], abs=0.02
    )
    assert footprint.contains(shapely.box(*fiji.grid.bounds))
    assert footprint.area == pytest.approx(106.6e3 * 110.7e3, rel=0.01)  # a degree square there
    assert len(Ornl("", "", None, fiji)._blocks) == 2
