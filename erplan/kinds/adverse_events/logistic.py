"""A multinomial ridge regression of the next grade, on top of the table of transitions."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import log_softmax, ndtri, softmax

from erplan.precision import with_exact_ties

_CENTILES = np.linspace(0, 1, 41)  # every 2.5%, which caps a normal score at about 2.25
_DEPARTURE = 0.35  # fixed while the learners were compared on pbcseq and four other sets of visits


@dataclass(frozen=True)
class Logistic:
    """P(y = k | x) is proportional to exp(start_k + z' b_k). z holds 1, exp(start), and the normal scores of x.

    The prior shrinks each column j toward one slope across the ordered grades:

        b_jk = s_j (u_j0 (k - mean k) + 0.35 u_jk),  with independent standard normal u.

    s_j^2 is the setting for a normal score, and 1 for the other columns. The fit is the posterior mode of u.
    scikit-learn's logistic regression takes neither an offset nor a penalty that ties the grades together.
    """

    SETTING: ClassVar = "prior variance"
    SETTINGS: ClassVar = (0.004, 0.015, 0.06)

    centiles: np.ndarray  # columns of x x centiles
    coefficients: np.ndarray  # b: settings x columns of z x grades

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, start: np.ndarray, settings: tuple[float, ...], seed: int) -> Self:
        """Each setting's search begins where the one before ended."""
        from scipy.optimize import minimize

        grades = start.shape[1]
        centiles = np.quantile(x, _CENTILES, axis=0, method="nearest").T
        centiles = np.array([with_exact_ties(own) for own in centiles])  # or rounding error would rank equal values
        z = _design(x, start, centiles)
        observed = np.eye(grades)[y]
        centred_grades = np.arange(grades) - (grades - 1) / 2
        mixing = np.vstack([centred_grades, _DEPARTURE * np.eye(grades)])

        def b_of(u: np.ndarray, s: np.ndarray) -> np.ndarray:
            return s * u.reshape(len(s), -1) @ mixing

        def loss_and_gradient(u: np.ndarray, s: np.ndarray) -> tuple[float, np.ndarray]:
            """u'u / 2 less the log likelihood."""
            log_p = log_softmax(start + z @ b_of(u, s), axis=1)
            gradient_in_b = z.T @ (np.exp(log_p) - observed)
            gradient_in_u = s * gradient_in_b @ mixing.T
            return u @ u / 2 - (log_p * observed).sum(), u + gradient_in_u.ravel()

        coefficients = []
        u = np.zeros(z.shape[1] * len(mixing))
        for variance in settings:
            s = np.ones((z.shape[1], 1))
            s[1 + grades :] = variance**0.5
            u = minimize(loss_and_gradient, u, (s,), "L-BFGS-B", jac=True, options={"ftol": 1e-6, "maxiter": 200}).x
            coefficients.append(b_of(u, s))
        return cls(centiles, np.array(coefficients))

    def __call__(self, x: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Settings x rows x grades."""
        return softmax(start + _design(x, start, self.centiles) @ self.coefficients, axis=2)


def _design(x: np.ndarray, start: np.ndarray, centiles: np.ndarray) -> np.ndarray:
    """z. A normal score is Phi^-1 of the value's mid-rank among the centiles, and is interpolated between them."""
    scores = np.empty(x.shape, order="F")
    for j, own in enumerate(centiles):
        values, below, tied = np.unique(own, return_index=True, return_counts=True)
        mid_ranks = (below + tied / 2) / len(own)
        scores[:, j] = np.interp(x[:, j], values, ndtri(mid_ranks))
    return np.column_stack([np.ones(len(x)), np.exp(start), scores])
