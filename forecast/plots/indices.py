"""The 43 indices of a five-band drone camera.

They follow Table 3 of "Early Detection of Wheat Yellow Rust Disease and Its Impact on Terminal
Yield with Multi-Spectral UAV-Imagery", in its order, with its misprints corrected. MCARI1 equals
MTVI1 and MCARI2 equals MTVI2; both of each pair are kept because both names are in use.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from forecast.canopy.indices import (
    DVI,
    MCARI,
    NDVI,
    TVI,
    Index,
    contrast,
    evi,
    mcari2,
    mtvi2,
    tcari,
)

_A, _B = 0.96916, 0.084726  # slope and intercept of the soil line


def _index(name: str, formula: Callable[..., Any], number: int) -> Index:
    return Index(name, formula, f"Yellow rust UAV study, Table 3, no. {number}")


def _msavi(nir: Any, red: Any) -> Any:
    return 0.5 * (2 * nir + 1 - np.sqrt((2 * nir + 1) ** 2 - 8 * (nir - red)))


def _osavi(nir: Any, red: Any) -> Any:
    return (nir - red) / (nir + red + 0.16)


def _tsavi(nir: Any, red: Any, adjustment: float) -> Any:
    return _A * (nir - _A * red - _B) / (_A * nir + red - _A * _B + adjustment * (1 + _A**2))


def _mcari_mtvi2(nir: Any, red_edge: Any, red: Any, green: Any) -> Any:
    return MCARI.formula(red_edge, red, green) / mtvi2(nir, red, green)


def _tcari_osavi(nir: Any, red_edge: Any, red: Any, green: Any) -> Any:
    return tcari(red_edge, red, green) / (1.16 * _osavi(nir, red))


BROADBAND = (
    NDVI,
    _index("gndvi", lambda nir, green: contrast(nir, green), 2),
    _index("rvi1", lambda nir, red: nir / red, 3),
    _index("gci", lambda nir, green: nir / green - 1, 4),
    _index("rgvi", lambda red, green: red / green, 5),
    DVI,
    _index("savi", lambda nir, red: 1.5 * (nir - red) / (nir + red + 0.5), 7),
    _index("msavi", _msavi, 8),
    _index("osavi", _osavi, 9),
    _index("rdvi", lambda nir, red: (nir - red) / np.sqrt(nir + red), 10),
    TVI,
    _index("tsavi", lambda nir, red: _tsavi(nir, red, 0), 12),
    _index("pvi", lambda nir, red: (nir - _A * red - _B) / np.sqrt(1 + _A**2), 13),
    _index("savi2", lambda nir, red: nir / (red + _B / _A), 14),
    _index("atsavi", lambda nir, red: _tsavi(nir, red, 0.08), 15),
    _index("ndwi", lambda nir, green: contrast(green, nir), 16),
    _index("npci", lambda red, blue: contrast(red, blue), 17),
    _index("srpi", lambda red, blue: blue / red, 18),
    _index("rvi2", lambda nir, green: nir / green, 19),
    MCARI,
    _index("mcari1", lambda nir, red, green: 1.2 * (2.5 * (nir - red) - 1.3 * (nir - green)), 21),
    _index("mcari2", mcari2, 22),
    _index("mtvi1", lambda nir, red, green: 1.2 * (1.2 * (nir - green) - 2.5 * (red - green)), 23),
    _index("mtvi2", mtvi2, 24),
    _index("mcari_mtvi2", _mcari_mtvi2, 25),
    _index("evi", evi, 26),
    _index("datt", lambda nir, red_edge, red: (nir - red_edge) / (nir - red), 27),
    # Printed as NDCI, a name that belongs to the chlorophyll index of red edge and red.
    _index("ndreg", lambda red_edge, green: contrast(red_edge, green), 28),
    _index("psri", lambda red_edge, red, blue: (red - blue) / red_edge, 29),
    _index("sipi", lambda nir, red, blue: (nir - blue) / (nir - red), 30),
    # Sources disagree on whether 0.4 multiplies both terms. Here it does.
    _index("spvi", lambda nir, red, green: 0.4 * (3.7 * (nir - red) - 1.2 * abs(green - red)), 31),
    _index("tcari", tcari, 32),
    _index("tcari_osavi", _tcari_osavi, 33),
    _index("reri", lambda nir, red_edge, red: (red_edge - red) / nir, 34),
    _index("ndre", lambda nir, red_edge: contrast(nir, red_edge), 35),
    _index("mtci", lambda nir, red_edge, red: (nir - red_edge) / (red_edge - red), 36),
    _index("evi2", lambda nir, red: 2.5 * (nir - red) / (nir + 2.4 * red + 1), 37),
    _index("reci", lambda nir, red_edge: nir / red_edge - 1, 38),
    _index("nexg", lambda red, green, blue: (2 * green - red - blue) / (green + red + blue), 39),
    _index("ngrdi", lambda red, green: contrast(green, red), 40),
    _index("endvi", lambda nir, green, blue: contrast(nir + green, 2 * blue), 41),
    _index("ari2", lambda nir, red_edge, green: nir * (1 / green - 1 / red_edge), 42),
    _index("cri2", lambda red_edge, blue: 1 / blue - 1 / red_edge, 43),
)
