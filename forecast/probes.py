"""The shortcut for many fields close together: all the members run at only a few of them.

Weather that was observed has sharp edges, such as that of a shower, and so have the canopy and the
date of flowering. So every field gets a *sketch*: the model's chance with all that as it is, and
with one course of weather for the days ahead. The mean over members changes only slowly from place
to place. So like fields are grouped, the exact path runs at one *probe* in each group, and a field
takes its probe's result plus what its sketch differs by.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints, group_numbers, mean_of_known
from forecast.assess import Assessment, days_needed
from forecast.factors import factor_values_in_runs
from forecast.fields import Fields
from forecast.forecaster import Forecaster, ProbabilityForecaster
from forecast.weather.filling import median_of_members
from forecast.weather.history import complete
from forecast.weather.variables import Weather

TOLERANCE = 0.01
"""How far a shortcut may lie from the exact path. What is checked should lie within half of it."""

_BLOCKS_M = (8000, 4000, 2000, 1000)
_LAYER_M = 150
_DISTRICT_BOX_M = (25_000, 25_000, 300)  # east, north and up
_METRES_PER_METRE_UP = 50  # the weather changes about as much over 100 m of height as over 5 km
_CHECKED = 16
_DAMPING = 0.1  # keeps a slope near 0 where the probes say little about it
_FEW_MEMBERS = 4
_FEW_FIELDS = 200


def assess_tile(forecaster: Forecaster, cells: Fields) -> Assessment:
    """As ``forecaster.assess``, for the dated cells of one tile.

    The cells least like their probes are checked against the exact path. While any is out, the
    groups are made smaller, down to a kilometre across. After that, every cell is exact.
    """
    if not isinstance(forecaster, ProbabilityForecaster) or len(cells) <= _FEW_FIELDS:
        return forecaster.assess(cells)
    sketch, layer = _Sketch.of(forecaster, cells), np.floor(_height(cells) / _LAYER_M)
    for block in _BLOCKS_M:
        squares = np.floor(cells.places.xy / block).T
        groups = _Groups.of(cells, group_numbers(sketch.kind, layer, *squares))
        unlike = np.abs(sketch.value - sketch.value[groups.probes][groups.number])
        checked = np.union1d(groups.extremes(groups.distance), groups.extremes(unlike))
        exact = forecaster.unadjusted(cells[np.r_[groups.probes, checked]])
        gaps = exact.value[: len(groups.probes)] - sketch.value[groups.probes]
        gap = gaps[groups.number] + _trend(cells, sketch, groups, gaps)
        result = _borrowed(exact, groups, sketch.value + gap)
        misses = np.abs(result.value[checked] - exact.value[len(groups.probes) :])
        if not (misses > (TOLERANCE if block == _BLOCKS_M[-1] else TOLERANCE / 2)).any():
            return forecaster.adjusted(cells, result)
    return forecaster.assess(cells)


def assess_for_means(forecaster: ProbabilityForecaster, fields: Fields) -> Assessment:
    """As ``forecaster.assess`` with ``explain``, where only each district's mean is wanted.

    A probe lies in the middle of its group, so the errors on either side of it cancel. Districts at
    one place differ only in their dates or variety. Of those, the one that depends most on the
    members is checked against the exact path. If it is out, every field of that place is exact.
    """
    if len(fields) <= _FEW_FIELDS:
        return forecaster.assess(fields, explain=True)
    sketch, district = _Sketch.of(forecaster, fields), pd.factorize(fields.district)[0]
    position = pd.DataFrame(np.column_stack([fields.places.xy, _height(fields)]))
    corner = position.groupby(district).transform("min").to_numpy()
    boxes = np.floor((position.to_numpy() - corner) / _DISTRICT_BOX_M).T
    groups = _Groups.of(fields, group_numbers(sketch.kind, district, *boxes))
    exact = forecaster.unadjusted(fields[groups.probes], explain=True)
    gaps = exact.value - sketch.value[groups.probes]
    result = _borrowed(exact, groups, sketch.value + gaps[groups.number])

    place = group_numbers(*corner.T)
    widest = pd.Series(np.nan_to_num(result.spread)).groupby(place).idxmax()
    checked = np.flatnonzero(np.isin(district, district[widest]))
    misses = np.nan_to_num(result.value[checked] - forecaster.unadjusted(fields[checked]).value)
    weight, own = fields.weight[checked], place[checked]
    mean_miss = np.bincount(own, misses * weight) / np.bincount(own, weight)
    if (out := (np.abs(mean_miss) > TOLERANCE / 2)[place]).any():
        result.overwrite(out, forecaster.unadjusted(fields[out], explain=True))
    return forecaster.adjusted(fields, result)


@dataclass(frozen=True)
class _Sketch:
    """Each field's chance without the members, and a number for its ``kind``.

    Fields of one kind have the same dates and variety, lack the same weather, and agree on whether
    theirs is unfamiliar. So they also have the same status.
    """

    value: Floats
    kind: Ints

    @classmethod
    def of(cls, forecaster: ProbabilityForecaster, fields: Fields) -> "_Sketch":
        """The fields are worked through in the order of their dates."""
        order = np.lexsort([fields.date_error, *fields.stages.values()])
        around = forecaster.surroundings(fields)[order]
        fields, model, issue = (
            replace(fields, canopy=None)[order],
            forecaster.model,
            forecaster.issue,
        )
        dates = [fields.stages, *(fields.early_and_late if fields.date_error.any() else ())]
        days = np.unique(np.concatenate([days_needed(stages, issue) for stages in dates]))
        observed = forecaster.observed.at(fields.points, days[days < issue])
        seen, resistance = complete(observed), fields.resistance(forecaster.variety)
        chances, unfamiliar = [], np.zeros(len(fields))
        for weather in _courses(forecaster, fields, days, observed, seen):
            tables = factor_values_in_runs(model.factors, weather, days, dates)
            unfamiliar += model.unfamiliar(tables[0])
            for table in tables:
                whole = np.isfinite(table.sum(axis=1))
                table[~whole] = 0
                chance = model.probability(table, resistance, around)
                chances.append(np.where(whole, chance, np.nan))
        value, kind = np.empty(len(fields)), np.empty(len(fields), dtype=int)
        value[order] = np.nan_to_num(mean_of_known(np.array(chances)))
        kind[order] = group_numbers(
            *fields.stages.values(),
            fields.date_error,
            resistance,
            seen.sum(axis=0, dtype=np.uint16),
            forecaster.ensemble.modelled(fields.points, days).sum(axis=0, dtype=np.uint16),
            np.broadcast_to(forecaster.ensemble.coverage(fields.points), len(fields)),
            np.isnan(around).sum(axis=1),
            unfamiliar,
        )
        return cls(value, kind)


def _courses(
    forecaster: ProbabilityForecaster, fields: Fields, days: Ints, observed: Weather, seen: Bools
) -> list[Weather]:
    """The weather of ``days``: as observed on the first of them, and otherwise as it may be.

    That is the members' median at one of the fields. A few members would each leave their own
    sharp edges in the mean, so they all serve, as they are.
    """
    ensemble, known = forecaster.ensemble, len(seen)
    unseen = np.r_[~seen.all(axis=1), np.ones(len(days) - known, dtype=bool)]
    few = ensemble.size <= _FEW_MEMBERS
    points = fields.points if few else fields.points[[len(fields) // 2]]
    members = [member.weather for member in ensemble.members(points, days[unseen])]
    if not few:
        members = [{n: median_of_members(np.array([m[n] for m in members])) for n in members[0]}]
    courses = []
    for member in members or [dict.fromkeys(observed, np.array(np.nan))]:
        weather = {}
        for name, values in member.items():
            weather[name] = np.empty((len(days), len(fields)), fields.points.dtype)
            weather[name][unseen] = values
            np.copyto(weather[name][:known], observed[name], where=seen.all() or seen)
        courses.append(weather)
    return courses


@dataclass(frozen=True)
class _Groups:
    """Each field's group, the field that is each group's probe, and how far each is from it [m]."""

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
    is a term too, so that its steps are smoothed where the members' mean does not follow them.
    """
    x, y = (cells.places.xy - cells.places.xy.mean(axis=0)).T.astype(np.float32) / 16_000
    surface = [x, y, x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y]
    terms = np.array([*surface, _height(cells) / 300, sketch.value * 10], np.float32)
    probes = groups.probes[known := np.isfinite(gaps)]
    kinds = np.unique(sketch.kind[probes], return_inverse=True)[1]
    table = np.vstack([terms[:, probes], gaps[known]])
    table -= np.array([np.bincount(kinds, row) / np.bincount(kinds) for row in table])[:, kinds]
    damping = _DAMPING * np.eye(len(terms))
    slopes = np.linalg.solve(table[:-1] @ table[:-1].T + damping, table[:-1] @ table[-1])
    fitted = slopes.astype(np.float32) @ terms
    return np.asarray(fitted - fitted[groups.probes][groups.number])


def _height(fields: Fields) -> Floats:
    return np.asarray(np.nan_to_num(fields.places.elevation))


def _borrowed(exact: Assessment, groups: _Groups, value: Floats) -> Assessment:
    """Each field's own ``value``, with everything else as at its probe."""
    value = np.clip(value, 0, 1)
    return replace(exact[groups.number], value=value, score=value)
