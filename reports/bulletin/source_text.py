"""What the bulletin says of its sources: what reported, and what did not."""

from collections.abc import Mapping
from datetime import date

from forecast.arrays import as_date
from forecast.assess import MOST_MISSING_DAYS
from forecast.weather.history import FORECAST_LIFE_DAYS
from forecast.weather.summary import WeatherSummary
from reports.bulletin.wording import Wording

SourceNotes = Mapping[str, date | None]
"""The last day that each source of station weather has."""


def weather_gaps(
    weather: WeatherSummary, sources: SourceNotes, issue: int, say: Wording
) -> list[str]:
    lines = [say("source.reporting", count=len(weather.reporting))]
    if weather.last_observed is not None and weather.last_observed < issue - 1:
        lines.append(
            say("source.last_observed", date=say.day(as_date(weather.last_observed), year=True))
        )
    if weather.dropped:
        lines.append(say("source.dropped", count=weather.dropped))
    if weather.silent:
        lines.append(say("source.silent", names=say.names(weather.silent)))
    for name, last in sources.items():
        if last is None:
            lines.append(say("source.source_empty", name=name))
        elif last < as_date(issue - MOST_MISSING_DAYS):
            lines.append(say("source.source_old", name=name, date=say.day(last, year=True)))
    if weather.forecast_issued is None:
        lines.append(say("source.no_forecast"))
    elif age := issue - weather.forecast_issued:
        key = "source.old_forecast" if age <= FORECAST_LIFE_DAYS else "source.stale_forecast"
        lines.append(say(key, date=say.day(as_date(weather.forecast_issued), year=True)))
    return lines
