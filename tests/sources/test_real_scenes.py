"""Sentinel-2 over Swiss wheat (Graf et al. 2023) and MODIS (NASA LP DAAC)."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from data_sources.imagery.scenes import modis_pixels
from forecast.arrays import as_date, day_number
from forecast.canopy.series import INDEX_NAMES, indices_of
from jobs.points import canopy_at
from jobs.workspace import Workspace


def export(folder, boundaries, scenes, points, resolution=250):
    folder.mkdir(exist_ok=True)
    (folder / "phytocast.toml").write_text(
        f"[region]\nname = 'Real'\nboundaries = '{boundaries}'\ntimezone = 'Europe/Zurich'\n"
        f"resolution_m = {resolution}\n[[imagery]]\nsource = 'files'\npath = '{scenes}'\n"
    )
    points.to_csv(folder / "points.csv", index=False)
    period = as_date(0), as_date(20_000)
    workspace = Workspace.open(folder / "phytocast.toml")
    result = canopy_at(workspace, folder / "points.csv", *period, folder / "out.csv")
    assert not result.skipped
    return result.table


@pytest.fixture(scope="module")
def swiss(real_data, tmp_path_factory):
    data = real_data / "sentinel2-swiss-wheat"
    parcels = gpd.read_file(boundaries := data / "parcels_2022.geojson")
    inside = parcels.representative_point()
    points = pd.DataFrame({"name": parcels["parcel"], "lat": inside.y, "lon": inside.x})

    def read(scenes):
        return export(
            tmp_path_factory.mktemp("swiss"), boundaries, data / "scenes" / scenes, points
        )

    return read, data


@pytest.fixture(scope="module")
def curves(swiss):
    return swiss[0]("").query("date >= '2022-01-01'")


def test_the_pair_of_23_june_agrees(swiss):
    """As stored, their median NDVI is 0.84 and 0.56."""
    read, data = swiss
    files = sorted((data / "scenes" / "SwissFutureFarm").glob("*_20220623T*_N*.tif"))
    first, second = (read(file).set_index("name")["ndvi"] for file in files)
    assert len(first) == 2
    assert list(second) == pytest.approx(list(first), abs=0.03)
    assert first.mean() == pytest.approx(0.84, abs=0.04)


def test_no_fill_or_duplicate_reaches_an_index(curves):
    assert not curves.duplicated(["name", "date"]).any()
    assert np.isfinite(curves[list(INDEX_NAMES)]).all(axis=None)
    assert curves["ndvi"].between(0.15, 0.97).all()
    assert curves["dvi"].between(0.05, 0.6).all()


def test_the_parcels_green_up_peak_and_ripen(curves):
    """The field ratings put tillering in March, heading in late May and ripening in July."""
    assert curves["name"].nunique() == 7
    for _, parcel in curves.set_index("date").groupby("name"):
        ndvi = parcel["ndvi"]
        assert pd.Timestamp("2022-04-10") < ndvi.idxmax() < pd.Timestamp("2022-06-21")
        assert ndvi.max() > 0.8
        assert ndvi[:"2022-03-12"].mean() < ndvi.max() - 0.2
        assert ndvi["2022-07-14":].mean() < 0.45
        assert ndvi["2022-05-01":"2022-06-21"].min() > 0.65  # no dip from haze or the offset
        assert (
            parcel["psri"]["2022-07-14":].mean() > parcel["psri"]["2022-05":"2022-05"].mean() + 0.1
        )


def test_modis_rasters_have_the_right_scale_and_place(real_data, tmp_path):
    """Each point is found in the file by the sinusoidal projection's own formula."""
    scenes, random = real_data / "modis" / "sinop_mod13q1_ndvi", np.random.default_rng(0)
    with rasterio.open(next(scenes.glob("*2014-01-17*"))) as raster:
        rows, columns = random.integers(40, 100, 200), random.integers(90, 160, 200)
        x, y = np.array(raster.xy(rows, columns))
        stored = raster.read(1)[rows, columns]
    lat, lon = np.degrees(y / 6371007.181), np.degrees(x / 6371007.181 / np.cos(y / 6371007.181))
    box = shapely.box(lon.min() - 0.01, lat.min() - 0.01, lon.max() + 0.01, lat.max() + 0.01)
    gpd.GeoDataFrame(geometry=[box], crs=4326).to_file(tmp_path / "box.geojson")
    points = pd.DataFrame({"name": [f"p{n}" for n in range(200)], "lat": lat, "lon": lon})

    table = export(tmp_path, tmp_path / "box.geojson", scenes, points, resolution=100)

    january = table[table["date"] == "2014-01-25"].set_index("name")["ndvi"].reindex(points["name"])
    assert list(january) == pytest.approx(
        list(np.where(stored < -2000, np.nan, stored / 10_000)), abs=1e-4, nan_ok=True
    )
    assert table["date"].nunique() == 12
    assert table["ndvi"].between(-0.2, 1).all()
    assert (table["sensor"] == "modis").all()
    assert table["psri"].isna().all()


def test_modis_quality_flags_and_days(real_data):
    table = pd.read_csv(real_data / "modis" / "mod13a1_points_with_qa.csv", parse_dates=["date"])
    columns = {"ndvi": "NDVI", "red": "sur_refl_b01", "nir": "sur_refl_b02"}
    flags = {"reliability": "SummaryQA", "quality": "DetailedQA", "day": "DayOfYear"}
    for start, rows in table.groupby("date"):
        layers = {name: rows[column].to_numpy() / 10_000 for name, column in columns.items()}
        layers |= {name: rows[column].to_numpy(float) for name, column in flags.items()}
        pixels = modis_pixels(layers, start.date())
        table.loc[rows.index, "clear"] = pixels.clear.astype(float)
        table.loc[rows.index, "after"] = pixels.day - day_number(start.date())
        table.loc[rows.index, "ours"] = indices_of({b: layers[b] for b in ("red", "nir")})["ndvi"]
    share, clear = table.groupby("SummaryQA")["clear"].mean(), table[table["clear"] == 1]
    assert (share[0], share[2], share[3]) == (1, 0, 0)
    assert 0 < share[1] < 1
    assert clear["after"].between(0, 21).all()  # the year's last composite reaches into January
    assert (clear["ours"] - clear["NDVI"] / 10_000).abs().max() < 0.001
