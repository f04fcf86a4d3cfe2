"""Weather at survey points, on an axis of days counted from each survey's flowering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints, years_earlier
from forecast.factors import SPAN
from forecast.locations import Locations
from forecast.progress import Progress
from forecast.weather.history import FORECAST_LIFE_DAYS, MOST_SEASONS, History, Weather
from forecast.weather.members import Member, complete, pairs
from forecast.weather.surfaces import Network, Probe

MATCH_WITHIN_M = 5_000
"""How near a survey a series of ``survey_weather`` must lie."""

_SHIFTS = (0, 1, -1, 2, -2)
_FEWEST_DAYS = 20


def kriged(history: History, names: Sequence[str], places: Locations, days: Ints) -> Weather:
    """The stations' weather on ``days``, which has a column per location and any other axes."""
    distinct, row = np.unique(days, return_inverse=True)
    probe, column = Probe(places), np.arange(len(places))
    return {
        name: history.network.krige(name, values).at(probe)[row, column]
        for name, values in history.network.matrices(history.days, names, distinct).items()
    }


def matched(table: History, names: Sequence[str], places: Locations, days: Ints) -> Weather:
    """The same from the nearest series within 5 km that has the day, with no kriging."""
    network: Network = table.network
    distinct, row = np.unique(days, return_inverse=True)
    distance = cdist(places.xy, network.places.xy)
    weather = {name: np.full(days.shape, np.nan) for name in names}
    for name, values in network.matrices(table.days, names, distinct).items():
        for column, away in enumerate(distance):
            for site in np.argsort(-away)[np.sort(-away) >= -MATCH_WITHIN_M]:  # the nearest last
                series = values[row[..., column], site]
                np.copyto(weather[name][..., column], series, where=np.isfinite(series))
    return weather


@dataclass(frozen=True)
class SurveyWeather:
    """Arrays of (years back, ``SPAN``, surveys). Year 0 is the survey's own season."""

    years: Weather
    from_stations: Bools  # of the survey's own season

    @classmethod
    def gather(
        cls,
        stations: History,
        table: History,
        names: Sequence[str],
        places: Locations,
        flowering: Ints,
    ) -> "SurveyWeather":
        """Each season comes whole from the stations if they cover it, else from the table."""
        backs = range(MOST_SEASONS + 1)
        anchors = np.array([[years_earlier(day, back) for day in flowering] for back in backs])
        days = anchors[:, None, :] + SPAN[None, :, None]
        ours, theirs = kriged(stations, names, places, days), matched(table, names, places, days)
        use = complete(ours).sum(axis=1) >= complete(theirs).sum(axis=1)
        return cls(
            {name: np.where(use[:, None], ours[name], theirs[name]) for name in names}, use[0]
        )

    def of(self, surveys: Bools | Ints) -> "SurveyWeather":
        years = {name: values[..., surveys] for name, values in self.years.items()}
        return SurveyWeather(years, self.from_stations[surveys])

    def year(self, back: int, names: Sequence[str] | None = None) -> Weather:
        return {name: self.years[name][back] for name in names or self.years}

    def members(
        self, names: Sequence[str], days: Ints, forecasts: Sequence[Weather] = ()
    ) -> Iterator[Member]:
        """As a run would have them: any forecast members, continued by earlier seasons."""
        rows = days - SPAN[0]
        years = [self.year(back, names) for back in range(1, MOST_SEASONS + 1)]
        held = np.array([complete(year)[rows].mean(axis=0) >= 0.5 for year in years])
        usable, order = held.sum(axis=0), np.argsort(~held, axis=0, kind="stable")
        each = np.arange(len(usable))
        for member, season in pairs(len(forecasts), int(usable.max(initial=0))):
            turn = season or 0
            if forecasts:  # a survey with fewer seasons goes round them again
                turn = turn % np.maximum(usable, 1)
            back = 1 + order[turn, each]
            weather = {name: self.years[name][back, rows[:, None], each] for name in names}
            covered = np.zeros((len(days), len(each)), dtype=bool)
            if member is not None:
                ahead = {name: forecasts[member][name][rows] for name in names}
                covered = complete(ahead)
                weather = {name: np.where(covered, ahead[name], weather[name]) for name in names}
            yield Member(weather, covered, season)


def forecast_members(
    history: History,
    names: Sequence[str],
    places: Locations,
    flowering: Ints,
    leads: Sequence[int],
    progress: Progress,
) -> dict[int, list[Weather]]:
    """By lead, the weather forecast that each survey's field had so many days before flowering."""
    members: dict[int, list[Weather]] = {lead: [] for lead in leads}
    issues = [
        issue
        for issue in np.unique(flowering[:, None] - np.array(leads)).tolist()
        if issue - (history.forecast_issued(issue) or 0) <= FORECAST_LIFE_DAYS
    ]
    for issue in progress(issues, "Replaying weather forecasts") if issues else ():
        forecast = history.as_on(issue).forecast(names, issue)
        for lead, own in members.items():
            fields = np.flatnonzero(flowering - lead == issue)
            probe = Probe(places[fields])
            for member in range(forecast.members if len(fields) else 0):
                if member == len(own):
                    own.append({name: np.full((len(SPAN), len(places)), np.nan) for name in names})
                for name, values in forecast.at(probe, issue + lead + SPAN, member).items():
                    own[member][name][:, fields] = values
    return {lead: own for lead, own in members.items() if own}


def source_differences(
    stations: History, table: History, names: Sequence[str], places: Locations, flowering: Ints
) -> pd.DataFrame:
    """``survey_weather`` against the stations where both cover a survey, by year and variable.

    ``bias`` is the table less the stations. ``day_shift`` is the lag that correlates best: 1 means
    that the table runs a day later.
    """
    days = SPAN[:, None] + flowering
    theirs = matched(table, names, places, days)
    ours = kriged(stations, names, places, days[None] - np.array(_SHIFTS)[:, None, None])
    year = flowering.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    rows = []
    for each in np.unique(year):
        for name in names:
            lagged, series = ours[name][..., year == each], theirs[name][:, year == each]
            both = np.isfinite(lagged).all(axis=0) & np.isfinite(series)
            if both.sum() >= _FEWEST_DAYS:
                bias = (series[both] - lagged[0, both]).mean()
                rows.append((each, name, both.sum(), bias, _shift(series[both], lagged[:, both])))
    return pd.DataFrame(rows, columns=["year", "variable", "days", "bias", "day_shift"])


def _shift(series: Floats, lagged: Floats) -> int:
    likeness = lagged @ (series - series.mean()) / np.maximum(lagged.std(axis=1), 1e-9)
    return _SHIFTS[int(likeness.argmax())]
