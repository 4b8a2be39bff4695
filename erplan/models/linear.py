"""The linear model, by least squares.

statsmodels' OLS gives a number for a contrast that is not estimable, and no HC3 covariance once a patient is alone in
a category. Both happen in real trials.
"""

from dataclasses import dataclass

import numpy as np

from erplan.inference.joint import Estimates
from erplan.inference.sandwich import sandwich
from erplan.models.design import Column, Design

_ALIASED = 1e-9  # of the largest singular value
_ROUNDING = 1e-12  # of the largest outcome


@dataclass(frozen=True)
class Decomposition:
    """X = U D V', without the singular values that are zero. Their columns of V are the `free` directions."""

    u: np.ndarray
    d: np.ndarray
    v: np.ndarray
    free: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Decomposition":
        n, p = x.shape
        padded = np.vstack([x, np.zeros((max(p - n, 0), p))])  # so that V is whole, with fewer patients than columns
        u, d, v_transposed = np.linalg.svd(padded, full_matrices=False)
        kept = d > _ALIASED * d.max()
        return cls(u[:n, kept], d[kept], v_transposed[kept].T, v_transposed[~kept].T)

    @property
    def pseudo_inverse(self) -> np.ndarray:
        """(X'X)^- X'."""
        return (self.v / self.d) @ self.u.T

    @property
    def bread(self) -> np.ndarray:
        """(X'X)^-."""
        return (self.v / self.d**2) @ self.v.T

    @property
    def df(self) -> int:
        return len(self.u) - len(self.d)


def least_squares(design: Design, y: np.ndarray, robust: bool = False) -> Estimates[Column]:
    """b = (X'X)^- X'y, on n - rank(X) degrees of freedom, by the singular value decomposition X = U D V'.

    The covariance is s^2 (X'X)^-. If `robust`, it is HC3 (MacKinnon and White 1985): the sandwich in which patient i
    has the variance e_i^2 / (1 - h_i)^2, for the residual e_i and the leverage h_i. A patient with h_i = 1 is fitted
    exactly and tells nothing of their own variance, so they get s^2.
    """
    x = design.matrix
    n, p = x.shape
    decomposition = Decomposition.of(x)
    b = decomposition.v @ (y @ decomposition.u / decomposition.d)
    bread = decomposition.bread
    free = decomposition.free

    df = decomposition.df
    residuals = y - x @ b
    rounding_error = _ROUNDING * np.abs(y).max(initial=0)
    residuals[np.abs(residuals) <= rounding_error] = 0
    if df == 0 or not residuals.any():  # an exact fit has no standard errors to show that 1e-16 means zero
        b[np.abs(x * b).max(axis=0, initial=0) <= rounding_error] = 0
        return Estimates(design.columns, b, np.full((p, p), np.nan), df, free)
    s_squared = residuals @ residuals / df
    if not robust:
        return Estimates(design.columns, b, s_squared * bread, df, free)
    one_minus_h = 1 - (decomposition.u**2).sum(axis=1)
    own_sd = np.divide(residuals, one_minus_h, out=np.full(n, np.sqrt(s_squared)), where=one_minus_h > 1e-10)
    return Estimates(design.columns, b, sandwich(bread, x * own_sd[:, None]), df, free)
