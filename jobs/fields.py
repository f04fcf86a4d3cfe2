"""Growers' fields: the register that each run forecasts, its faulty rows, and its map."""

import logging
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from data_sources.identity import FieldFinder
from data_sources.register import read_register
from data_sources.tables.table import TableSource
from forecast.advice.decisions import ADVICE
from forecast.advice.register import Register, is_faulty, traits_read
from forecast.errors import InputError, one_of, some
from jobs.diary import Gathered, gather
from jobs.languages import region_wording
from jobs.workspace import Workspace

log = logging.getLogger("phytocast")


def listed(workspace: Workspace, source: TableSource) -> FieldFinder:
    """Any list of fields, or the register itself."""
    fields, layout = workspace.settings.fields, workspace.settings.region.layout
    is_register = fields and isinstance(source, Path) and source.resolve() == fields.path.resolve()
    register = workspace.register() if is_register else None
    return register or FieldFinder(read_register(source, fields, layout))


def placed(workspace: Workspace, source: TableSource | FieldFinder) -> Register:
    """Any list of fields, in the workspace's region, with no diary yet."""
    table = (source if isinstance(source, FieldFinder) else listed(workspace, source)).register
    crops: dict[str, list[str]] = {}
    for key in sorted(workspace.crops, key=lambda key: not workspace.is_main_crop(key)):
        disease = workspace.disease(key)
        crops.setdefault(disease.crop, []).extend(traits_read(disease))
    if main := workspace.settings.crop:  # the fields grow it, even if it has no disease here
        table = table.assign(crop=table["crop"].fillna(main.definition().kind.species))
    other_kinds = {
        key: disease.second_kind.definition()
        for key, disease in workspace.settings.disease.items()
        if disease.second_kind
    }
    return Register(table, workspace.land.locate(table), workspace.region, crops, other_kinds)


def with_diary(register: Register, diary: Gathered, moment: datetime) -> Register:
    """With the entries known at a ``moment``. If some could not be read, every field is told."""
    table = register.table
    if diary.incomplete:
        table = table.assign(unread=table["unread"].fillna("Part of the diary could not be read."))
    return replace(register, table=table, diary=diary.known(moment))


def remembered(workspace: Workspace, finder: FieldFinder, moment: datetime) -> Register:
    """The fields of a ``finder``, with their diary as it stood at a ``moment``."""
    diary = gather(workspace, finder)
    for problem in diary.problems:
        log.warning("%s", problem)
    return with_diary(placed(workspace, finder), diary, moment)


def registered(workspace: Workspace, moment: datetime) -> Register | None:
    """The register, if any. One that cannot be read must not cost the region its bulletin."""
    try:
        finder = workspace.register()
        return remembered(workspace, finder, moment) if finder else None
    except InputError as error:
        log.warning("No field is forecast: %s", error)
        return None


def field_faults(
    fields: pd.DataFrame, column: str = "note", lead: str = "No forecast for"
) -> list[str]:
    """A sentence for each kind of fault, which names the fields that have it."""
    faulty = fields.dropna(subset=column).drop_duplicates("field")
    return [
        f"{lead} {some([repr(name) for name in names], 20)}: {note}"
        for note, names in faulty.groupby(column, sort=False)["field"]
    ]


def forecast_faults(fields: pd.DataFrame) -> list[str]:
    """Of some rows of ``field_risk``: those with no forecast, and those not fully understood."""
    faulty = is_faulty(fields)
    return field_faults(fields[faulty]) + field_faults(fields[~faulty], lead="Check")


def warn_of_faults(fields: pd.DataFrame) -> None:
    for fault in forecast_faults(fields):
        log.warning("%s", fault)


def require_picture(workspace: Workspace, path: Path, *others: Path) -> None:
    """Check a map's name before the work. It must replace none of the ``others``."""
    one_of(path.suffix.lower(), [".png", ".pdf", ".svg"], "an ending for a map")
    workspace.require_writable(path, *others)


def draw_fields(workspace: Workspace, rows: pd.DataFrame, path: Path) -> None:
    """A map of some rows of ``field_risk``.

    Each field is drawn once, with its most urgent advice and the number of the row that gives it.
    """
    from reports.bulletin.field_map import field_map  # matplotlib is slow to import

    if rows["district"].isna().all():
        raise InputError("No field lies in the region, so there is nothing to map.")
    rows = rows.reset_index(drop=True)
    urgent_first = rows.loc[rows["advice"].map(ADVICE.index).sort_values(kind="stable").index]
    repeated = urgent_first.duplicated(["field", "lat", "lon"])
    once = rows.assign(district=rows["district"].mask(repeated))  # no district, so no dot
    field_map(path, workspace.region.districts, once, region_wording(workspace))
