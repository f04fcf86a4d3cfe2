"""ENVI headers and spectral libraries, through ``spectral``."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from data_sources.spectra.collection import (
    Reading,
    SpectraFile,
    collect,
    names_other_quantity,
    without_fill,
)
from data_sources.tables.sheets import instrument_text
from forecast.arrays import Bools, Floats
from forecast.errors import InputError, require_extra

_DATA_SUFFIXES = ("", ".img", ".dat", ".sli", ".bil", ".bip", ".bsq", ".raw", ".bin", ".hyspex")


@dataclass(frozen=True)
class Envi:
    """``good`` marks the bands that the header does not list as bad."""

    data: Path
    fields: dict[str, Any]
    layout: Any
    wavelengths: Floats | None
    good: Bools
    scale: float | None
    no_data: float

    @property
    def is_library(self) -> bool:
        return "library" in str(self.fields.get("file type")).lower()

    def require_reflectance(self) -> None:
        said = " ".join(str(self.fields.get(key, "")) for key in ("data units", "z plot titles"))
        if names_other_quantity(said):
            raise InputError(
                f"{self.data} holds no reflectance: its header gives the units as {said.strip()}. "
                "Export reflectance, or calibrate a cube against its white panel with --panel."
            )


def header_of(path: Path) -> Path | None:
    """The ENVI header that belongs to a file, if any."""
    if path.suffix.lower() == ".hdr":
        return path
    beside = [Path(f"{path}{suffix}") for suffix in (".hdr", ".HDR")]
    if path.suffix.lower() in _DATA_SUFFIXES:
        beside += [path.with_suffix(".hdr"), path.with_suffix(".HDR")]
    return next(filter(Path.is_file, beside), None)


def _data_of(header: Path) -> Path:
    suffixes = (*_DATA_SUFFIXES, *map(str.upper, _DATA_SUFFIXES))
    beside = (Path(f"{header.with_suffix('')}{suffix}") for suffix in suffixes)
    if data := next(filter(Path.is_file, beside), None):
        return data
    raise InputError(f"{header} has no data file beside it, such as {header.stem}.img.")


def _fields(envi: ModuleType, header: Path) -> dict[str, Any]:
    """``spectral`` reads only the system's encoding, and warns of capitals in the keys."""
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = Path(folder, "copy.hdr")
        copy.write_text(instrument_text(header), errors="replace")
        return dict(envi.read_envi_header(str(copy)))


def open_envi(path: Path, header: Path) -> Envi:
    require_extra("spectra", "An ENVI file")
    from spectral.io import envi

    try:
        fields = _fields(envi, header)
        layout = envi.gen_params(fields)
        if min(layout.nrows, layout.ncols, layout.nbands) < 1 or layout.offset < 0:
            raise ValueError("its lines, samples, bands or offset are out of range")
        no_data = float(fields.get("data ignore value") or "nan")
        wavelengths = np.array(fields["wavelength"], float) if "wavelength" in fields else None
        good = np.array(fields.get("bbl", 1), float) > 0
        if wavelengths is not None:
            good = np.broadcast_to(good, wavelengths.shape)
        titled = re.search(r"reflectance\W*[*x×] *(\d+)", str(fields.get("z plot titles")), re.I)
        scale = (
            float(fields.get("reflectance scale factor") or (titled[1] if titled else 0)) or None
        )
    except (envi.EnviException, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{header} is not a readable ENVI header ({error}). Correct it, or export it again."
        ) from None
    data = _data_of(header) if path == header else path
    size = layout.nrows * layout.ncols * layout.nbands * np.dtype(layout.dtype).itemsize
    if (found := data.stat().st_size - layout.offset) < size:
        raise InputError(f"{data} has {found} bytes of the {size} in its header. Copy it again.")
    return Envi(data, fields, layout, wavelengths, good, scale, no_data)


def read_library(library: Envi, reading: Reading) -> SpectraFile:
    library.require_reflectance()
    layout, path = library.layout, library.data
    names = library.fields.get("spectra names") or [str(n + 1) for n in range(layout.nrows)]
    if library.wavelengths is None or len(library.wavelengths) != layout.ncols:
        raise InputError(f"{path}: the header needs a wavelength for each of {layout.ncols} bands.")
    if len(names) != layout.nrows:
        raise InputError(f"{path}: the header names {len(names)} of {layout.nrows} spectra.")
    values = np.fromfile(path, layout.dtype, layout.nrows * layout.ncols, offset=layout.offset)
    values = without_fill(values.reshape(layout.nrows, -1)[:, library.good], library.no_data)
    about = pd.DataFrame({"name": names})
    return collect(
        path, library.wavelengths[library.good], values, about, reading.scale or library.scale
    )
