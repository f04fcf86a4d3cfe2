"""What is kept of a study in order to grade other plots: a model for each flight and for all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.learning.labelled import Labelled
from forecast.learning.scores import Scores
from forecast.plots.features import FeatureSet
from forecast.plots.measurements import Measurements, side_by_side, views
from forecast.plots.pipeline import Candidate, classify
from forecast.plots.study import UNKNOWN, Study

_LIGHT, _NOISE = 0.1, 0.03  # ordinary changes of all bands together, and of one band alone

_LEAST_LIMIT = 4.0

_FAR = 1.5

_LEAST_BATCH = 5


@dataclass(frozen=True)
class FlightModel:
    """A view's model. A pipeline is fitted again from its ``rows`` whenever it is used.

    ``held_out`` is each row's class as predicted by the fold that left it out.
    """

    winner: Candidate | bytes
    rows: Labelled[Floats]
    held_out: Ints

    def __str__(self) -> str:
        return "3D-CNN" if isinstance(self.winner, bytes) else str(self.winner)

    @cached_property
    def scores(self) -> Scores:
        """On the plots that each fold held out."""
        return Scores.of_classes(self.rows, self.held_out)

    def classify(self, table: Floats, features: FeatureSet) -> Ints:
        """A pipeline's classes for rows of features."""
        assert isinstance(self.winner, Candidate)
        is_texture = np.resize(features.is_texture, table.shape[1])
        return np.asarray(classify([self.winner], self.rows.X, self.rows.y, table, is_texture)[0])

    def test_predictions(self, features: FeatureSet) -> Ints:
        """Predictions that tell whether two fits agree. They are made near the training rows,
        since a forest would get those themselves right by memory. A CNN is never fitted again."""
        if isinstance(self.winner, bytes):
            return np.zeros(0, dtype=int)
        return self.classify(0.8 * self.rows.X + 0.2 * self.rows.X[::-1], features)


@dataclass(frozen=True)
class Grader:
    """A model for each flight and for all, with how the plots must be measured for them."""

    classes: tuple[str, ...]
    flights: tuple[str, ...]
    features: FeatureSet
    resolution: float | None
    crop_size: int | None
    models: dict[str, FlightModel]

    @classmethod
    def of(cls, study: Study) -> "Grader":
        seen, models = study.measurements, {}
        for name, view in views(seen.flights).items():
            found = study.comparisons[name]
            rows = found.graded.with_rows(side_by_side(seen.values, view)[found.graded.X])
            models[name] = FlightModel(found.winner, rows, found.held_out[found.chosen])
        crop_size = None if seen.crops is None else seen.crops.shape[-1]
        return cls(study.classes, seen.flights, seen.features, seen.resolution, crop_size, models)

    def grade(self, name: str, seen: Measurements, extrapolate: bool = False) -> tuple[Ints, Bools]:
        """Classes by the model of that name from all of ``seen``, and which plots are unfamiliar.

        The class is ``UNKNOWN`` where a flight misses the plot or the plot is unfamiliar.
        """
        model, view = self.models[name], tuple(range(len(seen.flights)))
        table, usable = side_by_side(seen.values, view), seen.usable(view)
        strange = np.zeros(len(table), dtype=bool)
        for flight in () if extrapolate else view:
            means = flight * len(self.features.names) + np.arange(len(self.features.bands))
            strange[usable] |= unfamiliar(model.rows.X[:, means], table[usable][:, means])
        rows = np.flatnonzero(usable & ~strange)
        classes = np.full(len(table), UNKNOWN)
        if len(rows) and isinstance(model.winner, Candidate):
            classes[rows] = model.classify(table[rows], self.features)
        elif len(rows) and isinstance(model.winner, bytes):
            from forecast.plots.cnn import Cnn

            crops = seen.crops_of(view, rows)
            cnn = Cnn.from_bytes(model.winner, crops.shape[-1], len(self.classes))
            classes[rows] = cnn.predict(crops)
        return classes, strange


def unfamiliar(known: Floats, new: Floats) -> Bools:
    """Both tables hold the plots' mean reflectance, one column a band.

    Distance is Mahalanobis's, on logarithms. A plot is unfamiliar when it lies half as far out
    again as the farthest known one. All are when most lie beyond nearly every known plot, which
    is what another scale, camera, crop or growth stage looks like.
    """
    known, new = (np.log(np.maximum(table, 0) + 0.005) for table in (known, new))
    covariance = np.cov(known, rowvar=False) + _LIGHT**2 + _NOISE**2 * np.eye(known.shape[1])

    def distance(table: Floats) -> Floats:
        offset = table - known.mean(axis=0)
        return np.asarray(np.sqrt((offset * np.linalg.solve(covariance, offset.T).T).sum(axis=1)))

    usual, found = distance(known), distance(new)
    edge = max(float(np.quantile(usual, 0.99)), _LEAST_LIMIT)
    if len(new) >= _LEAST_BATCH and np.median(found) > edge:
        return np.ones(len(new), dtype=bool)
    return np.asarray(found > _FAR * max(usual.max(), _LEAST_LIMIT))
