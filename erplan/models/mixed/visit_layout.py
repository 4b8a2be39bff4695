"""Repeated measures as a `Layout`: sums of squares and products for each pattern of missed visits.

Patient i has covariates z_i with a coefficient at each visit, and w_i with one for all visits, so
X_i = [z_i' (x) I, 1 w_i']. Every sum over a pattern's patients is a function of the sums of products of z, w and y.
Once those are known, a step of the fit takes no longer for 20,000 patients than for 200.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from erplan.models.mixed.layout import Layout, Loadings


@dataclass(frozen=True)
class VisitPatterns:
    """`observed` says which visits each pattern has, and `of_patient` gives each patient's pattern."""

    observed: np.ndarray
    of_patient: np.ndarray

    @classmethod
    def of(cls, outcomes: np.ndarray) -> "VisitPatterns":
        return cls(*np.unique(~np.isnan(outcomes), axis=0, return_inverse=True))

    @cached_property
    def members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.of_patient, kind="stable"), np.bincount(self.of_patient).cumsum()[:-1])

    @cached_property
    def loadings(self) -> Loadings:
        return Loadings(self.observed[:, :, None] * np.eye(self.observed.shape[1]))


class VisitLayout(Layout):
    """`sums` has each pattern's sum of d_i d_i', for d_i = (z_i, w_i, y_i) with zero at a missed visit.

    The coefficients are those of z's first covariate at each visit, of its second at each visit, and so on; then w's.
    """

    def __init__(self, patterns: VisitPatterns, counts: np.ndarray, sums: np.ndarray, by_visit: int) -> None:
        super().__init__(patterns.loadings, counts)
        visits = patterns.observed.shape[1]
        z = slice(0, by_visit)
        w = slice(by_visit, -visits)
        y = slice(-visits, None)
        self.sums = sums
        self._zz = sums[:, z, z]
        self._zw = sums[:, z, w]
        self._zy = sums[:, z, y]
        self._ww = sums[:, w, w]
        self._wy = sums[:, w, y]
        self._yy = sums[:, y, y]

    def cross_products(self, m: np.ndarray) -> np.ndarray:
        patterns, by_visit, visits = self._zy.shape
        z = by_visit * visits
        row_sums = m.sum(axis=2)
        cross = np.empty((z + self._ww.shape[1] + 1,) * 2)
        zz = self._zz.reshape(patterns, -1).T @ m.reshape(patterns, -1)
        cross[:z, :z] = zz.reshape(by_visit, by_visit, visits, visits).transpose(0, 2, 1, 3).reshape(z, z)
        cross[:z, z:-1] = (row_sums.T @ self._zw.transpose(1, 0, 2)).reshape(z, self._ww.shape[1])
        cross[:z, -1] = (self._zy @ m).sum(axis=0).ravel()
        cross[z:-1, z:-1] = np.einsum("g,gcd->cd", row_sums.sum(axis=1), self._ww)
        cross[z:-1, -1] = np.einsum("gcl,gl->c", self._wy, row_sums)
        cross[-1, -1] = np.einsum("gjl,gjl->", m, self._yy)
        cross[z:, :z] = cross[:z, z:].T
        cross[-1, z:] = cross[z:, -1]
        return cross

    def outer_products(self, a: np.ndarray) -> np.ndarray:
        patterns, by_visit, visits = self._zy.shape
        z = by_visit * visits
        a_zz = a[:z, :z].reshape(by_visit, visits, by_visit, visits).transpose(0, 2, 1, 3)
        zz = (self._zz.reshape(patterns, -1) @ a_zz.reshape(-1, visits**2)).reshape(-1, visits, visits)
        zw = np.einsum("gac,ajc->gj", self._zw, a[:z, z:-1].reshape(by_visit, visits, self._ww.shape[1]))
        zy = a[:z, -1].reshape(by_visit, visits).T @ self._zy
        ww = np.einsum("gcd,cd->g", self._ww, a[z:-1, z:-1])
        wy = a[z:-1, -1] @ self._wy
        between_parts = zy + (zw + wy)[:, None, :]
        return zz + ww[:, None, None] + a[-1, -1] * self._yy + between_parts + between_parts.mT


class PatientRows:
    """The rows d_i, from which come the layouts of the whole trial and of its resamples."""

    def __init__(self, by_visit: np.ndarray, common: np.ndarray, outcomes: np.ndarray) -> None:
        self.patterns = VisitPatterns.of(outcomes)
        self._by_visit = by_visit.shape[1]
        self._covariates = np.hstack([by_visit, common])
        self._is_observed = ~np.isnan(outcomes)
        self._rows = self._by_pattern(outcomes)
        self.layout = self.with_outcomes(outcomes)

    def with_outcomes(self, outcomes: np.ndarray) -> VisitLayout:
        """The same patients at the same visits, with other outcomes."""
        by_pattern = self._by_pattern(outcomes)
        counts = np.array([len(rows) for rows in by_pattern])
        return VisitLayout(self.patterns, counts, np.array([rows.T @ rows for rows in by_pattern]), self._by_visit)

    def without(self, patient: int) -> VisitLayout:
        """The pattern's sums are made anew. Subtracting would leave rounding error where a column is now empty."""
        pattern = self.patterns.of_patient[patient]
        others = self._rows[pattern][self.patterns.members[pattern] != patient]
        counts = self.layout.counts.copy()
        sums = self.layout.sums.copy()
        counts[pattern] = len(others)
        sums[pattern] = others.T @ others
        return VisitLayout(self.patterns, counts, sums, self._by_visit)

    def _by_pattern(self, outcomes: np.ndarray) -> list[np.ndarray]:
        rows = np.hstack([self._covariates, np.where(self._is_observed, outcomes, 0)])
        return [rows[members] for members in self.patterns.members]
