"""The shortcut for grids and districts: all the members run at only a sample of the cells.

Observed weather has sharp edges, such as that of a shower, and so have the canopy and the date of
flowering. So every cell gets a *first estimate*: the model's chance with all those as they are, and
with one typical course of weather for the days ahead.

What the members add to that changes only slowly from place to place. So like cells are grouped, a
dozen of each group take the exact path, and the rest are read off a regression fitted to those.
Where the regression misses its sampled cells, the group is halved and sampled again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from forecast.arrays import Bools, Floats, Ints, group_numbers
from forecast.diseases.factors import days_read
from forecast.diseases.model import RiskModel
from forecast.fields import Fields
from forecast.places import Locations
from forecast.risk.chance import ChanceForecaster
from forecast.risk.forecaster import Assessment, Forecaster
from forecast.weather.filling import median_of_members
from forecast.weather.members import NO_STAND_IN, Ensemble, Members, StandIn, assemble_members
from forecast.weather.surfaces import REACH_M

TOLERANCE, TOLERANCE_WITH_STEPS = 0.01, 0.03
"""How far a cell's chance may lie from the exact one. The second is for a model whose chance
changes in steps: a forest, or nearest neighbours."""

_SMOOTH_MISS, _ROUGH_MISS = 0.3, 0.15
"""The share of the tolerance by which a sampled cell may be missed. The others can be out by
several times as much, and most of all with a model that has steps or counts days."""
_RANDOM_CELLS = 4  # of each group on average, beside those at its extremes
_SAMPLED_SHARE = 0.003  # of the cells besides, so that a large group has more
_SMALLEST_GROUP = 16  # in one no larger, every cell takes the exact path
_DAMPING = 1e-3  # keeps a slope near 0 where the sampled cells say nothing about it
_FEW_MEMBERS, _FEW_CELLS = 4, 200  # up to so many, the exact path is as quick


def assess_by_sampling(forecaster: Forecaster, cells: Fields) -> Assessment:
    """As ``forecaster.assess``, for many dated ``cells`` of the usual variety, close together."""
    if not isinstance(forecaster, ChanceForecaster):  # an index seldom needs its members
        return forecaster.assess(cells)
    result = _sampled_chance(forecaster, cells, [forecaster.variety], explain=False)
    return forecaster.adjusted(cells, replace(result.of_variety(0), details={}))


def assess_varieties(
    forecaster: ChanceForecaster, cells: Fields, varieties: Sequence[str]
) -> list[Assessment]:
    """The same for each of some classes of ``varieties``, which share the weather.

    The first has the model's key factors, and what each theme adds to the chance.
    """
    result = _sampled_chance(forecaster, cells, varieties, explain=True)
    return [
        forecaster.adjusted(cells.of_variety(variety), result.of_variety(number))
        for number, variety in enumerate(varieties)
    ]


def _sampled_chance(
    forecaster: ChanceForecaster, cells: Fields, varieties: Sequence[str], *, explain: bool
) -> Assessment:
    if forecaster.ensemble.size <= _FEW_MEMBERS or len(cells) <= _FEW_CELLS:
        return forecaster.model_chance(cells, varieties, explain=explain)
    coverage = _coverage(forecaster.ensemble, cells.places)
    best_covered = np.flatnonzero(coverage == coverage.max())
    typical = _TypicalCourse.at_one_place(
        forecaster.ensemble, cells.places[[best_covered[len(best_covered) // 2]]]
    )
    estimate = replace(forecaster, ensemble=typical).model_chance(cells, varieties, explain=explain)
    tolerance = TOLERANCE_WITH_STEPS if forecaster.model.has_steps else TOLERANCE
    allowed_miss = tolerance * (_ROUGH_MISS if _is_rough(forecaster.model) else _SMOOTH_MISS)

    # Each is scaled so that a step of 1 means about as much.
    east, north = cells.places.xy.T / 10_000
    height = np.nan_to_num(cells.places.elevation) / 200
    log_odds = np.nan_to_num(_log_odds(estimate.value[0])) / 0.25
    predictors = np.column_stack([east, north, height, log_odds])

    open_cells = np.arange(len(cells))
    group = _like_cells(forecaster, cells, estimate, coverage)
    estimate = estimate if explain else replace(estimate, details={})
    finished_cells, finished = [], []
    while len(open_cells):
        sampled = _sample(predictors[open_cells], group)
        exact = forecaster.model_chance(cells[open_cells[sampled]], varieties, explain=explain)
        result = _regressed(estimate[open_cells], predictors[open_cells], group, sampled, exact)
        settled = _fits(result[sampled], exact, group[sampled], allowed_miss)[group]
        settled[sampled] = False  # these have their exact result
        finished_cells += [open_cells[settled], open_cells[sampled]]
        finished += [result[np.flatnonzero(settled)], exact]
        still_open = ~settled
        still_open[sampled] = False
        open_cells = open_cells[still_open]
        group = _halved(predictors[open_cells], group[still_open])
    return Assessment.joined(finished)[np.argsort(np.concatenate(finished_cells))]


@dataclass(frozen=True, kw_only=True)
class _TypicalCourse(Ensemble):
    """One member, whose unobserved days are everywhere the members' median at one place."""

    all_members: Callable[[Ints], Members]

    @classmethod
    def at_one_place(cls, ensemble: Ensemble, place: Locations) -> "_TypicalCourse":
        return cls(**vars(ensemble), all_members=partial(ensemble.at, place))

    @property
    def size(self) -> int:
        return 1

    def at(self, places: Locations, days: Ints) -> Members:
        course = {
            name: np.broadcast_to(median_of_members(values), (1, len(days), len(places)))
            for name, values in self.all_members(days).weather.items()
        }
        ahead = StandIn.of_arrays(course, days[0] if len(days) else 0)
        return assemble_members(course, self.observed.at(places, days), days, ahead, NO_STAND_IN)


