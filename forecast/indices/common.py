"""Formulas that satellites, drones and spectrometers share, each on bands of its own."""

from typing import Any

import numpy as np

from forecast.indices.index import Index

NDVI = Index("ndvi", lambda nir, red: (nir - red) / (nir + red), "Rouse et al. 1974")
DVI = Index("dvi", lambda nir, red: nir - red, "Jordan 1969")
MCARI = Index(
    "mcari",
    lambda red_edge, red, green: ((red_edge - red) - 0.2 * (red_edge - green)) * red_edge / red,
    "Daughtry et al. 2000",
)
TVI = Index(
    "tvi",
    lambda nir, red, green: 60 * (nir - green) - 100 * (red - green),
    "Broge and Leblanc 2001",
)


def contrast(first: Any, second: Any) -> Any:
    return (first - second) / (first + second)


def evi(nir: Any, red: Any, blue: Any) -> Any:
    return 2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)


def _soil_term(nir: Any, red: Any) -> Any:
    return np.sqrt((2 * nir + 1) ** 2 - (6 * nir - 5 * np.sqrt(red)) - 0.5)


def mcari2(nir: Any, red: Any, green: Any) -> Any:
    return 1.5 * (2.5 * (nir - red) - 1.3 * (nir - green)) / _soil_term(nir, red)


def mtvi2(nir: Any, red: Any, green: Any) -> Any:
    return 1.5 * (1.2 * (nir - green) - 2.5 * (red - green)) / _soil_term(nir, red)


def tcari(red_edge: Any, red: Any, green: Any) -> Any:
    return 3 * ((red_edge - red) - 0.2 * (red_edge - green) * red_edge / red)
