"""Times a study report's tables, from the command line to the finished files.

`pilot` runs plans/cdisc_pilot.toml and the same tables from R's tern, in turn. It needs ../shared/data, and
`erplan setup-r --verification --with r-tern`. `large` runs the tables of 10,000 patients with a million lab rows, and
`wide` does so with as many columns as the pilot has.
"""

import argparse
import contextlib
import os
import resource
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
from harness import show
from speed import HERE, OTHERS, SHARED, measured

from erplan.r import runtime

LARGE_PLAN = """
study = { id = "large", subject = "USUBJID", subjects = "adsl" }
data = { adsl.path = "adsl.csv", adae.path = "adae.csv", adlb.path = "adlb.csv" }
populations.safety = "SAFFL = 'Y'"
defaults = { kind = "summary", population = "safety", by = "TRT01A", control = "Placebo" }

[analyses]
demographics = { variables = ["AGE", "SEX", "TRTDUR"] }
labs = { data = "adlb", parameter = "PARAM", visit = "AVISIT", variables = ["AVAL", "CHG"] }
shifts = { data = "adlb", parameter = "PARAM", visit = "AVISIT", shift = { from = "BNRIND", to = "ANRIND" } }

[analyses.events.events]
data = "adae"
terms = ["AEBODSYS", "AEDECOD"]
grade = "AETOXGR"
overview = { Serious = "AESER = 'Y'" }
time_at_risk = { column = "TRTDUR", unit = "days" }
"""


def timed(*command):
    """Seconds on the clock, seconds of processor time, and peak gigabytes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, peak, _ = measured(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def medians(name, runs):
    return {"what": name} | dict(zip(["seconds", "CPU seconds", "GB"], map(statistics.median, zip(*runs))))


def erplan(*arguments):
    return timed(sys.executable, "-m", "erplan", *arguments)


def pilot(repeats):
    for path in (SHARED / "cdisc_pilot").iterdir():
        if path.suffix == ".xpt":
            pyreadstat.read_xport(path, output_format="polars")[0].write_csv(f"{path.stem}.csv")
        elif path.suffix == ".csv":
            shutil.copy(path, ".")
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(erplan("run", HERE.parent / "plans" / "cdisc_pilot.toml"))
        theirs.append(timed("Rscript", OTHERS / "pilot_tables.R"))
    return [medians("erplan", ours), medians("tern", theirs), medians("verify --against-r", [verified()])]


def large(repeats):
    rows = []
    for parameters, visits in ((10, 10), (50, 2), (25, 4), (4, 25)):
        write_large_trial(np.random.default_rng(0), 10_000, parameters, visits)
        runs = [erplan("run", "plan.toml") for _ in range(repeats)]
        rows.append(medians(f"{parameters} parameters at {visits} visits", runs))
    return [*rows, medians("verify --against-r, of the last", [verified()])]


def wide(repeats):
    """The lab rows get the other columns of the pilot's, which no table uses."""
    write_large_trial(np.random.default_rng(0), 10_000, 10, 10)
    adlb = pl.read_csv("adlb.csv")
    pilots = pl.read_csv(SHARED / "cdisc_pilot" / "adlbc_alb_alt_creat.csv", infer_schema_length=None)
    unused = pilots.drop(adlb.columns, strict=False)[:, : pilots.width - adlb.width]
    adlb = adlb.hstack(unused.sample(len(adlb), with_replacement=True, seed=0))
    adlb.write_csv("adlb.csv")
    pyreadstat.write_xport(adlb, "adlb.xpt", file_format_version=5)
    rows = []
    for suffix in ("csv", "xpt"):
        Path("plan.toml").write_text(LARGE_PLAN.replace("adlb.csv", f"adlb.{suffix}"))
        rows.append(medians(f"{adlb.width} columns of {suffix}", [erplan("run", "plan.toml") for _ in range(repeats)]))
    return rows


def verified():
    return erplan("verify", "out", "--against-r", "--out", "r.csv")


def write_large_trial(rng, patients, parameters, visits):
    """Each patient has every lab value, and on average five adverse events of 1,000 terms."""
    adsl = pl.DataFrame(
        {
            "USUBJID": [f"STUDY-{k:05d}" for k in range(patients)],
            "TRT01A": rng.choice(["Placebo", "Low dose", "High dose"], patients),
            "SAFFL": rng.choice(["Y", "N"], patients, p=[0.99, 0.01]),
            "AGE": rng.integers(18, 90, patients),
            "SEX": rng.choice(["F", "M"], patients),
            "TRTDUR": rng.integers(1, 730, patients),
        }
    )
    events = 5 * patients
    term = np.minimum(rng.exponential(150, events), 999).astype(int)
    adae = adsl[rng.integers(patients, size=events)].with_columns(
        AEBODSYS=pl.Series([f"Organ class {k % 25}" for k in term]),
        AEDECOD=pl.Series([f"Term {k}" for k in term]),
        AETOXGR=rng.choice([1, 2, 3, 4, 5], events, p=[0.5, 0.3, 0.15, 0.04, 0.01]),
        AESER=rng.choice(["Y", "N"], events, p=[0.05, 0.95]),
    )
    tests = pl.DataFrame({"PARAMN": range(parameters)}).with_columns(PARAM=pl.format("Test {} (U/L)", "PARAMN"))
    weeks = pl.DataFrame({"AVISITN": range(visits)}).with_columns(AVISIT=pl.format("Week {}", "AVISITN"))
    adlb = adsl.join(tests, how="cross").with_columns(BASE=rng.normal(50, 10, patients * parameters).round(1))
    adlb = adlb.join(weeks, how="cross").with_columns(CHG=rng.normal(0, 5, len(adlb) * visits).round(1))
    adlb = adlb.with_columns(AVAL=(pl.col("BASE") + pl.col("CHG")).round(1))
    adlb = adlb.with_columns(BNRIND=category("BASE"), ANRIND=category("AVAL"))
    for name, frame in {"adsl": adsl, "adae": adae, "adlb": adlb}.items():
        frame.write_csv(f"{name}.csv")
    Path("plan.toml").write_text(LARGE_PLAN)


def category(name):
    value = pl.col(name)
    return pl.when(value < 35).then(pl.lit("LOW")).when(value > 65).then(pl.lit("HIGH")).otherwise(pl.lit("NORMAL"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["pilot", "large", "wide"])
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    if given.part == "pilot":
        os.environ.update(runtime.find().environment)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        show(pl.DataFrame({"pilot": pilot, "large": large, "wide": wide}[given.part](given.repeats)))
