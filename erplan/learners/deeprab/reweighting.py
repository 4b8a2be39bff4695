"""Working responses and weights, by which a model for normal noise of one variance is fitted to other outcomes.

As in iteratively reweighted least squares, each comes from the fit before it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from erplan.learners.variance import relative_variances

_LEAST_WEIGHT = 0.12  # times that of an average patient, so that no working response is far out
_ADDED_VARIANCE = 0.25  # times the mean, which bounds the weights. With 1, the error was 1% higher.
_EXTREME_RISK = 0.002
_HUBER = 2.0  # SDs. Under normal noise this costs 1% in variance.
_HUBER_HOLDS_UP_TO = 1000  # patients


@dataclass(frozen=True)
class Working:
    """`centre` is the linear predictor about which the outcome was linearised."""

    centre: np.ndarray
    response: np.ndarray
    weights: np.ndarray


def as_it_is(y: np.ndarray) -> Working:
    return Working(np.zeros(len(y)), y, np.ones(len(y)))


def robust(y: np.ndarray, fitted: np.ndarray, prognosis: np.ndarray) -> Working:
    """For noise that is skewed, or varies with the prognosis: weights 1 / v, and Huber's (1964) pseudo-observations

        fitted + sqrt(v) psi(u) / mean(psi'(u)),    u = (y - fitted) / sqrt(v),    psi(u) = u, cut off at +-k SDs.

    Under skewed noise a fixed k would estimate something between the mean and the median. So in larger trials k grows
    as sqrt(n), and the estimate tends to the mean (Sun, Zhou and Fan 2020).
    """
    v = relative_variances(prognosis, y - fitted)
    u = (y - fitted) / np.sqrt(v)
    k = _HUBER * max(1, np.sqrt(len(y) / _HUBER_HOLDS_UP_TO))
    limit = k * np.sqrt(np.mean(u**2))
    psi = u.clip(-limit, limit)
    return Working(fitted, fitted + np.sqrt(v) * psi / np.mean(np.abs(u) <= limit), 1 / v)


def logistic(y: np.ndarray, eta: np.ndarray) -> Working:
    """For an outcome whose mean is m = expit(eta): weights m (1 - m), and the response eta + (y - m) / (m (1 - m)).

    This is quasi-likelihood (Wedderburn 1974), so y need not be 0 or 1.
    """
    m = expit(eta)
    weights = np.maximum(m * (1 - m), _LEAST_WEIGHT * m.mean() * (1 - m.mean()))
    return Working(eta, eta + (y - m) / weights, weights)


def linear_risk(y: np.ndarray, m: np.ndarray) -> Working:
    """For a linear model of a risk that is about m: weights 1 / (v + mean(v) / 4), with the variance v = m (1 - m).

    Unweighted, it would mistake the greater noise among patients at high risk for a change in their effect.
    """
    v = m * (1 - m)
    return Working(np.zeros(len(y)), y, 1 / (v + _ADDED_VARIANCE * v.mean()))


def log_odds(risk: np.ndarray) -> np.ndarray:
    return logit(risk.clip(_EXTREME_RISK, 1 - _EXTREME_RISK))


def damped(before: Working, eta: np.ndarray) -> np.ndarray:
    """The fitted log odds; or, where it is the shorter step, those of the risk that the same linear fit predicts.

    A Newton step from a small risk to a large one overshoots on the log odds, and the next would then diverge.
    """
    by_risk = log_odds(expit(before.centre) + before.weights * (eta - before.centre))
    return np.where(np.abs(by_risk - before.centre) < np.abs(eta - before.centre), by_risk, eta)
