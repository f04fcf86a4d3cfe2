"""The shortcut for many fields close together: all the members run at only a few of them.

Weather that was observed has sharp edges, such as that of a shower, and so have the canopy and the
date of flowering. So every field gets a *sketch*: the model's chance with all that as it is, and
with one course of weather for the days ahead. The mean over members changes only slowly from place
to place. So like fields are grouped, the exact path runs at one *probe* in each group, and a field
takes its probe's result plus what its sketch differs by.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints, group_numbers, mean_of_known
from forecast.assess import Assessment, days_needed
from forecast.factors import Runs, days_read, sharp_variables
from forecast.fields import Fields, Stages
from forecast.forecaster import Forecaster, ProbabilityForecaster
from forecast.learning.trained import TrainedModel
from forecast.weather.filling import median_of_members
from forecast.weather.history import complete
from forecast.weather.surfaces import PredictionPoints
from forecast.weather.variables import Weather

TOLERANCE = 0.01
"""How far a shortcut may lie from the exact path. What is checked must lie well within it."""

_BLOCKS_M = (8000, 4000, 2000, 1000)  # the sides of a tile's groups, tried in turn
_LAYER_M = 150  # their height
_DISTRICT_BOX_M = np.array([12_000, 12_000, 300])  # east, north and up
_METRES_PER_METRE_UP = 50  # the weather changes about as much over 100 m of height as over 5 km
_CHECKED = 16  # cells of a tile, for each way of being unlike a probe
_DAMPING = 0.1  # keeps a slope near 0 where the probes say little about it
_ROUNDING = 1e-5
_FEW_MEMBERS = 4  # up to so many each get a course in the sketch
_FEW_FIELDS = 200  # up to so many all take the exact path


def assess_tile(forecaster: Forecaster, cells: Fields) -> Assessment:
    """As ``forecaster.assess``, for the dated cells of one tile.

    The cells least like their probes are checked against the exact path. While any is out, the
    groups are made smaller, down to a kilometre across. After that, every cell is exact.
    """
    if not isinstance(forecaster, ProbabilityForecaster) or _needs_exact(forecaster, cells):
        return forecaster.assess(cells)
    sketch, layer = _Sketch.of(forecaster, cells), np.floor(_height(cells) / _LAYER_M)
    for block in _BLOCKS_M:
        squares = np.floor(cells.places.xy / block).T
        groups = _Groups.of(cells, group_numbers(sketch.kind, layer, *squares))
        unlike = np.abs(sketch.value - sketch.value[groups.probes][groups.number])
        checked = np.union1d(groups.extremes(groups.distance), groups.extremes(unlike))
        exact = forecaster.unadjusted(cells[np.r_[groups.probes, checked]])
        at_probes, at_checked = exact.value[: len(groups.probes)], exact.value[len(groups.probes) :]
        gaps = at_probes - sketch.value[groups.probes]
        gap = gaps[groups.number] + _trend(cells, sketch, groups, gaps)
        result = _borrowed(exact[groups.number], sketch.value + gap)
        misses = np.abs(result.value[checked] - at_checked)
        allowed = TOLERANCE if block == _BLOCKS_M[-1] else TOLERANCE / 2
        if not (misses > allowed).any():
            return forecaster.adjusted(cells, result)
    return forecaster.assess(cells)


def assess_for_means(
    forecaster: ProbabilityForecaster, fields: Fields, varieties: Sequence[str]
) -> Assessment:
    """As ``forecaster.unadjusted`` with ``explain``, where only each district's mean is wanted.

    A probe lies in the middle of its group, so the errors on either side of it cancel. Districts at
    one place differ only in their dates. Of those, the one that depends most on the members is
    checked against the exact path. If it is out, every field of that place is exact.
    """
    if _needs_exact(forecaster, fields):
        return forecaster.unadjusted(fields, varieties, explain=True)

    def by_variety(values: Floats) -> Floats:
        return values.reshape(len(varieties), -1)

    sketch, district = _Sketch.of(forecaster, fields, varieties), pd.factorize(fields.district)[0]
    position = pd.DataFrame(np.column_stack([fields.places.xy, _height(fields)]))
    corner = position.groupby(district).transform("min").to_numpy()
    # With few members the sketch is exact, and a probe gives only the spread and the details.
    box = _DISTRICT_BOX_M * (1 if forecaster.ensemble.size > _FEW_MEMBERS else (2, 2, 1))
    boxes = np.floor((position.to_numpy() - corner) / box).T
    groups = _Groups.of(fields, group_numbers(sketch.kind, district, *boxes))
    exact = forecaster.unadjusted(fields[groups.probes], varieties, explain=True)
    gaps = by_variety(exact.value) - by_variety(sketch.value)[:, groups.probes]
    probe = (groups.number + len(groups.probes) * np.arange(len(varieties))[:, None]).ravel()
    result = _borrowed(exact[probe], sketch.value + gaps.ravel()[probe])
    if not (np.abs(gaps) > _ROUNDING).any():  # the sketch is exact already
        return result

    place = group_numbers(*corner.T)  # the cases of one district share its corner
    spread = by_variety(np.nan_to_num(result.spread)).max(axis=0)
    checked = np.flatnonzero(np.isin(district, district[pd.Series(spread).groupby(place).idxmax()]))
    truth = by_variety(forecaster.unadjusted(fields[checked], varieties).value)
    misses = np.nan_to_num(by_variety(result.value)[:, checked] - truth)
    weight, own = fields.weight[checked], place[checked]
    worst = np.abs([np.bincount(own, each * weight) for each in misses]).max(axis=0)
    # The place's other cases can be out by several times as much as the one that is checked.
    if (out := (worst / np.bincount(own, weight) > TOLERANCE / 5)[place]).any():
        again = forecaster.unadjusted(fields[out], varieties, explain=True)
        result.overwrite(np.tile(out, len(varieties)), again)
    return result


def _needs_exact(forecaster: ProbabilityForecaster, fields: Fields) -> bool:
    """A few fields are quicker so. And a probe cannot tell where a forest's or KNN's steps lie."""
    model = forecaster.model
    if isinstance(model, TrainedModel):
        blends = [model.blend, model.fallback] if model.fallback else [model.blend]
        if any(blend.has_steps for blend in blends):
            return True
    return len(fields) <= _FEW_FIELDS


@dataclass(frozen=True)
class _Sketch:
    """Each field's chance without the members, and a number for its ``kind``.

    Fields of one kind have the same dates and variety, lack the same weather, and agree on whether
    theirs is unfamiliar. So they also have the same status.
    """

    value: Floats
    kind: Ints

    @classmethod
    def of(
        cls, forecaster: ProbabilityForecaster, fields: Fields, varieties: Sequence[str] = ()
    ) -> "_Sketch":
        """With ``varieties``, ``value`` holds all the fields once for each."""
        order = np.lexsort([fields.date_error, *fields.stages.values()])  # as ``Runs`` needs
        around = forecaster.surroundings(fields)[order]
        fields = replace(fields, canopy=None)[order]
        model, issue, ensemble = forecaster.model, forecaster.issue, forecaster.ensemble
        dates = [fields.stages, *(fields.early_and_late if fields.date_error.any() else ())]
        coverage = np.broadcast_to(ensemble.coverage(fields.points), len(fields))
        resistances = forecaster.resistances(fields, varieties)

        chances: list[list[Floats]] = []
        unfamiliar = np.zeros(len(fields))
        for tables in _factors_by_course(forecaster, fields.points, coverage, dates):
            unfamiliar += model.unfamiliar(tables[0].T)
            for table in tables:
                lacking = np.isnan(table.sum(axis=0))
                table[:, lacking] = 0
                own = [model.probability(table.T, each, around) for each in resistances]
                chances.append([np.where(lacking, np.nan, chance) for chance in own])

        days = np.unique(np.concatenate([days_needed(stages, issue) for stages in dates]))
        observed = forecaster.observed
        kind = group_numbers(
            *fields.stages.values(),
            fields.date_error,
            resistances[0],
            *(observed.days_known(name, fields.points, days) for name in observed.surfaces),
            ensemble.modelled(fields.points, days).sum(axis=0, dtype=np.uint16),
            coverage,
            np.isnan(around).sum(axis=1),
            unfamiliar,
        )
        values, own_order = np.nan_to_num(mean_of_known(np.array(chances))), np.argsort(order)
        return cls(values[:, own_order].ravel(), kind[own_order])


def _factors_by_course(
    forecaster: ProbabilityForecaster,
    points: PredictionPoints,
    coverage: Ints,
    dates: Sequence[Stages],
) -> Iterator[Floats]:
    """For each course of the weather, the model's factors as (``dates``, factors, fields).

    The first days, which were observed everywhere, are summed once for all the courses.
    """
    factors = forecaster.model.factors
    days = days_read(factors, dates)
    observed, runs = (
        forecaster.observed.at(points, days[days < forecaster.issue]),
        Runs(factors, days, dates),
    )
    seen = complete(observed)
    common = int(np.logical_and.accumulate(seen.all(axis=1)).sum())
    known = runs.sums({name: own[:common] for name, own in observed.items()}, slice(common))
    if common == len(days):
        yield known.swapaxes(0, 1)
        return
    for course in _courses(forecaster, points, coverage, days[common:]):
        for name, values in course.items() if seen[common:].any() else ():
            course[name] = np.broadcast_to(values, (len(values), len(points))).copy()
            np.copyto(
                course[name][: len(seen) - common], observed[name][common:], where=seen[common:]
            )
        tables = runs.sums(course, slice(common, None))
        tables += known
        yield tables.swapaxes(0, 1)


def _courses(
    forecaster: ProbabilityForecaster, points: PredictionPoints, coverage: Ints, days: Ints
) -> Iterable[Weather]:
    """Courses of weather over some days. A variable that is the same everywhere has one column.

    The course is the members' median at one place that they cover well. A few members would each
    leave their own sharp edges in the mean, so then each gives a course, with those edges.
    """
    ensemble, best = forecaster.ensemble, np.flatnonzero(coverage == coverage.max())
    every = [each.weather for each in ensemble.members(points[[best[len(best) // 2]]], days)]
    if not every:
        return [dict.fromkeys(ensemble.seasons.surfaces, np.full((len(days), 1), np.nan))]
    if len(every) > _FEW_MEMBERS:
        return [{n: median_of_members(np.array([own[n] for own in every])) for n in every[0]}]
    # Places that repeat are kriged only once, so there every variable can be afforded.
    sharp = list(every[0]) if points.repeats else sharp_variables(forecaster.model.factors)
    if not sharp:
        return every
    edged = ensemble.only(sharp).members(points, days)
    return (smooth | own.weather for smooth, own in zip(every, edged, strict=True))


@dataclass(frozen=True)
class _Groups:
    """Each field's group, each group's probe, and each field's distance from the middle [m]."""

    number: Ints
    probes: Ints
    distance: Floats

    @classmethod
    def of(cls, fields: Fields, number: Ints) -> "_Groups":
        """Each probe is the field nearest to the middle of its group."""
        sizes, distance = np.bincount(number), np.zeros(len(fields))
        for axis in (*fields.places.xy.T, _METRES_PER_METRE_UP * _height(fields)):
            distance += (axis - (np.bincount(number, axis) / sizes)[number]) ** 2
        nearest = np.full(len(sizes), np.inf)
        np.minimum.at(nearest, number, distance)
        central, probes = np.flatnonzero(distance == nearest[number]), np.empty(len(sizes), int)
        probes[number[central]] = central
        return cls(number, probes, np.sqrt(distance))

    def extremes(self, values: Floats) -> Ints:
        """The fields with the highest values, no two of them in one group."""
        highest = np.zeros(len(self.probes))
        np.maximum.at(highest, self.number, values)
        rows = np.flatnonzero(values == highest[self.number])
        rows = rows[np.unique(self.number[rows], return_index=True)[1]]
        return np.asarray(rows[np.argsort(-values[rows], kind="stable")[:_CHECKED]])


