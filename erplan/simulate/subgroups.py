"""The three scenarios of the DeepRAB paper, as recovered from its authors' simulated files."""

from typing import Literal

import numpy as np
import polars as pl

from erplan.simulate.size import Patients

Scenario = Literal["I", "II", "III"]
BIOMARKERS = ("x1", "x2")
COVARIATES = tuple(f"x{j}" for j in range(1, 11))
_Q = 0.5**0.5
_C = 0.7707  # the q-quantile of one covariate


def subgroup_trial(
    rng: np.random.Generator,
    n: Patients = 1000,
    scenario: Scenario = "I",
    beta: float = 0.5,
    beta0: float = 1.0,
    outcome: Literal["continuous", "binary"] = "continuous",
) -> pl.DataFrame:
    """A 1:1 trial in which x1 and x2 are predictive (strength `beta`) and x3 and x4 prognostic (`beta0`).

    The ten covariates are normal, with variance 2 and covariance 0.4. With [.] for 1 where true,

        y = beta0 ([x3 < c] + [x4 < c]) + arm tau + N(0, 1),    tau = beta (shape - q) / (2 (1 - q)),

    where the shape is x1 + x2 in scenario I, x1 + x2^2 + x1 x2 in II, and [x1 x2 < c] in III. A binary outcome has y
    as its log odds. The columns are `id`, `x1` to `x10`, `arm`, `y`, and `true_effect`, which is tau.
    """
    shared_part = np.sqrt(0.4) * rng.standard_normal((n, 1))
    x = shared_part + np.sqrt(1.6) * rng.standard_normal((n, 10))
    x1, x2 = x[:, 0], x[:, 1]
    shapes = {"I": x1 + x2, "II": x1 + x2**2 + x1 * x2, "III": x1 * x2 < _C}
    tau = beta / (2 * (1 - _Q)) * (shapes[scenario] - _Q)
    arm = rng.integers(0, 2, n)
    prognosis = beta0 * (x[:, 2:4] < _C).sum(axis=1)
    y = prognosis + rng.standard_normal(n) + arm * tau
    if outcome == "binary":
        y = (rng.logistic(size=n) < y).astype(int)
    columns = dict(zip(COVARIATES, x.T))
    return pl.DataFrame({"id": np.arange(1, n + 1), **columns, "arm": arm, "y": y, "true_effect": tau})
