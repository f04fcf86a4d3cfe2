"""The small map in a message: an adviser's own fields, or the region's advice by district."""

import io
import logging
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from PIL import Image

from forecast.errors import InputError
from forecast.grid import Region
from reports import palette
from reports.archive.grids import Geography
from reports.archive.revisions import Revision
from reports.bulletin.maps import advice_map
from reports.bulletin.wording import Wording
from reports.mail.news import ArchivedBulletin

log = logging.getLogger("phytocast")

ADVISERS_FIELDS = 5
"""A reader with so many fields gets a map and a table of them."""

_PIXELS_ACROSS = 640


def readers_map(
    bulletin: ArchivedBulletin, disease: dict[str, Any], fields: pd.DataFrame
) -> bytes | None:
    """A PNG for a reader with these ``fields``, or None if no map would tell them anything."""
    revision, say = bulletin.revision, bulletin.say
    made_at = revision.folder.stat().st_mtime_ns
    if fields["district"].count() >= ADVISERS_FIELDS:
        region = _region(revision, made_at)
        return None if region is None else _field_map(region, fields, say)
    if not fields.empty or disease.get("one_line") or not bulletin.drawn:
        return None
    return _advice_map(revision, made_at, disease["key"], say.language)


def _field_map(region: Region, fields: pd.DataFrame, say: Wording) -> bytes:
    from reports.bulletin.field_map import field_map  # matplotlib is slow to import

    with TemporaryDirectory() as folder:
        field_map(path := Path(folder, "fields.png"), region.districts, fields, say)
        return _small(path.read_bytes())


@lru_cache(maxsize=8)
def _advice_map(revision: Revision, made_at: int, disease: str, language: str) -> bytes | None:
    """Drawn once for all its readers, and only if the advice differs between districts."""
    rows = revision.read("districts")
    rows = rows[rows["disease"] == disease].set_index("district")
    if rows["advice"][rows["advice"] != "no_crop"].nunique() < 2:
        return None
    if (region := _region(revision, made_at)) is None:
        return None
    rows = rows.reindex(region.districts["name"]).reset_index().fillna({"advice": "no_crop"})
    rows["urgency"] = rows["advice"].map(list(palette.ADVICE).index)
    urgent_first = rows.sort_values(["urgency", "crop_ha"], ascending=[True, False])["advice"]
    return _small(advice_map(region, urgent_first, Wording(language)).png(language))


@lru_cache(maxsize=1)
def _region(revision: Revision, made_at: int) -> Region | None:
    """None if its shapes are lost, which must not keep the advice from anyone.

    ``made_at`` tells a revision from one of the same number that was deleted.
    """
    home = revision.folder.parents[2]  # from archive/DATE/REVISION
    try:
        geography = Geography.of(revision)
        districts = geography.districts(home)
    except InputError as damage:
        log.warning("%s The messages go without a map.", damage)
        return None
    return Region(districts.rename(columns={"district": "name"}), geography.grid)


def _small(png: bytes) -> bytes:
    picture, small = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    picture.thumbnail((_PIXELS_ACROSS, 2 * _PIXELS_ACROSS))
    picture.quantize(64, Image.Quantize.FASTOCTREE).save(small, "png")
    return small.getvalue()
