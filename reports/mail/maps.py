"""The small map in a message: an adviser's own fields, or the region's advice by district."""

import io
import logging
from functools import lru_cache, partial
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
from reports.bulletin.scouting import as_shown
from reports.languages.wording import Wording
from reports.mail.news import ArchivedBulletin

log = logging.getLogger("phytocast")

ADVISERS_FIELDS = 5
"""A reader with so many fields gets a map and a table of them."""

_PIXELS_ACROSS = 640


def region_map(bulletin: ArchivedBulletin, disease: dict[str, Any], say: Wording) -> bytes | None:
    """A PNG of a ``disease``'s advice by district, or None if it would tell nothing."""
    if disease.get("one_line") or not bulletin.drawn:
        return None
    revision = bulletin.revision
    return _advice_map(revision, _made_at(revision), disease["key"], say)


def fields_map(bulletin: ArchivedBulletin, fields: pd.DataFrame, say: Wording) -> bytes | None:
    """A PNG of some ``fields``, with a row each; None if they are few."""
    if fields["district"].count() < ADVISERS_FIELDS:
        return None
    if (region := _region(bulletin.revision, _made_at(bulletin.revision))) is None:
        return None
    from reports.bulletin.field_map import field_map  # matplotlib is slow to import

    with TemporaryDirectory() as folder:
        field_map(path := Path(folder, "fields.png"), region.districts, fields, say)
        return _small(path.read_bytes())


def _made_at(revision: Revision) -> int:
    return revision.folder.stat().st_mtime_ns


@lru_cache(maxsize=32)
def _advice_map(revision: Revision, made_at: int, disease: str, say: Wording) -> bytes | None:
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
    shown = urgent_first.map(partial(as_shown, disease=disease))
    return _small(advice_map(region, shown).png(say))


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
