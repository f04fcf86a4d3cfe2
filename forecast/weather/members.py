"""The future as a set of members: forecasts as far as they go, then past seasons."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from math import lcm

import numpy as np

from forecast.arrays import Bools, Ints
from forecast.weather.history import Stretch, Weather
from forecast.weather.surfaces import Probe

_MOST_PAIRS = 64


@dataclass(frozen=True)
class Member:
    """One possible course of the weather. Where not ``forecast``, it is past ``season``'s."""

    weather: Weather
    forecast: Bools
    season: int | None


def pairs(forecasts: int, seasons: int) -> list[tuple[int | None, int | None]]:
    """Forecast members matched with past seasons, each used equally often or nearly so."""
    count = lcm(forecasts, seasons)
    if not 0 < count <= _MOST_PAIRS:
        count = max(forecasts, seasons)
    return [
        (each % forecasts if forecasts else None, each % seasons if seasons else None)
        for each in range(count)
    ]


def complete(weather: Weather) -> Bools:
    """The days and locations at which every variable is known."""
    return reduce(np.logical_and, map(np.isfinite, weather.values()))


@dataclass(frozen=True)
class Future:
    forecast: Stretch
    seasons: Stretch
    most: int | None = None  # members to use

    @property
    def size(self) -> int:
        return len(pairs(self.forecast.members, self.seasons.members))

    def members(self, probe: Probe, days: Ints) -> Iterator[Member]:
        for member, season in pairs(self.forecast.members, self.seasons.members)[: self.most]:
            weather = self.forecast.at(probe, days, member or 0)
            covered = complete(weather)
            gaps = ~covered.all(axis=1)
            for name, past in self.seasons.at(probe, days[gaps], season or 0).items():
                if covered[gaps].any():
                    np.copyto(past, weather[name][gaps], where=covered[gaps])
                weather[name][gaps] = past
            yield Member(weather, covered, season)
