"""How well `adverse_events` predicts a real trial, and how often its findings claim what is not so.

`pbcseq` runs tests/plans/pbcseq.toml with the seeds 1 to `--replicates`.
`claims` simulates trials of 150 patients with ten covariates, of which at most albumin matters.
"""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, show, simulate
from scipy.special import expit

import erplan
from erplan.kinds.adverse_events import reading, terms
from erplan.kinds.adverse_events.analyse import analyse
from erplan.report.view import View
from erplan.seeds import Seed

ROOT = Path(__file__).resolve().parent.parent
# The chance of a step up or down at a visit, and the log odds ratio of a step up for each SD of albumin.
CELLS = [
    {"scenario": "nothing matters", "step": 0.12, "slope": 0.0},
    {"scenario": "nothing matters, rare changes", "step": 0.008, "slope": 0.0},
    {"scenario": "weak driver", "step": 0.12, "slope": -0.5},
    {"scenario": "strong driver", "step": 0.12, "slope": -1.0},
]


def analysed(plan, data=None):
    """The view that the report would read, without the time that drawing takes."""
    checked = erplan.check(plan, data=data)
    ((name, prepared),) = checked.prepared.items()
    options = checked.plan.analyses[name]
    results = analyse(options, prepared, Seed(checked.plan.study.seed) / name)
    return View(name, options, prepared.description, results.table(name), Path())


def pbcseq(_, study_seed):
    plan = tomllib.loads((ROOT / "tests" / "plans" / "pbcseq.toml").read_text("utf-8"))
    plan["study"]["seed"] = study_seed
    plan["data"]["visits"]["path"] = str(ROOT.parent / "shared" / "data" / "pbcseq" / "pbcseq.csv")
    view = analysed(plan)
    losses = {name: view.one(terms.OVERALL.log_loss, method=name)["estimate"] for name in ("selected", "markov")}
    drivers = [f"{name} {view.one(terms.DIRECTION, variable=name).group}" for name in reading.drivers(view)]
    gain = 100 * view.one(terms.OVERALL.gain, method="selected")["share"]
    yield losses | {"gain, %": gain, "drivers": ", ".join(drivers)}


def visits(rng, step, slope, patients=150, count=8):
    fixed = {f"b{j}": rng.standard_normal(patients) for j in range(5)}
    level = rng.standard_normal((5, patients))
    grade = rng.integers(0, 3, patients)
    frames = []
    for visit in range(count):
        varying = 0.8 * level + 0.6 * rng.standard_normal(level.shape)
        measured = dict(zip(["albumin", "v1", "v2", "v3", "v4"], varying))
        frames.append(pl.DataFrame({"id": np.arange(patients), "day": 14 * visit, "grade": grade} | fixed | measured))
        log_odds = np.log(step / (1 - step))
        draw = rng.random(patients)
        up = draw < expit(log_odds + slope * varying[0])
        down = 1 - draw < expit(log_odds - slope * varying[0])
        grade = (grade + up - down).clip(0, 2)
    return pl.concat(frames)


def claims(seed, scenario, step, slope):
    trial = visits(seed.rng(), step, slope)
    keys = {"kind": "adverse_events", "time": "day", "grade": "grade", "engineerings": "actual"}
    keys |= {"covariates": trial.columns[3:8], "time_varying": trial.columns[8:]}
    plan = {"study": {"id": "claims", "subject": "id", "seed": seed.integer}, "analyses": {"a": keys}}
    try:
        view = analysed(plan, {"trial": trial})
    except erplan.Refusal:  # too few changes
        return
    named = reading.drivers(view)
    direction = view.one(terms.DIRECTION, variable="albumin").group
    yield {
        "claims a gain": reading.beats_markov(view),
        "names albumin, lower": "albumin" in named and direction == terms.LOWER,
        "names albumin, otherwise": "albumin" in named and direction != terms.LOWER,
        "names another": bool(set(named) - {"albumin"}),
    }


if __name__ == "__main__":
    given = arguments(__doc__, 5, ["pbcseq", "claims"])
    if given.part == "pbcseq":
        seeds = [{"study_seed": seed} for seed in range(1, given.replicates + 1)]
        given.replicates = 1
        show(simulate(pbcseq, seeds, given))
    else:
        found = simulate(claims, CELLS, given).drop("step", "slope")
        show(found.group_by("scenario", maintain_order=True).agg(pl.len().alias("trials"), pl.col(pl.Boolean).mean()))
