"""A vegetation index: a formula over named bands, and where it comes from."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from forecast.arrays import Floats


@dataclass(frozen=True)
class Index:
    """The formula's parameters name its bands, as reflectance from 0 to 1.

    Broad bands are ``blue``, ``green``, ``red``, ``red_edge``, ``red_edge_2``, ``red_edge_3`` and
    ``nir``. Narrow ones are ``r550`` for 550 nm, and ``d736`` for the first derivative at 736 nm.
    """

    name: str
    formula: Callable[..., Any]
    source: str

    @cached_property
    def bands(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.formula).parameters)

    def __call__(self, bands: Mapping[str, Floats]) -> Floats:
        """The index; NaN where it is undefined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.formula(*(bands[name] for name in self.bands))
        return np.where(np.isfinite(values), values, np.nan)


def computable(indices: Iterable[Index], bands: Collection[str]) -> tuple[list[Index], list[str]]:
    """The indices that these bands give, and the names of those that they do not."""
    each = list(indices)
    possible = [index for index in each if all(band in bands for band in index.bands)]
    return possible, [index.name for index in each if index not in possible]
