"""Stored scenes: a GeoTIFF of the cells that each saw clearly, and a record beside it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio

from data_sources.imagery.gridding import Gridded
from data_sources.imagery.scene import Scene
from data_sources.storage import atomic, digest
from data_sources.store.shelf import Shelf, read_json, write_json
from data_sources.store.times import to_local

WINDOW = ["row", "column", "height", "width"]
_COLUMNS = ["id", "group", "version", "sensor", "first", "date", "known_at", "offset", *WINDOW]


def record_path(shelf: Shelf, scene_id: str) -> Path:
    return shelf.folder / "scenes" / f"{digest(scene_id)}.json"


def save_scene(shelf: Shelf, scene: Scene, cells: Gridded | None, known_at: pd.Timestamp) -> None:
    """The record is written last, so a scene that has one is whole. All cloud leaves only that."""
    path = record_path(shelf, scene.id)
    record: dict[str, Any] = {name: getattr(scene, name) for name in _COLUMNS[:6]}
    record |= {"known_at": known_at, "offset": None, **dict.fromkeys(WINDOW, 0)}
    if cells is not None:
        part = cells.part
        record |= {"offset": cells.offset, **{name: getattr(part, name) for name in WINDOW}}
        shape = {"height": part.height, "width": part.width, "count": len(cells.layers)}
        place = {"crs": part.crs, "transform": part.transform}
        packing = {"dtype": "float32", "nodata": np.nan, "compress": "deflate", "predictor": 3}
        blocks = {"tiled": True, "blockxsize": 128, "blockysize": 128}
        with (
            atomic(path.with_suffix(".tif")) as draft,
            rasterio.open(draft, "w", "GTiff", **shape, **place, **packing, **blocks) as raster,
        ):
            raster.write(np.array(list(cells.layers.values())))
            raster.descriptions = tuple(cells.layers)
    write_json(path, record)


def stored_scenes(shelf: Shelf, timezone: str, ids: list[str] | None = None) -> pd.DataFrame:
    """A row per scene, or per one of ``ids``. ``height`` is 0 where no cell was clear."""
    paths = sorted((shelf.folder / "scenes").glob("*.json"))
    if ids is not None:
        paths = [record_path(shelf, each) for each in ids]
    table = pd.DataFrame([read_json(path) for path in paths], columns=_COLUMNS)
    return table.assign(
        path=[str(path.with_suffix(".tif").absolute()) for path in paths],
        first=pd.to_datetime(table["first"]),
        date=pd.to_datetime(table["date"]),
        known_at=to_local(pd.to_datetime(table["known_at"], utc=True, format="ISO8601"), timezone),
    ).astype(dict.fromkeys(WINDOW, int))
