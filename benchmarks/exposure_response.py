"""The adjusted curve: its coverage, the size of the flat test, and its error beside tuned XGBoost's."""

import itertools

import exposure_designs as designs
import numpy as np
import polars as pl
from harness import arguments, show, simulate
from scipy.special import expit

from erplan.kinds.exposure_response.boosting import Boosting
from erplan.kinds.exposure_response.exposure_curve import AdjustedCurve
from erplan.learners.folds import assign_folds
from erplan.learners.penalised import fit_penalised


def coverage(seed, n, curve, confounding, outcome):
    data, at, truth = designs.draw(seed.rng(), n, curve, confounding, outcome)
    model = AdjustedCurve(data)
    means = model.means(at)
    critical = means.band(seed.rng(), 2000)
    found = pl.DataFrame([means.interval(index, critical) for index in range(len(at))]).with_columns(truth=truth)
    row = found.select(
        pointwise=pl.col("truth").is_between("lower", "upper").mean(),
        band=pl.col("truth").is_between("band_lower", "band_upper").all(),
        mse=((pl.col("estimate") - truth) ** 2).mean(),
    )
    return [row.row(0, named=True) | {"flat_rejected": bool(model.flat_test()["p_value"] < 0.05)}]


def oracle(data, at, curve, confounding):
    """A floor: logistic regression on the true curve and the true prognosis, with only their sizes to estimate."""
    shape, prognosis = designs.CURVES[curve], designs.CONFOUNDING[confounding](data.x)[1]
    design = np.c_[np.ones(len(prognosis)), prognosis, shape(data.exposure)]
    beta = fit_penalised(design, data.y, np.zeros(3, int), True).coefficients
    return expit(design[:, :2] @ beta[:2] + beta[2] * shape(at)[:, None]).mean(1)


def error(seed, n, curve, confounding, outcome):
    data, at, truth = designs.draw(seed.rng(), n, curve, confounding, outcome)
    boosting = Boosting(np.c_[data.exposure, data.x], data.y, data.risk)
    settings = boosting.tuned(assign_folds(5, seed.rng(), data.y), seed.integer)
    boosted = np.array(boosting.on_all_rows(settings, at, seed.integer)[1])
    return [
        {
            "adjusted": np.mean((AdjustedCurve(data).means(at).best - truth) ** 2),
            "oracle": np.mean((oracle(data, at, curve, confounding) - truth) ** 2),
            "xgboost": np.mean((boosted - truth) ** 2),
        }
    ]


def cells(curves, outcomes):
    keys = ("n", "curve", "confounding", "outcome")
    return [dict(zip(keys, values)) for values in itertools.product((300, 2000), curves, designs.CONFOUNDING, outcomes)]


if __name__ == "__main__":
    given = arguments(__doc__, 200, ["coverage", "error"])
    if given.part == "coverage":
        rows = simulate(coverage, cells(designs.CURVES, ["binary", "continuous"]), given)
        show(
            rows.group_by("outcome", "n", "curve", "confounding")
            .mean()
            .with_columns(rmse=pl.col("mse").sqrt())
            .drop("mse")
            .sort(pl.nth(0, 1, 2, 3))
        )
    else:
        every = cells(["emax", "bell"], ["binary"])  # half of them, balanced: tuning XGBoost is slow
        rows = simulate(error, [every[index] for index in (0, 3, 5, 6)], given)
        rmse = [
            pl.col("adjusted", "oracle", "xgboost").mean().sqrt(),
            (pl.col("adjusted").mean() / pl.col("xgboost").mean()).sqrt().alias("ratio"),
        ]
        show(rows.group_by("n", "curve", "confounding", maintain_order=True).agg(rmse))
        show(rows.select(rmse))
