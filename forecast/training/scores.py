"""Scores of held-out probabilities."""

from dataclasses import dataclass

import numpy as np

from forecast.arrays import Floats, Ints, ratio
from forecast.models.skill import Estimate, Skill, Source

FEWEST_SURVEYS = 20


@dataclass(frozen=True)
class HeldOut:
    """Each row's label and probability, and the base rate and high-risk threshold of its fold."""

    y: Ints
    probability: Floats
    base_rate: Floats
    threshold: Floats

    def rows(self, which: object) -> "HeldOut":
        return HeldOut(*(values[np.asarray(which)] for values in vars(self).values()))

    def scores(self, counts: Floats | None = None) -> Floats:
        """``SCORES``, as (scores, samples), for samples that count each row so many times."""
        counts = np.ones((1, len(self.y))) if counts is None else counts
        total, events, warned = (
            counts.sum(axis=1),
            counts @ self.y,
            self.probability >= self.threshold,
        )
        order = np.argsort(self.probability)
        ties = np.unique(self.probability[order], return_index=True)[1]
        sick, well = (
            np.add.reduceat((counts * (self.y == c))[:, order], ties, axis=1) for c in (1, 0)
        )
        auc = ratio(
            (sick * (well.cumsum(axis=1) - well / 2)).sum(axis=1), events * (total - events)
        )
        errors = [counts @ (chance - self.y) ** 2 for chance in (self.probability, self.base_rate)]
        accuracy, warnings = counts @ (warned == self.y) / total, counts @ warned
        chance = (warnings * events + (total - warnings) * (total - events)) / total**2
        f1 = ratio(2 * counts @ (warned * self.y), warnings + events)
        return np.array(
            [auc, 1 - ratio(*errors), accuracy, f1, ratio(accuracy - chance, 1 - chance)]
        )


def skill(held_out: HeldOut, groups: Ints, source: Source, lead: int | None) -> Skill | None:
    """Pooled over the rows that have a probability; None if they are too few to say anything.

    The intervals resample whole groups, since surveys of one season share their weather.
    """
    made = np.isfinite(held_out.probability)
    held_out, group = held_out.rows(made), np.unique(groups[made], return_inverse=True)[1]
    if made.sum() < FEWEST_SURVEYS or np.ptp(held_out.y) == 0:
        return None
    count = int(group.max()) + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size=1000)
    resampled = np.hstack([held_out.scores(part[:, group] * 1.0) for part in np.split(draws, 10)])
    low, high = np.nanquantile(resampled, [0.025, 0.975], axis=1).tolist()
    estimates = map(Estimate, held_out.scores()[:, 0].tolist(), low, high)
    return Skill(source, lead, int(made.sum()), count, *estimates)
