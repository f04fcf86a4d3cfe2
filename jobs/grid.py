"""Take one disease's forecast over the whole grid, tile by tile."""

from pathlib import Path

import numpy as np
import pandas as pd

from forecast.arrays import Ints, as_date
from forecast.districts import district_means
from forecast.forecaster import Forecaster
from forecast.region import Cells
from forecast.tiles import forecast_tile, sample_cells
from jobs.project import Project
from reports.grids import grid_writer

_UNKNOWN_SHARE = 0.05  # of a district that the mask may miss before its crop area is unknown


def forecast_region(
    project: Project, forecaster: Forecaster, folder: Path
) -> tuple[pd.DataFrame, pd.DataFrame, Cells]:
    """Write the grids to ``folder``. Returns each district's name and hectares, its forecast, and
    a sample of its cells."""
    region, disease, count = project.region, forecaster.disease.key, len(project.region.districts)
    tags = {
        "issue_date": str(as_date(forecaster.issue)),
        "disease": disease,
        "model": forecaster.model_name,
        "synthetic": str(project.settings.region.synthetic).lower(),
    }
    sums, samples, cover = [], [], np.zeros((3, count))
    with grid_writer(folder, forecaster.disease, region.grid, tags) as write:
        for part in project.progress(list(region.tiles()), f"Forecasting {disease}"):
            cells, inside = project.land.cells(part)
            tile = forecast_tile(forecaster, cells)
            write(part, inside, tile)
            sums.append(tile.sums)
            samples.append(sample_cells(cells))
            cover += _cover(cells, count)

    sample = sample_cells(Cells.joined(samples))
    stated = region.districts["crop_ha"].to_numpy()
    unseen = ~np.isin(np.arange(count), sample.district) & ((cover[0] == 0) | (stated > 0))
    stand_ins = project.land.stand_ins(np.flatnonzero(unseen))
    sums.append(forecast_tile(forecaster, stand_ins).sums)
    sample = Cells.joined([sample, sample_cells(stand_ins)])

    hectares = cover[1] * region.grid.cell_hectares
    hectares[cover[2] > _UNKNOWN_SHARE * cover[0]] = np.nan
    hectares[unseen] = stand_ins.crop * region.districts.area[unseen] / 10_000
    crop_ha = np.where(np.isnan(stated), hectares, stated)
    districts = pd.DataFrame({"district": region.districts["name"], "crop_ha": crop_ha})
    usual = district_means(forecaster, pd.concat(sums).groupby(level=0).sum(), count)
    return districts, usual, sample


def _cover(cells: Cells, districts: int) -> list[Ints]:
    """Per district: its cells, their summed shares of crop, and those whose share is unknown."""
    terms = np.ones(len(cells)), np.nan_to_num(cells.crop), np.isnan(cells.crop)
    return [np.bincount(cells.district, term, districts) for term in terms]
