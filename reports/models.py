"""The one format of saved models: a zip of JSON and arrays, so that opening one runs no code.

Each holds some predictions made when it was saved, and must repeat them when it is opened.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from data_sources.storage import FORMAT_VERSIONS, atomic, publish, require_version, scratch
from forecast.arrays import Floats, percent
from forecast.errors import InputError
from forecast.risk.trained import Blend, ModelCard
from forecast.training.table_model import TableModel

if TYPE_CHECKING:
    from forecast.learning.answers import Answers, Calibration
    from reports.report import Report

Saved = TypeVar("Saved", ModelCard, TableModel)

_FILE = "model.zip"

_COMMAND = {ModelCard: "run", TableModel: "model predict"}

_MOST_CHANGED = 0.1

_EARLIER_VERSIONS = (1, 2)
"""They still open. Version 2 added amounts, calibrations and nearby scouting. Version 3 adds the
training under drift, and its test."""


@dataclass(frozen=True)
class ModelFile:
    """``kind`` is the command that reads it. ``files`` holds anything else, such as safetensors."""

    kind: str
    facts: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        version = FORMAT_VERSIONS["model"]
        head = {"format_version": version, "kind": self.kind, "facts": self.facts}
        with atomic(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("model.json", json.dumps(head, indent=1))
            for name, array in self.arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
            for name, content in self.files.items():
                archive.writestr(name, content)

    @classmethod
    @contextmanager
    def opened(cls, path: Path, kind: str) -> Iterator["ModelFile"]:
        """The file's parts. Whatever the block finds missing or malformed is reported as damage."""
        try:
            with zipfile.ZipFile(path) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            head = json.loads(files.pop("model.json"))
            if head["format_version"] not in _EARLIER_VERSIONS:
                require_version("model", head["format_version"], path)
            if head["kind"] != kind:
                raise InputError(
                    f"{path} is a model for `phytocast {head['kind']}`, not `phytocast {kind}`."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(files.pop(name)), allow_pickle=False)
                for name in list(files)
                if name.endswith(".npy")
            }
            yield cls(kind, head["facts"], arrays, files)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError):
            raise InputError(
                f"{path} is not a phytocast model, or is damaged. Fit it again."
            ) from None


def require_same_predictions(
    path: Path, now: NDArray[Any], saved: NDArray[Any], *, refitted: bool = False
) -> list[str]:
    """Stop at a model that has changed since it was saved. Returns a note on any small change.

    A model that is ``refitted`` on opening may move a little with the libraries installed.
    """
    tolerance = 1e-6
    if refitted and saved.dtype.kind == "f" and np.isfinite(saved).any():  # amounts, in any unit
        tolerance = 1e-2 * np.nanstd(saved) + 1e-9 * np.nanmax(abs(saved))
    same = np.isclose(now, saved, rtol=0, atol=tolerance, equal_nan=refitted)
    changed = np.mean(~same) if len(saved) else 0
    if changed > (_MOST_CHANGED if refitted else 0):
        raise InputError(
            f"{path} no longer gives the predictions saved with it: {percent(changed)} have "
            "changed, so its scores no longer hold. Delete it, and fit a new model."
        )
    note = (
        f"Fitted again with the libraries installed now, {path} changes {percent(changed, 1)} "
        "of its predictions."
    )
    return [note] if changed else []


def answer_arrays(answers: "Answers", prefix: str = "") -> dict[str, NDArray[Any]]:
    """Held-out answers as a file's arrays."""
    return {
        f"{prefix}held_out{'' if part == 'predicted' else f'-{part}'}": values
        for part, values in vars(answers).items()
    }


def saved_answers(arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> "Answers":
    """Version 1 kept only the classes."""
    from forecast.learning.answers import Answers

    predicted = arrays[f"{prefix}held_out"]
    if f"{prefix}held_out-detail" not in arrays:
        return Answers.of_classes(predicted)
    parts = (arrays[f"{prefix}held_out-{part}"] for part in ("detail", "standing", "beyond"))
    return Answers(predicted, *parts)


def saved_calibration(facts: Mapping[str, Any]) -> "Calibration | None":
    """Version 1 has none."""
    from forecast.learning.answers import Calibration

    reader: TypeAdapter[Calibration | None] = TypeAdapter(Calibration | None)
    return reader.validate_python(facts.get("calibration"))


def write_model(path: Path, saved: Saved) -> None:
    blend, typical = _blend(saved)
    rows = typical * np.random.default_rng(0).uniform(0.7, 1.3, (20, len(typical)))
    facts = _adapter(type(saved)).dump_python(saved, mode="json", by_alias=True)
    checks = {"rows": rows, "predictions": blend.probability(rows)}
    ModelFile(_COMMAND[type(saved)], facts, checks).save(path)


def read_model(path: Path, kind: type[Saved]) -> Saved:
    """A model of the regional forecast or of a table, which is plain numbers in JSON."""
    with ModelFile.opened(path, _COMMAND[kind]) as file:
        saved: Saved = _adapter(kind).validate_python(file.facts)
        now = _blend(saved)[0].probability(file.arrays["rows"])
        require_same_predictions(path, now, file.arrays["predictions"])
    return saved


def save_model(home: Path, card: ModelCard, report: "Report") -> Path:
    """Write the model and its report to a new folder, and return it."""
    from reports.archive.model_tables import write_model_tables  # detection needs no archive

    target = home / "models" / card.disease / card.id
    with scratch(home) as parent:
        write_model(parent / "model" / _FILE, card)
        write_model_tables(parent / "model", card)
        (parent / "model" / "report.md").write_text(report.text(), encoding="utf-8")
        report.write_pdf(parent / "model" / "report.pdf")
        publish(parent / "model", target)
    return target


def saved_card(home: Path, disease: str, name: str) -> ModelCard:
    return read_model(home / "models" / disease / name / _FILE, ModelCard)


def model_names(home: Path, disease: str) -> list[str]:
    """The folders of a ``disease``'s saved models in a ``home`` folder, the newest first."""
    files = (home / "models" / disease).glob(f"*/{_FILE}")
    return sorted((path.parent.name for path in files), reverse=True)


def newest_model(home: Path, disease: str, issue: date) -> ModelCard | None:
    """Of the models that learnt only from what was known by then: the one with the latest
    training cut, and of those the last trained."""
    for name in model_names(home, disease):
        if (card := saved_card(home, disease, name)).known_from <= issue:
            return card
    return None


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
"""It takes far longer to make one than to read a model with it."""


def _blend(saved: ModelCard | TableModel) -> tuple[Blend, Floats]:
    model = saved.model if isinstance(saved, ModelCard) else saved
    return model.blend, model.typical
