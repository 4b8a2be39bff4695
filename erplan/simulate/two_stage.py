"""A two-stage trial like that of the exposure-response paper: induction, then maintenance for the active arm."""

import numpy as np
import polars as pl

from erplan.simulate.size import Patients


def two_stage_trial(rng: np.random.Generator, n: Patients = 2000) -> pl.DataFrame:
    """Health is latent, on the log odds scale. `c_I` and `c_M` confound their stages, and the `x` columns are noise.

    `true_X_Y` is the marginal effect of X on the log odds of Y, and `true_Y` is those log odds.
    """
    noise = np.sqrt(0.3) * rng.standard_normal((n, 1)) + np.sqrt(0.7) * rng.standard_normal((n, 7))
    c_i, c_m = rng.standard_normal((2, n))
    r_i, r_m = rng.integers(0, 2, (2, n))
    t_i, t_m = (r * np.exp(0.45 * c + 0.5 * rng.standard_normal(n)) for r, c in ((r_i, c_i), (r_m, c_m)))
    induction = {"t_I": 4.2 * t_i / (0.8 + t_i), "c_I": 2.9 * np.exp(-((c_i - 0.2) ** 2) / 1.6)}
    h_m = 0.25 * rng.standard_normal(n) + sum(induction.values()) - 3.68
    maintenance = {"t_M": 2.8 * t_m / (0.7 + t_m), "c_M": 0.7 * c_m}
    h_f = 0.7 * h_m + sum(maintenance.values()) + 0.65
    y1, y2 = (rng.logistic(size=(2, n)) < [h_m, h_f]).astype(int)

    first = {"id": np.arange(1, n + 1), "r_I": r_i, "t_I": t_i, "c_I": c_i, "y1": y1, "true_y1": h_m}
    first |= {f"x_I{j + 1}": noise[:, j] for j in range(4)} | {f"true_{name}_y1": v for name, v in induction.items()}
    second = {"r_M": r_m, "t_M": t_m, "c_M": c_m, "y2": y2, "true_y2": h_f} | {
        f"x_M{j - 3}": noise[:, j] for j in range(4, 7)
    }
    second |= {f"true_{name}_y2": 0.7 * v for name, v in induction.items()} | {
        f"true_{name}_y2": v for name, v in maintenance.items()
    }
    return pl.DataFrame(first | second).with_columns(pl.when(pl.col("r_I") == 1).then(pl.col(list(second))))
