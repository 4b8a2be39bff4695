"""Confounded dose-ranging trials with a known curve: a fifth on placebo, three doses, and six covariates."""

import numpy as np
from scipy.special import expit

from erplan.kinds.exposure_response.exposure_curve import Exposed

CURVES = {
    "emax": lambda e: 2.0 * e / (0.8 + e),
    "bell": lambda e: 1.6 * np.exp(-(((e - 1.5) / 1.0) ** 2)),
    "flat": lambda e: 0 * e,
}
# What the confounders do to log exposure, and to the outcome.
CONFOUNDING = {
    "nonlinear": lambda x: (
        0.35 * x[:, 0] + 0.2 * x[:, 1] ** 2 - 0.2,
        np.sin(1.3 * x[:, 0]) + 0.4 * x[:, 1] ** 2 + 0.4 * x[:, 5],
    ),
    "interacting": lambda x: (
        0.3 * x[:, 0] + 0.25 * x[:, 0] * x[:, 1] + 0.3 * (x[:, 2] > 0.5),
        0.6 * x[:, 0] + 0.6 * x[:, 0] * x[:, 1] + 0.8 * (x[:, 2] > 0.5) + 0.5 * x[:, 5] * x[:, 3],
    ),
}


def _patients(rng, n, confounding):
    x = np.c_[0.5 * rng.standard_normal((n, 1)) + 0.87 * rng.standard_normal((n, 5)), rng.integers(0, 2, n)]
    clearance, prognosis = CONFOUNDING[confounding](x)
    dose = rng.choice([0, 0.5, 1, 2], n, p=[0.2, 0.8 / 3, 0.8 / 3, 0.8 / 3])
    return x, dose * np.exp(clearance + 0.3 * rng.standard_normal(n)), prognosis - 1.2


def draw(rng, n, curve, confounding, outcome):
    """The trial, exposures across the central 90% of the dosed patients', and the population's true curve there."""
    x, exposure, prognosis = _patients(rng, n, confounding)
    linear, binary = prognosis + CURVES[curve](exposure), outcome == "binary"
    y = (rng.random(n) < expit(linear)).astype(float) if binary else linear + 1.5 * rng.standard_normal(n)
    _, exposures, population = _patients(np.random.default_rng(0), 50_000, confounding)
    at = np.quantile(exposures[exposures > 0], np.linspace(0.05, 0.95, 19))
    truth = population + CURVES[curve](at)[:, None]
    return Exposed(exposure, x, np.arange(6), y, binary, np.arange(n)), at, (expit(truth) if binary else truth).mean(1)
