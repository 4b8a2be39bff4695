"""A trial like that of the adverse-event paper: persistent grades of edema, driven by albumin, age and recent dose.

The sizes are the paper's (Amato et al. 2024): 612 patients on 500 mg, with 20 fixed and 34 time-varying covariates.
The other constants are invented. With them about six visits in seven keep their grade, and grades 3 and 4 are rare.
"""

from typing import Literal

import numpy as np
import polars as pl

from erplan.simulate.size import Patients

_FIXED, _VARYING = 20, 34
_FEWEST_VISITS, _MOST_VISITS = 3, 14
_STARTING_DOSE, _DOSE_STEP, _LEAST_DOSE = 500.0, 100, 200
_DAYS_INTERRUPTED = 5
_SHARE_MISSING = 0.08
_SHARE_EXTERNAL = 0.2
# From each grade, the log odds of a step up and of a step down.
_UP = np.array([-2.3, -2.4, -3.0, -4.5, -np.inf])
_DOWN = np.array([-np.inf, -2.2, -1.9, -1.0, -0.5])


def adverse_event_trial(
    rng: np.random.Generator, n: Patients = 612, table: Literal["visits", "dosing"] = "visits", drivers: bool = True
) -> pl.DataFrame:
    """`visits` has id, cohort, day, grade (0 to 4), age and `b2` to `b20`, and albumin and `v2` to `v34`.

    `dosing` has id, start, end and dose: grade 2 brings a reduction, and grade 3 an interruption first. Without
    `drivers`, grades are a Markov chain that nothing else affects.
    """
    patient = np.arange(1, n + 1)
    age = rng.normal(68, 10, n).round()
    noise = rng.standard_normal((n, _FIXED - 1))
    noise[:, ::3] = noise[:, ::3] > 0.3  # every third is binary
    # Each time-varying covariate is a standardised AR(1) series about the patient's own level. The first is albumin.
    level = rng.standard_normal((n, _VARYING))
    state = level + 0.6 * rng.standard_normal(level.shape)
    visit_count = rng.integers(_FEWEST_VISITS, _MOST_VISITS + 1, n)
    cohort = np.where(rng.random(n) < _SHARE_EXTERNAL, "external", "main")
    fixed = {"id": patient, "cohort": cohort, "age": age} | _numbered("b", noise.round(3))

    day = np.ones(n, int)
    grade = np.zeros(n, int)
    dose = np.full(n, _STARTING_DOSE)
    visits = []
    doses = []
    for visit in range(_MOST_VISITS):
        attends = visit < visit_count
        columns = fixed | {"day": day, "grade": grade} | _measured(state, rng)
        visits.append(pl.DataFrame(columns, nan_to_null=True).filter(attends))

        gap = rng.choice([7, 14, 21], n, p=[0.25, 0.25, 0.5])
        pause = np.where(grade >= 3, _DAYS_INTERRUPTED, 0)
        dose = np.where(grade >= 2, np.maximum(dose - _DOSE_STEP, _LEAST_DOSE), dose)
        interval = {"id": patient, "start": day + pause, "end": day + gap - 1, "dose": dose}
        doses.append(pl.DataFrame(interval).filter(attends))

        push = np.zeros(n)  # adds to the log odds of a step up, and takes from those of a step down
        if drivers:
            mean_dose = dose * (1 - pause / gap)
            push = -0.8 * state[:, 0] + 0.06 * (age - 68) + 0.003 * (mean_dose - 450)
        draw = rng.logistic(size=n)
        steps_up = draw < _UP[grade] + push
        steps_down = -draw < _DOWN[grade] - push
        grade = grade + steps_up - steps_down

        state = level + 0.75 * (state - level) + 0.4 * rng.standard_normal(state.shape)
        level[:, 0] -= 0.04 * dose / _STARTING_DOSE  # albumin falls on treatment
        day = day + gap
    if table == "dosing":
        return pl.concat(doses).sort("id", "start")
    return pl.concat(visits).sort("id", "day")


def _measured(state: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Albumin is in g/L."""
    measured = np.where(rng.random(state.shape) < _SHARE_MISSING, np.nan, state).round(3)
    return {"albumin": (38 + 4 * measured[:, 0]).round(1)} | _numbered("v", measured[:, 1:])


def _numbered(prefix: str, matrix: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{prefix}{j}": column for j, column in enumerate(matrix.T, start=2)}
