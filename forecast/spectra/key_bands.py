"""Three ways to find key wavelengths (sheath blight, 2.3.4)."""

import numpy as np
from scipy.signal import find_peaks
from sklearn.decomposition import PCA

from forecast.arrays import Floats, Ints
from forecast.models.columns import fisher_score, standardise
from forecast.spectra.pls import nested_distances, pls, pls_accuracy
from forecast.spectra.samples import inner_folds
from forecast.spectra.selector import Selector


class CARS(Selector):
    """Competitive adaptive reweighted sampling, with PLS-DA.

    Each run fits a random 80% of the rows, keeps an exponentially shrinking number of bands by
    their coefficients, and resamples those by weight. The most accurate run wins; of equals,
    the last.
    """

    def __init__(self, *, runs: int = 50, components: int = 10, seed: int = 0) -> None:
        self.runs, self.components, self.seed = runs, components, seed

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        rng, splits = np.random.default_rng(self.seed), inner_folds(y, groups, 5, self.seed)
        bands, subsets = np.arange(X.shape[1]), {}
        for count in np.geomspace(X.shape[1], 2, self.runs).round().astype(int):
            rows = rng.permutation(len(y))[: round(0.8 * len(y))]
            weight = self._weights(X[np.ix_(rows, bands)], y[rows])
            top = np.argsort(-weight)[:count]
            drawn = rng.choice(top, X.shape[1], p=weight[top] / weight[top].sum())
            bands = bands[np.unique(drawn)]
            subsets[len(bands)] = bands
        accuracy = {
            size: pls_accuracy(X[:, subset], y, splits, self.components).max()
            for size, subset in subsets.items()
        }
        return np.asarray(subsets[max(sorted(accuracy), key=accuracy.__getitem__)])

    def _weights(self, X: Floats, y: Ints) -> Floats:
        mean, spread = standardise(X)
        rotations, class_loadings = pls((X - mean) / spread, y, self.components)
        return np.asarray(np.linalg.norm(rotations @ class_loadings.T, axis=1) + 1e-30)


def projection_chain(X: Floats, start: int, length: int) -> Ints:
    """From ``start``, each next column is the longest once those before are projected out.

    Equation 3, corrected: P x_j = x_j − (x_jᵀ x_k) x_k / (x_kᵀ x_k).
    """
    chain, basis = [start], np.empty((len(X), 0))
    left = (X**2).sum(axis=0)
    floor = 1e-10 * left.max()
    while len(chain) < length and left[chain[-1]] > floor:
        column = X[:, chain[-1]] - basis @ (basis.T @ X[:, chain[-1]])
        basis = np.c_[basis, column / np.linalg.norm(column)]
        left = left - (basis[:, -1] @ X) ** 2
        if left.max() <= floor:
            break
        chain.append(int(left.argmax()))
    return np.array(chain)


class SPA(Selector):
    """The successive projections algorithm, cut where the held-out risk G is least.

    G is the mean of a sample's distance to its own class over that to the nearest other. Chains
    start from the best band, by Fisher score, of each of ``starts`` parts of the spectrum.
    """

    def __init__(self, *, most: int = 25, starts: int = 8, seed: int = 0) -> None:
        self.most, self.starts, self.seed = most, starts, seed

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        splits, score = inner_folds(y, groups, 5, self.seed), fisher_score(X, y)
        centred, length = X - X.mean(axis=0), min(self.most, max(len(y) // 4, 1))
        candidates = []
        for part in np.array_split(np.arange(X.shape[1]), min(self.starts, X.shape[1])):
            chain = projection_chain(centred, part[score[part].argmax()], length)
            risk = np.vstack([self._risks(X[:, chain], y, *fold) for fold in splits]).mean(axis=0)
            candidates.append((risk.min(), chain[: risk.argmin() + 1]))
        return min(candidates, key=lambda candidate: candidate[0])[1]

    @staticmethod
    def _risks(X: Floats, y: Ints, train: Ints, test: Ints) -> Floats:
        distance = nested_distances(X[train], y[train], X[test]) + 1e-30
        own = (y[test, None] == np.unique(y[train]))[:, :, None]
        nearest_other = np.where(own, np.inf, distance).min(axis=1)
        # On one band a sample can sit on another class's mean, and would outweigh all the rest.
        return np.asarray(((distance * own).sum(axis=1) / nearest_other).clip(max=2))


class LoadingPeaks(Selector):
    """The highest peaks in the loadings of the principal components that hold ``variance``."""

    def __init__(self, *, variance: float = 0.97, components: int = 6, peaks: int = 3) -> None:
        self.variance, self.components, self.peaks = variance, components, peaks

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        pca = PCA(min(self.components, *X.shape), random_state=0).fit(X)
        count = np.searchsorted(pca.explained_variance_ratio_.cumsum(), self.variance) + 1
        chosen = []
        for loading in abs(pca.components_[:count]):
            peaks = find_peaks(np.pad(loading, 1), distance=max(len(loading) // 50, 1))[0] - 1
            chosen.extend(peaks[np.argsort(-loading[peaks])[: self.peaks]])
        return np.unique(chosen)
