"""Batched kriging: many fields on one set of sites, each with its own gaps and variogram.

Each field takes the candidate variogram with the highest restricted likelihood (Patterson and
Thompson 1971, doi:10.1093/biomet/58.3.545). A candidate's matrix is inverted once for all sites,
and a field's missing sites are then removed by a small update. Fields are kept in dual form, so
predicting is one matrix product per range.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints

Shape = tuple[Literal["exponential", "spherical"], float]
"""A correlation function and its range [m]. The exponential is exp(-h / range), as in gstat."""

MOST_SITES_TO_CHOOSE = 240
_SAME_PLACE_M = 1e-3


@dataclass(frozen=True)
class Variogram:
    """A correlation shape and the nugget's share of the sill."""

    shape: Shape
    nugget: float = 0.0


def correlation(shape: Shape, distance: Floats) -> Floats:
    if shape[0] == "exponential":
        scaled = distance * (-1 / shape[1])
        return np.asarray(np.exp(scaled, out=scaled))
    scaled = np.minimum(distance / shape[1], 1)
    return np.asarray(1 - 1.5 * scaled + 0.5 * scaled**3)


class Targets:
    """Points to predict at. Correlations with the sites are computed once and shared by fields."""

    def __init__(
        self, sites: Floats, xy: Floats, drift: Floats | None = None, dtype: Any = np.float64
    ) -> None:
        self.distance: Floats = cdist(sites, xy).astype(dtype, copy=False)
        self.design: Floats = _design(len(xy), drift).T.astype(dtype)
        touched = np.flatnonzero(self.distance.min(axis=1, initial=np.inf) < _SAME_PLACE_M)
        site, target = np.nonzero(self.distance[touched] < _SAME_PLACE_M)
        self.on_site = touched[site], target
        self._blocks: dict[Shape, Floats] = {}

    def block(self, shape: Shape) -> Floats:
        """The correlations, and below them the design."""
        if shape not in self._blocks:
            self._blocks[shape] = np.vstack([correlation(shape, self.distance), self.design])
        return self._blocks[shape]


@dataclass(frozen=True)
class KrigingFit:
    """Fitted fields. One that no site reported predicts NaN."""

    sites: Floats
    design: Floats  # (sites, terms)
    variograms: Sequence[Variogram]
    present: Bools  # (fields, sites)
    choice: Ints  # (fields,) index into variograms
    sill: Floats  # (fields,) fitted total sill; NaN with too few sites
    weights: Floats  # (fields, sites) dual weights
    trend: Floats  # (fields, terms)
    terms: Ints  # (fields,) how many leading columns of the design the field uses

    def predict(self, targets: Targets, which: Any = slice(None)) -> Floats:
        """Values of shape (fields, targets), in the targets' precision."""
        shapes, shape_of, nuggets = self._shapes_and_nuggets
        choice, weights, dtype = self.choice[which], self.weights[which], targets.distance.dtype
        nugget, shape = nuggets[choice, None], shape_of[choice]
        terms = np.hstack([(1 - nugget) * weights, self.trend[which]], dtype=dtype)
        values = np.empty((len(choice), targets.distance.shape[1]), dtype)
        for each in np.unique(shape):
            values[shape == each] = terms[shape == each] @ targets.block(shapes[each])
        site, target = targets.on_site
        if len(site):
            values[:, target] += nugget * weights[:, site]
        return values

    @cached_property
    def _shapes_and_nuggets(self) -> tuple[list[Shape], Ints, Floats]:
        shapes = list(dict.fromkeys(variogram.shape for variogram in self.variograms))
        numbers = np.array([shapes.index(variogram.shape) for variogram in self.variograms])
        return shapes, numbers, np.array([variogram.nugget for variogram in self.variograms])

    def variance(self, targets: Targets, field: int, sill: float | None = None) -> Floats:
        """One field's kriging variance, under its fitted sill unless another is given."""
        present, terms = self.present[field], self.terms[field]
        if not present.any():
            return np.full(targets.distance.shape[1], np.nan)
        variogram, sites = self.variograms[self.choice[field]], self.sites[present]
        design = self.design[present, :terms]
        among = _covariance(variogram, cdist(sites, sites))
        system = np.block([[among, design], [design.T, np.zeros((terms, terms))]])
        right = np.vstack(
            [_covariance(variogram, targets.distance[present]), targets.design[:terms]]
        )
        unexplained = 1 - (np.linalg.solve(system, right) * right).sum(axis=0)
        return np.asarray(np.maximum(unexplained, 0) * (self.sill[field] if sill is None else sill))


