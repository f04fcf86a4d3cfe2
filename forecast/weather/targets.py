"""The points that kriging predicts at, and their correlations with the sites.

A kriged field is a weighted sum of correlations, one for each site. Over a tile, a distant site's
correlation is so smooth that a polynomial can stand in for it. All distant sites then add up to one
polynomial, and a cell costs the same among 2,000 stations as among 40.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints, distinct_rows

Shape = tuple[Literal["exponential", "spherical"], float]
"""A correlation function and its range [m]. The exponential is exp(-h / range), as in gstat."""

SAME_PLACE_M = 1e-3

_DEGREE = 6  # of the polynomial
_FEW_SITES = 6  # near the points, for all the shapes to share one product
_NEAR = 1.5  # half-widths of the points' box: sites nearer than this to its edge stay exact
_FEWEST_POINTS = 400  # for the polynomial to be worth fitting


def correlation(shape: Shape, distance: Floats) -> Floats:
    if shape[0] == "exponential":
        scaled = distance * (-1 / shape[1])
        return np.asarray(np.exp(scaled, out=scaled))
    scaled = np.minimum(distance / shape[1], 1)
    return np.asarray(1 - 1.5 * scaled + 0.5 * scaled**3)


def trend_terms(count: int, drift: Floats | None) -> Floats:
    """The terms of the trend at some places, as (places, terms)."""
    return np.ones((count, 1)) if drift is None else np.column_stack([np.ones(count), drift])


def near_sites(sites: Floats, xy: Floats) -> Bools:
    """The sites that stay exact at some points. Memory grows with their number."""
    box = _Box.around(xy)
    return np.asarray(box.gap_to(sites) <= _NEAR * box.half.max())


class Targets:
    """Points to predict at. Correlations with the sites are computed once and shared by fields.

    In double precision every site is exact. In single precision distant ones become a polynomial,
    which errs by about as much as the rounding does.
    """

    def __init__(
        self, sites: Floats, xy: Floats, drift: Floats | None = None, dtype: Any = np.float64
    ) -> None:
        self.sites, self.xy, self.dtype = sites, xy, np.dtype(dtype)
        self.design: Floats = trend_terms(len(xy), drift).T.astype(dtype)
        self._box = _Box.around(xy)
        far = ~near_sites(sites, xy)
        worthwhile = len(xy) >= _FEWEST_POINTS and far.sum() > len(_powers()[0]) / 2
        far &= worthwhile and self.dtype == np.float32
        self._near, self._far = np.flatnonzero(~far), np.flatnonzero(far)
        self._distance = cdist(sites[self._near], xy).astype(dtype, copy=False)
        touched = np.flatnonzero(self._distance.min(axis=1, initial=np.inf) < SAME_PLACE_M)
        site, target = np.nonzero(self._distance[touched] < SAME_PLACE_M)
        self.on_site = self._near[touched[site]], target
        self._by_shapes: dict[tuple[Shape, ...], tuple[Floats, Floats]] = {}
        self._by_reach: dict[float, tuple[Ints, Ints, Callable[[], Floats]]] = {}

    def __len__(self) -> int:
        return len(self.xy)

    def weighted(
        self, shapes: tuple[Shape, ...], shape_of: Ints, weights: Floats, trend: Floats
    ) -> Floats:
        """Fields as (fields, targets), from each one's shape, weight for each site, and trend.

        Where few sites are near, all the shapes share one matrix product.
        """
        if len(self._near) <= _FEW_SITES or len(shapes) == 1:
            return self._product(shapes, shape_of, weights, trend)
        values = np.empty((len(weights), len(self)), self.dtype)
        for number, shape in enumerate(shapes):
            if len(rows := np.flatnonzero(shape_of == number)):
                only_shape = np.zeros(len(rows), dtype=int)
                values[rows] = self._product((shape,), only_shape, weights[rows], trend[rows])
        return values

    def _product(
        self, shapes: tuple[Shape, ...], shape_of: Ints, weights: Floats, trend: Floats
    ) -> Floats:
        if shapes not in self._by_shapes:
            self._by_shapes[shapes] = self._basis(shapes)
        basis, to_polynomials = self._by_shapes[shapes]
        near = weights[:, self._near] if len(self._far) else weights
        terms = [near]
        if len(shapes) > 1:  # each field weighs only the correlations of its own shape
            terms = [near * (shape_of == each)[:, None] for each in range(len(shapes))]
        polynomials = np.empty((len(weights), to_polynomials.shape[2]))
        if len(self._far):
            for number, matrix in enumerate(to_polynomials):
                polynomials[shape_of == number] = weights[shape_of == number] @ matrix
        return np.asarray(np.hstack([*terms, trend, polynomials], dtype=self.dtype) @ basis)

    def reached(self, present: Bools, reach: float) -> Bools:
        """As (fields, targets): whether a site that is ``present`` lies within ``reach`` [m].

        Where that holds at every target alike, there is one column.
        """
        if reach not in self._by_reach:
            self._by_reach[reach] = self._sites_within(reach)
        of_all, of_some, within = self._by_reach[reach]
        everywhere = np.asarray(present[:, of_all].any(axis=1))
        if not len(rows := np.flatnonzero(~everywhere & present[:, of_some].any(axis=1))):
            return everywhere[:, None]
        patterns, pattern = distinct_rows(present[np.ix_(rows, of_some)])
        where = patterns.astype(np.float32) @ within() > 0
        reached = np.repeat(everywhere[:, None], 1 if where.all() else len(self), axis=1)
        reached[rows] = where[:, : reached.shape[1]][pattern]
        return reached

    def _sites_within(self, reach: float) -> tuple[Ints, Ints, Callable[[], Floats]]:
        """The sites in reach of every target, those that may reach some, and a function that
        gives the targets which each of the latter reaches. That is costly, and often not needed."""
        of_all, xy = self._box.span_to(self.sites) <= reach, self.xy
        of_some = np.flatnonzero((self._box.gap_to(self.sites) <= reach) & ~of_all)
        sites = self.sites[of_some]
        within = cache(lambda: (cdist(sites, xy) <= reach).astype(np.float32))
        return np.flatnonzero(of_all), of_some, within

    def _basis(self, shapes: tuple[Shape, ...]) -> tuple[Floats, Floats]:
        """What the terms multiply, as (terms, targets), and each far site's polynomials."""
        rows = [*(correlation(shape, self._distance) for shape in shapes), self.design]
        if not len(self._far):
            return np.vstack(rows), np.empty((len(shapes), 0, 0))
        fit = _nodes_and_fit()[1]
        to_polynomials = np.zeros((len(shapes), len(self.sites), fit.shape[1]))
        for matrix, shape in zip(to_polynomials, shapes, strict=True):
            matrix[self._far] = correlation(shape, self._far_distance) @ fit
        return np.vstack([*rows, self._polynomials]), to_polynomials

    @cached_property
    def _polynomials(self) -> Floats:
        return _chebyshev(((self.xy - self._box.centre) / self._box.half).astype(self.dtype))

    @cached_property
    def _far_distance(self) -> Floats:
        nodes = self._box.centre + _nodes_and_fit()[0] * self._box.half
        return np.asarray(cdist(self.sites[self._far], nodes))


