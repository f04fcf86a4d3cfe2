"""From an entry of the settings to the service that it names."""

import os
from datetime import timedelta

import pandas as pd

from data_sources.services import modelled
from data_sources.services.ghcnh import Ghcnh
from data_sources.services.harvest import Harvest
from data_sources.services.http import Http, ServiceError
from data_sources.services.iem import Iem
from data_sources.services.meteostat import Meteostat
from data_sources.services.open_meteo import KEY_VARIABLE, OpenMeteo
from data_sources.services.ornl import Ornl
from data_sources.services.scenes import ImageService, update_scenes
from data_sources.services.stations import StationService, update_stations
from forecast.arrays import as_date, day_number
from forecast.crop.season import Season
from jobs.project import Project
from jobs.settings import services as settings

CREDENTIALS = ("SH_CLIENT_ID", "SH_CLIENT_SECRET")

_PIXEL_M, _PIXEL_UNDER_MASK_M = 80, 40  # Sentinel-2's overviews: a mask's fields need the finer


def secrets() -> tuple[str, ...]:
    return tuple(os.environ.get(name, "") for name in (*CREDENTIALS, KEY_VARIABLE))


def update(project: Project, entry: settings.Service, harvest: Harvest, http: Http) -> None:
    store = project.store
    if isinstance(entry, settings.StationService):
        service = station_service(entry, http)
        update_stations(harvest, service, project.region, entry.within_km * 1000, entry.years)
    elif isinstance(entry, settings.EnsembleSettings):
        modelled.update_forecast(harvest, open_meteo(entry, http), store.points)
    elif isinstance(entry, settings.ReanalysisSettings):
        modelled.update_reanalysis(harvest, open_meteo(entry, http), store.points, entry.years)
    elif isinstance(entry, settings.ImageService):
        others = [e for e in project.settings.services if e.KIND == "imagery" and e is not entry]
        elsewhere = {group for other in others for group in store.scenes_of(other)["group"]}
        months = _months(project, harvest.today, entry.years)
        images = image_service(project, entry, http)
        update_scenes(harvest, images, store.gridder, months, elsewhere)


def station_service(entry: settings.StationService, http: Http) -> StationService:
    if isinstance(entry, settings.MeteostatSettings):
        return Meteostat(entry.url, http)
    return (Ghcnh if isinstance(entry, settings.GhcnhSettings) else Iem)(entry.url, http)


def open_meteo(entry: settings.OpenMeteoService, http: Http) -> OpenMeteo:
    """A paid key works only on the customers' hosts."""
    url, key = entry.url, os.environ.get(KEY_VARIABLE)
    if key and url == type(entry).model_fields["url"].default:
        url = url.replace("https://", "https://customer-")
    return OpenMeteo(url, http, key, getattr(entry, "model", None))


def image_service(project: Project, entry: settings.ImageService, http: Http) -> ImageService:
    if isinstance(entry, settings.ModisSettings):
        return Ornl(entry.url, entry.product, http, project.region)
    own, grid = project.settings.region, project.region.grid
    pixel_m = max(min(_PIXEL_UNDER_MASK_M if own.crop_mask else _PIXEL_M, grid.size / 3), 10)
    where = http, grid, pixel_m, own.timezone
    if isinstance(entry, settings.SentinelHubSettings):
        from data_sources.services.sentinel_hub import SentinelHub

        client, secret = (os.environ.get(name) for name in CREDENTIALS)
        if not (client and secret):
            raise ServiceError(f"set {' and '.join(CREDENTIALS)} in the environment")
        return SentinelHub(entry.url, entry.token_url, (client, secret), *where)
    from data_sources.services.stac import Stac

    if isinstance(entry, settings.EarthSearchSettings):
        return Stac(entry.url, entry.collection, *where)
    token_url = f"{entry.url}/sas/v1/token/sentinel2l2a01/sentinel2-l2"
    return Stac(f"{entry.url}/stac/v1", "sentinel-2-l2a", *where, token_url)


def _months(project: Project, today: pd.Timestamp, years: int) -> list[pd.Period]:
    """The months with a crop in the field, this season and ``years`` before, and the last two."""
    own = project.settings
    crops = [project.crop(key) for key, disease in own.disease.items() if disease.crop or own.crop]
    spans = [(today.date() - timedelta(31 if crops else 365 * (years + 1)), today.date())]
    for crop in crops:
        latest = crop.season_on(day_number(today.date())).year
        for season in (Season(crop, latest - back) for back in range(years + 1)):
            spans.append((as_date(season.first), min(as_date(season.last), today.date())))
    return sorted({month for span in spans for month in pd.period_range(*span, freq="M")})
