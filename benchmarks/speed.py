"""Times erplan beside what a user would otherwise run, one process after another on the same cores.

`plans` times each kind of analysis through the command line, Python and R, at a usual size and at ten times that.
`parts` times the readers, the report, the features and DeepRAB. `trials` times the public trials in ../shared/data.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pyreadstat
import shapes
import tomli_w
from harness import show

from erplan.r import runtime
from erplan.simulate.designs import DESIGNS

HERE = Path(__file__).resolve().parent
OTHERS, SHARED = HERE / "alternatives", HERE.parent.parent / "shared" / "data"
ARMS = {"treatment": "arm", "randomized": True}
TIME = {"outcome": {"time": "days", "event": "relapsed = 1"}, "covariates": "age", "strata": "region", "horizon": 270}
VISITS = {"time": "day", "grade": "grade", "merge": {"2+": [2, 3, 4]}, "engineerings": "actual"}
VISITS |= {
    "covariates": ["age", *(f"b{j}" for j in range(2, 21))],
    "time_varying": ["albumin", *(f"v{j}" for j in range(2, 35))],
}
X = [f"x{j}" for j in range(1, 11)]
CASES = {  # the design, the usual size, the analysis's keys
    "effect": ("dose_ranging", 1000, ARMS | TIME | {"control": "Placebo"}),
    "summary": (
        "dose_ranging",
        1000,
        {"by": "arm", "variables": ["age", "weight", "baseline", "sex", "region", "disposition"]},
    ),
    "subgroups": (
        "subgroups",
        500,
        ARMS | {"control": 0, "outcome": "y", "better": "higher", "covariates": X, "methods": "deeprab"},
    ),
    "exposure_response": (
        "two_stage",
        2000,
        {"exposure": "t_I", "outcome": "y1", "covariates": [f"x_I{j}" for j in range(1, 5)], "methods": "xgboost_shap"},
    ),
    "adverse_events": ("adverse_events", 100, VISITS),
    "simulation": (None, 400, {"design": "subgroups", "scenario": "II", "methods": "deeprab"}),
}
DAG = {"edges": ["c_I -> t_I -> y1", "c_I -> y1"], "baseline": [f"x_I{j}" for j in range(1, 5)]}


def measured(*command):
    """Seconds, peak gigabytes over the process and its children, and what it printed."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(list(map(str, command)), stdout=printed, stderr=errors)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - start
        printed.seek(0), errors.seek(0)
        assert process.wait() == 0, errors.read()
        return seconds, peak / 1e9, printed.read().split()


def typical(*command):
    """As `measured`; but a command that takes under five seconds runs five times, for the median."""
    first = measured(*command)
    return first if first[0] > 5 else sorted([first, *(measured(*command) for _ in range(4))])[2]


def python(setup, code):
    """The seconds that `code` takes after `setup`, and the peak memory."""
    timed = f"import time\n{setup}\nstart = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    _, peak, printed = measured(sys.executable, "-c", timed)
    return float(printed[-1]), peak


def r(setup, code):
    return float(
        measured("Rscript", "-e", f"library(erplan); erplan_available(); {setup}; cat(system.time({code})[[3]])")[2][-1]
    )


def plans(rng, only):
    for kind, (design, usual, keys) in CASES.items():
        for n in (usual, 10 * usual) if kind in (only or CASES) else ():
            plan = {"study": {"id": kind, "subject": "id"}, "analyses": {"a": {"kind": kind, **keys}}}
            if design:
                DESIGNS[design](rng, n).write_csv("data.csv")
                plan |= {"data": {"trial": {"path": "data.csv"}}} | ({"dag": DAG} if design == "two_stage" else {})
            else:
                plan["analyses"]["a"]["n"] = n
            Path("plan.toml").write_text(tomli_w.dumps(plan))
            seconds, peak, _ = typical(sys.executable, "-m", "erplan", "run")
            row = {"kind": kind, "patients": n, "command line": seconds, "GB": peak}
            row["Python"] = python("import erplan.bridge", "erplan.run('plan.toml')")[0]
            row["R"] = r("NULL", "run_plan('plan.toml', progress = FALSE)")
            other = Path(shutil.copy(next(OTHERS.glob(f"{kind}.*")), "."))
            runner = {
                ".py": [sys.executable, other],
                ".R": ["Rscript", other, n],
                ".Rmd": ["Rscript", "-e", f"rmarkdown::render('{other}')"],
            }
            theirs, their_peak, _ = typical(*runner[other.suffix])
            yield row | {"alternative": theirs, "its GB": their_peak, "times as fast": theirs / seconds}


