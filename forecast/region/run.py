"""Making a region's forecast: every cell, then each district, then its advice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecast.advice.decisions import Adviser, harvest_ranks
from forecast.advice.register import Register
from forecast.arrays import Bools, Floats
from forecast.crops.stages import Calendar, Morning
from forecast.fields import MOST_UNKNOWN_SHARE, Cropland, Fields
from forecast.grid import Grid
from forecast.progress import Progress, silently
from forecast.region.conditions import CanopyCondition
from forecast.region.district_advice import advise
from forecast.region.district_cells import random_cells, sample_cells
from forecast.region.forecast import DiseaseForecast
from forecast.region.scenarios import district_scenarios, usual_scenario
from forecast.region.tile_places import TilePlaces
from forecast.region.tiles import GridForecast, MapWork, TileForecast, forecast_tile
from forecast.risk.chance import ChanceForecaster
from forecast.risk.forecaster import Forecaster, group_means
from forecast.risk.nearby import NEWS

_SAMPLES_HELD = 50  # of tiles, before they are drawn from again
_OF_THE_DISTRICT = ["district", "crop_ha", "hectares_at_risk", "hectares_high", *NEWS]


@dataclass(frozen=True)
class RegionalCrop:
    """A crop's state on one morning, which all its diseases share."""

    land: Cropland
    morning: Morning
    calendar: Calendar
    canopy: CanopyCondition | None

    @classmethod
    def of(cls, land: Cropland, morning: Morning) -> "RegionalCrop":
        """Fit the calendar of a ``morning``'s crop on its ``land``, and measure any images of its
        canopy.
        """
        canopy = None
        if morning.imagery:
            canopy = CanopyCondition.of(morning.imagery, morning.overview, morning.issue)
        return cls(land, morning, Calendar.fit(morning), canopy)

    def with_canopy(self, fields: Fields) -> Fields:
        """The fields, with what satellites have seen of them this season."""
        return self.morning.with_canopy(fields, self.calendar.season)


def forecast_crops(
    crops: Sequence[tuple[RegionalCrop, Sequence[Adviser]]],
    map_work: MapWork,
    register: Register | None = None,
    progress: Progress = silently,
) -> list[DiseaseForecast]:
    """Forecast every disease at every cell, in one pass, and advise each district.

    Parameters
    ----------
    crops
        Each one's state on the morning of the forecast, and an adviser for each of its diseases.
    map_work
        Runs the work on each tile: on this machine, or on a cluster.
    register
        Growers' fields, of any crops.
    progress
        Told of each tile.
    """
    crops[0][0].morning.history.network.finish_fitting()
    passes = [_GridPass(crop, [each.forecaster for each in advisers]) for crop, advisers in crops]
    _over_the_grid(passes, map_work, progress)
    forecasts = []
    for (crop, advisers), done in zip(crops, passes, strict=True):
        tables, sample = done.districts()
        for adviser, cells, districts in zip(advisers, done.grids, tables, strict=True):
            if reports := adviser.forecaster.reports:
                districts = districts.join(reports.news(crop.morning.issue, len(districts)))
            fields = register.forecast(adviser, crop.morning) if register else None
            if adviser.policy:
                forecast = _by_chance(adviser, crop, cells, districts, sample, fields, map_work)
            else:
                forecast = _by_index(adviser, crop, cells, districts, sample, fields)
            forecasts.append(forecast)
    return forecasts


def _by_index(
    adviser: Adviser,
    crop: RegionalCrop,
    cells: GridForecast,
    districts: pd.DataFrame,
    sample: Fields,
    fields: pd.DataFrame | None,
) -> DiseaseForecast:
    forecaster, close = adviser.forecaster, replace(sample, places=TilePlaces.of(sample.places))
    dated = crop.calendar.dated(close) if len(sample) else sample
    districts = districts.assign(**forecaster.outlook(dated, len(districts)))
    grown = districts[districts["status"] != "no_crop"].assign(fields="usual")
    advice = grown.join(adviser.decide(grown))
    usual = {"fields": "usual", "variety": forecaster.variety, "model": forecaster.model.name}
    cases = districts.assign(**usual, advice=advice["advice"], doubt=advice["doubt"])
    return DiseaseForecast(adviser, cells, sample, districts, advice, cases, fields, crop.canopy)


def _by_chance(
    adviser: Adviser,
    crop: RegionalCrop,
    cells: GridForecast,
    districts: pd.DataFrame,
    sample: Fields,
    fields: pd.DataFrame | None,
    map_work: MapWork,
) -> DiseaseForecast:
    forecaster = adviser.forecaster
    calendar, morning, disease = crop.calendar, crop.morning, forecaster.disease
    with_canopy, card, names = crop.with_canopy(sample), adviser.card, districts["district"]
    usual = districts.drop(columns=_OF_THE_DISTRICT, errors="ignore")
    cases = district_scenarios(adviser, with_canopy, usual, map_work)
    cases = cases.assign(model=forecaster.model.name, district=cases["district_id"].map(names))
    advice = advise(cases, forecaster.variety, morning.issue, calendar.scouted)
    if card and not card.tested_across_seasons and disease.ready_models and len(sample):
        second = ChanceForecaster.fit(disease, disease.ready_models[0], calendar, morning)
        opinion = usual_scenario(second, with_canopy, len(districts), map_work)
        opinion = opinion.assign(model=second.model.name, district=names)
        cases = pd.concat([cases, opinion], ignore_index=True)
    districts = districts.assign(harvest_rank=harvest_ranks(districts))
    today, past = forecaster.against_past_seasons(morning.overview)
    return DiseaseForecast(
        adviser, cells, sample, districts, advice, cases, fields, crop.canopy, today, past
    )


