"""A grid search inside cross-validation, so that no plot helps to choose its own model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.models.confusion import Confusion
from forecast.plots.pipeline import Candidate, classify
from forecast.progress import Progress, silently

BEST = "best"


@dataclass(frozen=True)
class Search:
    """Held-out classes by model, and under ``BEST`` those of the search across models."""

    held_out: dict[str, Ints]
    winner: Candidate


def mean_f1(y: Ints, predicted: Ints) -> float:
    return float(Confusion.of(y, predicted).f1.mean())


def nested_search(
    candidates: Sequence[Candidate],
    table: Floats,
    y: Ints,
    fold: Ints,
    is_texture: Bools,
    progress: Progress = silently,
    description: str = "Searching",
) -> Search:
    """Each fold is predicted by the candidate with the best mean F1 across the other folds.

    A fit without folds a and b serves the inner search of both, which halves the work.
    """
    numbers = np.unique(fold).tolist()
    without: dict[tuple[int, ...], Ints] = {}
    for left_out in progress([*combinations(numbers, 1), *combinations(numbers, 2)], description):
        out = np.isin(fold, left_out)
        without[left_out] = np.full((len(candidates), len(y)), -1)
        without[left_out][:, out] = classify(
            candidates, table[~out], y[~out], table[out], is_texture
        )

    def scores(*held: int) -> Floats:
        others = [number for number in numbers if number not in held]
        predicted = np.hstack([without[tuple(sorted((*held, n)))][:, fold == n] for n in others])
        truth = np.concatenate([y[fold == number] for number in others])
        return np.array([mean_f1(truth, row) for row in predicted])

    models = np.array([candidate.model for candidate in candidates])
    allowed = {str(name): models == name for name in dict.fromkeys(models)}
    if len(allowed) > 1:
        allowed[BEST] = np.ones(len(models), dtype=bool)
    held_out: dict[str, Ints] = {name: np.empty_like(y) for name in allowed}
    for number in numbers:
        inner = scores(number)
        for name, among in allowed.items():
            chosen = np.where(among, inner, -1).argmax()
            held_out[name][fold == number] = without[number,][chosen, fold == number]
    return Search(held_out, candidates[int(scores().argmax())])
