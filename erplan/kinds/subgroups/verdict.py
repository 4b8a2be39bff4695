"""The tests on every scale that the outcome has, pooled over imputations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

from erplan.kinds.subgroups.heterogeneity import constant_effect, global_p_value
from erplan.kinds.subgroups.patients import Patients
from erplan.kinds.subgroups.predictive import adjusted_p_values
from erplan.kinds.subgroups.working_model import DIFFERENCE, ODDS_RATIO, RISK_RATIO, EffectScale
from erplan.parallel import spread
from erplan.seeds import Seed

_LARGEST_P = 0.9999  # so that z is finite


@dataclass(frozen=True)
class ScaleTests:
    """The global test, and each covariate's, of the hypothesis that the effect is constant on one scale."""

    p_value: float
    adjusted_p_values: np.ndarray

    @property
    def z(self) -> float:
        return float(_z(np.array(self.p_value)))


@dataclass(frozen=True)
class HeterogeneityTests:
    """`ratios` is empty for a continuous outcome."""

    difference: ScaleTests
    ratios: dict[str, ScaleTests]

    @property
    def predictive_p_values(self) -> np.ndarray:
        """For each covariate, the largest of its own p values and the global ones: an intersection-union test.

        A covariate that only foretells the risk changes the risk difference too, if a ratio is the same for all. So it
        counts as predictive only if the effect varies with it on every scale.
        """
        scales = (self.difference, *self.ratios.values())
        return np.max([np.maximum(tests.adjusted_p_values, tests.p_value) for tests in scales], axis=0)


def heterogeneity_tests(imputations: Sequence[Patients], seed: Seed) -> HeterogeneityTests:
    """There is one imputation where no confounder is missing."""
    scales = [DIFFERENCE] if imputations[0].risk is None else [DIFFERENCE, ODDS_RATIO, RISK_RATIO]
    tasks = list(product(scales, range(len(imputations))))
    done = spread("tests", partial(_tests, imputations, seed), tasks)
    pooled = {}
    for scale in scales:
        found = [tests for (its_scale, _), tests in zip(tasks, done) if its_scale is scale]
        p_value = _pooled(np.array([tests.p_value for tests in found]))
        pooled[scale.name] = ScaleTests(float(p_value), _pooled(np.array([tests.adjusted_p_values for tests in found])))
    return HeterogeneityTests(pooled.pop(DIFFERENCE.name), pooled)


def _tests(imputations: Sequence[Patients], seed: Seed, task: tuple[EffectScale, int]) -> ScaleTests:
    scale, imputation = task
    null = constant_effect(imputations[imputation], scale)
    rng = (seed / scale.name / imputation).rng()
    return ScaleTests(global_p_value(null, rng), adjusted_p_values(null, rng))


def _pooled(p: np.ndarray) -> np.ndarray:
    """Rubin's rules on the z values of m one-sided tests: mean(z) / sqrt(1 + (1 + 1/m) var(z)) (Licht 2010)."""
    m = len(p)
    if m == 1:
        return p[0]
    z = _z(p)
    return ndtr(-z.mean(axis=0) / np.sqrt(1 + (1 + 1 / m) * z.var(axis=0, ddof=1)))


def _z(p: np.ndarray) -> np.ndarray:
    return -ndtri(np.minimum(p, _LARGEST_P))