class _CropTile(NamedTuple):
    """One crop's part of a tile: each disease's forecast, a draw of the cells, and their cover.

    The cover is by district: its cells, their summed shares of crop, and those with no known share.
    """

    forecasts: list[TileForecast]
    sample: Fields
    cover: Floats


class _GridPass:
    """What the pass over the tiles gathers for one crop. ``grids`` has each disease's cells."""

    def __init__(self, crop: RegionalCrop, forecasters: list[Forecaster]) -> None:
        self.crop, self.forecasters, region = crop, forecasters, crop.land.region
        self.grids = [GridForecast(region.grid) for _ in forecasters]
        self._sums: list[list[pd.DataFrame]] = [[] for _ in forecasters]
        self._samples: list[Fields] = []
        self._cover = np.zeros((3, len(region.districts)))

    def add(self, part: Grid, inside: Bools, tile: _CropTile) -> None:
        """Keep a ``tile``. ``inside`` marks the cells of the ``part`` that it is for."""
        for grid, sums, forecast in zip(self.grids, self._sums, tile.forecasts, strict=True):
            grid.add(part, inside, forecast)
            sums.append(forecast.sums)
        self._samples.append(tile.sample)
        if len(self._samples) == _SAMPLES_HELD:
            self._samples = [random_cells(Fields.joined(self._samples))]
        self._cover[:, : tile.cover.shape[1]] += tile.cover

    def districts(self) -> tuple[list[pd.DataFrame], Fields]:
        """For each disease, each district's mean and hectares; and a sample of its cells."""
        crop, region = self.crop, self.crop.land.region
        sample, count = sample_cells(Fields.joined(self._samples)), len(region.districts)
        stated, (cell_count, cropped, unknown) = region.districts["crop_ha"].to_numpy(), self._cover
        unseen = ~np.isin(np.arange(count), sample.district) & ((cell_count == 0) | (stated > 0))
        stand_ins = crop.land.stand_ins(np.flatnonzero(unseen))
        at_stand_ins = forecast_tile(self.forecasters, crop.with_canopy(stand_ins))

        measured = cropped * region.grid.cell_hectares
        measured[unknown > MOST_UNKNOWN_SHARE * cell_count] = np.nan
        measured[unseen] = stand_ins.crop * region.districts.area[unseen] / 10_000
        crop_ha, tables = np.where(np.isnan(stated), measured, stated), []
        for forecaster, sums, tile in zip(self.forecasters, self._sums, at_stand_ins, strict=True):
            total = pd.concat([*sums, tile.sums]).groupby(level=0).sum()
            means = group_means(forecaster, total, count)
            districts = means.assign(
                district=region.districts["name"],
                crop_ha=crop_ha,
                hectares_at_risk=crop_ha * means["at_risk_share"],
                hectares_high=crop_ha * means["high_share"],
            )
            tables.append(districts)
        return tables, Fields.joined([sample, sample_cells(stand_ins)])


def _over_the_grid(passes: list[_GridPass], map_work: MapWork, progress: Progress) -> None:
    """Add every tile to each crop's pass. A tile's districts and heights are read once for all."""
    first, *others = (each.crop for each in passes)
    parts, forecasters = list(first.land.region.tiles()), [each.forecasters for each in passes]

    def read(part: Grid) -> tuple[list[Fields], Bools]:
        cells, inside = first.land.cells(part)
        shares = (crop.land.shares(part, inside, cells.district) for crop in others)
        by_crop = [cells, *(replace(cells, crop=share) for share in shares)]
        return [p.crop.with_canopy(each) for p, each in zip(passes, by_crop, strict=True)], inside

    keys = [forecaster.disease.key for of_crop in forecasters for forecaster in of_crop]
    steps = progress(parts, f"Forecasting {', '.join(keys)}")
    done = map_work(_tile, forecasters, map(read, parts))
    for part, (inside, tiles) in zip(steps, done, strict=True):
        for crop_pass, tile in zip(passes, tiles, strict=True):
            crop_pass.add(part, inside, tile)


def _tile(
    forecasters: list[list[Forecaster]], tile: tuple[list[Fields], Bools]
) -> tuple[Bools, list[_CropTile]]:
    """Which cells are inside a district, and each crop's part of the tile."""
    by_crop, inside = tile
    found = []
    for of_crop, cells in zip(forecasters, by_crop, strict=True):
        terms = np.ones(len(cells)), np.nan_to_num(cells.crop), np.isnan(cells.crop)
        cover = np.array([np.bincount(cells.district, term) for term in terms], dtype=float)
        found.append(_CropTile(forecast_tile(of_crop, cells), random_cells(cells), cover))
    return inside, found
