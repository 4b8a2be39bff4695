"""The exposure-response paper's XGBoost, and its tuning by the tree-structured Parzen estimator (TPE)."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from erplan.parallel import spread

ROUNDS = 100
_TRIALS = (10, 5, 5, 5)  # the first ten trials of TPE are random, so they can run together; the rest go five at a time
_LEAST_RISK = 1e-4  # XGBoost refuses to start from a risk of 0 or 1, which a resample may have

Hyperparameters = dict[str, Any]


@dataclass(frozen=True)
class Boosting:
    """The exposure is the first column of x, and a missing covariate is NaN.

    A prediction on the margin is in log odds for a binary outcome.
    """

    x: np.ndarray
    y: np.ndarray
    binary: bool

    def fit(self, settings: Hyperparameters, counts: np.ndarray, seed: int) -> Any:
        """A booster of the rows, each taken `counts` times. It starts from their mean."""
        import xgboost

        rows = counts > 0
        matrix = xgboost.QuantileDMatrix(self.x[rows], self.y[rows], weight=counts[rows], nthread=1)
        mean = float(np.average(self.y, weights=counts))
        fixed: Hyperparameters = {"base_score": mean, "nthread": 1, "seed": seed}
        if self.binary:
            fixed["objective"] = "binary:logistic"
            fixed["base_score"] = min(max(mean, _LEAST_RISK), 1 - _LEAST_RISK)
        booster = xgboost.Booster(settings | fixed, [matrix])
        for index in range(ROUNDS):
            booster.update(matrix, index)
        return booster

    def margin(self, booster: Any, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return booster.inplace_predict(self.x[rows], predict_type="margin").astype(float)

    def on_all_rows(self, settings: Hyperparameters, exposures: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The margin in sample, and the mean response were everyone to have each exposure."""
        booster = self.fit(settings, np.ones(len(self.y)), seed)
        moved = self.x.copy()
        means = []
        for exposure in exposures:
            moved[:, 0] = exposure
            means.append(booster.inplace_predict(moved).mean(dtype=float))
        return self.margin(booster), np.array(means)

    def score(self, margin: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        """The AUROC for a binary outcome, and otherwise R² against the variance of all rows."""
        from sklearn.metrics import roc_auc_score

        y = self.y[rows]
        if not self.binary:
            return float(1 - np.mean((y - margin) ** 2) / self.y.var())
        return float(roc_auc_score(y, margin)) if np.ptp(y) else np.nan

    def tuned(self, folds: np.ndarray, seed: int) -> Hyperparameters:
        """The best of 25 TPE trials, by the cross-validated score."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for index, size in enumerate(_TRIALS, 1):
            trials = [study.ask() for _ in range(size)]
            label = f"tuning XGBoost, round {index} of {len(_TRIALS)}"
            scores = spread(label, partial(self._cross_validated, folds, seed), map(suggested, trials))
            for trial, score in zip(trials, scores):
                study.tell(trial, score)
        return study.best_params

    def _cross_validated(self, folds: np.ndarray, seed: int, settings: Hyperparameters) -> float:
        scores = []
        for fold in np.unique(folds):
            is_held_out = folds == fold
            booster = self.fit(settings, ~is_held_out, seed)
            scores.append(self.score(self.margin(booster, is_held_out), is_held_out))
        return float(np.nanmean(scores))


def suggested(trial: Any) -> Hyperparameters:
    """The search space. The paper gives its own only in an appendix, so this is a usual one."""
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 1, log=True),
        "max_depth": trial.suggest_int("max_depth", 2, 5),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.01, 10, log=True),
        "reg_alpha": trial.suggest_float("reg_alpha", 0.2, 10, log=True),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.001, 100, log=True),
        "subsample": trial.suggest_float("subsample", 0.6, 1),
    }
