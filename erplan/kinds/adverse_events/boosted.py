"""Gradient boosting of the next grade, by XGBoost, on top of the table of transitions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

# Shallow trees and slow learning, fixed while the learners were compared on pbcseq and four other sets of visits.
_SHAPE = {"max_depth": 2, "eta": 0.06, "min_child_weight": 4, "subsample": 0.6, "colsample_bytree": 0.5}
_BINS = 32


@dataclass(frozen=True)
class Boosted:
    """An adjacent-categories logit model (Agresti 2010, section 4.1) whose one score f(x) is a sum of trees:

        P(y = k | x) is proportional to exp(start_k + k f(x)).

    So f adds to the log odds of every grade against the one below, and rare grades learn from common ones.
    """

    SETTING: ClassVar = "rounds"
    SETTINGS: ClassVar = (30, 60, 100, 160)

    model: np.ndarray  # the bytes of XGBoost's own format
    rounds: tuple[int, ...]

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, start: np.ndarray, settings: tuple[float, ...], seed: int) -> Self:
        """A setting is the number of rounds. In f, the log loss has the gradient E(k) - y and the curvature Var(k)."""
        import xgboost

        k = np.arange(start.shape[1])

        def gradient_and_curvature(f: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            p = _probabilities(start, f)
            mean = k @ p
            variance = k**2 @ p - mean**2
            return mean - y, variance

        matrix = xgboost.QuantileDMatrix(x, y, max_bin=_BINS, nthread=1)
        parameters = _SHAPE | {"base_score": 0, "max_bin": _BINS, "nthread": 1, "seed": seed}
        booster = xgboost.train(parameters, matrix, int(max(settings)), obj=gradient_and_curvature)
        return cls(np.frombuffer(booster.save_raw(), np.uint8), tuple(map(int, settings)))

    def __call__(self, x: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Settings x rows x grades."""
        scores = [self._booster.inplace_predict(x, iteration_range=(0, rounds)) for rounds in self.rounds]
        return np.array([_probabilities(start, f).T for f in scores])

    def __reduce__(self) -> tuple[type[Self], tuple[np.ndarray, tuple[int, ...]]]:
        """It passes between processes without its booster, so that one which only hands it on need not load XGBoost."""
        return type(self), (self.model, self.rounds)

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model))


def _probabilities(start: np.ndarray, f: np.ndarray) -> np.ndarray:
    """Grades x rows."""
    k = np.arange(start.shape[1])
    return softmax(np.outer(k, f) + start.T, axis=0)
