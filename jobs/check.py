"""Read every setting and input, and say what was understood and what is missing."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.points import distance_from
from data_sources.register import FieldSettings
from data_sources.services.scenes import UNUSED
from data_sources.shapes import is_shapes, locate, read_shapes
from data_sources.surveys import describe_scouts, describe_surveys
from data_sources.weather.files import Understood
from forecast.arrays import as_date, day_number
from forecast.diseases import DISEASES, PUBLISHED
from forecast.errors import some
from forecast.knowledge import Inputs
from forecast.risk.forecaster import MOST_MISSING_DAYS
from forecast.weather.bias import STAND_IN
from forecast.weather.history import FORECAST_LIFE_DAYS, History
from forecast.weather.surfaces import REACH_M
from forecast.weather.variables import DAILY, MAIN, MEASURED, SITE, VARIABLES
from jobs.diary import gather
from jobs.fetch import source_states
from jobs.fields import field_faults, placed
from jobs.languages import language_faults, region_wording
from jobs.scouting import lacking_weather
from jobs.settings.sections import RegionSettings
from jobs.workspace import Workspace
from reports.typesetting import missing_font

_SEASONS_FOR_A_CLIMATE = 20


@dataclass
class CheckResult:
    understood: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


def check(workspace: Workspace) -> CheckResult:
    """Input that cannot be read raises InputError, as it would in a run. Nothing is fetched."""
    found, now = CheckResult(), workspace.now()
    _region(workspace, found)
    files: Understood = {}
    sources = replace(workspace.sources, understood=files)
    known, today = sources.known(now), day_number(now.date())
    history = workspace.history(known)
    _stations(workspace, known, history, found)
    _files(files, found)
    _recent_weather(workspace, history, today, found)
    _imagery(workspace, known, sources.unreadable, found)
    for key in workspace.settings.disease:
        _disease(workspace, key, history, today, found)
    _register(workspace, found)
    found.missing += [*sources.damaged, *language_faults(workspace)]
    for state in source_states(workspace):
        if state.last_attempt is None:
            found.missing.append(f"{state.name} has never been fetched. Run `phytocast fetch`.")
        elif state.last_error:
            when = f"{state.last_attempt:%Y-%m-%d %H:%M}"
            found.missing.append(f"{state.name} failed on {when}: {state.last_error}")
        found.missing += [f"{state.name} skipped {note}" for note in state.skipped]
    return found


def font_gap(workspace: Workspace) -> str | None:
    """What the PDF will lack, if no font can show its language or one of the user's names."""
    region_settings = workspace.settings.region
    if problem := missing_font(region_wording(workspace)("page.title")):
        return f"{problem} Until then the bulletin goes out as text and email, without its PDF."
    diseases = [disease.name or "" for disease in workspace.settings.disease.values()]
    for name in (
        region_settings.name,
        *workspace.region.districts["name"],
        *diseases,
        *region_settings.credits,
    ):
        if problem := missing_font(name):
            return f"{problem} Until then the PDF shows boxes in {name!r}."
    return None


def _span(dates: pd.Series) -> str:
    return f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"


def _region(workspace: Workspace, found: CheckResult) -> None:
    region_settings, districts = workspace.settings.region, workspace.land.region.districts
    place = locate(region_settings.boundaries, workspace.region, region_settings.timezone)
    hectares = districts.area.sum() / 1e4
    area = f"{hectares / 100:,.0f} km²" if hectares >= 1000 else f"{hectares:.0f} ha"
    found.understood.append(
        f"Region {region_settings.name}: districts {len(districts)}, {area} "
        f"around {place}, cells of {region_settings.resolution_m:g} m, "
        f"time zone {region_settings.timezone}."
    )
    found.understood.append(f"  Districts: {some(list(districts['name']))}.")
    _marks(region_settings.boundaries, region_settings, found)
    if not region_settings.crop_mask and (unknown := districts["crop_ha"].isna().sum()):
        found.missing.append(
            f"Districts with no crop area: {unknown}. Set region.crop_area_column or crop_mask."
        )
    if not workspace.land.elevation:
        found.missing.append("No elevation: hills get the stations' temperatures.")
    if workspace.land.any_crop:
        found.understood.append("  The crop is taken to lie on cropland of any kind.")
    if problem := font_gap(workspace):
        found.missing.append(problem)
    if workspace.settings.crop_is_a_guess:
        found.missing.append("[crop] is a guess. Correct it, then delete crop_is_a_guess.")


def _marks(path: Path, section: RegionSettings | FieldSettings, found: CheckResult) -> None:
    if is_shapes(path):
        shapes = read_shapes(path, section.crs, section.layer, layout=section.layout)
        if marks := shapes.attrs["marks"]:
            found.understood.append(f"  Pins and lines that are passed over: {some(marks)}.")


