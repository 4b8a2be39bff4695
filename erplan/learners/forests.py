"""grf's causal forests, fitted in R."""

from typing import Any, Self

import numpy as np
import polars as pl

from erplan import r
from erplan.learners.base import EffectEstimator, vector
from erplan.learners.sample import Sample
from erplan.parallel import threads

_MOST_TIMES = 200


class CausalForest(EffectEstimator):
    """`grf::causal_forest`, with `random_state` as its seed. Without a propensity, grf estimates its own.

    `tune` sets `tune.parameters = "all"`. The number of threads changes no result.
    """

    IMPUTES = False

    def __init__(self, num_trees: int = 2000, tune: bool = False, n_jobs: int | None = None, random_state: Any = None):
        self.num_trees = num_trees
        self.tune = tune
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _sample(self, frame: pl.DataFrame, y: np.ndarray, treated: np.ndarray, propensity: np.ndarray | None) -> Sample:
        """An empty propensity stands for none."""
        return Sample(self.encoder_(frame), y, treated, np.empty(0) if propensity is None else propensity)

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        settings = {
            "num.trees": self.num_trees,
            "tune.parameters": "all" if self.tune else "none",
            "seed": seed,
            "num.threads": self._threads(),
        }
        data = {"X": sample.x, "W": sample.treated, "W.hat": sample.propensity if len(sample.propensity) else None}
        name, particular = self._forest(sample)
        self.forest_ = r.keep(
            """function(name, arguments) {
              options(grf.legacy.seed = FALSE)
              set.seed(arguments$seed)
              do.call(getExportedValue("grf", name), arguments)
            }""",
            name=name,
            arguments=data | settings | particular,
        )
        return self._by_covariate(r.call("function(forest) c(grf::variable_importance(forest))", forest=self.forest_))

    def _forest(self, sample: Sample) -> tuple[str, dict[str, Any]]:
        # Out-of-bag predictions are never asked for, so grf need not spend time on them.
        return "causal_forest", {"Y": sample.y, "compute.oob.predictions": False}

    def _predict(self, x: np.ndarray) -> np.ndarray:
        source = "function(forest, x, threads) predict(forest, x, num.threads = threads)$predictions"
        return r.call(source, forest=self.forest_, x=x, threads=self._threads())

    def _threads(self) -> int:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else threads()


class CausalSurvivalForest(CausalForest):
    """`grf::causal_survival_forest`: the difference in restricted mean survival time up to `horizon`."""

    def __init__(
        self,
        horizon: float,
        num_trees: int = 2000,
        tune: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ):
        super().__init__(num_trees, tune, n_jobs, random_state)
        self.horizon = horizon

    def fit(self, X: Any, y: Any, treatment: Any, propensity: Any = None, *, event: Any = None) -> Self:
        """`y` is the time, and `event` is true where it ended in the event."""
        self._event = vector(event, "event", len(y))
        return super().fit(X, y, treatment, propensity)

    def _forest(self, sample: Sample) -> tuple[str, dict[str, Any]]:
        # grf's time grows with the number of distinct times, and it advises a grid for large trials.
        times = np.unique(np.minimum(sample.y, self.horizon))
        grid = None if len(times) <= _MOST_TIMES else np.unique(np.quantile(times, np.linspace(0, 1, _MOST_TIMES)))
        return "causal_survival_forest", {
            "Y": sample.y,
            "D": self._event,
            "horizon": self.horizon,
            "failure.times": grid,
        }
