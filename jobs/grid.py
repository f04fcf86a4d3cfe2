"""Take one disease's forecast over the whole grid, tile by tile."""

from pathlib import Path

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, as_date
from forecast.canopy.series import Canopy
from forecast.crop.calendar import Morning
from forecast.districts import district_means
from forecast.forecaster import Forecaster
from forecast.region import Cells, Grid
from forecast.tiles import TileForecast, forecast_tile, sample_cells
from jobs.compute import workers
from jobs.project import Project
from reports.grids import grid_writer

_UNKNOWN_SHARE = 0.05  # of a district that the mask may miss before its crop area is unknown

Tile = tuple[Cells, Canopy | None, Bools]


def forecast_region(
    project: Project, forecaster: Forecaster, morning: Morning, folder: Path
) -> tuple[pd.DataFrame, pd.DataFrame, Cells]:
    """Write the grids to ``folder``. Returns each district's name and hectares, its forecast, and
    a sample of its cells."""
    region, disease, count = project.region, forecaster.disease, len(project.region.districts)
    tags = {
        "issue_date": str(as_date(forecaster.issue)),
        "disease": disease.key,
        "model": forecaster.model_name,
        "synthetic": str(project.settings.region.synthetic).lower(),
    }

    def read(part: Grid) -> Tile:
        cells, inside = project.land.cells(part)
        return cells, morning.canopy(cells.places, forecaster.season), inside

    sums, samples, cover, parts = [], [], np.zeros((3, count)), list(region.tiles())
    with (
        workers(project.settings.compute) as pool,
        grid_writer(folder, disease, region.grid, tags) as write,
    ):
        done = pool.map(_forecast, forecaster, read, parts)
        steps = project.progress(parts, f"Forecasting {disease.key}")
        for part, ((cells, _, inside), (tile, sample)) in zip(steps, done, strict=True):
            write(part, inside, tile)
            sums.append(tile.sums)
            samples.append(sample)
            cover += _cover(cells, count)

    sample = sample_cells(Cells.joined(samples))
    stated = region.districts["crop_ha"].to_numpy()
    unseen = ~np.isin(np.arange(count), sample.district) & ((cover[0] == 0) | (stated > 0))
    stand_ins = project.land.stand_ins(np.flatnonzero(unseen))
    canopy = morning.canopy(stand_ins.places, forecaster.season)
    sums.append(forecast_tile(forecaster, stand_ins, canopy).sums)
    sample = Cells.joined([sample, sample_cells(stand_ins)])

    hectares = cover[1] * region.grid.cell_hectares
    hectares[cover[2] > _UNKNOWN_SHARE * cover[0]] = np.nan
    hectares[unseen] = stand_ins.crop * region.districts.area[unseen] / 10_000
    crop_ha = np.where(np.isnan(stated), hectares, stated)
    districts = pd.DataFrame({"district": region.districts["name"], "crop_ha": crop_ha})
    usual = district_means(forecaster, pd.concat(sums).groupby(level=0).sum(), count)
    return districts, usual, sample


def _forecast(forecaster: Forecaster, tile: Tile) -> tuple[TileForecast, Cells]:
    cells, canopy, _ = tile
    return forecast_tile(forecaster, cells, canopy), sample_cells(cells)


def _cover(cells: Cells, districts: int) -> Floats:
    """Per district: its cells, their summed shares of crop, and those whose share is unknown."""
    terms = np.ones(len(cells)), np.nan_to_num(cells.crop), np.isnan(cells.crop)
    return np.array([np.bincount(cells.district, term, districts) for term in terms], dtype=float)
