"""Batched kriging: many fields on one set of sites, each with its own gaps and variogram.

Each field takes the candidate variogram with the highest restricted likelihood (Patterson and
Thompson 1971, doi:10.1093/biomet/58.3.545). A candidate's matrix is inverted once for all sites,
and a field's missing sites are then removed by a small update. Fields are kept in dual form, so
predicting is one matrix product per range.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dposv, dpotri
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, squareform

from forecast.arrays import Bools, Floats, Ints, distinct_rows, ratio
from forecast.weather.targets import SAME_PLACE_M, Shape, Targets, correlation, trend_terms

MOST_SITES_TO_CHOOSE = 240
_FIELDS_AT_ONCE = 400


@dataclass(frozen=True)
class Variogram:
    """A correlation shape and the nugget's share of the sill."""

    shape: Shape
    nugget: float = 0.0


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
        choice, weights = self.choice[which], self.weights[which]
        nugget = nuggets[choice, None]
        values = targets.weighted(
            shapes, shape_of[choice], (1 - nugget) * weights, self.trend[which]
        )
        site, target = targets.on_site
        if len(site):
            values[:, target] += nugget * weights[:, site]
        return values

    @cached_property
    def _shapes_and_nuggets(self) -> tuple[tuple[Shape, ...], Ints, Floats]:
        shapes = tuple(dict.fromkeys(variogram.shape for variogram in self.variograms))
        numbers = np.array([shapes.index(variogram.shape) for variogram in self.variograms])
        return shapes, numbers, np.array([variogram.nugget for variogram in self.variograms])

    def variance(self, targets: Targets, field: int, sill: float | None = None) -> Floats:
        """One field's kriging variance, under its fitted sill unless another is given."""
        present, terms = self.present[field], self.terms[field]
        if not present.any():
            return np.full(len(targets), np.nan)
        variogram, sites = self.variograms[self.choice[field]], self.sites[present]
        design = self.design[present, :terms]
        among = _covariance(variogram, cdist(sites, sites))
        system = np.block([[among, design], [design.T, np.zeros((terms, terms))]])
        right = np.vstack(
            [_covariance(variogram, cdist(sites, targets.xy)), targets.design[:terms]]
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
    design = trend_terms(len(sites), drift)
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
    """Fill in some ``rows`` of the fit, whose trend has so many ``terms``.

    With many sites, variograms are chosen on a sample of them and then solved for all.
    """
    used = np.flatnonzero(fields.present[rows].any(axis=0))
    every = np.arange(len(fields.variograms))
    if len(used) <= MOST_SITES_TO_CHOOSE or len(every) == 1:
        _solve_rows(fields, values, rows, used, terms, every)
        return
    sample = used[_pairs_sample(fields.sites[used])]
    well_sampled = rows[fields.present[np.ix_(rows, sample)].sum(axis=1) >= 30]
    _solve_rows(fields, values, well_sampled, sample, terms, every)
    if 2 * len(used) >= len(fields.sites):  # so that other fields can share the inverse
        used = np.arange(len(fields.sites))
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
    for start in range(0, len(rows), _FIELDS_AT_ONCE):
        some = rows[start : start + _FIELDS_AT_ONCE]
        choice, sill, weights, trend = system.solve(values[some[:, None], used])
        fields.choice[some], fields.sill[some] = among[choice], sill
        fields.weights[some[:, None], used] = weights
        fields.trend[some, :terms], fields.trend[some, terms:] = trend, 0


class _System:
    """The inverted kriging matrices of every candidate variogram, for one set of sites."""

    def __init__(self, sites: Floats, design: Floats, variograms: Sequence[Variogram]) -> None:
        count = len(variograms)
        invert = _kept_inverse if len(sites) > MOST_SITES_TO_CHOOSE else _inverse
        self.to_weights = np.empty((count, len(sites), len(sites)))
        self.to_trend, self.log_det = np.empty((count, *design.T.shape)), np.empty(count)
        for each, variogram in enumerate(variograms):
            off_diagonal, diagonal, log_det = invert(sites.astype(float).tobytes(), variogram)
            np.fill_diagonal(inverse := squareform(off_diagonal), diagonal)
            weighted = design.T @ inverse
            information = weighted @ design
            self.to_trend[each] = np.linalg.solve(information, weighted)
            np.matmul(weighted.T, -self.to_trend[each], out=self.to_weights[each])
            self.to_weights[each] += inverse
            self.log_det[each] = log_det + np.linalg.slogdet(information)[1]

    def solve(self, values: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        """Each field's choice of variogram, and its sill, weights and trend under that.

        A missing site is given the value that the others predict for it, which zeroes its weight.
        """
        missing, each = np.isnan(values), np.arange(len(values))
        level = np.nanmin(values, axis=1, keepdims=True)  # makes a constant field exactly zero
        known = np.where(missing, 0, values - level)
        pull = known @ self.to_weights  # (variograms, fields, sites)
        guesses, log_det = self._guesses(pull, missing)
        squares = ((known + guesses) * pull).sum(axis=2)
        spare = (~missing).sum(axis=1) - self.to_trend.shape[1]
        deviance = log_det + spare * np.log(np.maximum(squares, 1e-300))
        choice = np.where((spare >= 5) & (squares[0] > 1e-12), deviance.argmin(axis=0), 0)

        filled = known + guesses[choice, each]
        weights, trend = np.empty(values.shape), np.empty((len(values), self.to_trend.shape[1]))
        for chosen in np.unique(choice):
            own = choice == chosen
            weights[own] = filled[own] @ self.to_weights[chosen]
            trend[own] = filled[own] @ self.to_trend[chosen].T
        weights[missing] = 0
        trend[:, :1] += level
        return choice, ratio(np.maximum(squares[choice, each], 0), spare), weights, trend

    def _guesses(self, pull: Floats, missing: Bools) -> tuple[Floats, Floats]:
        """Under each variogram: the missing sites' values, and each field's log determinant."""
        guesses, sites = np.zeros(pull.shape), pull.shape[2]
        log_det = np.repeat(self.log_det[:, None], len(missing), axis=1)
        patterns, pattern = distinct_rows(missing)
        for number in np.flatnonzero(patterns.any(axis=1)):
            gaps, rows = np.flatnonzero(patterns[number]), np.flatnonzero(pattern == number)
            among_gaps = self.to_weights.reshape(len(pull), -1).take(
                gaps[:, None] * sites + gaps, 1
            )
            pulled, diagonals = pull[:, rows, gaps[:, None]], np.empty((len(pull), len(gaps)))
            for each, matrix in enumerate(among_gaps):
                factor, pulled[each], _ = dposv(matrix.T, pulled[each], overwrite_a=True)
                diagonals[each] = factor.diagonal()
            guesses[:, rows, gaps[:, None]] = -pulled
            log_det[:, rows] += 2 * np.log(diagonals).sum(axis=1, keepdims=True)
        return guesses, log_det


def _inverse(sites: bytes, variogram: Variogram) -> tuple[Floats, Floats, float]:
    """Of the sites' covariance: the inverse's upper half and diagonal, and the log determinant.

    The positions come as bytes, so that they can be the key of a cache.
    """
    xy = np.frombuffer(sites).reshape(-1, 2)
    covariance = _covariance(variogram, cdist(xy, xy))
    lower = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    log_det = 2 * float(np.log(lower.diagonal()).sum())
    upper = dpotri(lower, lower=True, overwrite_c=True)[0].T
    return squareform(upper, checks=False), upper.diagonal().copy(), log_det


_kept_inverse = lru_cache(maxsize=16)(_inverse)
"""Every variable and season asks for the same few, which among many sites are most of the work."""


def forget_inverses() -> None:
    """Free the memory that fitting many sites has kept."""
    _kept_inverse.cache_clear()


def _covariance(variogram: Variogram, distance: Floats) -> Floats:
    covariance = correlation(variogram.shape, distance)
    covariance *= 1 - variogram.nugget
    covariance[distance < SAME_PLACE_M] = 1
    return covariance
