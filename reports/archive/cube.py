"""A disease's grids over issue dates, as one lazy xarray dataset in the CF conventions."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from rasterio.windows import Window
from xarray.backends import BackendArray
from xarray.core import indexing

from forecast.errors import InputError
from forecast.grid import Grid
from forecast.region.datasets import BAND_ATTRIBUTES, flags, grid_coordinates
from reports.archive.grids import OUTSIDE, Block, Geography, band_names, read_window
from reports.archive.revisions import Revision, grid_files

_DIMENSIONS = ("issue_date", "y", "x")
_CHUNKS, _STORED_CHUNK = {"issue_date": 1, "y": 1024, "x": 1024}, 256


def open_cube(
    revisions: Sequence[Revision], disease: str, about: Mapping[str, str], *, dask: bool
) -> xr.Dataset:
    """``about`` joins the dataset's attributes. No cell is read until its value is needed."""
    geographies = [Geography.of(revision) for revision in revisions]
    for revision, geography in reversed(list(zip(revisions, geographies, strict=True))):
        if geography.layout != geographies[-1].layout:
            raise InputError(
                f"The grid changed after {revision.issue_date}, and a cube has one grid. Choose "
                "dates up to that day, or after it."
            )
    grid, variables = geographies[-1].grid, {}
    for paths in zip(
        *(grid_files(revision.folder, disease) for revision in revisions), strict=True
    ):
        names = band_names(paths[-1])
        bands = indexing.LazilyIndexedArray(_Bands(paths, names, grid))
        stack = xr.Variable(("band", *_DIMENSIONS), bands)
        stack = stack.chunk(_CHUNKS) if dask else stack  # so that its bands share each reading
        for number, name in enumerate(names):
            variables[name] = stack[number]
            attributes = BAND_ATTRIBUTES.get(name, {"long_name": name})
            variables[name].attrs = attributes | {"grid_mapping": "crs"}
    header = {"Conventions": "CF-1.8", "source": f"phytocast {version('phytocast')}", **about}
    return xr.Dataset(variables, _coordinates(revisions, grid), header)


def write_netcdf(cube: xr.Dataset, path: Path) -> None:
    """Written a chunk at a time, so the cube need not fit in memory."""
    sides = [min(cube.sizes[axis], _STORED_CHUNK) for axis in "yx"]
    encoding: dict[Any, dict[str, Any]] = {
        name: {"zlib": True, "complevel": 3, "chunksizes": (1, *sides)}
        | ({"dtype": "int16", "_FillValue": OUTSIDE} if _is_whole(band.attrs) else {})
        for name, band in cube.data_vars.items()
    }
    encoding |= {axis: {"_FillValue": None} for axis in "xy"}
    encoding["issue_date"] = {"units": "days since 1970-01-01", "dtype": "int32"}
    # As a coordinate, crs would be listed in each variable's "coordinates", against CF.
    writing = cube.reset_coords("crs").to_netcdf(path, encoding=encoding, compute=False)
    writing.compute(scheduler="synchronous")


def _is_whole(attributes: Mapping[Any, Any]) -> bool:
    return "flag_values" in attributes or attributes.get("units") == "day"


def _coordinates(revisions: Sequence[Revision], grid: Grid) -> dict[str, Any]:
    days = np.array([revision.issue_date for revision in revisions], dtype="datetime64[ns]")
    numbers = np.array([revision.number for revision in revisions], dtype="int32")
    hindcast = np.array([revision.kind == "hindcast" for revision in revisions], dtype="int16")
    made = {"long_name": "made afterwards", **flags(["issued", "hindcast"])}
    return {
        "issue_date": (
            "issue_date",
            days,
            {"standard_name": "forecast_reference_time", "axis": "T"},
        ),
        "revision": ("issue_date", numbers, {"long_name": "revision of the issue"}),
        "hindcast": ("issue_date", hindcast, made),
        **grid_coordinates(grid),
    }


class _Bands(BackendArray):
    """Some bands of a file for each date. A band that a date's file lacks reads as NaN."""

    def __init__(self, paths: Sequence[Path], names: Sequence[str], grid: Grid) -> None:
        self.paths, self.names, self.dtype = paths, names, np.dtype("float32")
        self.shape = len(names), len(paths), grid.height, grid.width

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Block:
        chosen = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        bands, days, rows, columns = map(np.atleast_1d, chosen)
        values = np.full((len(bands), len(days), len(rows), len(columns)), np.nan, self.dtype)
        if values.size:
            top, left = rows.min(), columns.min()
            window = Window(left, top, columns.max() + 1 - left, rows.max() + 1 - top)
            for position, day in enumerate(days):
                blocks = read_window(self.paths[day], window)
                for layer, band in zip(values[:, position], bands, strict=True):
                    if (block := blocks.get(self.names[band])) is not None:
                        layer[:] = block.take(rows - top, axis=0).take(columns - left, axis=1)
        return values.reshape([len(part) for part in chosen if np.ndim(part)])
