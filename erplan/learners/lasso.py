"""The paper's two linear baselines, as lassos fitted by glmnet with the penalty chosen by 10-fold cross-validation."""

from typing import Any

import numpy as np
from scipy.special import expit

from erplan import r
from erplan.learners.base import EffectEstimator
from erplan.learners.sample import Sample

_LASSO = """function(x, y, weights, family, penalized, seed) {
  set.seed(seed)
  folds <- integer(length(y))
  folds[order(if (family == "binomial") y else 0 * y, runif(length(y)))] <- rep_len(1:10, length(y))
  fit <- glmnet::cv.glmnet(x, y, weights = weights, family = family, foldid = folds, grouped = length(y) >= 30,
                           penalty.factor = penalized, standardize = FALSE)
  as.numeric(coef(fit, s = "lambda.min"))
}"""


class _Lasso(EffectEstimator):
    def __init__(self, random_state: Any = None):
        self.random_state = random_state

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        self.centre_ = sample.x.mean(axis=0)
        self.scale_ = np.where(np.ptp(sample.x, axis=0) > 0, sample.x.std(axis=0), 1)
        sign = 2 * sample.treated - 1
        # One over twice the chance of the arm received: 1 in the paper's 1:1 trials.
        weight = 0.5 / np.where(sample.treated, sample.propensity, 1 - sample.propensity)
        self.coef_ = self._coefficients(self._design(sample.x), sample, sign, weight, seed)
        return self._by_covariate(np.abs(self.coef_[1:]))

    def _coefficients(
        self, design: np.ndarray, sample: Sample, sign: np.ndarray, weight: np.ndarray, seed: int
    ) -> np.ndarray:
        raise NotImplementedError

    def _design(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(x)), (x - self.centre_) / self.scale_])


class ModifiedOutcomeLasso(_Lasso):
    """LRMO: the lasso of 2AY on X, with A = ±1 and Y centred. For continuous outcomes."""

    def _coefficients(
        self, design: np.ndarray, sample: Sample, sign: np.ndarray, weight: np.ndarray, seed: int
    ) -> np.ndarray:
        y = 2 * sign * weight * (sample.y - sample.y.mean())
        # glmnet needs two columns. It ignores the constant one, whose place its own intercept takes.
        fitted = r.call(
            _LASSO, x=design, y=y, weights=None, family="gaussian", penalized=np.ones(design.shape[1]), seed=seed
        )
        return np.delete(fitted, 1)

    def _predict(self, x: np.ndarray) -> np.ndarray:
        return self._design(x) @ self.coef_


class ModifiedCovariateLasso(_Lasso):
    """LRMC: the lasso of Y on AX/2 (Tian et al. 2014), logistic for a binary outcome.

    The average effect has no penalty.
    """

    def _coefficients(
        self, design: np.ndarray, sample: Sample, sign: np.ndarray, weight: np.ndarray, seed: int
    ) -> np.ndarray:
        self.logistic_ = sample.is_binary
        penalized = np.ones(design.shape[1])
        penalized[0] = 0
        self.intercept_, *slopes = r.call(
            _LASSO,
            x=design * sign[:, None] / 2,
            y=sample.y,
            weights=weight,
            family="binomial" if self.logistic_ else "gaussian",
            penalized=penalized,
            seed=seed,
        )
        return np.array(slopes)

    def _predict(self, x: np.ndarray) -> np.ndarray:
        score = self._design(x) @ self.coef_
        if self.logistic_:
            return expit(self.intercept_ + score / 2) - expit(self.intercept_ - score / 2)
        return score
