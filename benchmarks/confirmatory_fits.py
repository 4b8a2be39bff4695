"""Times each of `effect`'s fits beside its R function, on the same trials, with libraries already loaded.

Memory is the peak that numpy allocates during the fit. R is not run at 100,000 patients, which only shows the growth.
"""

import argparse
import time
import tracemalloc

import numpy as np
import polars as pl
from harness import show
from scipy.special import expit
from threadpoolctl import threadpool_limits

from erplan import r
from erplan.inference.multiplicity import dunnett
from erplan.models import two_by_two
from erplan.models.aalen_johansen import CumulativeIncidence
from erplan.models.cox import cox
from erplan.models.design import Column, Design
from erplan.models.fine_gray import fine_gray
from erplan.models.gray import gray
from erplan.models.kaplan_meier import KaplanMeier
from erplan.models.negative_binomial import negative_binomial
from erplan.models.proportional_hazards import check_of_proportional_hazards
from erplan.models.proportional_odds import proportional_odds
from erplan.models.risk_sets import LifeTable


def trial(rng, n):
    arm = rng.integers(0, 2, n)
    x = rng.normal(size=(n, 4))
    linear = x @ [0.4, -0.3, 0.2, 0] - 0.3 * arm
    times = np.column_stack([rng.uniform(1, 900, n), rng.exponential(500 * np.exp(-linear)), rng.exponential(900, n)])
    years = rng.uniform(0.5, 2, n)
    count = rng.poisson(years * np.exp(linear) * rng.gamma(1.5, 1 / 1.5, n))
    d = {"arm": arm, "x": x, "site": rng.integers(0, 20, n), "y": rng.random(n) < expit(linear), "years": years}
    d |= {"time": np.ceil(times.min(axis=1)), "status": times.argmin(axis=1), "count": count}
    d["grade"] = np.searchsorted([-2, -1, 0, 1, 2], linear + rng.logistic(size=n))
    patient = np.repeat(np.arange(n), count + 1)
    place = np.arange(len(patient)) - patient.searchsorted(patient)
    length = (1000 * years / (count + 1))[patient].round() + 1
    long = {"id": patient, "start": place * length, "stop": (place + 1) * length, "event": place < count[patient]}
    return d | {"long": long | {"arm": arm[patient], "x": x[patient]}}


def design(d):
    return Design.of_factor("arm", "01", d["arm"]) + Design(d["x"], tuple(Column(name) for name in "abcd"))


def counts(d, strata):
    cells = strata * 2 + d["arm"]
    return np.bincount(cells, d["y"]).reshape(-1, 2), np.bincount(cells).reshape(-1, 2).astype(float)


def mantel_haenszel(d):
    events, patients = counts(d, d["site"])
    table = two_by_two.TwoByTwo.of(events, patients, 1, 0)
    two_by_two.cochran_mantel_haenszel(events, patients)
    two_by_two.common_odds_ratio(table)
    two_by_two.ScoreDifference(table).tested(0.95)


def cox_with_its_check(d):
    fit = cox(design(d), d["time"], d["status"] == 1, ties="breslow")
    check_of_proportional_hazards(fit, "arm", KaplanMeier.of(d["time"], d["status"] == 1))


def incidence_and_gray(d):
    event, competing = d["status"] == 1, d["status"] == 2
    CumulativeIncidence.of(LifeTable.of(d["time"], event, competing, d["arm"], 2)).at(365, 0)
    gray(d["time"], event, competing, d["arm"], 2, 0 * d["arm"])


def recurrent(d):
    long = d["long"]
    cox(design(long), long["stop"], long["event"], entry=long["start"]).robust(long["id"])


FITS = {
    "Mantel-Haenszel and Miettinen-Nurminen; mantelhaen.test": (mantel_haenszel, "mantelhaen.test(arm, y, site)"),
    "Fisher; fisher.test": (
        lambda d: two_by_two.FisherTest(two_by_two.TwoByTwo.of(*counts(d, 0), 1, 0)).tested(0.95),
        "fisher.test(table(arm, y))",
    ),
    "Negative binomial; glm.nb": (
        lambda d: negative_binomial(design(d), d["count"].astype(float), np.log(d["years"])),
        "MASS::glm.nb(count ~ arm + x + offset(log(years)))",
    ),
    "LWYY; coxph": (recurrent, "survival::coxph(survival::Surv(start, stop, event) ~ arm + x, long, cluster = id)"),
    "Proportional odds; polr": (
        lambda d: proportional_odds(design(d), d["grade"]),
        "MASS::polr(factor(grade) ~ arm + x, Hess = TRUE)",
    ),
    "Cox and its check; coxph and cox.zph": (
        cox_with_its_check,
        "survival::cox.zph(survival::coxph(survival::Surv(time, status == 1) ~ arm + x, ties = 'breslow'))",
    ),
    "Aalen-Johansen and Gray; cuminc": (incidence_and_gray, "cmprsk::cuminc(time, status, arm)"),
    "Fine-Gray; crr": (
        lambda d: fine_gray(design(d), d["time"], d["status"] == 1, d["status"] == 2, 0 * d["arm"]),
        "cmprsk::crr(time, status, cbind(arm, x))",
    ),
    "Dunnett, four doses; pmvt": (
        lambda d: dunnett(np.full(4, 0.02), (1 + np.eye(4)) / 2, np.full(4, len(d["arm"]))),
        "replicate(4, mvtnorm::pmvt(rep(-2.33, 4), rep(2.33, 4), df = length(arm), corr = (1 + diag(4)) / 2, "
        "algorithm = mvtnorm::GenzBretz(maxpts = 1e6, abseps = 1e-5)))",
    ),
}


def ours(fit, d):
    fit(d)
    start = time.perf_counter()
    fit(d)
    seconds = time.perf_counter() - start
    tracemalloc.start()
    fit(d)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def theirs(code, d):
    """A call of under a second is timed again, once its package is loaded."""
    timed = f"function() {{ start <- Sys.time(); with(d, {code}); as.numeric(Sys.time() - start, units = 'secs') }}"
    return r.call(f"function(d) {{ timed <- {timed}; first <- timed(); if (first < 5) timed() else first }}", d=d)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int)
    rng = np.random.default_rng(parser.parse_args().seed)
    trials = {n: trial(rng, n) for n in (1000, 10_000, 100_000)}
    rows = []
    with threadpool_limits(1):
        for name, (fit, code) in FITS.items():
            for n, d in trials.items():
                seconds, megabytes = ours(fit, d)
                in_r = theirs(code, d) if n <= 10_000 else None
                rows.append({"fit": name, "patients": n, "erplan": seconds, "MB": megabytes, "R": in_r})
    show(pl.DataFrame(rows).with_columns((pl.col("R") / pl.col("erplan")).alias("times as fast")))