def parts(rng, only):
    def row(part, size, ours, theirs=(None, None)):
        found = {
            "part": part,
            "size": size,
            "seconds": ours[0],
            "GB": ours[1],
            "alternative": theirs[0],
            "its GB": theirs[1],
        }
        return found | {"times as fast": theirs[0] and theirs[0] / ours[0]}

    for n in (10_000, 100_000) if "readers" in (only or ["readers"]) else ():
        frame = DESIGNS["dose_ranging"](rng, n).rename({"disposition": "end"})
        frame.write_csv("t.csv"), frame.write_parquet("t.parquet"), frame.write_excel("t.xlsx")
        pyreadstat.write_xport(frame, "t.xpt", file_format_version=5)
        setup = (
            "from erplan.data import readers, tidy; from erplan.plan.data_set import DataSet; "
            "import pyarrow.csv; o = DataSet()"
        )
        for suffix, reader in {
            "csv": "read_csv('t.csv')",
            "parquet": "read_parquet('t.parquet')",
            "xpt": "read_sas('t.xpt', encoding='utf-8')",
            "xlsx": "read_excel('t.xlsx')",
        }.items():
            code = f"tidy.tidy(readers.read(open('t.{suffix}', 'rb').read(), '.{suffix}', o), o, 'id')"
            yield row(f"read {suffix}", n, python(setup, code), python("import pandas", f"pandas.{reader}"))
        setup = (
            "import polars; from erplan.data.table import DataTable; "
            "table = DataTable.of('t', polars.read_parquet('t.parquet')); "
            "ids = [repr(i) for i in table.frame['id'][:1500]]"
        )
        by_or = python(setup, "table.filter(' OR '.join('id = ' + i for i in ids))")
        by_in = python(setup, "table.filter('id IN (' + ', '.join(ids) + ')')")
        yield row("a filter of 1,500 OR terms, against IN", n, by_or, by_in)
    if "report" in (only or ["report"]):
        measured(sys.executable, "-m", "erplan", "run", HERE.parent / "plans" / "sap.toml", "--out", "sap")
        setup = "from erplan.runner.pages import report_of, Output; output = Output.open('sap')"
        yield row("the report of plans/sap.toml", 450, python(setup, "report_of(output)"))
        script = HERE / "r_overhead.R"
        ours, theirs = map(float, measured("Rscript", script, HERE.parent / "plans" / "sap.toml")[2][-2:])
        yield row("plans/sap.toml from R, against from Python", 450, (ours, None), (theirs, None))
        frame = (
            "d <- data.frame(x = runif(1e6), i = 1:1e6, f = gl(4, 25e4), s = sample(letters, 1e6, TRUE), day = "
            "Sys.Date(), b = TRUE)"
        )
        crossing = "erplan:::from_python(erplan:::call_python('round_trip', frame = erplan:::to_python(d)))"
        yield row("six columns, R to Python and back", 10**6, (r(frame, crossing), None))
    for n in (100_000, 1_000_000) if "features" in (only or ["features"]) else ():
        values = np.where(rng.random((34, n)) < 0.1, np.nan, rng.standard_normal((34, n)))
        keys = {"id": np.arange(n) // 20, "day": rng.integers(1, 22, (n // 20, 20)).cumsum(1).ravel()}
        pl.DataFrame(keys | {f"v{j}": v for j, v in enumerate(values)}, nan_to_null=True).write_parquet("data.parquet")
        setup = "import polars; from erplan import longitudinal_features as f; v = polars.read_parquet('data.parquet')"
        _, peak, printed = measured(sys.executable, OTHERS / "features.py")
        yield row(
            "features",
            n,
            python(setup, "f(v, 'id', time='day', time_varying=v.columns[2:])"),
            (float(printed[-1]), peak),
        )
    for n, p in ((800, 10), (800, 200), (10_000, 10), (100_000, 32)) if "deeprab" in (only or ["deeprab"]) else ():
        x, y, arm, _ = shapes.draw(shapes.REPORTED["two thresholds"], rng, n, p=max(p, 32))
        np.savez("trial.npz", x=x if p >= 32 else x[:, [2, 24, *range(8, 16)]], y=y, arm=arm)
        setup = (
            "import erplan, numpy; x, y, w = numpy.load('trial.npz').values(); m = erplan.{}(); m.fit(x[:60], "
            "y[:60], w[:60], .5)"
        )
        timed = (
            python(setup.format(name), "m.fit(x, y, w, 0.5).predict(x)")
            for name in ("DeepRAB", "CausalForest")[: 1 + (n <= 10_000)]
        )
        yield row(f"DeepRAB against grf, {p} covariates", n, *timed)


def trials(rng, only):
    header = pl.read_csv(SHARED / "ist" / "ist.csv", n_rows=1).columns
    baseline = ["COUNTRY", *header[header.index("RDELAY") : header.index("STYPE") + 1]]
    outcome = {"event": "CASE WHEN OCCODE BETWEEN 1 AND 4 THEN OCCODE <= 2 END"}
    ist = {
        "treatment": "RXASP",
        "control": "N",
        "outcome": outcome,
        "missing_outcome": "exclude",
        "covariates": baseline,
    }
    actg = {
        "treatment": "arms",
        "control": 2,
        "outcome": "cd420",
        "where": "arms IN (1, 2)",
        "covariates": ["age", "wtkg", "cd40"],
    }
    (edema,) = tomllib.loads((HERE.parent / "tests" / "plans" / "pbcseq.toml").read_text())["analyses"].values()
    search = {"kind": "subgroups", "better": "lower", "randomized": True}
    runs = [
        ("check", "actg175", "pidnum", search | actg),
        ("run", "ist", False, search | ist | {"methods": "deeprab"}),
        ("run", "pbcseq", "id", edema),
    ]
    for command, name, subject, keys in runs:
        data = {"trial": {"path": str(SHARED / name / f"{name}.csv")}}
        Path("plan.toml").write_text(
            tomli_w.dumps({"study": {"id": name, "subject": subject}, "data": data, "analyses": {"a": keys}})
        )
        yield dict(
            zip(
                ("command", "seconds", "GB"),
                (f"erplan {command}, {name}", *typical(sys.executable, "-m", "erplan", command)),
            )
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["plans", "parts", "trials"])
    parser.add_argument("only", nargs="*", help="kinds of analysis; or readers, report, features, deeprab")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        path = os.pathsep.join([str(runtime.prefix() / "bin"), os.environ["PATH"]])
        os.environ.update(PATH=path, R_LIBS=scratch, RETICULATE_PYTHON=sys.executable)
        subprocess.run(["R", "CMD", "INSTALL", HERE.parent / "r_bridge"], check=True, capture_output=True)
        for table in (plans, parts, trials):
            if given.table == table.__name__ or (not given.table and (table is not trials or SHARED.is_dir())):
                show(pl.DataFrame(table(np.random.default_rng(), given.only), infer_schema_length=None))
