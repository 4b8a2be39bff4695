"""What REML needs of the data, whichever the model.

Patient i has a complete vector v_i ~ N(X_i b, S) of length k, and only y_i = Z_i v_i is seen. For repeated measures,
v_i has every visit and Z_i picks those observed. For random effects, v_i has the effects and the errors, and Z_i adds
them. Patients with the same Z make a pattern. Every formula of REML then needs only the k x k matrix

    W = Z' (Z S Z')^-1 Z

of each pattern, and two kinds of sum over patients, which a `Layout` provides.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_ALIASED = 1e-12  # of the largest eigenvalue of X'X, with its columns at unit length


@dataclass(frozen=True)
class Rank:
    """`kept` are columns of X that are not aliased. Each column of `free` is a unit vector d with Xd = 0."""

    kept: np.ndarray
    free: np.ndarray


class Loadings:
    """Each pattern's Z, filled up with rows of zeros so that all have one shape. `seen` counts its other rows."""

    def __init__(self, z: np.ndarray) -> None:
        self.z = z
        is_filling = np.abs(z).sum(axis=2) == 0
        self.seen = (~is_filling).sum(axis=1)
        self._filling = is_filling[:, :, None] * np.eye(z.shape[1])

    def precisions(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pattern's W and log |ZSZ'|. A row of zeros gets a unit variance, which changes neither."""
        v = self.z @ covariance @ self.z.mT + self._filling
        log_determinants = 2 * np.log(np.linalg.cholesky(v).diagonal(axis1=1, axis2=2)).sum(axis=1)
        return self.z.mT @ np.linalg.solve(v, self.z), log_determinants


class Layout(ABC):
    """U_i = [X_i v_i] is patient i's design with the outcome as a last column, so it is k x (p + 1).

    `counts` has each pattern's number of patients.
    """

    def __init__(self, loadings: Loadings, counts: np.ndarray) -> None:
        self.loadings = loadings
        self.counts = counts
        self.observations = float(counts @ loadings.seen)

    @abstractmethod
    def cross_products(self, m: np.ndarray) -> np.ndarray:
        """sum_i U_i' M U_i over all patients, where `m` has a symmetric M for each pattern."""

    @abstractmethod
    def outer_products(self, a: np.ndarray) -> np.ndarray:
        """For each pattern, sum_i U_i A U_i' over its patients. A is symmetric."""

    @cached_property
    def rank(self) -> Rank:
        cross = self.cross_products(self.loadings.z.mT @ self.loadings.z)[:-1, :-1]
        lengths = np.sqrt(cross.diagonal())
        lengths[lengths == 0] = 1
        eigenvalues, eigenvectors = np.linalg.eigh(cross / np.outer(lengths, lengths))
        null = eigenvectors[:, eigenvalues <= _ALIASED * eigenvalues.max()]
        if not null.size:
            return Rank(np.arange(len(cross)), null)
        from scipy.linalg import qr

        _, pivots = qr(null.T, mode="r", pivoting=True)  # the first of these are columns that the others can replace
        return Rank(np.sort(pivots[null.shape[1] :]), np.linalg.qr(null / lengths[:, None]).Q)
