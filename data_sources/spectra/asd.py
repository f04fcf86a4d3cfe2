"""The binary files of ASD spectrometers, versions 1 to 8."""

import struct
from pathlib import Path

import numpy as np

from data_sources.spectra.collection import Collection
from data_sources.spectra.instruments import degrees, one_spectrum
from data_sources.text import read_bytes
from forecast.arrays import Floats, ratio
from forecast.errors import InputError

SIGNATURES = (b"ASD", *(b"as%d" % version for version in range(2, 9)))
_HEADER_BYTES = 484
_KINDS = ("raw counts", "reflectance", "radiance", "no units", "irradiance")
_FORMATS = ("<f4", "<i4", "<f8")


def read_asd(path: Path) -> Collection:
    content = read_bytes(path)
    try:
        kind, first_nm, step_nm, form, count = struct.unpack_from("<B4xffB4xH", content, 186)
        lat, lon = struct.unpack_from("<dd", content, 350)
        stored = np.frombuffer(content, _FORMATS[form], count, _HEADER_BYTES)
        old = content.startswith(b"ASD")
        white = None if old else _white_reference(content, stored)
    except (struct.error, ValueError, IndexError):
        raise InputError(f"{path} is a damaged or incomplete ASD file. Copy it again.") from None
    quantity = _KINDS[kind] if kind < len(_KINDS) else f"data of type {kind}"
    if white is not None and kind <= 2:
        with np.errstate(over="ignore", invalid="ignore"):  # what is not finite becomes missing
            values = ratio(stored, white)
    elif old and quantity == "reflectance":
        values = stored
    else:
        raise InputError(
            f"{path} holds no reflectance: it was saved as {quantity}, with no white reference. "
            "Take a white reference before measuring."
        )
    position = (degrees(lat), -degrees(lon)) if lat or lon else None  # west is positive
    return one_spectrum(path, first_nm + step_nm * np.arange(count), values, 1, position)


def _white_reference(content: bytes, stored: Floats) -> Floats | None:
    """After version 1 even a "reflectance" file stores counts, followed by the panel's."""
    start = _HEADER_BYTES + stored.nbytes
    taken, comment = struct.unpack_from("<h16xH", content, start)
    return (
        np.frombuffer(content, stored.dtype, len(stored), start + 20 + comment) if taken else None
    )
