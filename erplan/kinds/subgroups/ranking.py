"""Judges a ranking of patients by their doubly robust scores. It sees no model, so it judges every method alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from erplan.inference.estimate import Estimate


@dataclass(frozen=True)
class Ranking:
    """`scores` and the predicted `benefit` are both higher where treatment is better.

    Each fold has a model of its own, fitted on earlier folds, so patients are ranked only within their fold.
    """

    scores: np.ndarray
    benefit: np.ndarray
    folds: np.ndarray

    def calibration(self) -> Estimate:
        """The slope of the best linear predictor, with a robust standard error (Chernozhukov et al. 2018, generic
        machine learning). It is 1 where predicted differences in benefit are borne out.
        """
        x = self._centred(self.benefit)
        y = self._centred(self.scores)
        if np.abs(x).max() <= 1e-9 * self.scores.std():
            return Estimate(np.nan, np.nan)
        slope = x @ y / (x @ x)
        return Estimate(slope, float(np.linalg.norm(x * (y - slope * x)) / (x @ x)))

    def targeting(self, share: float) -> np.ndarray:
        """Terms whose mean is TOC(q): the benefit in the share q ranked highest, less that in everyone.

        The patient at rank j of n has the weight [j <= q n] / q - 1; the one at the edge counts in part.
        """

        def weights(n: int) -> np.ndarray:
            return (share * n - np.arange(n)).clip(0, 1) / share - 1

        return self._weighted_scores(weights)

    def rate(self) -> np.ndarray:
        """Terms whose mean is the area under TOC (AUTOC; Yadlowsky et al. 2025). Rank j has the weight
        sum_{k >= j} 1/k - 1.
        """

        def weights(n: int) -> np.ndarray:
            return np.cumsum(1 / np.arange(n, 0, -1))[::-1] - 1

        return self._weighted_scores(weights)

    def gain_over_treating_all(self) -> np.ndarray:
        """Terms whose mean is what is gained by withholding treatment where no benefit is predicted."""
        return np.where(self.benefit <= 0, -self.scores, 0)

    def groups(self, count: int) -> np.ndarray:
        """Each patient's group, from 0 for the least predicted benefit. Ties stay together."""
        share_above = self._by_rank(lambda n: (np.arange(n) + 0.5) / n)
        return np.minimum(((1 - share_above) * count).astype(int), count - 1)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        """Less their fold's mean."""
        means = np.bincount(self.folds, values) / np.bincount(self.folds).clip(1)
        return values - means[self.folds]

    def _weighted_scores(self, weights_for: Callable[[int], np.ndarray]) -> np.ndarray:
        weights = self._by_rank(weights_for)
        weights[np.abs(weights) < 1e-9] = 0  # where a whole fold ties, the weights are zero but for rounding
        return weights * self._centred(self.scores)

    def _by_rank(self, values_for: Callable[[int], np.ndarray]) -> np.ndarray:
        """Hands out n values to a fold of n, from the highest predicted benefit down. Tied patients get their mean."""
        handed = np.empty(len(self.benefit))
        for fold in np.unique(self.folds):
            inside = self.folds == fold
            _, tie, sizes = np.unique(-self.benefit[inside], return_inverse=True, return_counts=True)
            sums = np.add.reduceat(values_for(int(inside.sum())), sizes.cumsum() - sizes)
            handed[inside] = (sums / sizes)[tie]
        return handed
