"""The variance of an outcome's noise, as a function of the patient's prognosis or arm."""

import numpy as np

_FARTHEST = 2.5  # SDs of prognosis, beyond which the variance is taken to change no more
_RIDGE = np.diag([0.0, 20.0, 40.0])  # a flat function counts for about as much as 20 patients do
_STEPS = 8
_PRIOR_PATIENTS = 2  # of the pooled variance, added to each arm, so that an arm without events has a variance


def relative_variances(prognosis: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """v_i, whose mean is about 1, from the model log E r^2 = b_0 + b_1 u + b_2 u^2 (Davidian and Carroll 1987).

    u is the standardised prognosis. This is a gamma regression of the squared residuals, by Fisher scoring: the score
    is X'(r^2 / v - 1), and the information X'X.
    """
    if not residuals.any() or prognosis.std() <= 1e-9 * residuals.std():
        return np.ones(len(residuals))
    u = ((prognosis - prognosis.mean()) / prognosis.std()).clip(-_FARTHEST, _FARTHEST)
    x = np.column_stack([np.ones(len(u)), u, u**2])
    squares = residuals**2 / np.mean(residuals**2)
    b = np.zeros(3)
    for _ in range(_STEPS):
        score = x.T @ (squares / np.exp(x @ b) - 1) - _RIDGE @ b
        step = np.linalg.solve(x.T @ x + _RIDGE, score)
        b += step / max(1, np.abs(x @ step).max())  # no variance changes by more than a factor of e in a step
    return np.exp(x @ b)


def arm_variances(treated: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each patient, the mean squared residual of their arm, relative to that of both arms."""
    if not residuals.any():
        return np.ones(len(residuals))
    arm = treated.astype(int)
    squares = residuals**2 / np.mean(residuals**2)
    variances = (np.bincount(arm, squares) + _PRIOR_PATIENTS) / (np.bincount(arm) + _PRIOR_PATIENTS)
    return variances[arm]
