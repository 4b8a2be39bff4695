"""The speed and the error rates of `repeated_measures` and `concentration_qt`.

`speed` times them beside R's mmrm and lmerTest in the same run, on one thread, as CPU seconds. `size` runs large
trials. `level` counts false positives of the MMRM, `imputation` those of the imputation methods, `convergence` the fits
of hard trials, and `qt` the coverage and the false alarms of the concentration-QTc analysis.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w
from harness import arguments, show, simulate

import erplan
from erplan import r
from erplan.kinds.concentration_qt.model import QtModel
from erplan.kinds.registry import KINDS
from erplan.kinds.repeated_measures.cohort import Target
from erplan.kinds.repeated_measures.methods import Methods
from erplan.parallel.tasks import TaskScope, within
from erplan.seeds import Seed
from erplan.simulate.concentration_qt import concentration_qt_study
from erplan.simulate.repeated_measures import repeated_measures_trial

SHARED = Path(__file__).resolve().parent.parent.parent / "shared" / "data"
VISITS = {"kind": "repeated_measures", "randomized": True}
SIMULATED = VISITS | {
    "treatment": "arm",
    "control": "Placebo",
    "outcome": "change",
    "visit": "week",
    "by_visit": "baseline",
}
BCVA = VISITS | {
    "treatment": "ARMCD",
    "control": "CTL",
    "outcome": "BCVA_CHG",
    "visit": "AVISIT",
    "covariates": ["RACE", "BCVA_BL"],
}
DEPRESSION = VISITS | {
    "treatment": "THERAPY",
    "control": "PLACEBO",
    "outcome": "CHANGE",
    "visit": "VISIT",
    "by_visit": "BASVAL",
}
QT = {"kind": "concentration_qt", "control": "Placebo"}
PUBLIC_QT = QT | {"treatment": "TRTG", "concentration": "CONC", "time": "NTLD", "qtc": "QTCF", "baseline": "QTCFBL"}
SIMULATED_QT = QT | {
    "treatment": "arm",
    "concentration": "conc",
    "time": "hours",
    "qtc": "qtcf",
    "baseline": "qtcf_baseline",
}

# Each gives CPU seconds, with its packages loaded and its data read. mmrm's time does not include least-squares means.
MMRM_IN_R = """function(path, method) {
  loadNamespace("mmrm")
  d <- transform(read.csv(path, stringsAsFactors = TRUE), USUBJID = factor(USUBJID))
  vcov <- if (method == "Kenward-Roger") "Kenward-Roger-Linear"
  model <- BCVA_CHG ~ RACE + BCVA_BL + ARMCD * AVISIT + us(AVISIT | USUBJID)
  sum(system.time(mmrm::mmrm(model, d, method = method, vcov = vcov))[1:2])
}"""
QT_IN_R = """function(path) {
  d <- transform(read.csv(path), active = as.numeric(TRTG != "Placebo"), c = CONC / max(CONC))
  once <- function() sum(system.time({
    fit <- lmerTest::lmer(QTCF - QTCFBL ~ active + c + factor(NTLD) + deltaQTCFBL + (1 + c | ID), d)
    lmerTest::contest1D(fit, c(0, 1, 0.5, numeric(length(lme4::fixef(fit)) - 3)), ddf = "Kenward-Roger")
  })[1:2])
  median(replicate(5, once()))
}"""


def plan_of(keys, subject="id", source=None):
    return {"study": {"id": "mixed", "subject": subject}, "data": {"trial": source or {}}, "analyses": {"a": keys}}


def prepared(keys, rows, subject="id"):
    checked = erplan.check(plan_of(keys, subject), data={"trial": rows})
    return checked.plan.analyses["a"], checked.prepared["a"]


def analysed(options, ready):
    return KINDS[options.kind].analyse(options, ready, Seed(0))


def seconds(function, *given, repeats=5):
    """The median CPU time."""
    times = []
    with within(TaskScope()):
        for _ in range(repeats):
            start = time.process_time()
            function(*given)
            times.append(time.process_time() - start)
    return float(np.median(times))


def whole_command(plan, repeats=1):
    """The median CPU and wall seconds of `erplan run`, and its peak memory in GB."""
    found = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("plan.toml").write_text(tomli_w.dumps(plan))
        for repeat in range(repeats):
            start = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, "-m", "erplan", "run", "--out", f"out{repeat}"], stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            found.append((usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1e6))
    return np.median(found, axis=0)


def speed():
    def row(task, ours, theirs=None):
        return {"task": task, "erplan": ours, "R": theirs, "times as fast": theirs and theirs / ours}

    path = SHARED / "bcva" / "bcva_data.csv"
    for df, method in (("satterthwaite", "Satterthwaite"), ("kenward_roger", "Kenward-Roger")):
        ours = seconds(analysed, *prepared(BCVA | {"df": df}, pl.read_csv(path), "USUBJID"))
        (theirs,) = r.call(MMRM_IN_R, path=str(path), method=method)
        yield row(f"bcva, {method}: every number, against mmrm's fit", ours, theirs)
    cpu, wall, _ = whole_command(plan_of(BCVA, "USUBJID", {"path": str(path)}), repeats=5)
    yield row(f"bcva, the whole command ({wall:.1f} s by the clock)", cpu, theirs)
    rows = pl.read_csv(SHARED / "antidepressant" / "antidepressant.csv")
    for imputation in ("jackknife", "rubin"):
        keys = DEPRESSION | {"methods": "jump_to_reference", "imputation": imputation}
        yield row(f"antidepressant, {imputation}", seconds(analysed, *prepared(keys, rows, "PATIENT")))
    for drug in ("dofetilide", "verapamil", "ranolazine"):
        path = SHARED / "cqt" / f"{drug}.csv"
        options, ready = prepared(PUBLIC_QT, pl.read_csv(path, infer_schema_length=None), "ID")
        (theirs,) = r.call(QT_IN_R, path=str(path))
        fit = seconds(lambda ecgs, options: QtModel(ecgs, options).placebo_corrected(100), ready.ecgs, options)
        yield row(f"{drug}, one fit with Kenward-Roger", fit, theirs)
        yield row(f"{drug}, every number and check", seconds(analysed, options, ready), theirs)


def size():
    jackknife = {"methods": "jump_to_reference", "imputation": "jackknife"}
    cases = [
        (1000, 0.02, jackknife),
        (1000, 0.1, jackknife),
        (1000, 0.02, jackknife | {"imputation": "rubin"}),
        (20_000, 0.1, {}),
    ]
    for n, gaps, keys in cases:
        source = {"simulate": {"design": "repeated_measures", "n": n, "visits": 10, "dropout": 0.3, "gaps": gaps}}
        cpu, wall, peak = whole_command(plan_of(SIMULATED | {"covariates": "region"} | keys, source=source))
        yield {
            "patients": n,
            "gaps": gaps,
            "analysis": keys.get("imputation", "mmrm"),
            "CPU": cpu,
            "wall": wall,
            "GB": peak,
        }


def last_difference(seed, keys, **design):
    options, ready = prepared(SIMULATED | keys, repeated_measures_trial(seed.rng(), **design))
    (part,) = ready.parts
    methods = Methods.of(part, options, seed)
    for method in ready.description.methods:
        answers = methods.answers(method)
        found = answers.estimate(Target("Drug", "Placebo", part.primary_visit))
        used = next((one.structure for one in answers.tried if not one.reason), "none")
        yield {
            "method": method,
            "rejects": found.p_value() < 0.05,
            "estimate": found.value,
            "se": found.se,
            "structure": used,
        }


def level(seed, n):
    return last_difference(seed, {}, n=n, effect=0, dropout=0.3)


def imputation(seed, n, by):
    keys = {"methods": ["missing_at_random", "jump_to_reference"], "imputation": by, "imputations": 50}
    return last_difference(seed, keys, n=n, effect=0, dropout=0.3)


def convergence(seed, correlation, gaps):
    return last_difference(seed, {}, n=40, visits=10, effect=0, dropout=0.5, gaps=gaps, correlation=correlation)


def qt(seed, layout, n):
    table = analysed(*prepared(SIMULATED_QT, concentration_qt_study(seed.rng(), n, layout))).table("a")
    effect = table.filter(term="placebo_corrected", arm="400 mg")
    lower, upper = (effect.filter(statistic=name)["value"].item() for name in ("lower", "upper"))
    p_values = table.filter(statistic="p_value")
    yield {
        "covers": lower < 0.004 * effect["at"][0] < upper,
        "singular": table.filter(statistic="singular")["value"].item(),
        "no random slope": table.filter(statistic="sd_slope").is_empty(),
        "curvature": p_values.filter(term="quadratic")["value"].item() < 0.05,
        "delay": p_values.filter(term="hysteresis")["value"].min() < 0.05 / 3,
    }


SIMULATIONS = {
    level: [{"n": 40}, {"n": 400}],
    imputation: [{"n": n, "by": by} for n in (40, 200) for by in ("jackknife", "rubin")],
    convergence: [{"correlation": correlation, "gaps": gaps} for correlation in (0.7, 0.99) for gaps in (0, 0.05)],
    qt: [{"layout": "parallel", "n": 24}, {"layout": "parallel", "n": 64}, {"layout": "crossover", "n": 20}],
}


def summary(rows, cell):
    if "method" not in rows.columns:
        return rows.group_by(*cell, maintain_order=True).mean()
    return rows.group_by(*cell, "method", maintain_order=True).agg(
        pl.col("rejects").mean(),
        unstructured=(pl.col("structure") == "unstructured").mean(),
        no_fit=(pl.col("structure") == "none").mean(),
        bias=pl.col("estimate").mean(),
        sd=pl.col("estimate").std(),
        se=(pl.col("se") ** 2).mean().sqrt(),
    )


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in SIMULATIONS}
    given = arguments(__doc__, 2000, ["speed", "size", *trials])
    if given.part in trials:
        cells = SIMULATIONS[trials[given.part]]
        show(summary(simulate(trials[given.part], cells, given), cells[0]))
    else:
        show(pl.DataFrame(speed() if given.part == "speed" else size(), infer_schema_length=None))
