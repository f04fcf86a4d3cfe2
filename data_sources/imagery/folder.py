"""The user's scenes are put on the grid when first needed, and kept in the store."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from data_sources.imagery.files import file_scene, find_scenes, scene_id
from data_sources.imagery.gridding import Gridder
from data_sources.store.scenes import record_path, save_scene, stored_scenes
from data_sources.store.shelf import Shelf
from forecast.errors import InputError
from forecast.progress import Progress


def folder_scenes(
    path: Path,
    bands: Sequence[str],
    shelf: Shelf,
    gridder: Gridder,
    timezone: str,
    progress: Progress,
) -> tuple[pd.DataFrame, list[str]]:
    """The scenes now in the folder, and the files that had to be skipped, each with its reason."""
    found, skipped = find_scenes(path), {}
    ids = {name: scene_id(files, bands) for name, files in found.items()}
    new = [name for name in found if not record_path(shelf, ids[name]).exists()]
    shelf.create()
    for name in progress(new, f"Reading {path.name}") if new else ():
        try:
            scene = file_scene(found[name], bands, gridder.land.region.grid, timezone)
            save_scene(shelf, scene, gridder(scene), scene.published)
        except InputError as error:
            skipped[name] = f"{name}: {str(error).rstrip('.')}."
    usable = [each for name, each in ids.items() if name not in skipped]
    return stored_scenes(shelf, timezone, usable), list(skipped.values())
