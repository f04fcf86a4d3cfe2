"""The points that kriging predicts at, and their correlations with the sites.

A kriged field is a weighted sum of correlations, one for each site. Over a tile, a distant site's
correlation is so smooth that a polynomial can stand in for it. All distant sites then add up to one
polynomial, and a cell costs the same among 2,000 stations as among 40.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints, distinct_rows

Shape = tuple[Literal["exponential", "spherical"], float]
"""A correlation function and its range [m]. The exponential is exp(-h / range), as in gstat."""

SAME_PLACE_M = 1e-3

_DEGREE = 6  # of the polynomial
_FEW_SITES = 10  # near the points, for all the shapes to share one product
_FEW_WEIGHTS = 50_000  # for all the fields' terms to be found in one go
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


@dataclass(frozen=True, eq=False)
class DualFields:
    """Each field is its ``trend`` plus ``scale`` times a weighted sum of correlations."""

    shapes: tuple[Shape, ...]
    shape_of: Ints  # (fields,) index into shapes
    scale: Floats  # (fields,)
    weights: Floats  # (fields, sites)
    trend: Floats  # (fields, terms)

    def by_shape(self, rows: Ints) -> list[tuple[Shape, Ints, Floats]]:
        """Each shape that some fields have, with those fields and their scaled weights."""
        parts = []
        for number in set(self.shape_of[rows].tolist()):
            own = rows[self.shape_of[rows] == number]
            parts.append((self.shapes[number], own, self.scale[own, None] * self.weights[own]))
        return parts

    @cached_property
    def all_by_shape(self) -> list[tuple[Shape, Ints, Floats]]:
        return self.by_shape(np.arange(len(self.scale)))


class Area:
    """The sites as seen from a box of points. Any targets among those points may share it.

    In double precision every site is ``near``, and so exact. In single precision the ``far`` ones
    become a polynomial, which errs by about as much as the rounding does.
    """

    def __init__(self, sites: Floats, xy: Floats, dtype: Any) -> None:
        self.sites, self.dtype, self.box = sites, np.dtype(dtype), _Box.around(xy)
        far = ~near_sites(sites, xy)
        worthwhile = len(xy) >= _FEWEST_POINTS and far.sum() > len(_powers()[0]) / 2
        far &= worthwhile and self.dtype == np.float32
        self.near, self.far = np.flatnonzero(~far), np.flatnonzero(far)
        self._to_polynomials: dict[Shape, Floats] = {}
        self._terms: WeakKeyDictionary[DualFields, tuple[Floats, Bools]] = WeakKeyDictionary()
        self._by_reach: dict[float, tuple[Ints, Ints]] = {}

    def terms(self, fields: DualFields, rows: Ints) -> Floats:
        """For some fields: the weights of the near sites, the trend, and then the polynomial."""
        if not len(self.far):
            scaled = fields.scale[rows, None] * fields.weights[rows]
            return np.hstack([scaled, fields.trend[rows]], dtype=self.dtype)
        if fields not in self._terms:
            width = len(self.near) + fields.trend.shape[1] + len(_powers()[0])
            blank = np.empty((len(fields.weights), width), self.dtype)
            self._terms[fields] = blank, np.zeros(len(blank), dtype=bool)
        terms, done = self._terms[fields]
        if len(new := rows[~done[rows]]):
            if fields.weights.size <= _FEW_WEIGHTS:
                new, parts = np.arange(len(done)), fields.all_by_shape
            else:
                parts = fields.by_shape(new)
            near, far = len(self.near), len(self.near) + fields.trend.shape[1]
            for shape, own, weights in parts:
                terms[own, :near] = weights[:, self.near]
                terms[own, far:] = weights @ self._polynomials_of(shape)
            terms[new, near:far], done[new] = fields.trend[new], True
        return np.asarray(terms[rows])

    def sites_within(self, reach: float) -> tuple[Ints, Ints]:
        """The sites within ``reach`` [m] of the whole box, and the others that reach into it."""
        if reach not in self._by_reach:
            of_all = self.box.span_to(self.sites) <= reach
            of_some = (self.box.gap_to(self.sites) <= reach) & ~of_all
            self._by_reach[reach] = np.flatnonzero(of_all), np.flatnonzero(of_some)
        return self._by_reach[reach]

    def _polynomials_of(self, shape: Shape) -> Floats:
        """Each far site's correlation, as (sites, polynomials)."""
        if shape not in self._to_polynomials:
            fitted = correlation(shape, self._far_distance) @ _nodes_and_fit()[1]
            self._to_polynomials[shape] = np.zeros((len(self.sites), fitted.shape[1]))
            self._to_polynomials[shape][self.far] = fitted
        return self._to_polynomials[shape]

    @cached_property
    def _far_distance(self) -> Floats:
        nodes = self.box.centre + _nodes_and_fit()[0] * self.box.half
        return np.asarray(cdist(self.sites[self.far], nodes))