def _stations(workspace: Workspace, known: Inputs, history: History, found: CheckResult) -> None:
    tables = [
        t.reindex(columns=[*SITE, "date", "source", *DAILY])
        for t in (*known.stations, *known.fetched)
    ]
    rows = pd.concat(tables).dropna(subset=list(MEASURED), how="all") if tables else None
    for name, of_source in rows.groupby("source", sort=False) if rows is not None else ():
        variables = ", ".join(each for each in DAILY if of_source[each].notna().any())
        found.understood.append(
            f"Stations from {name}: {of_source['station'].nunique()}, "
            f"{_span(of_source['date'])}; {variables}."
        )
    if len(history.days) and (never := [n for n in MAIN if history.days[n].isna().all()]):
        labels = " or ".join(VARIABLES[name].label for name in never)
        found.missing.append(f"No source has any {labels}, on any date.")
    sites = history.days[SITE].drop_duplicates()
    sites = sites[~sites["station"].str.startswith(STAND_IN)]
    near = sites["station"][distance_from(workspace.region, sites["lat"], sites["lon"]) <= REACH_M]
    if len(near):
        found.understood.append(
            f"Distinct stations within 100 km: {near.nunique()}. Quality control dropped "
            f"{len(history.dropped):,} values."
        )
    else:
        found.missing.append("No station within 100 km has any weather.")
    for (reason, name), dropped in history.dropped.groupby(["reason", "variable"]):
        found.understood.append(
            f"  Dropped {name}, {reason}: {len(dropped):,}, {_span(dropped['date'])}, at "
            f"{some(list(dropped['station'].unique()), 3)}."
        )
    for table in filter(len, known.reanalysis):
        found.understood.append(
            f"Reanalysis from {table['source'].iloc[0]}: points {table['station'].nunique()}, "
            f"{_span(table['date'])}."
        )


def _register(workspace: Workspace, found: CheckResult) -> None:
    if register_settings := workspace.settings.fields:
        register = placed(workspace, register_settings.path)
        fields = register.table.assign(note=register.notes())
        mailed = fields["emails"].map(bool).sum()
        found.understood.append(f"Registered fields: {len(fields):,}, {mailed:,} with an email.")
        _marks(register_settings.path, register_settings, found)
        found.missing += field_faults(fields) + field_faults(fields, "mail_note", "No mail for")
        for remark in ("unread", "rotation_note"):
            found.missing += field_faults(fields, remark, "Check")
        diary = gather(workspace, workspace.register())
        if count := diary.entries.dropna(subset="entry")["event"].value_counts().to_dict():
            events = ", ".join(f"{event} {number:,}" for event, number in count.items())
            found.understood.append(f"Entries in the diary: {events}.")
        found.missing += diary.problems


def _files(files: Understood, found: CheckResult) -> None:
    """Of files in a row that were read alike, only the first has its columns listed."""
    last: list[str] = []
    for path, (summary, *columns) in files.items():
        layout = [line.replace(path.name, "").rpartition(": ")[0] or line for line in columns]
        alike = bool(columns) and layout == last
        found.understood.append(f"{path.name}: {summary}{' Columns as above.' * alike}")
        found.understood += [f"  {line}" for line in columns if not alike]
        last = layout


def _recent_weather(workspace: Workspace, history: History, today: int, found: CheckResult) -> None:
    points, weight = workspace.land.overview.places, workspace.land.overview.weight
    days = np.arange(today - MOST_MISSING_DAYS - 1, today)
    for name, values in history.observed(MAIN, days[0], days[-1]).at(points, days).items():
        if share := np.average(np.isnan(values).all(axis=0), weights=weight):
            found.missing.append(
                f"No readings of {VARIABLES[name].label} in the last {len(days)} days, for "
                f"{share:.0%} of the region."
            )
    if (issued := history.forecast_issued(today)) is None:
        found.missing.append("No weather forecast: days ahead come from past seasons.")
    elif today - issued > FORECAST_LIFE_DAYS:
        found.missing.append(f"The newest weather forecast, of {as_date(issued)}, is too old.")
    else:
        members = history.forecast(MAIN, today).members
        found.understood.append(f"Weather forecast of {as_date(issued)}: members {members}.")


