"""The adjusted curve: its coverage and the size of its test, its error beside tuned XGBoost's, and its speed."""

import time

import numpy as np
import polars as pl
from exposure_designs import DESIGNS, flat, true_curve
from harness import arguments, show, simulate

import erplan
from erplan import r
from erplan.kinds.exposure_response.additive_model import AdditiveModel
from erplan.kinds.exposure_response.adjusted import flat_test
from erplan.kinds.exposure_response.boosting import Boosting
from erplan.kinds.exposure_response.standardisation import responses_at
from erplan.kinds.exposure_response.versions import Versions
from erplan.learners.folds import assign_folds
from erplan.parallel.tasks import TaskScope, within
from erplan.seeds import Seed

MGCV = """function(y, e, x, at, family, fitter) {
  columns <- function(e) data.frame(dosed = as.numeric(e > 0), u = log(e + 0.5), x)
  formula <- y ~ s(u, by = dosed) + s(X1) + s(X2) + s(X3) + s(X4) + s(X5) + X6
  loadNamespace("mgcv")
  start <- proc.time()
  fit <- if (fitter == "gam") mgcv::gam(formula, family, columns(e), method = "REML")
         else mgcv::bam(formula, family, columns(e))
  fitted <- proc.time()
  for (value in at) {
    rows <- predict(fit, columns(rep(value, length(y))), type = "lpmatrix")
    gradient <- colMeans(rows * as.numeric(fit$family$mu.eta(rows %*% coef(fit))))
    se <- sqrt(gradient %*% vcov(fit) %*% gradient)
  }
  c(sum((fitted - start)[1:2]), sum((proc.time() - start)[1:2]))
}"""


def observations(design, seed):
    """Of a trial that erplan accepts. It refuses one with fewer than ten events, and another is then drawn."""
    rng = seed.rng()
    while True:
        frame = design.draw(rng)
        try:
            checked = erplan.check(design.plan(frame), data={"trial": frame})
        except erplan.Refusal as refusal:
            assert "too few events" in str(refusal), refusal
            continue
        return Versions.of(checked.prepared["a"], checked.plan.analyses["a"].horizon, seed).observations[0]


def coverage(seed, design):
    at, truth = true_curve(DESIGNS[design])
    model = AdditiveModel(observations(DESIGNS[design], seed))
    curve = responses_at([model], at)

    def covers(confidence):
        limits = [curve.level(exposure).interval(confidence) for exposure in at]
        return [own["lower"] <= true <= own["upper"] for own, true in zip(limits, truth)]

    contrast = curve.difference(at[-2], at[1]).interval()
    return [
        {
            "pointwise": np.mean(covers(0.95)),
            "band": float(all(covers(curve.band_confidence(0.95, seed.rng())))),
            "contrast": float(contrast["lower"] <= truth[-2] - truth[1] <= contrast["upper"]),
            "flat rejected": float(flat_test([model])["p_value"] < 0.05) if DESIGNS[design].curve is flat else None,
        }
    ]


def error(seed, design):
    at, truth = true_curve(DESIGNS[design])
    data = observations(DESIGNS[design], seed)
    is_binary = DESIGNS[design].outcome == "binary"
    boosting = Boosting(np.column_stack([data.exposure, data.covariates.x]), data.y, is_binary)
    strata = data.y if is_binary else np.zeros(len(data))
    settings = boosting.tuned(assign_folds(5, seed.rng(), strata), seed.integer)
    _, boosted = boosting.on_all_rows(settings, at, seed.integer)
    adjusted = responses_at([AdditiveModel(data)], at).means.values
    return [{"adjusted": np.mean((adjusted - truth) ** 2), "xgboost": np.mean((boosted - truth) ** 2)}]


def speed(design, replicates):
    """CPU seconds on one thread: of the fit, and of the fit with the curve and its standard errors at 19 exposures."""
    at, _ = true_curve(DESIGNS[design])
    for replicate in range(replicates):
        data = observations(DESIGNS[design], Seed(replicate))
        start = time.process_time()
        model = AdditiveModel(data)
        fitted = time.process_time()
        responses_at([model], at)
        yield {"design": design, "by": "erplan", "fit": fitted - start, "with the curve": time.process_time() - start}
        for fitter in ("gam", "bam"):
            family = "binomial" if data.is_risk else "gaussian"
            fit, whole = r.call(
                MGCV, y=data.y, e=data.exposure, x=data.covariates.x, at=at, family=family, fitter=fitter
            )
            yield {"design": design, "by": f"mgcv::{fitter}", "fit": fit, "with the curve": whole}


def standard_error(values):
    return values.std() / values.count().sqrt()


if __name__ == "__main__":
    given = arguments(__doc__, 400, ["coverage", "error", "speed"])
    cells = [{"design": name} for name in DESIGNS]
    if given.part == "coverage":
        by_design = simulate(coverage, cells, given).group_by("design", maintain_order=True)
        show(by_design.agg(pl.all().mean() * 100, se=100 * standard_error(pl.col("pointwise"))))
    elif given.part == "error":
        ours, theirs = (pl.col(name) / pl.col(name).mean() for name in ("adjusted", "xgboost"))
        ratio = (pl.col("adjusted").mean() / pl.col("xgboost").mean()).sqrt()
        by_design = simulate(error, cells, given).group_by("design", maintain_order=True)
        show(by_design.agg(pl.all().mean().sqrt(), ratio=ratio, se=ratio * standard_error(ours - theirs) / 2))
    else:
        designs = ["Emax, nonlinear, 2000 binary", "Emax, nonlinear, 2000 continuous"]
        with within(TaskScope()):
            times = pl.DataFrame([row for design in designs for row in speed(design, given.replicates)])
        show(times.group_by("design", "by", maintain_order=True).median())
