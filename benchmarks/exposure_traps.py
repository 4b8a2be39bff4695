"""How often exposure-response falls into its traps, and how often the check against randomised doses cries wolf."""

from pathlib import Path

import numpy as np
import polars as pl
from exposure_designs import DESIGNS, HORIZON, oncology
from harness import arguments, show, simulate

import erplan
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.analyse import analyse
from erplan.kinds.exposure_response.findings import findings
from erplan.kinds.exposure_response.wording import Shown
from erplan.report.view import View

SOUND = [
    "Emax, interacting, 300 continuous",
    "bell, nonlinear, 300 binary",
    "threshold, a step, 500 binary",
    "60 patients, Emax, continuous",
    "no placebo, log-linear, 400 binary",
    "censoring, Emax, 500",
]
# What a confounder w does to log exposure, and to the outcome. The exposure does nothing.
CONFOUNDING = {
    "linear": lambda w: (-0.5 * w, 2 * w),
    "convex": lambda w: (-0.5 * w, 1.2 * np.exp(0.7 * w)),
    "U-shaped": lambda w: (0.35 * w**2, 1.2 * w**2),
}


def analysed(plan, frame, seed):
    """As a run would, without drawing the report."""
    checked = erplan.check(plan, data={"trial": frame})
    options = checked.plan.analyses["a"]
    prepared = checked.prepared["a"]
    return Shown(View("a", options, prepared.description, analyse(options, prepared, seed).table("a"), Path()))


def averaged_to_the_event(seed, half_life, landmark):
    """400 patients on two randomised doses that do nothing. The drug accumulates, so early events have low averages."""
    rng = seed.rng()
    frame, prognosis = oncology([200, 400], -0.6)(rng, 400)
    time = rng.exponential(HORIZON * np.exp(-prognosis))
    end = rng.uniform(300, 700, 400)
    rate_times_time = np.log(2) / half_life * np.minimum(time, end)
    average = frame["exposure"] * (1 + np.expm1(-rate_times_time) / rate_times_time)
    frame = frame.with_columns(exposure=average, y=np.minimum(time, end), event=(time <= end).astype(int))
    plan = DESIGNS["censoring, flat, 500"].plan(frame, methods="adjusted")
    plan["analyses"]["a"]["landmark"] = landmark
    shown = analysed(plan, frame, seed)
    return [
        {
            "curve is not flat": float(shown.view.one(terms.FLAT)["p_value"] < 0.05),
            "doses contradict it": float(shown.is_contradicted),
            "effect claimed": float("there was evidence" in findings(shown)[0]),
        }
    ]


def sound_trial(seed, design):
    frame = DESIGNS[design].draw(seed.rng())
    shown = analysed(DESIGNS[design].plan(frame, methods="linear"), frame, seed)
    return [{"dose_check rejects": float(shown.is_contradicted)}]


def missing_confounder(seed, confounding):
    """500 patients. The confounder is missing for about a quarter, and more often where the exposure is high."""
    rng = seed.rng()
    w = rng.standard_normal(500)
    on_exposure, on_outcome = CONFOUNDING[confounding](w)
    exposure = 20 * np.exp(on_exposure + 0.2 * rng.standard_normal(500))
    is_missing = rng.random(500) < np.where(exposure > np.median(exposure), 0.35, 0.15)
    whole = pl.DataFrame({"w": w, "dose": 1, "exposure": exposure, "y": on_outcome + rng.standard_normal(500)})
    frames = {"complete": whole, "imputed": whole.with_columns(whole["w"].set(pl.Series(is_missing), None))}
    rows = []
    for name, frame in frames.items():
        plan = DESIGNS["one dose, Emax, 300 continuous"].plan(frame, methods="adjusted", missing_covariates="impute")
        view = analysed(plan, frame, seed).view
        contrast = view.one(terms.CONTRAST)
        covered = float(contrast["lower"] < 0 < contrast["upper"])
        rejected = float(view.one(terms.FLAT)["p_value"] < 0.05)
        rows.append({"data": name, "bias": contrast["estimate"], "covered": covered, "flat rejected": rejected})
    return rows


if __name__ == "__main__":
    given = arguments(__doc__, 400, ["averaged", "sound", "imputation"])
    if given.part == "averaged":
        cells = [{"half_life": days, "landmark": landmark} for days in (7, 21, 42) for landmark in (0, 42)]
        rows = simulate(averaged_to_the_event, cells, given)
        show(rows.group_by("half_life", "landmark", maintain_order=True).mean())
    elif given.part == "sound":
        rows = simulate(sound_trial, [{"design": name} for name in SOUND], given)
        show(rows.group_by("design", maintain_order=True).mean())
    else:
        rows = simulate(missing_confounder, [{"confounding": name} for name in CONFOUNDING], given)
        by_data = rows.group_by("confounding", "data", maintain_order=True)
        show(by_data.agg(pl.all().mean(), se_of_bias=pl.col("bias").std() / pl.len().sqrt()))