def _imagery(
    workspace: Workspace, known: Inputs, unreadable: dict[str, list[str]], found: CheckResult
) -> None:
    if not workspace.settings.imagery:
        found.missing.append("No imagery: forecasts rest on the weather alone.")
    for entry, scenes in zip(workspace.settings.imagery, known.scenes, strict=True):
        if len(clear := scenes[scenes["height"] > 0]):
            found.understood.append(
                f"Scenes from {entry.label}: {len(scenes)}, of which {len(clear)} show clear land "
                f"in the region, {_span(clear['date'])}. The 0.1 offset was removed from "
                f"{(clear['offset'] > 0).sum()}."
            )
        elif getattr(entry, "area", None) == "fields" and not workspace.sources.parcels:
            found.understood.append(f"{entry.label}: {UNUSED}.")
        elif not (getattr(entry, "INTERCHANGEABLE", False) and any(map(len, known.scenes))):
            found.missing.append(f"No scene from {entry.label} shows clear land in the region.")
        found.missing += [f"Skipped {n}" for n in unreadable.get(entry.label, ())]


def _disease(
    workspace: Workspace, key: str, history: History, today: int, found: CheckResult
) -> None:
    disease_settings = workspace.settings.disease[key]
    disease = workspace.disease(key) if disease_settings.crop or workspace.settings.crop else None
    if disease is None:
        found.missing.append(f"No crop for {key}. Add [crop], with kind and sowing.")
    else:
        season = workspace.crop(key).season_on(today)
        flowering = season.expected_flowering
        seasons = len(history.years_back(flowering - 15, flowering + 15))
        found.understood.append(
            f"Crop for {key}: {workspace.crop_settings(key).kind.replace('_', ' ')}, sown about "
            f"{as_date(season.sowing())}. Past seasons with weather at flowering: {seasons}."
        )
        main, grown = workspace.settings.crop, workspace.crop_settings(key)
        if grown.scouts:
            layout = replace(grown.layout, date_order=grown.date_order)
            found.understood.append(f"Scouts' reports for {key}: {grown.scouts.name}.")
            found.understood += [f"  {line}" for line in describe_scouts(grown.scouts, layout)]
        if main and grown.kind != main.kind and grown.sowing == main.sowing:
            found.missing.append(
                f"The crop of {key} has the sowing date of [crop]. If its own differs, set sowing "
                f"in [disease.{key}.crop]."
            )
        if seasons < _SEASONS_FOR_A_CLIMATE:
            found.missing.append(
                f"Outlooks for {key} rest on under {_SEASONS_FOR_A_CLIMATE} past seasons. Add or "
                "fetch [[reanalysis]]."
            )
    if disease_settings.surveys:
        surveys = workspace.surveys(key)
        dates = surveys["date"].fillna(surveys["flowering"]).dropna()
        found.understood.append(
            f"Surveys of {key}: {len(surveys)}{f', {_span(dates)}' if len(dates) else ''}."
        )
        if blank := surveys["value"].isna().sum():
            found.missing.append(
                f"Surveys of {key} left out for having no value: {blank}. Give a healthy field 0."
            )
    for path in disease_settings.surveys:
        layout = disease_settings.survey_layout
        columns, unplaced = describe_surveys(path, layout, workspace.surroundings)
        found.understood += [f"  {line}" for line in columns]
        if unplaced:
            found.missing.append(
                f"Surveys of {key} left out for having no position: {len(unplaced)}, at line "
                f"{some(list(map(str, unplaced)))} of {path.name}."
            )
    if disease_settings.survey_weather:
        files: Understood = {}
        timezone = workspace.settings.region.timezone
        tables = disease_settings.survey_weather.read(
            workspace.region, timezone, workspace.progress, understood=files
        )
        found.understood.append(f"Weather at surveys of {key}: rows {sum(map(len, tables)):,}.")
        _files(files, found)
    if disease and disease.index:
        found.understood.append(f"{key} is followed by the index {disease.index.name}.")
        absent = [rule for rule in disease.hourly_read if history.days[rule.name].isna().all()]
        if needs := [name for rule in absent for name in rule.needs]:
            found.missing.append(lacking_weather(key, needs))
    elif disease_settings.model in PUBLISHED:
        found.understood.append(f"Model for {key}: {disease_settings.model}, untrained.")
    elif card := workspace.trained_model(key, as_date(today)):
        kept = f", kept in service by disease.{key}.use" * (card.id == disease_settings.use)
        found.understood.append(f"Model for {key}: {card.id}{kept}.")
        if changed := workspace.changed_since(card):
            found.missing.append(
                f"The model of {key} was trained under other settings ({', '.join(changed)}). "
                f"{workspace.how_to_renew(key)}"
            )
    else:
        step = "Run `phytocast train`." if disease_settings.surveys else "Add surveys to train one."
        stand_in = "the shipped one is used" if key in DISEASES else "it has no forecast"
        found.missing.append(f"No trained model for {key}: {stand_in}. {step}")
