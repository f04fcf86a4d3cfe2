"""A plot grader in a model file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from forecast.learning.labelled import Labelled
from forecast.plots.features import FeatureSet
from forecast.plots.pipeline import Candidate, Reduction
from forecast.plots.study import FlightModel, Grader
from reports.models import ModelFile, require_same_predictions

_KIND = "plots"


@dataclass(frozen=True)
class SavedGrader:
    """With what was said of the training images: bands, a data type's scale, and the inset."""

    grader: Grader
    ranked: bool
    bands: tuple[str, ...] | None
    scale: tuple[str, float] | None
    inset: float
    synthetic: bool

    def save(self, path: Path) -> None:
        grader, files, models = self.grader, {}, []
        arrays: dict[str, Any] = {}
        for number, (name, model) in enumerate(grader.models.items()):
            pipeline = None
            if isinstance(model.winner, bytes):
                files[f"{number}.safetensors"] = model.winner
            else:
                pipeline = asdict(model.winner)
            assert model.scores.confusion is not None
            counts = model.scores.confusion.counts.tolist()
            models.append({"name": name, "pipeline": pipeline, "held_out": counts})
            own = {"table": model.rows.X, "y": model.rows.y, "groups": model.rows.groups}
            own |= {"held_out": model.held_out, "answers": model.test_predictions(grader.features)}
            arrays |= {
                f"{number}-{part}": values for part, values in own.items() if values is not None
            }
        facts = {
            "classes": grader.classes,
            "ranked": self.ranked,
            "flights": grader.flights,
            "bands": grader.features.bands,
            "levels": grader.features.levels,
            "resolution_m": grader.resolution,
            "crop_size": grader.crop_size,
            "file_bands": self.bands,
            "file_scale": self.scale,
            "inset_m": self.inset,
            "synthetic": self.synthetic,
            "models": models,
            "features": grader.features.names,
        }
        ModelFile(_KIND, facts, arrays, files).save(path)

    @classmethod
    def open(cls, path: Path) -> tuple["SavedGrader", list[str]]:
        """The models, with a note if newer libraries have moved a few of their predictions."""
        with ModelFile.opened(path, _KIND) as file:
            facts, models, notes = file.facts, {}, []
            features = FeatureSet(tuple(facts["bands"]), facts["levels"])
            if features.names != facts["features"]:
                raise LookupError
            for number, each in enumerate(facts["models"]):
                model = models[each["name"]] = _model(file, number, each)
                now, saved = model.test_predictions(features), file.arrays[f"{number}-answers"]
                notes += require_same_predictions(path, now, saved, refitted=True)
            classes, flights = tuple(facts["classes"]), tuple(facts["flights"])
            grader = Grader(
                classes, flights, features, facts["resolution_m"], facts["crop_size"], models
            )
            bands, scale = (
                facts[key] and tuple(facts[key]) for key in ("file_bands", "file_scale")
            )
            return cls(
                grader, facts["ranked"], bands, scale, facts["inset_m"], facts["synthetic"]
            ), notes


def _model(file: ModelFile, number: int, facts: dict[str, Any]) -> FlightModel:
    winner: Candidate | bytes
    if pipeline := facts["pipeline"]:
        winner = Candidate(**pipeline | {"reduction": Reduction(**pipeline["reduction"])})
    else:
        winner = file.files[f"{number}.safetensors"]
    table, y = file.arrays[f"{number}-table"], file.arrays[f"{number}-y"]
    groups = file.arrays.get(f"{number}-groups")
    if (held_out := file.arrays.get(f"{number}-held_out")) is None:  # then only the counts are kept
        held_out = np.empty_like(y)
        for code, counts in enumerate(facts["held_out"]):
            held_out[y == code] = np.repeat(np.arange(len(counts)), counts)
    rows = Labelled(table, y, groups, classes=tuple(file.facts["classes"]))
    return FlightModel(winner, rows, held_out)
