"""How much of a forecast to believe at each lead: the rest is given back to the base rate."""

from dataclasses import dataclass

import numpy as np

from forecast.arrays import Floats, Ints
from forecast.learning.scores import HeldOut, Source

_PRIOR_SD = 0.7  # of the share, around 1: a mean over members should need no shrinking


@dataclass(frozen=True)
class Trust:
    """The ``share`` of a forecast's distance from the base rate that came true, when it was made
    ``lead`` days before flowering with this ``source`` of weather for the days ahead."""

    source: Source
    lead: int
    share: float


def believed_share(held_out: HeldOut, groups: Ints) -> float:
    """The slope of outcomes on forecasts, both from the base rate, between 0 and 1.

    The less sure the slope, with each group as one observation, the nearer it stays to 1.
    """
    made = np.isfinite(held_out.probability)
    said = (held_out.probability - held_out.base_rate)[made]
    came = (held_out.y - held_out.base_rate)[made]
    names, group = np.unique(groups[made], return_inverse=True)
    if len(names) < 2 or said @ said < 1e-12:
        return 1.0
    slope = said @ came / (said @ said)
    misses = np.bincount(group, said * (came - slope * said))
    variance = misses @ misses / (said @ said) ** 2 * len(names) / (len(names) - 1)
    return float(np.clip(1 + (slope - 1) * _PRIOR_SD**2 / (_PRIOR_SD**2 + variance), 0, 1))


def shares_at(trust: tuple[Trust, ...], source: Source, leads: Floats) -> Floats:
    """Between the leads that were measured; 1 if none was with this source."""
    measured = sorted((each.lead, each.share) for each in trust if each.source == source)
    if not measured:
        return np.ones(len(leads))
    return np.asarray(np.interp(np.nan_to_num(leads), *np.transpose(measured)))


def towards_base_rate(chance: Floats, base_rate: Floats | float, share: Floats) -> Floats:
    """Keep a ``share`` of each chance's distance from the base rate."""
    return np.where(share == 1, chance, base_rate + share * (chance - base_rate))