def fit_kriging(
    sites: Floats,
    values: Floats,
    variograms: Sequence[Variogram],
    drift: Floats | None = None,
    use_drift: Bools | None = None,
) -> KrigingFit:
    """Fit ordinary kriging, or kriging with an external drift, to many fields at once.

    Parameters
    ----------
    sites
        Distinct projected positions [m], as (sites, 2).
    values
        As (fields, sites), NaN where a site is missing. Predictions have their unit.
    variograms
        Each field takes the likeliest. Where the data cannot tell them apart, as with a constant
        field or under five spare sites, the first is used.
    drift, use_drift
        One value per site, such as its height, and which fields take it (all by default).
    """
    present = np.isfinite(values)
    design = _design(len(sites), drift)
    terms = np.full(len(values), design.shape[1])
    if use_drift is not None:
        terms[~use_drift] = 1
    fields = KrigingFit(
        sites,
        design,
        variograms,
        present,
        choice=np.zeros(len(values), dtype=int),
        sill=np.full(len(values), np.nan),
        weights=np.zeros(values.shape),
        trend=np.full((len(values), design.shape[1]), np.nan),
        terms=terms,
    )
    for count in np.unique(terms):
        rows = np.flatnonzero((terms == count) & present.any(axis=1))
        if len(rows):
            _fit_rows(fields, values, rows, count)
    return fields


def _fit_rows(fields: KrigingFit, values: Floats, rows: Ints, terms: int) -> None:
    """With many sites, variograms are chosen on a sample of them and then solved for all."""
    used = np.flatnonzero(fields.present[rows].any(axis=0))
    every = np.arange(len(fields.variograms))
    if len(used) <= MOST_SITES_TO_CHOOSE or len(every) == 1:
        _solve_rows(fields, values, rows, used, terms, every)
        return
    sample = used[_pairs_sample(fields.sites[used])]
    well_sampled = rows[fields.present[np.ix_(rows, sample)].sum(axis=1) >= 30]
    _solve_rows(fields, values, well_sampled, sample, terms, every)
    for choice in np.unique(fields.choice[rows]):
        _solve_rows(
            fields, values, rows[fields.choice[rows] == choice], used, terms, every[[choice]]
        )


def _pairs_sample(sites: Floats) -> Ints:
    """Sites at random, each with its nearest neighbour, so that short distances are there too."""
    chosen = np.random.default_rng(0).permutation(len(sites))[: MOST_SITES_TO_CHOOSE // 2]
    return np.asarray(np.unique(KDTree(sites).query(sites[chosen], k=2)[1]))


def _solve_rows(
    fields: KrigingFit, values: Floats, rows: Ints, used: Ints, terms: int, among: Ints
) -> None:
    variograms = [fields.variograms[each] for each in among]
    system = _System(fields.sites[used], fields.design[used, :terms], variograms)
    by_gaps: dict[bytes, list[int]] = {}
    for row in rows:
        by_gaps.setdefault(fields.present[row].tobytes(), []).append(row)
    for group in map(np.array, by_gaps.values()):
        choice, sill, weights, trend = system.solve(values[group[:, None], used])
        fields.choice[group], fields.sill[group] = among[choice], sill
        fields.weights[group[:, None], used] = weights
        fields.trend[group, :terms], fields.trend[group, terms:] = trend, 0


class _System:
    """The inverted kriging matrices of every candidate variogram, for one set of sites."""

    def __init__(self, sites: Floats, design: Floats, variograms: Sequence[Variogram]) -> None:
        distance = cdist(sites, sites)
        covariance = np.stack([_covariance(variogram, distance) for variogram in variograms])
        inverse = np.linalg.inv(covariance)
        weighted = design.T @ inverse
        information = weighted @ design
        self.to_trend = np.linalg.solve(information, weighted)
        self.to_weights = inverse - weighted.transpose(0, 2, 1) @ self.to_trend
        self.log_det = np.linalg.slogdet(information)[1]
        if len(variograms) > 1:
            self.log_det += np.linalg.slogdet(covariance)[1]

    def solve(self, values: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        """Choice, sill, weights and trend of fields that all lack the same sites.

        A missing site is given the value that the others predict for it, which zeroes its weight.
        """
        gaps = np.flatnonzero(np.isnan(values[0]))
        level = np.nanmin(values, axis=1)  # makes a constant field exactly zero
        filled = np.repeat(np.nan_to_num(values.T - level)[None], len(self.log_det), axis=0)
        log_det = self.log_det
        if len(gaps):
            of_gaps = self.to_weights[:, gaps]
            among_gaps = of_gaps[:, :, gaps]
            filled[:, gaps] = -np.linalg.solve(among_gaps, of_gaps @ filled)
            log_det = log_det + np.linalg.slogdet(among_gaps)[1]
        weights = self.to_weights @ filled
        weights[:, gaps] = 0
        squares = (weights * filled).sum(axis=1)
        spare = values.shape[1] - len(gaps) - self.to_trend.shape[1]
        deviance = log_det[:, None] + spare * np.log(np.maximum(squares, 1e-300))
        choice = np.where((spare >= 5) & (squares[0] > 1e-12), deviance.argmin(axis=0), 0)
        each = np.arange(len(values))
        trend = (self.to_trend @ filled)[choice, :, each]
        trend[:, 0] += level
        sill = np.maximum(squares[choice, each], 0) / (spare or np.nan)
        return choice, sill, weights[choice, :, each], trend


def _design(count: int, drift: Floats | None) -> Floats:
    return np.ones((count, 1)) if drift is None else np.column_stack([np.ones(count), drift])


def _covariance(variogram: Variogram, distance: Floats) -> Floats:
    smooth = (1 - variogram.nugget) * correlation(variogram.shape, distance)
    return np.where(distance < _SAME_PLACE_M, 1.0, smooth)