def _is_rough(model: RiskModel) -> bool:
    return model.has_steps or any(factor.is_a_count for factor in model.factors)


def _coverage(ensemble: Ensemble, places: Locations) -> Ints:
    """A count that differs between places at which the members lack different days."""
    count = np.zeros(len(places), dtype=int)
    for surfaces in (*ensemble.forecast.surfaces.values(), *ensemble.seasons.surfaces.values()):
        targets = surfaces.network.targets(places)[0]
        count += targets.reached(surfaces.reporting_sets, REACH_M).sum(axis=0)
    return count


def _like_cells(
    forecaster: ChanceForecaster, cells: Fields, estimate: Assessment, coverage: Ints
) -> Ints:
    """A group's cells have the same dates, and lack the same days."""
    stages_read = {"flowering", *(factor.stage for factor in forecaster.model.factors)}
    keys = [
        *(cells.stage(name) for name in sorted(stages_read)),
        cells.date_error,
        coverage,
        estimate.status,
        estimate.unobserved_share,
        estimate.unfamiliar,
        estimate.weather_only,
    ]
    if forecaster.model.has_steps:  # a count of days can move the members, and not the estimate
        counts = [factor for factor in forecaster.model.key_factors if factor.is_a_count]
        keys += [estimate.details[factor.name] for factor in counts]
    if filled := forecaster.ensemble.filled:
        days = days_read(forecaster.model.factors, cells.stages, int(cells.date_error.max()))
        keys += [marked.sum(axis=0) for marked in filled.at(cells.places, days).values()]
    return group_numbers(*keys)


def _sample(predictors: Floats, group: Ints) -> Ints:
    """In each group: the cells at its corners, the highest and the lowest, those with the highest
    and the lowest first estimate, and a few at random."""
    east, north, height, estimate = predictors.T
    lot, size = np.random.default_rng(0).random(len(group)), np.bincount(group)[group]
    sampled = (lot < _RANDOM_CELLS / size + _SAMPLED_SHARE) | (size <= _SMALLEST_GROUP)
    by_group = pd.DataFrame(
        dict(enumerate([east + north, east - north, height, estimate]))
    ).groupby(group)
    sampled[by_group.idxmin().to_numpy()] = sampled[by_group.idxmax().to_numpy()] = True
    return np.flatnonzero(sampled)


def _regressed(
    estimate: Assessment, predictors: Floats, group: Ints, sampled: Ints, exact: Assessment
) -> Assessment:
    """Every cell's result: its first estimate, plus a correction that is linear in the predictors.

    Each group's correction is fitted to its ``sampled`` cells, of which ``exact`` is the result.
    Whatever is no measured amount, such as the status, is that of one of those cells.
    """
    one_sampled = np.unique(group[sampled], return_index=True)[1]
    terms = predictors - predictors[sampled[one_sampled]][group]
    terms = np.column_stack([np.ones(len(terms)), terms])
    damping = _DAMPING * np.diag([0, *[1] * predictors.shape[1]])
    squares = np.tile(damping, (len(one_sampled), 1, 1))
    np.add.at(squares, group[sampled], terms[sampled, :, None] * terms[sampled, None, :])
    inverses = np.linalg.inv(squares)

    def corrected(first: Floats, at_sampled: Floats) -> Floats:
        misses = np.nan_to_num(at_sampled - first[sampled])
        products = [np.bincount(group[sampled], term * misses) for term in terms[sampled].T]
        slopes = np.einsum("gtu,ug->gt", inverses, products)
        return np.asarray(first + np.einsum("ct,ct->c", terms, slopes.take(group, axis=0)))

    result = exact[one_sampled[group]]
    value = expit(list(map(corrected, _log_odds(estimate.value), _log_odds(exact.value))))
    value[np.isnan(result.value)] = np.nan
    return replace(
        result,
        value=value,
        score=value,
        spread=np.maximum(list(map(corrected, 0 * value, exact.spread)), 0),
        details={name: corrected(v, exact.details[name]) for name, v in estimate.details.items()},
    )


def _log_odds(chance: Floats) -> Floats:
    return np.asarray(logit(np.clip(chance, 1e-6, 1 - 1e-6)))


def _fits(regressed: Assessment, exact: Assessment, group: Ints, allowed_miss: float) -> Bools:
    """For each group, whether the regression gives all its sampled cells their exact result."""
    close = np.isclose(regressed.value, exact.value, rtol=0, atol=allowed_miss, equal_nan=True)
    right = close.all(axis=0)
    for name in ("status", "members", "unfamiliar"):
        right &= getattr(regressed, name) == getattr(exact, name)
    return np.asarray(np.bincount(group, ~right) == 0)


def _halved(predictors: Floats, group: Ints) -> Ints:
    """Each group in two, split at the mean of the predictor that varies most within it."""
    if not len(group):
        return group
    from_mean = predictors - pd.DataFrame(predictors).groupby(group).transform("mean").to_numpy()
    widest = np.argmax([np.bincount(group, column**2) for column in from_mean.T], axis=0)[group]
    return group_numbers(group, from_mean[np.arange(len(group)), widest] > 0)
