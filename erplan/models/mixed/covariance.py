"""Covariance matrices as functions of parameters, and the six structures for a covariance of visits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

# A correlation matrix with a smaller eigenvalue is singular for our purposes: inverting it loses half of all digits.
_LEAST_EIGENVALUE = 1e-8


@dataclass(frozen=True)
class Covariance:
    """S at some theta. `first[a]` is its derivative D_a, and `second[a, b]` is None where S is linear in theta."""

    matrix: np.ndarray
    first: np.ndarray
    second: np.ndarray | None = None


class Parametrisation(ABC):
    start: np.ndarray

    @abstractmethod
    def __call__(self, theta: np.ndarray) -> Covariance | None:
        """None where theta gives no covariance matrix."""


class Unstructured(Parametrisation):
    """S = C T C', where theta has the elements of the symmetric T, and CC' is a given matrix near S.

    That is linear in theta, as SAS's form is, and it keeps theta of order 1 whatever the units and correlations.
    """

    def __init__(self, near: np.ndarray) -> None:
        c = np.linalg.cholesky(near)
        elements = symmetric_elements(len(near))
        self._basis = c @ elements @ c.T
        self.start = np.trace(elements, axis1=1, axis2=2)  # T = I

    def __call__(self, theta: np.ndarray) -> Covariance | None:
        matrix = self._basis.T @ theta
        return Covariance(matrix, self._basis) if is_positive_definite(matrix) else None


class Correlation(Parametrisation):
    """A correlation matrix that depends on the lag between visits."""


class ByGroups(Correlation):
    """One correlation for each group of pairs of visits. `groups[a]` has ones at the pairs of group a."""

    def __init__(self, groups: np.ndarray, near: np.ndarray) -> None:
        self._groups = groups
        self.start = (groups * near).sum(axis=(1, 2)) / groups.sum(axis=(1, 2))
        while self(self.start) is None:  # means by lag need not make a correlation matrix
            self.start = 0.95 * self.start

    def __call__(self, theta: np.ndarray) -> Covariance | None:
        matrix = np.eye(self._groups.shape[1]) + self._groups.T @ theta
        return Covariance(matrix, self._groups) if is_positive_definite(matrix) else None


def _toeplitz(lags: np.ndarray, near: np.ndarray) -> Correlation:
    distinct = np.unique(lags[lags > 0])
    return ByGroups((lags == distinct[:, None, None]).astype(float), near)


def _compound_symmetry(lags: np.ndarray, near: np.ndarray) -> Correlation:
    return ByGroups((lags > 0)[None].astype(float), near)


class Autoregressive(Correlation):
    """rho^lag."""

    def __init__(self, lags: np.ndarray, near: np.ndarray) -> None:
        self._lags = lags
        shortest = lags[lags > 0].min()
        mean = near[lags == shortest].mean()
        self.start = np.array([np.sign(mean) * abs(mean) ** (1 / shortest)])

    def __call__(self, theta: np.ndarray) -> Covariance | None:
        (rho,) = theta
        lags = self._lags
        matrix = rho**lags
        first = lags * rho ** np.maximum(lags - 1, 0)
        second = lags * (lags - 1) * rho ** np.maximum(lags - 2, 0)
        return Covariance(matrix, first[None], second[None, None]) if is_positive_definite(matrix) else None


class Scaled(Parametrisation):
    """S_jl = s_j s_l R_jl, for a correlation matrix R. Each visit has its own s, or all have the same.

    The first parameters are logarithms of s, against those of a given matrix near S. The others are R's own. With
    E_a = d log(s_j s_l) / d theta_a, the derivatives are E_a S and s_j s_l dR, element by element.
    """

    def __init__(
        self,
        correlation: Callable[[np.ndarray, np.ndarray], Correlation],
        heterogeneous: bool,
        lags: np.ndarray,
        near: np.ndarray,
    ) -> None:
        visits = len(near)
        sd = np.sqrt(near.diagonal())
        self._correlation = correlation(lags, near / np.outer(sd, sd))
        self._units = np.outer(sd, sd) if heterogeneous else np.mean(sd**2)
        shares = np.eye(visits) if heterogeneous else np.ones((1, visits))
        self._exponents = shares[:, :, None] + shares[:, None, :]
        self.start = np.append(np.zeros(len(shares)), self._correlation.start)

    def __call__(self, theta: np.ndarray) -> Covariance | None:
        e = self._exponents
        scales = len(e)
        r = self._correlation(theta[scales:])
        if r is None:
            return None
        products = self._units * np.exp(e.T @ theta[:scales])
        matrix = products * r.matrix
        first = np.concatenate([e * matrix, products * r.first])
        second = np.zeros((len(theta), *first.shape))
        second[:scales] = e[:, None] * first
        second[:, :scales] = first[:, None] * e
        if r.second is not None:
            second[scales:, scales:] = products * r.second
        return Covariance(matrix, first, second)


_CORRELATED: dict[str, Callable[[np.ndarray, np.ndarray], Parametrisation]] = {
    "toeplitz_heterogeneous": partial(Scaled, _toeplitz, True),
    "toeplitz": partial(Scaled, _toeplitz, False),
    "ar1_heterogeneous": partial(Scaled, Autoregressive, True),
    "ar1": partial(Scaled, Autoregressive, False),
    "compound_symmetry": partial(Scaled, _compound_symmetry, False),
}


def of_visits(structure: str, positions: np.ndarray, near: np.ndarray) -> Parametrisation:
    """A lag is the difference of two visits' `positions`. With one visit, every structure is just its variance."""
    if structure == "unstructured" or len(positions) == 1:
        return Unstructured(near)
    return _CORRELATED[structure](np.abs(positions[:, None] - positions), near)


def symmetric_elements(size: int) -> np.ndarray:
    """A matrix for each element of a symmetric one, with ones at its place or places."""
    rows, columns = np.triu_indices(size)
    parameters = np.arange(len(rows))
    elements = np.zeros((len(rows), size, size))
    elements[parameters, rows, columns] = 1
    elements[parameters, columns, rows] = 1
    return elements


def is_positive_definite(matrix: np.ndarray) -> bool:
    variances = matrix.diagonal()
    if not (np.isfinite(matrix).all() and variances.min() > 0):
        return False
    sd = np.sqrt(variances)
    return bool(np.linalg.eigvalsh(matrix / sd / sd[:, None])[0] > _LEAST_EIGENVALUE)
