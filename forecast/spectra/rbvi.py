"""The search that designs an index of RBVI's form on any spectra (leaf blast, 2.3.1 and 3.1)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from forecast.arrays import Floats, Ints, ratio
from forecast.models.columns import fisher_score
from forecast.spectra.preprocess import derivative
from forecast.spectra.separability import class_signal
from forecast.spectra.spectra import RuledOutError, Spectra


@dataclass(frozen=True)
class DesignedIndex:
    """α (R_nir − R_red) + β ρ_edge / R_red, where ρ is the first derivative per nm (eq. 2)."""

    nir_nm: float
    red_nm: float
    edge_nm: float
    alpha: float = 1.0
    beta: float = 1.0

    def terms(self, spectra: Spectra) -> Floats:
        nir, red = spectra.at([self.nir_nm, self.red_nm]).T
        return np.column_stack([nir - red, ratio(derivative(spectra).at(self.edge_nm)[:, 0], red)])

    def __call__(self, spectra: Spectra) -> Floats:
        return np.asarray(self.terms(spectra) @ np.array([self.alpha, self.beta]))

    def __str__(self) -> str:
        return (
            f"{self.alpha:.4g} (R{self.nir_nm:g} − R{self.red_nm:g}) {'−+'[self.beta >= 0]} "
            f"{abs(self.beta):.4g} ρ{self.edge_nm:g} / R{self.red_nm:g}"
        )


def pair_correlations(a: Floats, b: Floats, y: Ints, *, ordered: bool) -> Floats:
    """The absolute correlation of the class with a[:, i] + b[:, j], for every i and j.

    For classes without an order it is the correlation ratio. Sums of squares expand into
    matrix products, so no sum is ever formed.
    """

    def squares(left: Floats, right: Floats) -> Floats:
        own = (left**2).sum(axis=0)[:, None] + (right**2).sum(axis=0)
        return np.asarray(own + 2 * left.T @ right).clip(min=0)

    explained = squares(class_signal(a, y, ordered=ordered), class_signal(b, y, ordered=ordered))
    return np.sqrt(ratio(explained, squares(a - a.mean(axis=0), b - b.mean(axis=0))))


def _fisher_direction(terms: Floats, y: Ints) -> Floats:
    """Weights that give a spread of 1 within classes; the first is positive."""
    signal, centred = class_signal(terms, y), terms - terms.mean(axis=0)
    between, total = signal.T @ signal, centred.T @ centred
    within = (total - between + 1e-9 * np.diag(np.diag(total))) / len(y) + 1e-30 * np.eye(2)
    direction = eigh(between, within)[1][:, -1]
    return np.asarray(direction if direction[0] >= 0 else -direction)


class IndexSearch(TransformerMixin, BaseEstimator):
    """Fisher's score picks the derivative band, every red and near-infrared pair is tried with
    equal weights, and Fisher's discriminant then fits the weights."""

    def __init__(self, nm: Floats, *, ordered: bool = False) -> None:
        self.nm, self.ordered = nm, ordered

    def fit(self, X: ArrayLike, y: Ints) -> Self:
        spectra = Spectra(self.nm, validate_data(self, X))
        edge = derivative(spectra).between(680, 760)
        red, nir = spectra.between(620, 760), spectra.between(760.001, 1000)
        red = red.bands((red.values != 0).all(axis=0))
        if not (len(edge.nm) and len(red.nm) and len(nir.nm)):
            raise RuledOutError("the index search needs bands in 680–760 and 760–1000 nm")
        best = fisher_score(edge.values, y).argmax()
        red_part = edge.values[:, [best]] / red.values - red.values
        found = np.nan_to_num(pair_correlations(nir.values, red_part, y, ordered=self.ordered))
        i, j = np.unravel_index(found.argmax(), found.shape)
        index = DesignedIndex(float(nir.nm[i]), float(red.nm[j]), float(edge.nm[best]))
        alpha, beta = _fisher_direction(index.terms(spectra), y).tolist()
        self.index_ = replace(index, alpha=alpha, beta=beta)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.index_(Spectra(self.nm, validate_data(self, X, reset=False)))[:, None]
