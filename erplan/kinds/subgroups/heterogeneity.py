"""Judges a ranking of patients by their doubly robust scores. It sees no model, so it judges every method alike.

Each fold must have been predicted from the folds before it only. Then fold by fold the errors are uncorrelated, and
tests and intervals hold; with ordinary cross-validation each fold enters the others' predictions, and they do not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from erplan.inference.estimate import Estimate


@dataclass(frozen=True)
class Judged:
    """`scores` and `benefit` are both higher where treatment is better. `folds` count from 1.

    `precision` is propensity * (1 - propensity), by which the test weights the scores.
    """

    scores: np.ndarray
    benefit: np.ndarray
    folds: np.ndarray
    precision: np.ndarray

    def heterogeneity(self) -> dict[str, float]:
        """A one-sided test that scores rise with predicted benefit. Later folds, whose models saw more, count more."""
        total = variance = 0.0
        for fold in np.unique(self.folds):
            benefit, scores, weight = (part[self.folds == fold] for part in (self.benefit, self.scores, self.precision))
            products = (
                weight * (benefit - np.average(benefit, weights=weight)) * (scores - np.average(scores, weights=weight))
            )
            if np.ptp(benefit) > 1e-9 * self.scores.std() and products.any():
                # Centring takes one degree of freedom.
                total += fold**0.5 * products.sum() / np.sqrt(products @ products * len(scores) / (len(scores) - 1))
                variance += fold
        z = total / variance**0.5 if variance else 0.0
        return {"z": z, "p_value": float(ndtr(-z)) if variance else 1.0, "n": len(self.scores)}

    def calibration(self) -> Estimate:
        """The slope of the best linear predictor: 1 where predicted differences in benefit are borne out."""
        x, y = self._centred(self.benefit), self._centred(self.scores)
        if np.abs(x).max() <= 1e-9 * self.scores.std():
            return Estimate(np.nan, np.nan)
        slope = x @ y / (x @ x)
        return Estimate(slope, float(np.linalg.norm(x * (y - slope * x)) / (x @ x)))

    def rate(self) -> np.ndarray:
        """Scores whose mean is the area under the targeting curve (AUTOC; Yadlowsky et al. 2025)."""
        return self._weighted(lambda n: np.cumsum(1 / np.arange(n, 0, -1))[::-1] - 1)

    def targeting(self, share: float) -> np.ndarray:
        """Scores whose mean is the benefit in the `share` ranked highest, less that in everyone."""
        return self._weighted(lambda n: (share * n - np.arange(n)).clip(0, 1) / share - 1)

    def gain_over_treating_all(self) -> np.ndarray:
        """Scores whose mean is what is gained by withholding treatment where no benefit is predicted."""
        return -self.scores * (self.benefit <= 0)

    def groups(self, count: int) -> np.ndarray:
        """Each patient's group within their fold, from 0 for the least predicted benefit. Ties stay together."""
        below = 1 - self._by_rank(lambda n: (np.arange(n) + 0.5) / n)
        return np.minimum((below * count).astype(int), count - 1)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self.folds).clip(1)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(self.folds, values) / self._sizes)[self.folds]

    def _weighted(self, weights_for: Callable[[int], np.ndarray]) -> np.ndarray:
        weights = self._by_rank(weights_for)
        return np.where(np.abs(weights) < 1e-9, 0, weights) * self._centred(self.scores)

    def _by_rank(self, values_for: Callable[[int], np.ndarray]) -> np.ndarray:
        """Deals each fold's values out from the highest predicted benefit down, averaged over ties."""
        dealt = np.empty(len(self.benefit))
        for rows in (self.folds == fold for fold in np.unique(self.folds)):
            _, tie, counts = np.unique(-self.benefit[rows], return_inverse=True, return_counts=True)
            dealt[rows] = (np.add.reduceat(values_for(int(rows.sum())), counts.cumsum() - counts) / counts)[tie]
        return dealt
