"""Spectra and results as CSV."""

import pandas as pd

from forecast.spectra.spectra import Spectra, wavelength_name


def wide(columns: pd.DataFrame, spectra: Spectra, scale: float = 1) -> pd.DataFrame:
    """A row for each spectrum: its columns, then one for each wavelength in nm."""
    names = [wavelength_name(nm) for nm in spectra.nm]
    values = pd.DataFrame((spectra.values * scale).round(12), columns.index, names)
    return pd.concat([columns, values], axis=1)


def survey_rows(found: pd.DataFrame, stress: str) -> pd.DataFrame:
    """Detections (``lat, lon, date, value``) as a survey table, marked as not scouted."""
    return found.round({"lat": 6, "lon": 6, "value": 1}).assign(stress=stress, source="detected")
