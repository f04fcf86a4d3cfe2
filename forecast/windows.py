"""Factor values from daily weather, when each location has its own heading and flowering day."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.crop.stages import Stages
from forecast.factors import MEASURES, Factor
from forecast.weather.history import Weather


@dataclass(frozen=True)
class _Block:
    """The factors of one stage."""

    stage: str
    offsets: Ints
    measures: dict[str, tuple[Ints, Floats]]  # the factors' numbers, and (factors, offsets) weights
    spans: Floats  # (distinct windows, offsets), each summing to 1


@lru_cache(maxsize=8)
def _blocks(factors: tuple[Factor, ...]) -> list[_Block]:
    blocks = []
    for stage in sorted({factor.stage for factor in factors}):
        own = sorted((f.measure, n) for n, f in enumerate(factors) if f.stage == stage)
        spans = {(factors[n].start, factors[n].end) for _, n in own}
        offsets = np.arange(min(spans)[0], max(end for _, end in spans) + 1)
        measures = {}
        for measure, group in groupby(own, key=lambda pair: pair[0]):
            numbers = np.array([number for _, number in group])
            measures[measure] = numbers, np.array([factors[n].weights(offsets) for n in numbers])
        inside = np.array([(offsets >= start) & (offsets <= end) for start, end in spans])
        blocks.append(_Block(stage, offsets, measures, inside / inside.sum(axis=1, keepdims=True)))
    return blocks


def days_used(factors: Sequence[Factor], days: Ints, stages: Stages) -> Bools:
    """Which (days, locations) lie in any window."""
    used = np.zeros((len(days), len(stages.flowering)), dtype=bool)
    for block in _blocks(tuple(factors)):
        read = np.r_[False, block.spans.any(axis=0), False]
        first = (
            np.nan_to_num(getattr(stages, block.stage), nan=-1e6).astype(np.int32)
            + block.offsets[0]
        )
        used |= read.take(days.astype(np.int32)[:, None] - first + 1, mode="clip")
    return used


class Windows:
    """Sums the chosen (days, locations) into each factor.

    Sums add up, so observed days are summed once and only the others once per member.
    """

    def __init__(
        self, factors: Sequence[Factor], days: Ints, stages: Stages, chosen: Bools
    ) -> None:
        self.shape = len(factors), chosen.shape[1]
        self._parts = []
        if not len(days):
            return
        row_of = np.full(days[-1] - days[0] + 3, -1)
        row_of[days - days[0] + 1] = np.arange(len(days))
        for block in _blocks(tuple(factors)):
            anchor = np.nan_to_num(getattr(stages, block.stage), nan=-1e6).astype(int)
            rows = row_of.take(block.offsets[:, None] + (anchor - days[0] + 1), mode="clip")
            flat = np.maximum(rows, 0) * chosen.shape[1] + np.arange(chosen.shape[1])
            counted = (rows >= 0) & chosen.take(flat)
            any_ = counted.any(axis=1)
            self._parts.append((block, any_, flat[any_], counted[any_]))

    def sums(self, weather: Weather) -> Floats:
        """(factors, locations); NaN where a chosen day in the window is missing."""
        dtype = next(iter(weather.values())).dtype
        totals = np.zeros(self.shape, dtype)
        for block, offsets, flat, counted in self._parts:
            names = {name for measure in block.measures for name in MEASURES[measure].variables}
            aligned = {name: np.where(counted, weather[name].take(flat), 0) for name in names}
            gaps = {name: gap for name in names if (gap := np.isnan(aligned[name])).any()}
            for name, gap in gaps.items():
                aligned[name][gap] = 0
            for measure, (numbers, weights) in block.measures.items():
                weights = weights[:, offsets].astype(dtype)
                sums = weights @ MEASURES[measure].daily(aligned).astype(dtype, copy=False)
                for name in gaps.keys() & MEASURES[measure].variables:
                    sums[weights @ gaps[name].astype(dtype) > 0] = np.nan
                totals[numbers] = sums
        return totals

    def largest_share(self, marked: Floats) -> Floats:
        """The most that chosen and marked days make up of any one window, per location."""
        shares = [np.zeros((1, self.shape[1]))]
        for block, offsets, flat, counted in self._parts:
            shares.append(block.spans[:, offsets] @ (marked.take(flat) * counted))
        return np.asarray(np.concatenate(shares).max(axis=0))


def factor_values(
    factors: Sequence[Factor], weather: Weather, days: Ints, stages: Stages
) -> Floats:
    """A table of (locations, factors). ``days`` must hold every window."""
    everything = np.ones((len(days), len(stages.flowering)), dtype=bool)
    return Windows(factors, days, stages, everything).sums(weather).T
