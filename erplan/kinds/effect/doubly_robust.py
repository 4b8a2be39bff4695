"""Each arm's mean by augmented inverse-probability weighting (Robins, Rotnitzky and Zhao 1994)."""

import numpy as np
from scipy.special import expit

from erplan.inference.joint import Estimates
from erplan.inference.scores import arm_scores
from erplan.kinds.effect.model import Comparison
from erplan.models.design import Column, Design
from erplan.models.logistic import logistic

# A tenth of one patient's information. It lets a level that an arm lacks, or one without events, take the arm's mean.
_RIDGE = 0.1
_MOST_LEVERAGE = 0.9  # so that a patient who is alone in a category inflates a residual at most tenfold


def doubly_robust_means(data: Comparison, y: np.ndarray, is_risk: bool) -> Estimates[str]:
    """The mean over all patients of m_a(x) + [A = a] (y - m_a(x)) / p_a(x), where m_a is a regression in arm a.

    It is right if either m_a or the chance p_a is. The covariance is that of these scores, with each residual as it
    would be had its patient been left out: divided by 1 - h, for the leverage h.
    """
    n = len(y)
    sizes = np.bincount(data.arm, minlength=len(data.arms))
    chances = np.tile(sizes / n, (n, 1)) if data.chances is None else data.chances
    x = data.covariates.x[:, np.ptp(data.covariates.x, axis=0) > 0]
    x = np.column_stack([np.ones(n), (x - x.mean(axis=0)) / x.std(axis=0)])

    expected = np.full((n, len(sizes)), np.nan)
    left_out = np.empty(n)
    for arm in np.flatnonzero(sizes):
        rows = data.arm == arm
        expected[:, arm], leverage = _regression(x, y, rows, is_risk)
        residuals = y[rows] - expected[rows, arm]
        left_out[rows] = expected[rows, arm] + residuals / (1 - np.minimum(leverage, _MOST_LEVERAGE))
    with np.errstate(divide="ignore", invalid="ignore"):  # an empty arm stays NaN
        means = arm_scores(y, data.arm, expected, chances).mean(axis=0)
        scores = arm_scores(left_out, data.arm, expected, chances)
    scores[:, sizes < 2] = np.nan  # one patient shows no variance
    centred = (scores - scores.mean(axis=0)) * (np.ptp(scores, axis=0) > 0)
    return Estimates(data.arms, means, centred.T @ centred / (n * max(n - 1, 1)))


def _regression(x: np.ndarray, y: np.ndarray, rows: np.ndarray, is_risk: bool) -> tuple[np.ndarray, np.ndarray]:
    """A linear or logistic regression on these rows: its prediction for every patient, and these rows' leverages."""
    own = x[rows]
    ridge = np.append(0, np.full(x.shape[1] - 1, _RIDGE))
    if np.ptp(y[rows]) == 0:
        return np.full(len(y), y[rows][0]), np.zeros(len(own))
    if is_risk:
        design = Design(own, tuple(Column(str(j)) for j in range(x.shape[1])))
        predicted = expit(x @ logistic(design, y[rows], ridge=ridge).coefficients.values)
        weights = predicted[rows] * (1 - predicted[rows])
    else:
        predicted = x @ np.linalg.solve(own.T @ own + np.diag(ridge), y[rows] @ own)
        weights = np.ones(len(own))
    bread = np.linalg.inv((own.T * weights) @ own + np.diag(ridge))
    return predicted, weights * np.sum((own @ bread) * own, axis=1)
