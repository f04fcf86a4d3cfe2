"""One small check of each real service: `pytest -m live`, on a machine with internet."""

import os
from datetime import UTC, date, datetime

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from data_sources.imagery.scenes import Gridder
from data_sources.services.sentinel_hub import SentinelHub
from data_sources.services.stations import StationYear
from forecast.weather.thinning import model_points
from jobs.workspace import Workspace
from tests.services.site import download_for

pytestmark = pytest.mark.live

LAT, LON = 41.6, -93.9  # farmland west of Des Moines, and its airport


def entry_for(folder, kind, source):
    field = shapely.Point(LON, LAT).buffer(0.01)
    gpd.GeoDataFrame(geometry=[field], crs=4326).to_file(folder / "field.geojson")
    (folder / "phytocast.toml").write_text(
        '[region]\nname = "Iowa"\nboundaries = "field.geojson"\ntimezone = "America/Chicago"\n'
        f'[[{kind}]]\nsource = "{source}"\n'
    )
    workspace = Workspace.open(folder / "phytocast.toml")
    (entry,) = workspace.settings.services
    return entry, download_for(workspace, entry, entry.limits)


@pytest.mark.parametrize(
    ("source", "station"), [("meteostat", "72546"), ("ghcnh", "USW00014933"), ("iem", "DSM")]
)
def test_stations(tmp_path, source, station):
    service, download = entry_for(tmp_path, "stations", source)
    listed = service.stations(download.http).query("id == @station").iloc[0]
    hours = service.hours(download.http, StationYear(listed, datetime.now(UTC).year - 1))
    assert listed["lat"] == pytest.approx(LAT, abs=0.3)
    assert hours["tmean_c"].mean() == pytest.approx(11, abs=4)
    assert hours["rh_pct"].count() > 4000


def test_ensemble(tmp_path):
    service, download = entry_for(tmp_path, "forecasts", "open_meteo")
    hours = service.forecast(download.http, model_points(download.land.region))
    hours = hours.dropna(subset=["tmean_c", "rh_pct", "rain_mm"])
    assert hours["member"].nunique() == 51
    assert hours["time"].max() > pd.Timestamp.now(UTC) + pd.Timedelta(days=10)
    assert hours["time"].min() < pd.Timestamp.now(UTC) - pd.Timedelta(days=2)


def test_reanalysis(tmp_path):
    service, download = entry_for(tmp_path, "reanalysis", "open_meteo")
    week = date(2005, 7, 1), date(2005, 7, 7)
    hours = service.reanalysis(download.http, model_points(download.land.region), *week)
    assert hours["tmean_c"].mean() == pytest.approx(23, abs=6)
    assert hours["rh_pct"].count() == 7 * 24


@pytest.mark.parametrize("source", ["earth_search", "planetary_computer", "sentinel_hub", "modis"])
def test_imagery(tmp_path, source):
    if source == "sentinel_hub" and not all(map(os.environ.get, SentinelHub.SECRETS)):
        pytest.skip("needs a Copernicus Data Space account in SH_CLIENT_ID and SH_CLIENT_SECRET")
    service, download = entry_for(tmp_path, "imagery", source)
    scenes = service.catalogue(download).scenes(date(2024, 7, 1), date(2024, 8, 15))
    layers = next(filter(None, map(Gridder(download.land), scenes))).layers
    assert np.nanmedian(layers["red"]) < 0.1
    assert np.nanmedian(layers["nir"]) > 0.25
