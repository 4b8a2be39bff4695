"""XGBoostML: boosted trees on the A-learning loss."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from erplan.learners.a_learning import ALearning
from erplan.learners.base import EffectEstimator
from erplan.learners.folds import assign_folds
from erplan.learners.sample import Sample

_DEFAULT = {"max_depth": 3, "eta": 0.05, "min_child_weight": 1.0}
_GRID = [dict(zip(_DEFAULT, values)) for values in itertools.product((2, 3, 5), (0.03, 0.1), (0.5, 3))]
_ROUNDS = 50
_TUNED_ROUNDS = (3, 10, 25, 50, 100)
_FOLDS = 10


class XGBoostML(EffectEstimator):
    """With `tune`, the depth, learning rate, leaf size and rounds are chosen by 10-fold cross-validation."""

    IMPUTES = False

    def __init__(self, tune: bool = False, random_state: Any = None):
        self.tune = tune
        self.random_state = random_state

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        import xgboost

        self.loss_ = ALearning.of(sample)
        boosting = _ALearningBoosting(
            matrix=xgboost.QuantileDMatrix(sample.x, nthread=1),
            y=self.loss_.target(sample.y),
            contrast=sample.treated - sample.propensity,
            logistic=self.loss_.logistic,
            seed=seed,
        )
        settings, rounds = _tuned(boosting, sample) if self.tune else (_DEFAULT, _ROUNDS)
        self.booster_ = boosting.booster(settings, rounds, np.ones(len(sample.y)))
        gains = self.booster_.get_score(importance_type="total_gain")
        return self._by_covariate(np.array([gains.get(f"f{j}", 0.0) for j in range(sample.x.shape[1])]))

    def _predict(self, x: np.ndarray) -> np.ndarray:
        return self.loss_.effect(self.booster_.inplace_predict(x))


@dataclass(frozen=True)
class _ALearningBoosting:
    """The loss of a score f is M(y, c f), where the contrast c is the treatment less its propensity."""

    matrix: Any
    y: np.ndarray
    contrast: np.ndarray
    logistic: bool
    seed: int

    def booster(self, settings: dict[str, Any], rounds: int, used: np.ndarray) -> Any:
        """Trained on the `used` patients."""
        import xgboost

        y, c = self.y, self.contrast

        def gradient_and_hessian(f: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            if self.logistic:  # of y log(1 + exp(-c f))
                p = expit(c * f)
                return used * y * c * (p - 1), used * y * c**2 * p * (1 - p)
            return used * c * (c * f - y), used * c**2  # of (y - c f)^2 / 2

        fixed = {"base_score": 0, "subsample": 0.8, "seed": self.seed, "nthread": 1}
        return xgboost.train(settings | fixed, self.matrix, rounds, obj=gradient_and_hessian)

    def loss(self, f: np.ndarray, rows: np.ndarray) -> float:
        y = self.y[rows]
        v = self.contrast[rows] * f
        return float(np.sum(y * np.logaddexp(0, -v) if self.logistic else (y - v) ** 2))


def _tuned(boosting: _ALearningBoosting, sample: Sample) -> tuple[dict[str, Any], int]:
    """The settings and the number of rounds of least held-out loss."""
    folds = assign_folds(_FOLDS, np.random.default_rng(boosting.seed), sample.treated)
    losses = np.zeros((len(_GRID), len(_TUNED_ROUNDS)))
    for (i, settings), fold in itertools.product(enumerate(_GRID), range(_FOLDS)):
        held_out = folds == fold
        booster = boosting.booster(settings, max(_TUNED_ROUNDS), ~held_out)
        for j, rounds in enumerate(_TUNED_ROUNDS):
            f = booster.inplace_predict(sample.x[held_out], iteration_range=(0, rounds))
            losses[i, j] += boosting.loss(f, held_out)
    best_settings, best_rounds = np.unravel_index(losses.argmin(), losses.shape)
    return _GRID[best_settings], _TUNED_ROUNDS[best_rounds]
