"""The file that holds a saved model: a zip of JSON and arrays, so opening one runs no code."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_sources.storage import FORMAT_VERSIONS, atomic, require_version
from forecast.errors import InputError


@dataclass(frozen=True)
class ModelFile:
    """``kind`` is the command that reads it. ``files`` holds anything else, such as safetensors."""

    kind: str
    facts: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        head = {"format_version": FORMAT_VERSIONS["model"], "kind": self.kind, "facts": self.facts}
        with atomic(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("model.json", json.dumps(head, indent=1))
            for name, array in self.arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
            for name, content in self.files.items():
                archive.writestr(name, content)

    @classmethod
    def load(cls, path: Path, kind: str) -> "ModelFile":
        try:
            with zipfile.ZipFile(path) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            head = json.loads(files.pop("model.json"))
            require_version("model", head["format_version"], path)
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(files.pop(name)), allow_pickle=False)
                for name in list(files)
                if name.endswith(".npy")
            }
            found = cls(head["kind"], head["facts"], arrays, files)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError):
            raise InputError(
                f"{path} is not a phytocast model, or is damaged. Fit it again."
            ) from None
        if found.kind != kind:
            raise InputError(
                f"{path} is a model for `phytocast {found.kind}`, not `phytocast {kind}`."
            )
        return found
