"""Chlorophyll and leaf area against the classes and the features (sheath blight, 3.2)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import f_oneway, pearsonr

from forecast.arrays import Floats, Ints


def chlorophyll_from_spad(spad: Floats) -> Floats:
    """Chlorophyll a and b [µg/cm²] from a SPAD-502 reading (eq. 1)."""
    return np.asarray(6.34299 * np.exp(0.04379 * spad) - 6.10629)


def class_differences(traits: Mapping[str, Floats], y: Ints) -> pd.DataFrame:
    """One-way analysis of variance of each trait, over the samples that have it."""
    rows = []
    for name, values in traits.items():
        known = np.isfinite(values)
        parts = [values[known & (y == code)] for code in np.unique(y[known])]
        testable = 1 < len(parts) < known.sum() and np.ptp(values[known]) > 0
        f, p = f_oneway(*parts) if testable else (np.nan, np.nan)
        rows.append({"trait": name, "spectra": known.sum(), "F": f, "p": p})
    return pd.DataFrame(rows)


def trait_correlations(
    features: Mapping[str, Floats], traits: Mapping[str, Floats]
) -> pd.DataFrame:
    """Pearson's r of each feature with each trait, and its two-sided p."""
    rows = []
    for trait, values in traits.items():
        for name, feature in features.items():
            known = np.isfinite(values) & np.isfinite(feature)
            a, b = feature[known], values[known]
            r, p = pearsonr(a, b) if len(a) > 2 and np.ptp(a) and np.ptp(b) else (np.nan, np.nan)
            rows.append({"trait": trait, "feature": name, "r": r, "p": p})
    return pd.DataFrame(rows)
