import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import from_origin

from data_sources.land import Land
from data_sources.shapes import read_region
from forecast.errors import InputError
from forecast.fields import Fields


def squares(**columns):
    shapes = [shapely.box(400_000 + x, 6_880_000, 410_000 + x, 6_890_000) for x in (0, 10_000)]
    return gpd.GeoDataFrame({"name": ["West", "East"]} | columns, geometry=shapes, crs=31982)


def region(tmp_path, shapes, name="d.gpkg", area=None, resolution=250):
    shapes.to_file(tmp_path / name)
    return read_region(tmp_path / name, "Region", None, area, resolution)


def all_cells(land):
    return Fields.joined([land.cells(part)[0] for part in land.region.tiles()])


def raster(path, values, nodata=None):
    """50 m pixels from the squares' north-west corner."""
    transform = from_origin(400_000, 6_890_000, 50, 50)
    shape = values.shape[::-1]
    with rasterio.open(
        path, "w", "GTiff", *shape, 1, 31982, transform, values.dtype, nodata
    ) as file:
        file.write(values, 1)
    return path


@pytest.mark.parametrize(("name", "crs"), [("d.gpkg", 31982), ("d.shp", 3857), ("d.geojson", 4326)])
def test_any_format_and_projection_gives_the_same_cells(tmp_path, name, crs):
    cells = all_cells(Land(region(tmp_path, squares().to_crs(crs), name)))

    assert np.bincount(cells.district) == pytest.approx([1600, 1600], rel=0.01)
    assert cells.places.lat.mean() == pytest.approx(-28.16, abs=0.01)


def test_passo_fundo_has_its_known_size(real_data):
    path = real_data / "rio-grande-do-sul/districts-passo-fundo.geojson"

    cells = all_cells(Land(read_region(path, "Passo Fundo", "name", "wheat_ha", 250)))

    assert len(cells) == pytest.approx(113_000, abs=1000)


def test_a_region_across_the_date_line_stays_small(tmp_path):
    shapes = [shapely.box(179.8, -17, 180, -16.8), shapely.box(-180, -17, -179.8, -16.8)]

    grid = region(tmp_path, gpd.GeoDataFrame({"name": ["a", "b"]}, geometry=shapes, crs=4326)).grid

    assert grid.width * grid.size == pytest.approx(42_600, rel=0.02)


def test_a_mask_of_classes_gives_shares_and_unknown_where_it_ends(tmp_path):
    classes = np.tile(np.array([24, 1, 1, 1, 1], "uint8"), (200, 40))
    land = Land(region(tmp_path, squares()), None, raster(tmp_path / "m.tif", classes), [24])

    cells = all_cells(land)

    assert np.nanmean(cells.crop[cells.district == 0]) == pytest.approx(0.2, abs=0.01)
    assert np.isnan(cells.crop[cells.district == 1]).mean() > 0.95
    with pytest.raises(InputError, match="crop_mask_values"):
        all_cells(Land(land.region, None, land.crop_mask))


def test_zero_in_a_mask_is_no_crop_even_if_declared_nodata(tmp_path):
    mask = raster(tmp_path / "m.tif", np.tile(np.repeat([1, 0], 200), (200, 1)).astype("uint8"), 0)

    cells = all_cells(Land(region(tmp_path, squares()), None, mask))

    assert np.median(cells.crop[cells.district == 1]) == 0


def test_cells_and_points_get_the_same_elevation(tmp_path):
    heights = raster(tmp_path / "h.tif", np.tile(np.arange(400, dtype="float32"), (200, 1)))
    land = Land(region(tmp_path, squares()), heights)
    places = all_cells(land).places[1000:1010]

    assert np.ptp(places.elevation) == pytest.approx(45, abs=1)
    assert land.at(places.xy).elevation == pytest.approx(places.elevation, abs=1)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        (squares().set_crs(None, allow_override=True), {"name": "d.shp"}, "states no projection"),
        (squares().set_crs(4326, allow_override=True), {}, "claims degrees"),
        (squares().set_geometry(squares().centroid), {}, "feature 1: not a polygon"),
        (squares(name=["A", "A"], state=["RS", "SC"]), {}, "different features named 'A'"),
        (squares(name=["A", None]), {}, "feature 2"),
        (squares(wheat=[1, 2]), {"area": "weat"}, "Did you mean 'wheat'"),
        (squares(wheat=[5, -999]), {"area": "wheat"}, "district 'East'"),
        (squares(wheat=[5e7, 1e7]), {"area": "wheat"}, "in hectares"),
        (squares(), {"resolution": 0.25}, "limit"),
    ],
)
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_bad_boundaries_are_refused(tmp_path, shapes, options, message):
    with pytest.raises(InputError, match=message):
        region(tmp_path, shapes, **options)


def test_a_file_of_several_layers_needs_to_be_told_which(tmp_path):
    squares().dissolve().to_file(tmp_path / "d.gpkg", layer="country")
    squares().to_file(tmp_path / "d.gpkg", layer="districts")

    with pytest.raises(
        InputError, match=r"2 layers: country, districts\. Name one in region.layer"
    ):
        read_region(tmp_path / "d.gpkg", "Region", None, None, 250)
    found = read_region(tmp_path / "d.gpkg", "Region", None, None, 250, layer="districts")
    assert list(found.districts["name"]) == ["West", "East"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("]]]", "], [-52, -28]]]", "feature 1: not a polygon.*not closed"),
        ('"Feature"', '"feature"', 'feature 1: its "type"'),
        ("-52.", "NaN, -52.", "feature 1|number"),
    ],
)
def test_a_damaged_feature_is_never_dropped_in_silence(tmp_path, old, new, message):
    (path := tmp_path / "d.geojson").write_text(
        squares().to_crs(4326).to_json().replace(old, new, 1)
    )

    with pytest.raises(InputError, match=message):
        read_region(path, "Region", None, None, 250)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["Site grid",UNIT["metre",1]]'])
def test_a_projection_that_is_nowhere_on_earth_counts_as_none(tmp_path, crs):
    with pytest.raises(InputError, match=r"states no projection.*region.crs"):
        region(tmp_path, squares().set_crs(crs, allow_override=True))


def test_a_raster_far_finer_than_the_grid_is_sampled_in_place(tmp_path, monkeypatch):
    heights = raster(tmp_path / "h.tif", np.tile(np.arange(400, dtype="float32"), (200, 1)))
    land = Land(region(tmp_path, squares()), heights)
    whole = all_cells(land).places.elevation

    monkeypatch.setattr("data_sources.land._MOST_PIXELS_A_SIDE", 160)

    np.testing.assert_allclose(all_cells(land).places.elevation, whole, atol=2)
