"""Newton's method, for every model that is fitted by maximum likelihood.

statsmodels' fitters return huge coefficients with a warning where a maximum lies at infinity, and cannot say which
contrasts are still finite. A locked plan needs those, so this solver reports the directions that the data leave free.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from erplan.inference.joint import Estimates, Label

_MOST_STEPS = 200
_MOST_HALVINGS = 40
_CONVERGED = 1e-12  # twice the gain in log likelihood that one more step would bring
_FREE = 1e3  # a direction is free if its information is within this factor of rounding error


@dataclass(frozen=True)
class LogLikelihood:
    """Its value at some coefficients, its gradient U there, and its negative Hessian I.

    `rounding_error` is that of the value and of I, where a model loses more digits than a plain sum does.
    """

    value: float
    score: np.ndarray
    information: np.ndarray
    rounding_error: float = 0.0


@dataclass(frozen=True)
class Maximum(Generic[Label]):
    """The covariance of the coefficients is the inverse information. Without convergence nothing is estimable."""

    coefficients: Estimates[Label]
    log_likelihood: float

    @property
    def converged(self) -> bool:
        return not np.isnan(self.log_likelihood)


def maximise(
    log_likelihood: Callable[[np.ndarray], LogLikelihood],
    start: np.ndarray,
    labels: Sequence[Label],
    most_steps: int = _MOST_STEPS,
    tolerance: float = _CONVERGED,
) -> Maximum[Label]:
    """Repeat b <- b + I^-1 U, halving any step that lowers the likelihood.

    Where the maximum is at infinity, as under separation, b runs off in some direction until the likelihood is flat
    there. The other directions converge meanwhile, so every finite contrast has its limiting value.

    The coefficients must be of order 1; see `design.standardised`. The fit has converged once U' I^-1 U, the squared
    length of a step in standard errors, is below `tolerance`.
    """
    b = start
    with np.errstate(all="ignore"):  # a step that overflows is halved like any other bad one
        current = log_likelihood(b)
        for _ in range(most_steps):
            step = _newton_step(current, b)
            expected_gain = current.score @ step
            for _ in range(_MOST_HALVINGS):
                trial = log_likelihood(b + step)
                if _is_no_worse(trial, current):
                    break
                step = step / 2
            else:
                break
            b = b + step
            current = trial
            too_small_to_show = max(1e-15 * abs(current.value), current.rounding_error)
            if expected_gain < max(tolerance, too_small_to_show):
                return Maximum(_at_maximum(labels, b, current), current.value)
    size = len(start)
    return Maximum(Estimates(tuple(labels), b, np.zeros((size, size)), free=np.eye(size)), np.nan)


def _newton_step(current: LogLikelihood, b: np.ndarray) -> np.ndarray:
    """I^-1 U, with I made positive definite so that the step leads uphill. No coefficient much more than doubles."""
    eigenvalues, eigenvectors = np.linalg.eigh(current.information)
    curvature = np.maximum(np.abs(eigenvalues), _rounding_error(eigenvalues, current))
    step = eigenvectors @ (current.score @ eigenvectors / curvature)
    longest_allowed = max(5, np.abs(b).max())
    return step / max(1, np.abs(step).max() / longest_allowed)


def _is_no_worse(trial: LogLikelihood, current: LogLikelihood) -> bool:
    is_finite = np.isfinite(trial.value) and np.isfinite(trial.information).all()
    allowance = 1e-11 * (1 + abs(current.value)) + current.rounding_error
    return bool(is_finite and trial.value >= current.value - allowance)


def _at_maximum(labels: Sequence[Label], b: np.ndarray, current: LogLikelihood) -> Estimates[Label]:
    eigenvalues, eigenvectors = np.linalg.eigh(current.information)
    is_free = eigenvalues < _FREE * _rounding_error(eigenvalues, current)
    determined = eigenvectors[:, ~is_free]
    covariance = (determined / eigenvalues[~is_free]) @ determined.T
    return Estimates(tuple(labels), b, covariance, free=eigenvectors[:, is_free])


def _rounding_error(eigenvalues: np.ndarray, current: LogLikelihood) -> float:
    """The least eigenvalue that can be told from zero, with room for the error of summing over patients."""
    return max(1e-11, 1e-14 * np.abs(eigenvalues).max(), current.rounding_error)
