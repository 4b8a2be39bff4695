"""A trial like that of the adverse-event paper: persistent grades of edema, driven by albumin, age and recent dose."""

from typing import Literal

import numpy as np
import polars as pl

from erplan.simulate.size import Patients

_MOST_VISITS = 14
_BASELINE, _VARYING = 20, 34
# From each grade, the log odds of a step up and of a step down.
_UP, _DOWN = np.array([-2.3, -2.4, -3.0, -4.5, -np.inf]), np.array([-np.inf, -2.2, -1.9, -1.0, -0.5])


def adverse_event_trial(
    rng: np.random.Generator, n: Patients = 612, table: Literal["visits", "dosing"] = "visits", drivers: bool = True
) -> pl.DataFrame:
    """`visits` has id, cohort, day, grade (0 to 4), age and `b2` to `b20`, and albumin and `v2` to `v34`.

    `dosing` has id, start, end and dose: grade 2 brings a reduction, and grade 3 an interruption first. Without
    `drivers`, grades are a Markov chain that nothing else affects.
    """
    age, baseline = rng.normal(68, 10, n).round(), rng.standard_normal((n, _BASELINE - 1))
    baseline[:, ::3] = baseline[:, ::3] > 0.3
    level = rng.standard_normal((n, _VARYING))
    state = level + 0.6 * rng.standard_normal(level.shape)
    last, cohort = rng.integers(3, _MOST_VISITS + 1, n), np.where(rng.random(n) < 0.2, "external", "main")
    day, grade, dose = np.ones(n, int), np.zeros(n, int), np.full(n, 500.0)
    fixed = {"id": np.arange(1, n + 1), "cohort": cohort, "age": age} | {
        f"b{j}": v for j, v in enumerate(baseline.T.round(3), 2)
    }
    visits, doses = [], []
    for visit in range(_MOST_VISITS):
        measured = np.where(rng.random(state.shape) < 0.08, np.nan, state).round(3)
        labs = {"albumin": (38 + 4 * measured[:, 0]).round(1)} | {f"v{j}": v for j, v in enumerate(measured.T[1:], 2)}
        visits.append(pl.DataFrame(fixed | {"day": day, "grade": grade} | labs, nan_to_null=True).filter(visit < last))
        gap, pause = rng.choice([7, 14, 21], n, p=[0.25, 0.25, 0.5]), np.where(grade >= 3, 5, 0)
        dose = np.where(grade >= 2, np.maximum(dose - 100, 200), dose)
        doses.append(
            pl.DataFrame({"id": fixed["id"], "start": day + pause, "end": day + gap - 1, "dose": dose}).filter(
                visit < last
            )
        )
        push = drivers * (-0.8 * state[:, 0] + 0.06 * (age - 68) + 0.003 * (dose * (1 - pause / gap) - 450))
        draw = rng.logistic(size=n)
        grade = grade + (draw < _UP[grade] + push) - (-draw < _DOWN[grade] - push)
        state = level + 0.75 * (state - level) + 0.4 * rng.standard_normal(state.shape)
        level[:, 0] -= 0.04 * dose / 500
        day = day + gap
    return pl.concat(visits).sort("id", "day") if table == "visits" else pl.concat(doses).sort("id", "start")
