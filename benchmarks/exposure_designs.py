"""Confounded dose-ranging trials whose curve is known.

`DEVELOPED` are the designs on which the adjusted curve was developed. `FRESH` are trials in oncology, with other
covariates, exposures and curves, which were first run once the method was final.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

HORIZON = 180
_POPULATION = 200_000


@dataclass(frozen=True)
class TrialDesign:
    """`patients` gives covariates, a dose, an exposure, and a prognosis on the scale of the link."""

    patients: Callable
    n: int
    curve: Callable
    outcome: str  # continuous, binary or censored

    def draw(self, rng):
        frame, prognosis = self.patients(rng, self.n)
        linear = prognosis + self.curve(frame["exposure"].to_numpy())
        if self.outcome == "continuous":
            return frame.with_columns(y=linear + 1.5 * rng.standard_normal(self.n))
        if self.outcome == "binary":
            return frame.with_columns(y=(rng.random(self.n) < expit(linear)).astype(int))
        # Weibull times. The sicker patients also drop out sooner, and about a third are censored before the horizon.
        time = HORIZON * (rng.exponential(size=self.n) / np.exp(linear)) ** (1 / 1.3)
        dropout = rng.exponential(2 * HORIZON * np.exp(-0.4 * (prognosis - prognosis.mean())))
        return frame.with_columns(y=np.minimum(time, dropout), event=(time <= dropout).astype(int))

    def plan(self, frame, **keys):
        covariates = [name for name in frame.columns if name not in ("dose", "exposure", "y", "event")]
        analysis = {"kind": "exposure_response", "exposure": "exposure", "dose": "dose", "outcome": "y"} | keys
        if self.outcome == "censored":
            analysis |= {"outcome": {"time": "y", "event": "event = 1"}, "landmark": 0, "horizon": HORIZON}
        edges = ["dose -> exposure -> y", f"{', '.join(covariates)} -> exposure, y"]
        return {"study": {"id": "benchmark", "subject": False}, "dag": {"edges": edges}, "analyses": {"a": analysis}}


@cache
def true_curve(design):
    """Exposures across the central 90% of the dosed patients', and the population's mean response at each."""
    frame, prognosis = design.patients(np.random.default_rng(0), _POPULATION)
    at = np.quantile(frame.filter(pl.col("dose") > 0)["exposure"], np.linspace(0.05, 0.95, 19))
    response = {"continuous": lambda x: x, "binary": expit, "censored": lambda x: 1 - np.exp(-np.exp(x))}[
        design.outcome
    ]
    return at, np.array([response(prognosis + effect).mean() for effect in design.curve(at)])


def flat(e):
    return 0 * e


def _six_covariates(confounding):
    """A fifth on placebo, and three doses."""

    def patients(rng, n):
        x = np.c_[0.5 * rng.standard_normal((n, 1)) + 0.87 * rng.standard_normal((n, 5)), rng.integers(0, 2, n)]
        clearance, prognosis = confounding(x)
        dose = rng.choice([0, 0.5, 1, 2], n, p=[0.2, 0.8 / 3, 0.8 / 3, 0.8 / 3])
        exposure = dose * np.exp(clearance + 0.3 * rng.standard_normal(n))
        return pl.DataFrame(x, [f"x{j}" for j in range(6)]).with_columns(dose=dose, exposure=exposure), prognosis - 1.2

    return patients


def _nonlinear(x):
    """What the confounders do to log exposure, and to the outcome."""
    return 0.35 * x[:, 0] + 0.2 * x[:, 1] ** 2 - 0.2, np.sin(1.3 * x[:, 0]) + 0.4 * x[:, 1] ** 2 + 0.4 * x[:, 5]


def _interacting(x):
    return (
        0.3 * x[:, 0] + 0.25 * x[:, 0] * x[:, 1] + 0.3 * (x[:, 2] > 0.5),
        0.6 * x[:, 0] + 0.6 * x[:, 0] * x[:, 1] + 0.8 * (x[:, 2] > 0.5) + 0.5 * x[:, 5] * x[:, 3],
    )


_CURVES = {"Emax": lambda e: 2.0 * e / (0.8 + e), "bell": lambda e: 1.6 * np.exp(-((e - 1.5) ** 2)), "flat": flat}
_CONFOUNDING = {"nonlinear": _six_covariates(_nonlinear), "interacting": _six_covariates(_interacting)}
DEVELOPED = {
    f"{curve}, {confounding}, {n} {outcome}": TrialDesign(_CONFOUNDING[confounding], n, _CURVES[curve], outcome)
    for curve, outcome, n, confounding in itertools.product(
        _CURVES, ("binary", "continuous"), (300, 2000), _CONFOUNDING
    )
}


def oncology(doses, level):
    """Equal arms. A large tumour and low albumin clear the drug faster, and are bad for the patient."""

    def patients(rng, n):
        illness = rng.standard_normal(n)
        tumour = np.exp(4 + 0.45 * illness + 0.45 * rng.standard_normal(n))
        albumin = 39 - 2.5 * illness + 3 * rng.standard_normal(n)
        ecog = np.digitize(illness + rng.logistic(size=n), [-0.4, 2.2])
        weight = np.exp(np.log(74) + 0.2 * rng.standard_normal(n))
        log_tumour = np.log(tumour) - 4
        low_albumin = np.maximum(38 - albumin, 0)
        clearance = 0.3 * log_tumour + 0.05 * low_albumin + 0.75 * np.log(weight / 74)
        dose = rng.permutation(np.resize(doses, n))
        exposure = dose / 10 * np.exp(-clearance + 0.35 * rng.standard_normal(n))
        prognosis = level + 0.6 * log_tumour + 0.12 * low_albumin + np.array([0, 0.3, 0.8])[ecog]
        covariates = {"tumour": tumour, "albumin": albumin, "ecog": np.array(["A", "B", "C"])[ecog], "weight": weight}
        return pl.DataFrame(covariates | {"dose": dose, "exposure": exposure}), prognosis

    return patients


def saturating(height):
    return lambda e: height * e / (12 + e)


_USUAL = oncology([0, 100, 200, 400], -1.8)
_RARE = oncology([0, 100, 200, 400], -4.6)
_SMALL = oncology([0, 100, 300], -1.0)
_NO_PLACEBO = oncology([200, 400], -1.2)
_ONE_DOSE = oncology([200], -1.5)
_CENSORED = oncology([0, 100, 200, 400], -0.8)
FRESH = {
    "threshold, then a rise, 500 binary": TrialDesign(_USUAL, 500, lambda e: 0.07 * np.maximum(e - 20, 0), "binary"),
    "threshold, Hill 6, 400 continuous": TrialDesign(
        _USUAL, 400, lambda e: 2 / (1 + (15 / (e + 1e-9)) ** 6), "continuous"
    ),
    "threshold, a step, 500 binary": TrialDesign(_USUAL, 500, lambda e: 1.4 * (e > 22), "binary"),
    "threshold, a step, 1000 continuous": TrialDesign(_USUAL, 1000, lambda e: 1.2 * (e > 12), "continuous"),
    "rare events, rising, 1000": TrialDesign(_RARE, 1000, lambda e: 0.035 * np.minimum(e, 60), "binary"),
    "rare events, flat, 1500": TrialDesign(_RARE, 1500, flat, "binary"),
    "60 patients, Emax, continuous": TrialDesign(_SMALL, 60, saturating(3), "continuous"),
    "60 patients, Emax, binary": TrialDesign(_SMALL, 60, saturating(1.5), "binary"),
    "60 patients, flat, continuous": TrialDesign(_SMALL, 60, flat, "continuous"),
    "60 patients, flat, binary": TrialDesign(_SMALL, 60, flat, "binary"),
    "no placebo, log-linear, 400 binary": TrialDesign(_NO_PLACEBO, 400, lambda e: 0.8 * np.log(e / 25), "binary"),
    "no placebo, flat, 400 binary": TrialDesign(_NO_PLACEBO, 400, flat, "binary"),
    "one dose, Emax, 300 continuous": TrialDesign(_ONE_DOSE, 300, saturating(4), "continuous"),
    "one dose, flat, 300 binary": TrialDesign(_ONE_DOSE, 300, flat, "binary"),
    "censoring, Emax, 500": TrialDesign(_CENSORED, 500, saturating(-1.2), "censored"),
    "censoring, flat, 500": TrialDesign(_CENSORED, 500, flat, "censored"),
}
DESIGNS = DEVELOPED | FRESH
