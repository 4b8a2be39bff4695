"""The second panel: 32 mixed covariates, and effects of many shapes.

DEVELOPMENT shapes may guide changes to DeepRAB. REPORTED shapes must not: they only measure it.
"""

import numpy as np
from scipy.special import expit, ndtr


def covariates(rng, n, p=32):
    """Correlated columns, by position modulo 4: normal, log-normal, uniform, then binary or ordinal."""
    z = rng.standard_normal((n, p))
    for j in range(1, p):
        z[:, j] = 0.35 * z[:, j - 1] + 0.937 * z[:, j]
    x = z.copy()
    x[:, 1::4] = np.exp(0.8 * z[:, 1::4])
    x[:, 2::4] = ndtr(z[:, 2::4])
    x[:, 3::8] = z[:, 3::8] > 0.3
    x[:, 7::8] = np.digitize(z[:, 7::8], [-0.8, 0, 0.9])
    return x


def _steps(x):
    return (x[:, 8] > 0.3) + 0.8 * x[:, 11] + 0.5 * x[:, 12]


def _smooth(x):
    return np.sin(1.5 * x[:, 16]) + np.log(x[:, 17]) * 0.6 + 1.5 * x[:, 18] * x[:, 19] + 0.3 * x[:, 20] ** 2


def _dense(x):
    return 0.25 * x[:, 8::4].sum(1) + 0.6 * x[:, 10::4].sum(1) - 0.3 * x[:, 11::8].sum(1)


def _shared(x):
    return 0.8 * x[:, 0] + 1.5 * x[:, 2] + 0.5 * x[:, 3] + 0.4 * np.abs(x[:, 4])


def _friedman(x):
    return 2 * np.sin(np.pi * x[:, 14] * x[:, 18]) + 4 * (x[:, 22] - 0.5) ** 2 + 2 * x[:, 26] + x[:, 30]


# name: (effect, prognosis, share of the effect that falls on the treated arm and not, reversed, on control)
DEVELOPMENT = {
    "threshold": (lambda x: x[:, 0] > 0.4, _steps, 1),
    "box": (lambda x: (x[:, 0] > -0.3) & (x[:, 6] < 0.6), _smooth, 0.5),
    "bump": (lambda x: np.exp(-((x[:, 4] - 0.4) ** 2)), _dense, 1),
    "skewed": (lambda x: np.minimum(x[:, 1], 6), _smooth, 0.5),
    "many weak": (lambda x: x[:, 0:20:4].sum(1) + 3.4 * x[:, 2:22:4].sum(1), _steps, 0.5),
    "also prognostic": (lambda x: x[:, 0] + 2 * x[:, 3], _shared, 1),
    "product": (lambda x: x[:, 0] * x[:, 12], _dense, 0.5),
    "ridge": (lambda x: np.tanh(x[:, 0] - x[:, 4] + 2 * x[:, 6] - 1), _friedman, 1),
    "ring": (lambda x: x[:, 0] ** 2 + x[:, 4] ** 2 < 1.4, _steps, 0.5),
    "marker by group": (lambda x: x[:, 3] * x[:, 4] + x[:, 2], _shared, 0.5),
}
REPORTED = {
    "rare threshold": (lambda x: x[:, 5] > 2, _friedman, 0.5),
    "two thresholds": (lambda x: (x[:, 2] > 0.55) + 0.8 * (x[:, 24] < -0.2), _dense, 1),
    "three-way box": (lambda x: (x[:, 4] > -0.6) & (x[:, 10] < 0.75) & (x[:, 13] > 0.6), _steps, 1),
    "either marker": (lambda x: (x[:, 3] == 1) | (x[:, 28] > 0.8), _smooth, 0.5),
    "window": (lambda x: np.abs(x[:, 6] - 0.45) < 0.22, _shared, 0.5),
    "bump in two": (lambda x: np.exp(-(x[:, 0] ** 2) / 2 - 6 * (x[:, 10] - 0.6) ** 2), _friedman, 1),
    "saturating skewed": (lambda x: x[:, 9] ** 2 / (1.5 + x[:, 9] ** 2), _dense, 0.5),
    "ratio of skewed": (lambda x: expit(2 * np.log(x[:, 1] / x[:, 21])), _steps, 1),
    "many weak steps": (lambda x: (x[:, 0:32:4] > 0).sum(1) + x[:, 3::8].sum(1), _smooth, 1),
    "many weak, graded": (lambda x: x[:, 0::4] @ (0.8 ** np.arange(8) * (-1) ** np.arange(8)), _friedman, 0.5),
    "follows prognosis": (_shared, _shared, 1),
    "prognostic threshold": (lambda x: (x[:, 8] > 0.3) * (1 + x[:, 11]), _steps, 0.5),
    "ordinal and hinge": (lambda x: 0.5 * x[:, 7] + np.maximum(x[:, 16], 0), _smooth, 0.5),
    "wave": (lambda x: np.sin(2.5 * x[:, 12]) + 0.5 * x[:, 3], _dense, 1),
}


def draw(shape, rng, n, strength=0.6, p=32):
    """X, y, arm and the true effect, which has mean zero and standard deviation `strength`; the noise has 1."""
    modifier, prognosis, share = shape
    reference = modifier(covariates(np.random.default_rng(0), 20_000)).astype(float)
    x, arm = covariates(rng, n, p), rng.integers(0, 2, n)
    effect = strength * (modifier(x) - reference.mean()) / reference.std()
    return x, prognosis(x) + (arm - 1 + share) * effect + rng.standard_normal(n), arm, effect
