"""Linear or logistic regression with a ridge penalty on each block of columns, chosen from the data by REML.

The coefficients maximise l(b) - sum_j lambda_j |b_j|^2 / (2 phi), where b_j are those of block j and phi is the
dispersion. That is their posterior mode if b_j is normal with the variance tau_j^2 = phi / lambda_j. With weights W,

    G = X'WX        A = G + diag(lambda)        edf = diag(A^-1 G)

and the posterior covariance is phi A^-1 (Wood 2017, chapter 6). R's mgcv fits the same model. Neither statsmodels nor
scikit-learn can choose several penalties by REML.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from erplan.models.design import Column, Design
from erplan.models.logistic import logistic
from erplan.models.risk_sets import divided

_FIRST_PENALTY = 10.0  # only where the updates start
_LEAST_PENALTY = 1e-6  # these two keep A invertible. At the first a block is as good as free, and at the second gone
_MOST_PENALTY = 1e8
_SETTLED = 0.002  # degrees of freedom, in any block
_SETTLED_BETWEEN_FITS = 0.02
_MOST_UPDATES = 200
_MOST_REWEIGHTINGS = 30
_LEAST_DISPERSION = 1e-10


@dataclass(frozen=True)
class Block:
    """Columns whose coefficients share one normal prior. Its `sd` is fixed, or else None and estimated.

    An estimated sd, tau, has itself a prior that is proportional to tau^`prior_power`. Any positive power keeps it off
    zero (Chung et al. 2013).
    """

    name: str
    columns: np.ndarray
    sd: float | None = None
    prior_power: float = 0.0


@dataclass(frozen=True)
class PenalisedFit:
    """`penalty` is lambda and `edf` the effective degrees of freedom, for each column. `inverse` is A^-1."""

    x: np.ndarray
    coefficients: np.ndarray
    penalty: np.ndarray
    inverse: np.ndarray
    edf: np.ndarray
    dispersion: float
    fitted: np.ndarray
    weights: np.ndarray


def fit_penalised(blocks: Sequence[Block], y: np.ndarray, is_risk: bool, is_bernoulli: bool = False) -> PenalisedFit:
    """A linear model's y should have a variance of about 1. Only a Bernoulli outcome has a known dispersion."""
    x = np.hstack([block.columns for block in blocks])
    priors = _Priors.of(blocks)
    if is_risk:
        return _logistic(x, y, priors, is_bernoulli)
    gram = x.T @ x
    xy = y @ x

    def dispersion(b: np.ndarray, edf: np.ndarray) -> float:
        return _dispersion(y @ y - 2 * b @ xy + b @ gram @ b, len(y), edf)

    penalty = priors.chosen(priors.first_penalty(), gram, xy, dispersion)
    inverse, edf = _inverse_and_edf(gram, penalty)
    b = inverse @ xy
    return PenalisedFit(x, b, penalty, inverse, edf, dispersion(b, edf), x @ b, np.ones(len(y)))


def _logistic(x: np.ndarray, y: np.ndarray, priors: "_Priors", is_bernoulli: bool) -> PenalisedFit:
    """Fits b at the penalties, chooses those anew for the weighted linear model at that b, and repeats."""
    design = Design(x, tuple(Column(str(j)) for j in range(x.shape[1])))
    penalty = priors.first_penalty()
    b = np.zeros(x.shape[1])
    for _ in range(_MOST_REWEIGHTINGS):
        b = logistic(design, y, ridge=penalty, start=b).coefficients.values
        p = expit(x @ b)
        w = p * (1 - p)
        gram = (x.T * w) @ x
        inverse, edf = _inverse_and_edf(gram, penalty)
        phi = 1.0 if is_bernoulli else _dispersion(np.sum((y - p) ** 2) / w.mean(), len(y), edf)
        fit = PenalisedFit(x, b, penalty, inverse, edf, phi, p, w)
        penalty = priors.chosen(penalty, gram, gram @ b + (y - p) @ x, lambda *_, known=phi: known)
        if priors.distance(edf, _inverse_and_edf(gram, penalty)[1]) < _SETTLED_BETWEEN_FITS:
            break
    return fit


@dataclass(frozen=True)
class _Priors:
    """Each column's block; that block's `sd`, which is NaN where it is estimated; and the power in its prior."""

    block: np.ndarray
    sd: np.ndarray
    power: np.ndarray

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "_Priors":
        block = np.repeat(np.arange(len(blocks)), [each.columns.shape[1] for each in blocks])
        sd = np.array([each.sd for each in blocks], float)
        power = np.array([each.prior_power for each in blocks])
        return cls(block, sd[block], power[block])

    def first_penalty(self) -> np.ndarray:
        return np.where(np.isnan(self.sd), _FIRST_PENALTY, self.sd**-2)

    def chosen(
        self,
        penalty: np.ndarray,
        gram: np.ndarray,
        xwz: np.ndarray,
        dispersion: Callable[[np.ndarray, np.ndarray], float],
    ) -> np.ndarray:
        """For the linear model b = A^-1 X'Wz, by Fellner-Schall updates (Wood and Fasiolo 2017):

            tau_j^2 <- (|b_j|^2 + power_j tau_j^2) / edf_j.

        Where they settle, the restricted likelihood times the prior of tau is at its maximum.
        """
        earlier_edf = np.zeros(len(penalty))
        for _ in range(_MOST_UPDATES):
            inverse, edf = _inverse_and_edf(gram, penalty)
            if self.distance(edf, earlier_edf) < _SETTLED:
                break
            earlier_edf = edf
            b = inverse @ xwz
            phi = dispersion(b, edf)
            tau_squared = divided(self._over_block(b**2) + self.power * phi / penalty, self._over_block(edf))
            tau_squared = np.where(np.isnan(self.sd), tau_squared, self.sd**2)
            penalty = phi / np.clip(tau_squared, phi / _MOST_PENALTY, phi / _LEAST_PENALTY)
        return penalty

    def distance(self, edf: np.ndarray, other_edf: np.ndarray) -> float:
        """The most by which a block's degrees of freedom differ."""
        return float(np.abs(self._over_block(edf - other_edf)).max())

    def _over_block(self, values: np.ndarray) -> np.ndarray:
        """For each column, the sum over its block."""
        return np.bincount(self.block, values)[self.block]


def _inverse_and_edf(gram: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inverse = np.linalg.inv(gram + np.diag(penalty))
    return inverse, 1 - penalty * inverse.diagonal()


def _dispersion(residual_squares: float, n: int, edf: np.ndarray) -> float:
    return float(max(residual_squares / max(n - edf.sum(), 1), _LEAST_DISPERSION))
