"""Between-year correction from declared healthy references (sheath blight, 2.3.2)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forecast.arrays import Bools, Floats, mean_of_known, ratio
from forecast.errors import InputError
from forecast.spectra.spectra import Spectra


def healthy_means(spectra: Spectra, years: NDArray[Any], reference: Bools) -> dict[str, Floats]:
    """The mean reference spectrum of each year that has any, earliest first."""
    return {
        str(year): mean_of_known(spectra.values[reference & (years == year)])
        for year in np.unique(years[reference])
    }


def correct_years(
    spectra: Spectra, years: NDArray[Any], healthy: Mapping[str, Floats], base: Floats
) -> Spectra:
    """Each year's spectra times ``base`` over that year's healthy mean.

    The paper's text divides by this ratio, which would widen the gap between the years.
    """
    values = spectra.values.copy()
    for year in map(str, np.unique(years)):
        if year not in healthy:
            whose = f"The year {year!r} has" if year else "Spectra without a year have"
            raise InputError(
                f"{whose} no healthy references, which the between-year correction needs. "
                "Mark some in the reference column or, to apply a model, pass --healthy."
            )
        values[years == year] *= ratio(base, healthy[year].clip(min=0))
    return Spectra(spectra.nm, values)
