"""What the bulletin says of its sources: what reported, and what did not."""

from dataclasses import dataclass
from datetime import date

from forecast.arrays import as_date
from forecast.assess import MOST_MISSING_DAYS
from forecast.weather.history import FORECAST_LIFE_DAYS
from forecast.weather.summary import WeatherSummary
from reports.bulletin.wording import Wording

_OLD_AFTER_DAYS = {"stations": MOST_MISSING_DAYS, "reanalysis": 7, "imagery": 15, "modis": 30}


@dataclass(frozen=True)
class SourceNote:
    """``last`` is the newest day that a source has; for imagery, the newest with a clear cell.
    ``failed`` is the day of its last fetch if that failed, and ``skipped`` counts bad items."""

    name: str
    kind: str
    last: date | None
    failed: date | None = None
    skipped: int = 0


@dataclass(frozen=True)
class SourceNotes:
    sources: tuple[SourceNote, ...] = ()
    crop_is_a_guess: bool = False


def weather_gaps(
    weather: WeatherSummary, sources: SourceNotes, issue: int, say: Wording
) -> list[str]:
    def variables(names: tuple[str, ...]) -> str:
        return say.names([say(f"source.variable.{name}") for name in names])

    lines = [say("source.reporting", count=len(weather.reporting))]
    if weather.last_observed is not None and weather.last_observed < issue - 1:
        lines.append(
            say("source.last_observed", date=say.day(as_date(weather.last_observed), year=True))
        )
    if weather.reporting and weather.unobserved:
        lines.append(say("source.unobserved", names=variables(weather.unobserved)))
    if weather.dropped:
        lines.append(say("source.dropped", count=weather.dropped))
    if weather.silent:
        lines.append(say("source.silent", names=say.names(weather.silent)))
    if weather.from_reanalysis:
        lines.append(say("source.reanalysis", names=variables(weather.from_reanalysis)))
    for note in sources.sources:
        lines += _source_gaps(note, issue, say)
    if weather.forecast_issued is None:
        lines.append(say("source.no_forecast"))
    elif age := issue - weather.forecast_issued:
        key = "source.old_forecast" if age <= FORECAST_LIFE_DAYS else "source.stale_forecast"
        lines.append(say(key, date=say.day(as_date(weather.forecast_issued), year=True)))
    return [say("source.crop_guessed"), *lines] if sources.crop_is_a_guess else lines


def _source_gaps(note: SourceNote, issue: int, say: Wording) -> list[str]:
    lines, name = [], note.name
    if note.failed:
        lines.append(say("source.failed", name=name, date=say.day(note.failed, year=True)))
    elif note.skipped:
        lines.append(say("source.skipped", name=name, count=note.skipped))
    if note.kind not in _OLD_AFTER_DAYS:  # the forecast's age has its own line
        return lines
    what = "image" if note.kind in ("imagery", "modis") else "source"
    if note.last is None:
        lines += [] if note.failed else [say(f"source.{what}_empty", name=name)]
    elif note.last < as_date(issue - _OLD_AFTER_DAYS[note.kind]):
        lines.append(say(f"source.{what}_old", name=name, date=say.day(note.last, year=True)))
    return lines
