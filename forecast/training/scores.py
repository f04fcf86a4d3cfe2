"""Scores of held-out probabilities."""

import numpy as np
from scipy.stats import rankdata

from forecast.arrays import Floats, Ints
from forecast.models.base import Skill, Source

FEWEST_SURVEYS = 20


def auc(y: Ints, probability: Floats) -> float:
    """The chance that an epidemic is ranked above a healthy field; NaN without both."""
    events, others = y.sum(), len(y) - y.sum()
    if not events or not others:
        return np.nan
    ranks = rankdata(probability)[y == 1].sum()
    return float((ranks - events * (events + 1) / 2) / (events * others))


def skill(
    y: Ints, probability: Floats, base_rate: Floats, groups: Ints, source: Source, lead: int | None
) -> Skill | None:
    """Pooled over the surveys that have a probability; None if they are too few to say anything.

    Brier skill is against each survey's training ``base_rate``. The AUC's 95% interval resamples
    whole groups, since surveys of one season share their weather.
    """
    made = np.isfinite(probability)
    y, probability, base_rate, groups = y[made], probability[made], base_rate[made], groups[made]
    if len(y) < FEWEST_SURVEYS or np.ptp(y) == 0:
        return None
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(members), size=(1000, len(members)))
    resampled = (np.concatenate([members[group] for group in draw]) for draw in draws)
    low, high = np.nanquantile(
        [auc(y[rows], probability[rows]) for rows in resampled], [0.025, 0.975]
    )
    brier_skill = 1 - np.mean((probability - y) ** 2) / np.mean((base_rate - y) ** 2)
    return Skill(
        source,
        lead,
        len(y),
        len(members),
        auc(y, probability),
        float(low),
        float(high),
        float(brier_skill),
    )
