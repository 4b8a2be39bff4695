"""The analysis of imputed outcomes: ANCOVA at each visit, with the jackknife or with Rubin's rules.

ANCOVA is linear in the outcomes, and a delta adds a fixed amount to some of them. So each resample keeps its estimates
and their slopes on each arm's delta, and the result for any deltas needs no further fit.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.joint import NO_VARIANCE, UNDETERMINED
from erplan.inference.rubin import rubins_rules
from erplan.kinds.repeated_measures.cohort import Cohort, Target
from erplan.kinds.repeated_measures.imputation import ImputationModel, Imputer
from erplan.models.linear import Decomposition
from erplan.models.mixed.mmrm import Parameters
from erplan.seeds import Seed

_FREE = 1e-10  # a target's squared movement along the free directions is about 1e-20, or else not far below 1
_ROUNDING = 1e-12  # of the largest outcome


class Imputed(ABC):
    """An array's `columns` are the visits of the imputation model, and last the average of those.

    `shifts[i, column, a]` is what a delta of 1 in arm a adds to patient i. With L the ANCOVA's `rows` for the arms at
    the typical covariates, `to_means` is L (X'X)^- X', which takes a column of outcomes to the least-squares means.
    """

    def __init__(self, cohort: Cohort, model: ImputationModel, method: str) -> None:
        self.cohort = cohort
        self.model = model
        self.imputer = Imputer(cohort, model.data, method)
        positions = model.data.positions
        self.columns: list[str | None] = [cohort.visits[position] for position in positions]
        if len(positions) == len(cohort.visits):
            self.columns.append(None)
        self._to_columns = np.column_stack([np.eye(len(positions)), np.full(len(positions), 1 / len(positions))])
        multiples = _delta_multiples(cohort)[:, positions] @ self._to_columns
        self.shifts = multiples[:, :, None] * cohort.arm_indicators[:, None, :]
        self.planned_deltas = np.array([cohort.options.delta.get(arm, 0.0) for arm in cohort.arms])

        arms = len(cohort.arms)
        self._x = np.hstack([cohort.arm_indicators, cohort.covariates.design.matrix])
        typical = cohort.typical_row(np.arange(len(cohort.arm)))
        self._rows = np.hstack([np.eye(arms), np.tile(typical, (arms, 1))])
        self.ancova = Decomposition.of(self._x)
        self._to_means = self._rows @ self.ancova.pseudo_inverse
        self._slopes = np.tensordot(self._to_means, self.shifts, axes=1)
        self._free = self._movement(self.ancova, self._to_means, model.whole)
        self._negligible = _ROUNDING * np.nanmax(np.abs(cohort.course.outcomes))

    def estimate(self, target: Target, further_deltas: np.ndarray | float = 0.0) -> Estimate:
        """With the plan's deltas, and any further ones for each arm."""
        weights = target.weights(self.cohort.arms)
        if target.visit not in self.columns or weights @ self._free[self.columns.index(target.visit)] @ weights > _FREE:
            return self.cohort.explained(Estimate.not_estimable(UNDETERMINED), target)
        found = self._estimate(weights, self.columns.index(target.visit), self.planned_deltas + further_deltas)
        if found.se > self._negligible:
            return found
        value = 0.0 if abs(found.value) <= self._negligible else found.value  # no standard error shows 1e-15 to be zero
        return Estimate(value, np.nan, reason=found.reason or NO_VARIANCE)

    def slope(self, target: Target) -> np.ndarray:
        """How much the estimate changes with each arm's delta."""
        return target.weights(self.cohort.arms) @ self._slopes[:, self.columns.index(target.visit)]

    @abstractmethod
    def _estimate(self, weights: np.ndarray, column: int, deltas: np.ndarray) -> Estimate: ...

    def _movement(self, ancova: Decomposition, to_means: np.ndarray, parameters: Parameters) -> np.ndarray:
        """For each column, sum_d m_d m_d', where m_d is how the arms' means move along a direction d that the ANCOVA or
        the imputation model leaves free. A combination c of the arms is estimable only if c'm_d = 0 for all of them.
        """
        by_ancova = self._rows @ ancova.free
        total = np.tile(by_ancova @ by_ancova.T, (self._to_columns.shape[1], 1, 1))
        for values in self.imputer.undetermined(parameters):
            m = (to_means @ values @ self._to_columns).T
            total += m[:, :, None] * m[:, None, :]
        return total


class Jackknife(Imputed):
    """Conditional means (Wolbers et al. 2022). With t_i the whole analysis repeated without patient i, the variance is
    (n - 1) / n sum_i (t_i - mean t)^2, and limits are normal.
    """

    def __init__(self, cohort: Cohort, model: ImputationModel, method: str, seed: Seed) -> None:
        super().__init__(cohort, model, method)
        self._means = self._to_means @ self.imputer.conditional_means(model.whole) @ self._to_columns
        self._free_without_one = np.zeros_like(self._free)
        means = []
        slopes = []
        for patient, parameters in enumerate(model.resamples):
            x = self._x.copy()
            x[patient] = 0  # a row of zeros gets no weight
            ancova = Decomposition.of(x)
            to_means = self._rows @ ancova.pseudo_inverse
            means.append(to_means @ self.imputer.conditional_means(parameters) @ self._to_columns)
            slopes.append(to_means @ self.shifts.reshape(len(x), -1))
            self._free_without_one += self._movement(ancova, to_means, parameters)
        self._means_without = np.array(means)
        self._slopes_without = np.reshape(slopes, (len(slopes), *self._slopes.shape))

    def _estimate(self, weights: np.ndarray, column: int, deltas: np.ndarray) -> Estimate:
        value = float(weights @ (self._means[:, column] + self._slopes[:, column] @ deltas))
        if weights @ self._free_without_one[column] @ weights > _FREE:
            return Estimate(value, np.nan, reason="it rests on a single patient, whom the jackknife cannot leave out")
        t = (self._means_without[:, :, column] + self._slopes_without[:, :, column] @ deltas) @ weights
        return Estimate(value, float(np.sqrt((len(t) - 1) * t.var())))


class MultipleImputation(Imputed):
    """Each imputation's ANCOVA has its model-based variance. With e its residuals and E those of the shifts, the
    residual sum of squares under the deltas is e'e + 2 e'E delta + delta'E'E delta.
    """

    def __init__(self, cohort: Cohort, model: ImputationModel, method: str, seed: Seed) -> None:
        super().__init__(cohort, model, method)
        self._seed = seed
        u = self.ancova.u
        shift_residuals = self.shifts - np.tensordot(u, np.tensordot(u.T, self.shifts, axes=1), axes=1)
        self._shift_squares = np.einsum("ica,icb->cab", shift_residuals, shift_residuals)
        means = []
        squares = []
        products = []
        for y in self.completed():
            residuals = y - u @ (u.T @ y)
            means.append(self._to_means @ y)
            squares.append((residuals**2).sum(axis=0))
            products.append(np.einsum("ic,ica->ca", residuals, shift_residuals))
        self._means = np.array(means)
        self._squares = np.array(squares)
        self._products = np.array(products)
        self._unit_covariance = self._to_means @ self._to_means.T

    def completed(self) -> Iterator[np.ndarray]:
        """Each imputation's outcomes, before any delta. They are the same each time, and every method has the same
        random numbers.
        """
        rng = (self._seed / "values").rng()
        return (self.imputer.drawn(parameters, rng) @ self._to_columns for parameters in self.model.resamples)

    def monte_carlo_error(self, target: Target) -> float:
        """sqrt(B / m): how much the estimate would vary with the seed."""
        values = self._means[:, :, self.columns.index(target.visit)] @ target.weights(self.cohort.arms)
        error = float(values.std(ddof=1) / np.sqrt(len(values)))
        return error if error > self._negligible else 0.0

    def _estimate(self, weights: np.ndarray, column: int, deltas: np.ndarray) -> Estimate:
        values = (self._means[:, :, column] + self._slopes[:, column] @ deltas) @ weights
        squares = (
            self._squares[:, column] + (2 * self._products[:, column] + deltas @ self._shift_squares[column]) @ deltas
        )
        df = self.ancova.df
        if df == 0 or not squares.max() > 0:
            return Estimate(float(values.mean()), np.nan)
        return rubins_rules(values, squares / df * (weights @ self._unit_covariance @ weights), df)


def _delta_multiples(cohort: Cohort) -> np.ndarray:
    """How many times delta is added at each visit. It goes to values imputed from the event or the dropout on, and so
    not to a gap before those.
    """
    course = cohort.course
    visits_since = np.arange(1, len(cohort.visits) + 1) - np.minimum(course.event, course.dropout)[:, None]
    multiples = visits_since if cohort.options.delta_per_visit else 1.0
    return np.where((visits_since > 0) & ~course.observed, multiples, 0.0)
