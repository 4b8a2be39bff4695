"""Logistic regression, including its limit where the data are separated."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from erplan.inference.joint import Estimates
from erplan.inference.sandwich import robust_covariance
from erplan.models.design import Column, Design
from erplan.models.newton import LogLikelihood, maximise

_NEGLIGIBLE = 1e-5  # a row's component along the free directions is about 1e-10, or else about 1


@dataclass(frozen=True)
class LogisticFit:
    """Under separation (Albert and Anderson 1984) the likelihood is greatest as b goes to infinity along a free
    direction d with s_i x_i'd >= 0 for every patient, where s_i is 1 with the event and -1 without it.

    `separated` has a row s_i x_i for each patient whose risk then goes to 0 or 1, in the coordinates of the free
    directions.
    """

    coefficients: Estimates[Column]
    separated: np.ndarray

    def risks(self, x: np.ndarray) -> np.ndarray:
        """expit(x'b) for each row. All are NaN if any depends on the path by which b goes to infinity.

        A row with a free component z has the risk 1 on every path if z is a positive combination of the rows of
        `separated`, and 0 if -z is (Farkas's lemma).
        """
        assert self.coefficients.free is not None
        linear = x @ self.coefficients.values
        z = x @ self.coefficients.free
        is_infinite = np.linalg.norm(z, axis=1) > _NEGLIGIBLE
        if not is_infinite.any():
            return expit(linear)
        from scipy.optimize import nnls

        if not len(self.separated):
            return np.full(len(x), np.nan)
        signed = z[is_infinite] * np.sign(linear[is_infinite])[:, None]
        directions = _distinct_directions(signed)
        speed = directions @ (self.coefficients.values @ self.coefficients.free)
        for direction in directions[np.argsort(speed)]:  # the slowest are the likeliest to fail, which ends the search
            _, distance = nnls(self.separated.T, direction)
            if distance > _NEGLIGIBLE or not direction.any():
                return np.full(len(x), np.nan)
        return np.where(is_infinite, linear > 0, expit(linear))


def logistic(
    design: Design,
    y: np.ndarray,
    robust: bool = False,
    ridge: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
) -> LogisticFit:
    """Maximises sum_i [y_i x_i'b - log(1 + exp(x_i'b))] - sum_j ridge_j b_j^2 / 2.

    With p = expit(Xb), the score is X'(y - p) and the information X' diag(p (1 - p)) X. The covariance is the inverse
    information, or if `robust` the sandwich HC0.
    """
    x = design.matrix
    penalty = np.broadcast_to(ridge, x.shape[1])

    def log_likelihood(b: np.ndarray) -> LogLikelihood:
        linear = x @ b
        p = expit(linear)
        return LogLikelihood(
            value=np.sum(y * linear - np.logaddexp(0, linear)) - penalty @ b**2 / 2,
            score=(y - p) @ x - penalty * b,
            information=(x.T * (p * expit(-linear))) @ x + np.diag(penalty),
        )

    maximum = maximise(log_likelihood, np.zeros(x.shape[1]) if start is None else start, design.columns)
    fit = maximum.coefficients
    assert fit.free is not None
    if robust:
        residuals = y - expit(x @ fit.values)
        fit = replace(fit, covariance=robust_covariance(fit.covariance, x * residuals[:, None]))
    signed = (2 * y - 1)[:, None] * (x @ maximum.coefficients.free)
    is_separated = (np.linalg.norm(signed, axis=1) > _NEGLIGIBLE) & maximum.converged
    return LogisticFit(fit, _distinct_directions(signed[is_separated]))


def _distinct_directions(rows: np.ndarray) -> np.ndarray:
    if not len(rows):
        return rows
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.unique(np.divide(rows, lengths, out=np.zeros_like(rows), where=lengths > 0).round(8), axis=0)
