"""A plot grader in a model file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from forecast.errors import InputError
from forecast.models.confusion import Confusion
from forecast.plots.features import FeatureSet
from forecast.plots.grader import Grader, Model
from forecast.plots.pipeline import Candidate, Reduction
from reports.model_files import ModelFile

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
        grader, arrays, files, models = self.grader, {}, {}, []
        for number, (name, model) in enumerate(grader.models.items()):
            pipeline = None
            if isinstance(model.winner, bytes):
                files[f"{number}.safetensors"] = model.winner
            else:
                pipeline = asdict(model.winner)
            counts = model.held_out.counts.tolist()
            models.append({"name": name, "pipeline": pipeline, "held_out": counts})
            for part in ("table", "y", "answers"):
                arrays[f"{number}-{part}"] = getattr(model, part)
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
    def load(cls, path: Path) -> "SavedGrader":
        file = ModelFile.load(path, _KIND)
        facts = file.facts
        try:
            features = FeatureSet(tuple(facts["bands"]), facts["levels"])
            if features.names != facts["features"]:
                raise LookupError
            grader = Grader(
                tuple(facts["classes"]),
                tuple(facts["flights"]),
                features,
                facts["resolution_m"],
                facts["crop_size"],
                {each["name"]: _model(file, n, each) for n, each in enumerate(facts["models"])},
            )
            bands, scale = (facts[k] and tuple(facts[k]) for k in ("file_bands", "file_scale"))
            return cls(grader, facts["ranked"], bands, scale, facts["inset_m"], facts["synthetic"])
        except (LookupError, TypeError):
            raise InputError(
                f"{path} is damaged: part of the model is missing. Fit it again."
            ) from None


def _model(file: ModelFile, number: int, facts: dict[str, Any]) -> Model:
    winner: Candidate | bytes
    if pipeline := facts["pipeline"]:
        winner = Candidate(**pipeline | {"reduction": Reduction(**pipeline["reduction"])})
    else:
        winner = file.files[f"{number}.safetensors"]
    table, y, answers = (file.arrays[f"{number}-{part}"] for part in ("table", "y", "answers"))
    held_out = Confusion(tuple(file.facts["classes"]), np.array(facts["held_out"]))
    return Model(winner, table, y, answers, held_out)
