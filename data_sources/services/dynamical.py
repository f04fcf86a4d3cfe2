"""dynamical.org's ensembles: ECMWF's and NOAA's, with their past issues, under CC BY 4.0."""

import json
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import urljoin, urlsplit

import numpy as np
import pandas as pd
from pydantic import Field

from data_sources.services.http import Http, ServiceError
from data_sources.services.modelled import ForecastService, hours_and_days, store_weather
from data_sources.services.service import Address, Download
from forecast.arrays import day_number
from forecast.weather.calibration import LONGEST_LEAD, RECORD_DAYS
from forecast.weather.thinning import model_points
from forecast.weather.variables import DAILY, MAIN

if TYPE_CHECKING:
    import xarray as xr


class _Ensemble(NamedTuple):
    """Its name in the catalogue, its measure of humidity, and when an issue is usually whole."""

    dataset: str
    humidity: dict[str, str]
    ready_after: pd.Timedelta


_ENSEMBLES = {
    "ifs": _Ensemble(
        "ecmwf-ifs-ens-forecast-15-day-0-25-degree",
        {"dew_point_temperature_2m": "dew_point_c"},
        pd.Timedelta(hours=9),
    ),
    "gefs": _Ensemble(
        "noaa-gefs-forecast-35-day", {"relative_humidity_2m": "rh_pct"}, pd.Timedelta(hours=8)
    ),
}
_STEP = pd.Timedelta(hours=3)
_WRITTEN_WITHIN = pd.Timedelta(days=2)
_STALLED_AFTER = pd.Timedelta(days=3)
_URGENT_ISSUES = 2  # the newest may be unfinished
_USABLE_SHARE = 0.9  # of the values of an issue that is still being written
_ROUNDING_MM_S = 1e-4  # by which a rate that was worked out from totals can lie below 0


class Dynamical(ForecastService):
    """``days`` of past issues calibrate today's. ``years`` of past seasons can be replayed."""

    SOURCE, TITLE = "dynamical", "dynamical.org forecast"
    CREDIT = "ECMWF, NOAA, dynamical.org (CC BY 4.0)."

    url: Address = "https://stac.dynamical.org"
    model: Literal["ifs", "gefs"] = "ifs"
    days: int = Field(RECORD_DAYS, ge=1, le=400)
    years: int = Field(0, ge=0, le=30)
    wind: bool = False  # its two components make each issue far larger

    @property
    def folder(self) -> str:
        """Two models have different errors, so they never share a record."""
        return f"{self.source}-{self.model}"

    def update(self, download: Download) -> None:
        """Store each wanted issue that is not yet here, the newest first."""
        dataset, points = self.open(download.http), model_points(download.land.region)
        points["elevation_m"] = download.land.locate(points.assign(elevation_m=np.nan)).elevation
        items = {}
        for start in dataset.indexes["init_time"].sort_values(ascending=False):
            part = str(start.date())
            receipt = download.folder.receipt(part)
            if self._wanted(start, download) and (not receipt or receipt.get("unfinished")):
                items[part] = partial(self._take, download, dataset, start, points)
        issues = list(items.items())
        download.take(dict(issues[:_URGENT_ISSUES]))
        download.take(dict(issues[_URGENT_ISSUES:]), can_wait=True, what="(earlier issues)")
        if download.left:
            download.remarks.append(f"earlier issues left for a later fetch: {download.left}")

    def sample(self, download: Download) -> str:
        """Its metadata alone: the smallest piece of an issue is megabytes long."""
        dataset = self.open(download.http)
        newest = dataset.indexes["init_time"].max()
        if download.now.tz_localize(None) - newest > _STALLED_AFTER:
            raise ServiceError(f"its newest issue is that of {newest:%Y-%m-%d}. Try again later")
        return f"members {dataset.sizes['ensemble_member']}, newest issue {newest:%Y-%m-%d}"

    def open(self, http: Http) -> "xr.Dataset":
        """The whole repository, lazily. Its address has a version, so the catalogue is asked."""
        try:
            import icechunk
        except ImportError:
            raise ServiceError(
                'it needs Python 3.12 or later, and `pip install "phytocast[dynamical]"`'
            ) from None
        import xarray as xr

        name, catalogue = _ENSEMBLES[self.model].dataset, f"{self.url}/catalog.json"
        links = [link["href"] for link in http.parsed(catalogue, json.loads)["links"]]
        if not (matching := [link for link in links if name in link.split("/")]):
            raise ServiceError(f"its catalogue no longer lists {name}")
        asset = http.parsed(urljoin(catalogue, matching[0]), json.loads)["assets"]["icechunk"]
        if (address := urlsplit(asset["href"])).scheme == "s3":
            region = asset["xarray:storage_options"]["client_kwargs"]["region_name"]
            storage = icechunk.s3_storage(
                bucket=address.netloc, prefix=address.path.strip("/"), region=region, anonymous=True
            )
        else:
            storage = icechunk.http_storage(asset["href"].rstrip("/"))
        limits = icechunk.StorageSettings(
            retries=icechunk.StorageRetriesSettings(max_tries=http.limits.retries + 1),
            timeouts=icechunk.StorageTimeoutSettings(
                operation_attempt_timeout_ms=ceil(1000 * http.limits.timeout_s)
            ),
        )
        repository = icechunk.Repository.open(storage, icechunk.RepositoryConfig(storage=limits))
        store = repository.readonly_session("main").store
        opened: xr.Dataset = xr.open_zarr(
            store, consolidated=False, chunks=None, decode_timedelta=True
        )
        return opened

    def _wanted(self, start: pd.Timestamp, download: Download) -> bool:
        if start > download.now.tz_localize(None):
            return False
        issue, today = day_number(start.date()), day_number(download.today.date())
        return issue > today - self.days or (
            self.years > 0 and download.followed(issue, self.years)
        )

    def _take(
        self, download: Download, dataset: "xr.Dataset", start: pd.Timestamp, points: pd.DataFrame
    ) -> int:
        ensemble, part = _ENSEMBLES[self.model], str(start.date())
        hours = _readings(dataset.sel(init_time=start), ensemble, points, start, wind=self.wind)
        began = start.tz_localize("UTC")
        written = hours[["tmean_c", "rain_mm", *ensemble.humidity.values()]].notna().mean(axis=None)
        if unfinished := bool(download.now < began + _WRITTEN_WITHIN and written < 1):
            download.remarks.append(f"the issue of {part} is still being written")
            if written < _USABLE_SHARE:
                return 0
        hours, days = hours_and_days(hours, download.timezone)
        days = days.dropna(subset=list(MAIN))
        if days.empty:
            raise ServiceError("its values are missing")
        known_at = min(began + ensemble.ready_after, download.now)
        issue = {"issue_date": start.as_unit("s"), "known_at": known_at}
        added = store_weather(download, part, hours.assign(**issue), days.assign(**issue))
        download.folder.mark_fetched(part, download.now, unfinished=unfinished)
        return added