@dataclass(frozen=True)
class _Box:
    """A rectangle, by its centre and half its sides [m]."""

    centre: Floats
    half: Floats

    @classmethod
    def around(cls, xy: Floats) -> "_Box":
        if not len(xy) or not np.isfinite(xy).all():
            return cls(np.zeros(2), np.full(2, np.inf))
        low, high = (np.array([end(xy[:, 0]), end(xy[:, 1])]) for end in (np.min, np.max))
        return cls((low + high) / 2, np.maximum((high - low) / 2, 1))

    def gap_to(self, sites: Floats) -> Floats:
        """From each site to the box's nearest point."""
        return np.asarray(np.hypot(*np.maximum(np.abs(sites - self.centre) - self.half, 0).T))

    def span_to(self, sites: Floats) -> Floats:
        """From each site to the box's farthest point."""
        return np.asarray(np.hypot(*(np.abs(sites - self.centre) + self.half).T))


@cache
def _powers() -> tuple[Ints, ...]:
    """The degrees in x and in y of each polynomial."""
    each = np.arange(_DEGREE + 1)
    return np.nonzero(each[:, None] + each <= _DEGREE)


def _chebyshev(xy: Floats) -> Floats:
    """Every polynomial at points of the square from −1 to 1, as (polynomials, points)."""
    across, up = (chebvander(values, _DEGREE).T for values in xy.T)
    return np.asarray(across[_powers()[0]] * up[_powers()[1]])


@cache
def _nodes_and_fit() -> tuple[Floats, Floats]:
    """Points of that square, and the matrix that fits the polynomials to values at them."""
    nodes = np.stack(np.meshgrid(*[chebpts1(_DEGREE + 1)] * 2), axis=-1).reshape(-1, 2)
    return nodes, np.linalg.pinv(_chebyshev(nodes))