def _trend(cells: Fields, sketch: _Sketch, groups: _Groups, gaps: Floats) -> Floats:
    """How the gap between the exact path and the sketch changes from each probe to its cells.

    It is fitted to the probes of each kind, as a curved surface with a slope for height. The sketch
    is a term too, so that its edges are smoothed where the members' mean does not follow them.
    """
    x, y = (cells.places.xy - cells.places.xy.mean(axis=0)).T.astype(np.float32) / 16_000
    surface = [x, y, x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y]
    # Each term is scaled to vary by about 1 over a tile, so that one damping suits them all.
    terms = np.array([*surface, _height(cells) / 300, sketch.value * 10], np.float32)
    known = np.isfinite(gaps)
    probes = groups.probes[known]
    kinds = np.unique(sketch.kind[probes], return_inverse=True)[1]
    table = np.vstack([terms[:, probes], gaps[known]])
    means_by_kind = np.array([np.bincount(kinds, row) / np.bincount(kinds) for row in table])
    table -= means_by_kind[:, kinds]
    damping = _DAMPING * np.eye(len(terms))
    # A ridge regression of the last row, the gaps, on the others.
    slopes = np.linalg.solve(table[:-1] @ table[:-1].T + damping, table[:-1] @ table[-1])
    fitted = slopes.astype(np.float32) @ terms
    needs_members = np.abs(gaps) > _ROUNDING  # elsewhere the sketch is exact already
    from_probe = fitted - fitted[groups.probes][groups.number]
    return np.asarray(from_probe * needs_members[groups.number])


def _height(fields: Fields) -> Floats:
    return np.asarray(np.nan_to_num(fields.places.elevation))


def _borrowed(at_probe: Assessment, value: Floats) -> Assessment:
    """Each field's own ``value``, with everything else as at its probe."""
    value = np.clip(value, 0, 1)
    return replace(at_probe, value=value, score=value)
