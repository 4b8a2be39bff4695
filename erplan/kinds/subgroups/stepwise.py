"""Weighted least squares on a few columns chosen from many. Nothing here is random."""

import numpy as np

_MOST_CHOSEN = 40
_PATIENTS_PER_COLUMN = 10
_ALIASED = 1e-8  # a column is aliased once less than this share of its sum of squares is left


def forward_selection(
    target: np.ndarray, weights: np.ndarray, forced: np.ndarray, candidates: np.ndarray, thresholds: np.ndarray | float
) -> dict[int, float]:
    """The chosen candidates, each with its squared t statistic when it entered.

    Each step adds the candidate whose t^2 most exceeds its threshold, until none does. With x the candidate and r the
    target, both less their regressions on what is in the model, t^2 = (x'r)^2 / (x'x s^2), where s^2 is the mean square
    of r. A threshold of log n is the BIC, and one of 2 log K, for K candidates, the risk inflation criterion (Foster
    and George 1994). scikit-learn's orthogonal matching pursuit has neither forced columns nor such a rule to stop by.
    """
    root = np.sqrt(weights)
    x = candidates * root[:, None]
    basis = _orthonormal(forced * root[:, None])
    r = target * root
    r = r - basis @ (r @ basis)
    negligible = _ALIASED * (r @ r)
    sums_of_squares = np.einsum("ij,ij->j", x, x)
    left = sums_of_squares - ((basis.T @ x) ** 2).sum(axis=0)
    cross_products = r @ x

    chosen: dict[int, float] = {}
    while len(chosen) < min(_MOST_CHOSEN, len(r) // _PATIENTS_PER_COLUMN) and r @ r > negligible:
        is_free = left > _ALIASED * sums_of_squares
        t_squared = cross_products**2 / np.where(is_free, left, np.inf) / np.mean(r**2)
        excess = (t_squared - thresholds).round(6)  # so that of two equal candidates the first wins, in any units
        if not (excess > 0).any():
            break
        best = int(excess.argmax())
        chosen[best] = float(t_squared[best])
        direction = x[:, best] - basis @ (x[:, best] @ basis)
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        along = direction @ x
        left -= along**2
        cross_products -= along * (direction @ r)
        r = r - direction * (direction @ r)
    return chosen


def residuals_of(columns: np.ndarray, regressors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column less its weighted regression on the regressors. One that they explain wholly becomes zero."""
    root = np.sqrt(weights)[:, None]
    basis = _orthonormal(regressors * root)
    scaled = columns * root
    left = scaled - basis @ (basis.T @ scaled)
    is_aliased = (left**2).sum(axis=0) <= _ALIASED * (scaled**2).sum(axis=0)
    return np.where(is_aliased, 0, left / root)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis of what the columns span."""
    eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns)
    kept = eigenvalues > 1e-10 * eigenvalues.max()
    return columns @ (eigenvectors[:, kept] / np.sqrt(eigenvalues[kept]))
