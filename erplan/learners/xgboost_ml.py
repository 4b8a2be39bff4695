"""XGBoostML: boosted trees on the A-learning loss."""

import itertools
from typing import Any

import numpy as np
from scipy.special import expit

from erplan.learners.a_learning import ALearning
from erplan.learners.base import EffectEstimator
from erplan.learners.folds import assign_folds
from erplan.learners.sample import Sample

_DEFAULT = {"max_depth": 3, "eta": 0.05, "min_child_weight": 1.0}
_GRID = [dict(zip(_DEFAULT, values)) for values in itertools.product((2, 3, 5), (0.03, 0.1), (0.5, 3))]
_ROUNDS, _TUNED_ROUNDS = 50, (3, 10, 25, 50, 100)


class XGBoostML(EffectEstimator):
    """With `tune`, the depth, learning rate, leaf size and rounds are chosen by 10-fold cross-validation."""

    IMPUTES = False

    def __init__(self, tune: bool = False, random_state: Any = None):
        self.tune, self.random_state = tune, random_state

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        import xgboost

        self.loss_ = ALearning.of(sample)
        y, contrast = self.loss_.target(sample.y), sample.treated - sample.propensity
        matrix = xgboost.QuantileDMatrix(sample.x, nthread=1)

        def boost(settings: dict[str, Any], rounds: int, used: np.ndarray) -> Any:
            def objective(score: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
                if not self.loss_.logistic:
                    return used * contrast * (contrast * score - y), used * contrast**2
                chance = expit(contrast * score)
                return used * y * contrast * (chance - 1), used * y * contrast**2 * chance * (1 - chance)

            fixed = {"base_score": 0, "subsample": 0.8, "seed": seed, "nthread": 1}
            return xgboost.train(settings | fixed, matrix, rounds, obj=objective)

        settings, rounds = _DEFAULT, _ROUNDS
        if self.tune:
            folds = assign_folds(10, np.random.default_rng(seed), sample.treated)
            losses = np.zeros((len(_GRID), len(_TUNED_ROUNDS)))
            for (i, candidate), fold in itertools.product(enumerate(_GRID), range(10)):
                booster, held = boost(candidate, _TUNED_ROUNDS[-1], folds != fold), folds == fold
                for j, count in enumerate(_TUNED_ROUNDS):
                    fitted = contrast[held] * booster.inplace_predict(sample.x[held], iteration_range=(0, count))
                    losses[i, j] += (
                        y[held] * np.logaddexp(0, -fitted) if self.loss_.logistic else (y[held] - fitted) ** 2
                    ).sum()
            best = divmod(int(losses.argmin()), len(_TUNED_ROUNDS))
            settings, rounds = _GRID[best[0]], _TUNED_ROUNDS[best[1]]
        self.booster_ = boost(settings, rounds, np.ones(len(y)))
        gains = self.booster_.get_score(importance_type="total_gain")
        return self._by_covariate(np.array([gains.get(f"f{j}", 0.0) for j in range(sample.x.shape[1])]))

    def _predict(self, x: np.ndarray) -> np.ndarray:
        return self.loss_.effect(self.booster_.inplace_predict(x))
