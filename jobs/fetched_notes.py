"""The state of every source as it was at some moment, for the bulletin."""

from datetime import date

from data_sources.store.times import to_utc
from forecast.knowledge import Inputs
from jobs.fetched import last_day
from jobs.project import Project
from jobs.settings.file import Settings
from jobs.settings.services import EarthSearchSettings, PlanetaryComputerSettings, Service
from reports.bulletin.source_text import SourceNote, SourceNotes

_CATALOGUES = (EarthSearchSettings, PlanetaryComputerSettings)


_COPERNICUS = "Contains modified Copernicus Sentinel data."
_CREDITS = {
    "meteostat": "Meteostat and its providers (CC BY 4.0).",
    "ghcnh": "NOAA NCEI, GHCNh.",
    "iem": "Iowa Environmental Mesonet.",
    "open_meteo": "Open-Meteo.com, from ECMWF (CC BY 4.0).",
    "earth_search": _COPERNICUS,
    "planetary_computer": _COPERNICUS,
    "sentinel_hub": _COPERNICUS,
    "modis": "NASA LP DAAC and ORNL DAAC, MODIS.",
}


def credits(settings: Settings, known: Inputs) -> list[str]:
    """The user's own, and those of the services that gave anything."""
    tables = filter(len, (*known.fetched, *known.forecasts, *known.reanalysis, *known.scenes))
    gave = {table["source"].iloc[0] for table in tables}
    entries = (*settings.stations, *settings.forecasts, *settings.reanalysis, *settings.imagery)
    services = (entry for entry in entries if isinstance(entry, Service) and entry.label in gave)
    fetched = (_CREDITS[entry.source] for entry in services)
    return list(dict.fromkeys([*settings.region.credits, *fetched]))


def source_notes(project: Project, known: Inputs) -> SourceNotes:
    settings, store = project.settings, project.store
    moment = to_utc(known.moment or project.now(), store.timezone)
    last: dict[str, date] = {}
    modis = set()
    for table in (*known.stations, *known.fetched, *known.reanalysis, *known.scenes):
        if day := last_day(table):
            name = table["source"].iloc[0]
            last[name] = max(day, last.get(name, day))
            modis |= {name} if "sensor" in table and (table["sensor"] == "modis").all() else set()
    # The catalogues hold the same scenes, and each is fetched from only one.
    shared = [entry.label for entry in settings.imagery if isinstance(entry, _CATALOGUES)]
    if days := [last[name] for name in shared if name in last]:
        last |= dict.fromkeys(shared, max(days))

    notes = {}
    for kind in ("stations", "forecasts", "reanalysis", "imagery"):
        for entry in getattr(settings, kind):
            name, failed = entry.label, None
            skipped = len(store.unreadable.get(name, ())) if kind == "imagery" else 0
            if isinstance(entry, Service):
                earlier = [each for each in store.shelf(entry).attempts() if each.at <= moment]
                for attempt in earlier[-1:]:
                    skipped = len(attempt.skipped)
                    failed = attempt.at.tz_convert(store.timezone).date() if attempt.error else None
            own = "modis" if name in modis else kind
            notes[kind, name] = SourceNote(name, own, last.get(name), failed, skipped)
    return SourceNotes(tuple(notes.values()), settings.crop_is_a_guess)
