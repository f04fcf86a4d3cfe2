"""What is kept of a study in order to grade other plots: a model for each flight and for all."""

from dataclasses import dataclass

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.errors import InputError
from forecast.models.confusion import Confusion
from forecast.plots.features import FeatureSet
from forecast.plots.measurements import Measurements, side_by_side, views
from forecast.plots.novelty import unfamiliar
from forecast.plots.pipeline import Candidate, classify
from forecast.plots.study import UNKNOWN, Study

_LEAST_AGREEMENT = 0.9


@dataclass(frozen=True)
class Model:
    """A pipeline is fitted again from ``table`` when used, and must then give ``answers``."""

    winner: Candidate | bytes
    table: Floats
    y: Ints
    answers: Ints
    held_out: Confusion

    def __str__(self) -> str:
        return "3D-CNN" if isinstance(self.winner, bytes) else str(self.winner)


@dataclass(frozen=True)
class Grader:
    classes: tuple[str, ...]
    flights: tuple[str, ...]
    features: FeatureSet
    resolution: float | None
    crop_size: int | None
    models: dict[str, Model]

    @classmethod
    def of(cls, study: Study) -> "Grader":
        seen, models = study.measurements, {}
        for name, view in views(seen.flights).items():
            found = study.comparisons[name]
            table, y = side_by_side(seen.values, view)[found.plots], study.y[found.plots]
            answers: Ints = np.zeros(0, dtype=int)
            if isinstance(found.winner, Candidate):
                answers = _refit(found.winner, table, y, _probes(table), seen.features)
            models[name] = Model(found.winner, table, y, answers, study.confusion(name))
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
            strange[usable] |= unfamiliar(model.table[:, means], table[usable][:, means])
        rows = np.flatnonzero(usable & ~strange)
        classes = np.full(len(table), UNKNOWN)
        if len(rows) and isinstance(model.winner, Candidate):
            asked = np.vstack([table[rows], _probes(model.table)])
            found = _refit(model.winner, model.table, model.y, asked, self.features)
            if np.mean(found[len(rows) :] == model.answers) < _LEAST_AGREEMENT:
                raise InputError(
                    "The model no longer gives the answers that it gave when it was saved: the "
                    "file or scikit-learn has changed. Fit it again."
                )
            classes[rows] = found[: len(rows)]
        elif len(rows) and isinstance(model.winner, bytes):
            from forecast.plots.cnn import Cnn

            crops = seen.crops_of(view, rows)
            cnn = Cnn.from_bytes(model.winner, crops.shape[-1], len(self.classes))
            classes[rows] = cnn.predict(crops)
        return classes, strange


def _probes(table: Floats) -> Floats:
    """Rows near the training rows. A forest would get those themselves right by memory."""
    return 0.8 * table + 0.2 * table[::-1]


def _refit(winner: Candidate, table: Floats, y: Ints, new: Floats, features: FeatureSet) -> Ints:
    return np.asarray(
        classify([winner], table, y, new, np.resize(features.is_texture, table.shape[1]))[0]
    )
