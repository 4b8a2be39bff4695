"""The ways in which patients are split, to judge a model on those that it did not see.

A fold is predicted only from the folds before it. Fold by fold the errors are then uncorrelated, and intervals hold;
with ordinary cross-validation each fold enters the others' predictions, and they do not. One such sequence is much at
the mercy of the seed. So the patients are dealt twice, and each deal's folds are taken in every rotation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.rubin import pooled
from erplan.learners.folds import assign_folds
from erplan.seeds import Seed

_DEALS = 2
_DEALT_ONCE_FROM = 10_000  # patients, where a second deal would take half a minute


@dataclass(frozen=True)
class Splits:
    """Of D deals, sequence number s takes deal s % D, starting from its fold s // D, and imputation s % m."""

    deals: np.ndarray  # deals x patients: each one's fold
    folds: int
    imputations: int  # m

    @classmethod
    def of(cls, strata: np.ndarray, folds: int, imputations: int, seed: Seed) -> "Splits":
        count = _DEALS if len(strata) < _DEALT_ONCE_FROM else 1
        deals = [assign_folds(folds, (seed / deal).rng(), strata) for deal in range(count)]
        return cls(np.array(deals), folds, imputations)

    @property
    def sequences(self) -> range:
        return range(len(self.deals) * self.folds)

    @property
    def half(self) -> int:
        """Of the folds, rounded up."""
        return (self.folds + 1) // 2

    def places(self, sequence: int) -> np.ndarray:
        """For each patient, the number of folds before theirs."""
        first_fold, deal = divmod(sequence, len(self.deals))
        return (self.deals[deal] - first_fold) % self.folds

    def combined(self, estimates: Sequence[Estimate]) -> Estimate:
        """Over sequences. Where those differ in their imputation too, by Rubin's rules."""
        known = _estimable(estimates)
        return pooled(known) if self.imputations > 1 and known else averaged(estimates)


def averaged(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of estimates from several splits of the same patients, with the mean of their standard errors.

    However the estimates are correlated, the SD of their mean is at most the mean of their SDs. So the interval errs on
    the wide side.
    """
    known = _estimable(estimates)
    if not known:
        return Estimate.not_estimable("the predictions do not tell the patients apart")
    value, se, df = np.mean([(estimate.value, estimate.se, estimate.df) for estimate in known], axis=0)
    return Estimate(float(value), float(se), float(df))


def _estimable(estimates: Sequence[Estimate]) -> list[Estimate]:
    """None, unless at least half are."""
    known = [estimate for estimate in estimates if np.isfinite(estimate.se)]
    return known if 2 * len(known) >= len(estimates) else []
