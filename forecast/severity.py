"""How much disease to expect, given the chance of an epidemic."""

from dataclasses import dataclass

import numpy as np

from forecast.arrays import Floats, Ints

LIKELY = (0.1, 0.9)
"""The interval holds eight fields in ten."""

_DECILES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Severity:
    """Surveyed amounts of disease: their ``means`` without an epidemic and with one, and the
    deciles of each. A field is drawn from the second kind with the chance of an epidemic."""

    means: tuple[float, float]
    without: tuple[float, ...]
    epidemic: tuple[float, ...]

    @classmethod
    def of(cls, amount: Floats, epidemic: Ints) -> "Severity":
        """From surveys' amounts, and their labels: 1 for an epidemic."""
        low, high = amount[epidemic == 0], amount[epidemic == 1]
        deciles = (tuple(np.quantile(each, _DECILES).tolist()) for each in (low, high))
        return cls((float(low.mean()), float(high.mean())), *deciles)

    def mean(self, chance: Floats) -> Floats:
        """The expected amount, in the surveys' unit."""
        return self.means[0] + chance * (self.means[1] - self.means[0])

    def quantile(self, chance: Floats, share: float) -> Floats:
        """The amount that a ``share`` of fields with this chance stay below."""
        chance = np.clip(chance, 1e-9, 1 - 1e-9)
        among_low = np.interp(share / (1 - chance), _DECILES, self.without)
        among_high = np.interp(1 - (1 - share) / chance, _DECILES, self.epidemic)
        return np.where(share <= 1 - chance, among_low, among_high)

    def covers(self, chance: Floats, amount: Floats) -> float:
        """The share of surveyed amounts that lie within their ``LIKELY`` interval."""
        low, high = (self.quantile(chance, share) for share in LIKELY)
        return float(((amount >= low) & (amount <= high)).mean())


def severity_columns(severity: Severity | None, chance: Floats) -> dict[str, Floats]:
    """A forecast's ``severity``, ``severity_low`` and ``severity_high``; none without surveys."""
    if severity is None:
        return {}
    low, high = (severity.quantile(chance, share) for share in LIKELY)
    return {"severity": severity.mean(chance), "severity_low": low, "severity_high": high}
