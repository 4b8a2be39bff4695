"""The four scenarios of benchtm (Sun et al. 2024), at its strongest heterogeneity, from ../shared/data/SOURCES.md.

They only measure erplan, and must not guide changes to it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from drawn_trial import SHARED, DrawnTrial
from scipy.special import expit, ndtr

from erplan.data.outcome import Outcome

PATIENTS = 500
X = pl.col


@dataclass(frozen=True)
class Scenario:
    """The linear predictor is s prognosis + arm (b0 + b1 modifier). Each type of outcome has its (s, b0, b1)."""

    prognosis: pl.Expr
    modifier: pl.Expr
    continuous: tuple[float, float, float]
    binary: tuple[float, float, float]


SCENARIOS = {
    1: Scenario(
        0.5 * (X("X1") == "Y") + X("X11"),
        (20 * (X("X11") - 0.5)).map_batches(ndtr, pl.Float64),
        (2.30, -0.1081, 0.7651),
        (2.01, -0.1216, 2.716),
    ),
    2: Scenario(X("X14") - (X("X8") == "N"), X("X14"), (1.41, -0.5533, 2.206), (1.27, -1.374, 5.062)),
    3: Scenario(
        (X("X1") == "N") - 0.5 * X("X17"),
        (X("X14") > 0.25) & (X("X1") == "N"),
        (1.38, -0.1049, 0.7241),
        (1.24, -0.1461, 1.812),
    ),
    4: Scenario(
        X("X11") - X("X14"), (X("X14") > 0.3) | (X("X4") == "Y"), (2.90, -0.4463, 0.8142), (2.53, -0.993, 1.734)
    ),
}


@cache
def population():
    frame = pl.read_csv(SHARED / "benchtm" / "covariates.csv", infer_schema_length=None)
    text = frame.select(pl.col(pl.String))
    frame = frame.cast({column.name: pl.Enum(column.unique().sort()) for column in text})
    return frame.with_columns(pl.selectors.numeric().cast(pl.Float64))


def parts(number, patients):
    """Each patient's prognosis and modifier."""
    scenario = SCENARIOS[number]
    return patients.select(a=scenario.prognosis, b=scenario.modifier).cast(pl.Float64).to_numpy().T


def draw(number, outcome_type, rng, strength=1.0):
    """`strength` multiplies b1."""
    s, b0, b1 = getattr(SCENARIOS[number], outcome_type)
    patients = population()[rng.permutation(len(population()))[: PATIENTS + 2000]]
    prognosis, modifier = parts(number, patients)
    control = s * prognosis
    treated = control + b0 + strength * b1 * modifier
    if outcome_type == "binary":
        control, treated = expit(control), expit(treated)
    arm = rng.permutation(PATIENTS) % 2
    mean = np.where(arm, treated[:PATIENTS], control[:PATIENTS])
    y = 1.0 * (rng.random(PATIENTS) < mean) if outcome_type == "binary" else mean + rng.standard_normal(PATIENTS)
    modifiers = frozenset(SCENARIOS[number].modifier.meta.root_names())
    effect = (treated - control)[PATIENTS:]
    return DrawnTrial(patients[:PATIENTS], Outcome(outcome_type, y), arm, patients[PATIENTS:], effect, modifiers)