def _readings(
    issue: "xr.Dataset",
    ensemble: _Ensemble,
    points: pd.DataFrame,
    start: pd.Timestamp,
    *,
    wind: bool = False,
) -> pd.DataFrame:
    """One issue at the points' nearest cells, every three hours.

    Its steps lengthen to six hours, which would leave one local day short of readings. Rain is
    the mean rate [mm/s] over the step that has just ended.
    """
    import xarray as xr

    names = {"temperature_2m": "tmean_c", "precipitation_surface": "rain_mm", **ensemble.humidity}
    names |= {"wind_u_10m": "east", "wind_v_10m": "north"} if wind else {}
    lat, lon = (xr.DataArray(points[name].to_numpy(), dims="point") for name in ("lat", "lon"))
    issue = issue[list(names)].sel(lead_time=slice(None, pd.Timedelta(days=LONGEST_LEAD + 1)))
    issue = issue.sel(latitude=lat, longitude=lon, method="nearest").reset_coords(drop=True)
    issue = issue.rename(names).astype(float).load()
    leads = pd.timedelta_range(_STEP, issue.indexes["lead_time"][-1], freq=_STEP)
    before, after = (issue.reindex(lead_time=leads, method=way) for way in ("ffill", "bfill"))
    steps, rate = (before + after) / 2, after["rain_mm"]
    steps["rain_mm"] = rate.clip(0).where(rate > -_ROUNDING_MM_S) * _STEP.total_seconds()
    if wind:
        steps["wind_ms"] = (steps["east"] ** 2 + steps["north"] ** 2) ** 0.5
    table = steps.to_dataframe(["point", "ensemble_member", "lead_time"]).reset_index()
    table["member"] = table["ensemble_member"].astype(str).str.zfill(2)
    table["time"] = (start.tz_localize("UTC") + table["lead_time"]).dt.as_unit("us")
    table = table.join(points.reset_index(drop=True), on="point")
    return table.reindex(columns=[*points.columns, "member", "time", *DAILY])
