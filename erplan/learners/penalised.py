"""Penalised regression with an identity or a logit link.

Each block of columns has a ridge penalty chosen from the data, by Fellner-Schall updates of the marginal likelihood
(Wood and Fasiolo 2017).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

# A weak prior on the other coefficients (of standardised columns) keeps them finite where events are few.
WEAK = 0.01
_LEAST, _MOST = 1e-3, 1e7


@dataclass(frozen=True)
class PenalisedFit:
    """`penalty` is on the diagonal of the information, whose inverse times `dispersion` is the Bayesian covariance."""

    logit: bool
    coefficients: np.ndarray
    penalty: np.ndarray
    information: np.ndarray
    fitted: np.ndarray
    dispersion: float
    edf: float

    @property
    def weights(self) -> np.ndarray:
        return slope(self.fitted, self.logit)


def mean(linear: np.ndarray, logit: bool) -> np.ndarray:
    return expit(linear) if logit else linear


def slope(fitted: np.ndarray, logit: bool) -> np.ndarray:
    """The derivative of the mean in the linear predictor."""
    return fitted * (1 - fitted) if logit else np.ones_like(fitted)


def fit_penalised(
    design: np.ndarray, y: np.ndarray, blocks: np.ndarray, logit: bool, penalty: np.ndarray | None = None
) -> PenalisedFit:
    """`blocks` numbers each column's block from 1, with 0 for the weak prior. A given `penalty` is kept as it is."""
    choose, n = penalty is None, len(y)
    penalty = np.where(blocks > 0, 10.0, WEAK) if penalty is None else penalty
    beta, linear, gram = np.zeros(design.shape[1]), np.zeros(n), design.T @ design

    def objective(beta: np.ndarray, linear: np.ndarray) -> float:
        return float((np.logaddexp(0, linear) - y * linear).sum() + penalty @ beta**2 / 2)

    for _ in range(60):
        fitted = mean(linear, logit)
        if logit:
            scaled = design * np.sqrt(slope(fitted, logit))[:, None]
            gram = scaled.T @ scaled
        working = design.T @ (y - fitted) + gram @ beta
        for _ in range(4 if choose else 1):  # the penalties' updates are cheap beside a new Gram matrix
            inverse = np.linalg.inv(gram + np.diag(penalty))
            proposed, used = inverse @ working, 1 - penalty * inverse.diagonal()
            dispersion = (
                1.0
                if logit
                else max(y @ y - 2 * proposed @ working + proposed @ gram @ proposed, 1e-10) / max(n - used.sum(), 1)
            )
            if choose:
                updated = (
                    dispersion * np.bincount(blocks, used).clip(1e-9) / np.bincount(blocks, proposed**2).clip(1e-30)
                )
                penalty = np.where(blocks > 0, updated.clip(_LEAST, _MOST)[blocks], penalty)
        step = np.linalg.solve(gram + np.diag(penalty), working) - beta
        change, before = design @ step, objective(beta, linear)
        while logit and objective(beta + step, linear + change) > before + 1e-9:
            step, change = step / 2, change / 2
        beta, linear = beta + step, linear + change
        if change @ change / n < (1e-3 if choose else 1e-7) ** 2:
            break
    return PenalisedFit(
        logit, beta, penalty, gram + np.diag(penalty), mean(linear, logit), dispersion, float(used.sum())
    )