class Targets:
    """Points to predict at. Correlations with the sites are computed once and shared by fields.

    ``area`` is that of some points which include these. By default it is their own.
    """

    def __init__(
        self,
        sites: Floats,
        xy: Floats,
        drift: Floats | None = None,
        dtype: Any = np.float64,
        area: Area | None = None,
    ) -> None:
        self.xy, self.dtype, self._area = xy, np.dtype(dtype), area or Area(sites, xy, dtype)
        self.design: Floats = trend_terms(len(xy), drift).T.astype(dtype)
        self._distance = cdist(sites[self._area.near], xy).astype(dtype, copy=False)
        touched = np.flatnonzero(self._distance.min(axis=1, initial=np.inf) < SAME_PLACE_M)
        site, target = np.nonzero(self._distance[touched] < SAME_PLACE_M)
        self.on_site = self._area.near[touched[site]], target
        self._bases: dict[tuple[Shape, ...], Floats] = {}
        self._within: dict[float, Bools] = {}

    def __len__(self) -> int:
        return len(self.xy)

    def weighted(self, fields: DualFields, rows: Ints) -> Floats:
        """Some of the fields, as (rows, targets)."""
        terms, shape_of = self._area.terms(fields, rows), fields.shape_of[rows]
        used, near = sorted(set(shape_of.tolist())), len(self._area.near)
        if used and near <= _FEW_SITES:
            # All the shapes share one product, in which each field weighs only its own.
            own = shape_of[:, None, None] == np.arange(used[0], len(fields.shapes))[:, None]
            by_shape = (own * terms[:, None, :near]).reshape(len(rows), -1)
            basis = self._basis(fields.shapes)[used[0] * near :]
            return np.asarray(np.concatenate([by_shape, terms[:, near:]], axis=1) @ basis)
        if len(used) == 1:
            return np.asarray(terms @ self._basis((fields.shapes[used[0]],)))
        values = np.empty((len(rows), len(self)), self.dtype)
        for number in used:
            own = np.flatnonzero(shape_of == number)
            values[own] = terms[own] @ self._basis((fields.shapes[number],))
        return values

    def reached(self, present: Bools, reach: float) -> Bools:
        """As (fields, targets): whether a site that is ``present`` lies within ``reach`` [m].

        Where that holds at every target alike, there is one column.
        """
        of_all, of_some = self._area.sites_within(reach)
        everywhere = np.asarray(present[:, of_all].any(axis=1))
        if everywhere.all():
            return everywhere[:, None]
        if not len(rows := np.flatnonzero(~everywhere & present[:, of_some].any(axis=1))):
            return everywhere[:, None]
        if reach not in self._within:
            self._within[reach] = cdist(self._area.sites[of_some], self.xy) <= reach
        reporting, within = present[rows][:, of_some], self._within[reach]
        if within[reporting.all(axis=0)].any(axis=0).all():  # by sites that miss none of the fields
            everywhere[rows] = True
            return everywhere[:, None]
        patterns, pattern = distinct_rows(reporting)
        where = patterns.astype(np.float32) @ within.astype(np.float32) > 0
        reached = np.repeat(everywhere[:, None], 1 if where.all() else len(self), axis=1)
        reached[rows] = where[:, : reached.shape[1]][pattern]
        return reached

    def _basis(self, shapes: tuple[Shape, ...]) -> Floats:
        """What the terms multiply, as (terms, targets)."""
        if shapes not in self._bases:
            near, common = len(self._distance), next(iter(self._bases.values()), None)
            rows = len(self.design) + len(_powers()[0]) * bool(len(self._area.far))
            basis = np.empty((len(shapes) * near + rows, len(self)), self.dtype)
            for number, shape in enumerate(shapes):
                basis[number * near : (number + 1) * near] = correlation(shape, self._distance)
            if common is not None:
                basis[-rows:] = common[-rows:]
            else:
                basis[-rows:][: len(self.design)] = self.design
                if len(self._area.far):
                    _chebyshev(self._area.box.within(self.xy), out=basis[-len(_powers()[0]) :])
            self._bases[shapes] = basis
        return self._bases[shapes]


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

    def within(self, xy: Floats) -> Floats:
        """Points as (2, points), where the box is the square from −1 to 1."""
        return np.array([(xy[:, axis] - self.centre[axis]) / self.half[axis] for axis in (0, 1)])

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


def _chebyshev(xy: Floats, out: Floats) -> Floats:
    """Fill in each polynomial at some points of ``_Box.within``, as (polynomials, points)."""
    across, up = chebvander(xy.astype(out.dtype), _DEGREE).transpose(0, 2, 1)
    for row, in_x, in_y in zip(out, *_powers(), strict=True):
        np.multiply(across[in_x], up[in_y], out=row)
    return out


@cache
def _nodes_and_fit() -> tuple[Floats, Floats]:
    """Points of that square, and the matrix that fits the polynomials to values at them."""
    nodes = np.stack(np.meshgrid(*[chebpts1(_DEGREE + 1)] * 2), axis=-1).reshape(-1, 2)
    return nodes, np.linalg.pinv(_chebyshev(nodes.T, np.empty((len(_powers()[0]), len(nodes)))))
