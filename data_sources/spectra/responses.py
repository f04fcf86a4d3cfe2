"""A sensor's spectral responses."""

from pathlib import Path

import numpy as np

from data_sources.spectra.collection import Reading, in_nanometres, wavelengths_of
from data_sources.spectra.tables import by_wavelength
from data_sources.tables.words import column_key
from forecast.errors import InputError
from forecast.spectra.sensors import gaussian_responses
from forecast.spectra.spectra import Spectra


def read_responses(path: Path) -> tuple[Spectra, list[str]]:
    """Each band's response and name, from ``wavelength`` and a column a band, or ``fwhm``."""
    if (found := by_wavelength(path, Reading())) is None or not found[2]:
        raise InputError(
            f"{path} is no table of sensor responses. Expected a column 'wavelength', and either "
            "a column for each band or 'fwhm'."
        )
    table, wavelength, others = found
    given = table.numbers(wavelength).to_numpy()
    if width := next((name for name in others if column_key(name).startswith("fwhm")), None):
        table.refuse(~(table.numbers(width) > 0), width, "needs the band's width.")
        if (nm := in_nanometres(given)) is not None:
            widths = table.numbers(width).to_numpy() * nm / given
            return gaussian_responses(nm, widths), [f"{centre:g} nm" for centre in nm]
    nm = wavelengths_of(path, given)
    responses = Spectra(nm, np.array([table.numbers(name) for name in others]))
    return responses.bands(np.argsort(nm)), others
