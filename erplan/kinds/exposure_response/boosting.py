"""The exposure-response paper's XGBoost: tuned by TPE, and explained by SHAP on patients that it did not see."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from erplan.parallel import spread

ROUNDS = 100
# The first ten trials of TPE are random, so they can run together; the rest go five at a time.
_TRIALS = (10, 5, 5, 5)
Settings = dict[str, Any]


@dataclass(frozen=True)
class Boosting:
    """Predictions are on the margin: log odds for a binary outcome. A missing covariate is NaN."""

    x: np.ndarray
    y: np.ndarray
    binary: bool

    def fit(self, settings: Settings, counts: np.ndarray, seed: int) -> Any:
        """A booster of the rows, each taken `counts` times."""
        import xgboost

        rows = counts > 0
        matrix = xgboost.QuantileDMatrix(self.x[rows], self.y[rows], weight=counts[rows], nthread=1)
        mean = float(np.average(self.y, weights=counts))
        fixed = (
            {"objective": "binary:logistic", "base_score": min(max(mean, 1e-4), 1 - 1e-4)}
            if self.binary
            else {"base_score": mean}
        )
        booster = xgboost.Booster(settings | fixed | {"nthread": 1, "seed": seed}, [matrix])
        # Each round would compare the columns' names, which takes a sixth of its time. There are none.
        vars(booster)["_assign_dmatrix_features"] = lambda _: None
        for index in range(ROUNDS):
            booster.update(matrix, index)
        return booster

    def margin(self, booster: Any, x: np.ndarray) -> np.ndarray:
        return booster.inplace_predict(x, predict_type="margin").astype(float)

    def on_all_rows(self, settings: Settings, exposures: np.ndarray, seed: int) -> tuple[np.ndarray, list[float]]:
        """The margin in sample, and the mean response were everyone to have each exposure (the first column)."""
        booster = self.fit(settings, np.ones(len(self.y)), seed)
        moved = (np.c_[np.full(len(self.y), at), self.x[:, 1:]] for at in exposures)
        return self.margin(booster, self.x), [float(booster.inplace_predict(x).mean(dtype=float)) for x in moved]

    def score(self, margin: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        """AUROC for a binary outcome, and otherwise R²."""
        y = self.y[rows]
        return auroc(y, margin) if self.binary else float(1 - np.mean((y - margin) ** 2) / self.y.var())

    def tuned(self, folds: np.ndarray, seed: int) -> Settings:
        """The best of 25 TPE trials, by the cross-validated score."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            study = optuna.create_study(
                direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True)
            )
        for index, size in enumerate(_TRIALS, 1):
            trials = [study.ask() for _ in range(size)]
            label = f"tuning XGBoost, round {index} of {len(_TRIALS)}"
            for trial, score in zip(
                trials, spread(label, partial(self.cross_validated, folds, seed), map(suggested, trials))
            ):
                study.tell(trial, score)
        return study.best_params

    def cross_validated(self, folds: np.ndarray, seed: int, settings: Settings) -> float:
        tests = [folds == fold for fold in np.unique(folds)]
        return float(np.nanmean([self.score(self.margin(self.fit(settings, ~t, seed), self.x[t]), t) for t in tests]))


def suggested(trial: Any) -> Settings:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 1, log=True),
        "max_depth": trial.suggest_int("max_depth", 2, 5),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.01, 10, log=True),
        "reg_alpha": trial.suggest_float("reg_alpha", 0.2, 10, log=True),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.001, 100, log=True),
        "subsample": trial.suggest_float("subsample", 0.6, 1),
    }


def auroc(positive: np.ndarray, score: np.ndarray) -> float:
    """The chance that a positive outranks a negative, with ties as halves; NaN without both."""
    _, index, counts = np.unique(score, return_inverse=True, return_counts=True)
    ranks, count = (counts.cumsum() - (counts - 1) / 2)[index][positive == 1], int(positive.sum())
    return float((ranks.mean() - (count + 1) / 2) / (len(score) - count)) if 0 < count < len(score) else np.nan
