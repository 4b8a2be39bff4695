"""Standard errors, degrees of freedom and F tests that allow for the covariance having been estimated."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import fdtrc

from erplan.inference.estimate import Estimate
from erplan.models.mixed.covariance import Covariance
from erplan.models.mixed.reml import Gls, trace_products

DfMethod = Literal["kenward_roger", "satterthwaite"]

_LEAST_DF = 0.5  # a 95% interval is then 165 standard errors each way, and with fewer it soon has a hundred digits


def with_enough_df(estimate: Estimate) -> Estimate:
    """Without its standard error, where the approximation has broken down."""
    if estimate.df < _LEAST_DF:
        return Estimate(estimate.value, np.nan, reason="the data leave it less than half a degree of freedom")
    return estimate


@dataclass(frozen=True)
class FTest:
    statistic: float
    numerator_df: float
    df: float
    reason: str = ""

    @classmethod
    def not_estimable(cls, reason: str) -> "FTest":
        return cls(np.nan, np.nan, np.nan, reason)

    def tested(self) -> dict[str, float]:
        p_value = fdtrc(self.numerator_df, self.df, self.statistic)
        return {"f": self.statistic, "numerator_df": self.numerator_df, "df": self.df, "p_value": p_value}


class Satterthwaite:
    """The coefficients have the model's covariance Phi. V is the covariance of the estimated theta."""

    def __init__(self, gls: Gls, at: Covariance, v: np.ndarray) -> None:
        self.gls = gls
        self.v = v
        self.p = gls.p_matrices(at)
        self.covariance = gls.phi

    def df(self, contrast: np.ndarray) -> float:
        """2 (l' Phi l)^2 / g'Vg, where g_a = l' Phi P_a Phi l (Satterthwaite 1946; Giesbrecht and Burns 1985).

        For one contrast, Kenward and Roger's degrees of freedom are these too.
        """
        phi_l = self.gls.phi @ contrast
        g = self.p @ phi_l @ phi_l / (contrast @ phi_l)
        return float(2 / (g @ self.v @ g))

    def f_test(self, contrasts: np.ndarray, coefficients: np.ndarray) -> FTest:
        """Of Lb = 0, for q independent rows L (Fai and Cornelius 1996).

        The eigenvectors of L Phi L' give q uncorrelated contrasts, with v_m degrees of freedom. With
        E = sum_m v_m / (v_m - 2), the denominator has 2E / (E - q). If any v_m is at most 2, it has the least of them.
        """
        q = len(contrasts)
        _, eigenvectors = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        v = np.array([self.df(contrast) for contrast in eigenvectors.T @ contrasts])
        if v.min() <= 2:
            return FTest(self._wald(contrasts, coefficients) / q, q, v.min())
        e = np.sum(v / (v - 2))
        return FTest(self._wald(contrasts, coefficients) / q, q, 2 * e / (e - q))

    def _wald(self, contrasts: np.ndarray, coefficients: np.ndarray) -> float:
        values = contrasts @ coefficients
        return float(values @ np.linalg.solve(contrasts @ self.covariance @ contrasts.T, values))


class KenwardRoger(Satterthwaite):
    """Kenward and Roger (1997), without the term in the second derivatives of S, as SAS's KR(LINEAR).

    With Q_ab = sum_i X_i' W_i D_a W_i D_b W_i X_i, the coefficients have the covariance
    Phi + 2 Phi [sum_ab V_ab (Q_ab - P_a Phi P_b)] Phi.
    """

    def __init__(self, gls: Gls, at: Covariance, v: np.ndarray) -> None:
        super().__init__(gls, at, v)
        w = gls.precisions
        phi = gls.phi
        v_d = np.tensordot(v, at.first, axes=1)  # sum_b V_ab D_b
        d_w_d = np.einsum("ars,atu,gst->gru", at.first, v_d, w, optimize=["einsum_path", (0, 1), (0, 1)])
        summed_q = gls.layout.cross_products(w @ d_w_d @ w)[:-1, :-1]
        summed_p_phi_p = (self.p @ phi @ np.tensordot(v, self.p, axes=1)).sum(axis=0)
        self.covariance = phi + 2 * phi @ (summed_q - summed_p_phi_p) @ phi

    def f_test(self, contrasts: np.ndarray, coefficients: np.ndarray) -> FTest:
        """lambda F on q and m degrees of freedom, in the names of the paper's section 4."""
        q = len(contrasts)
        if q == 1:
            return FTest(self._wald(contrasts, coefficients), 1, self.df(contrasts[0]))
        l_phi = contrasts @ self.gls.phi
        theta_p = np.linalg.solve(l_phi @ contrasts.T, l_phi @ self.p @ l_phi.T)  # the traces of Theta Phi P_a Phi
        traces = np.trace(theta_p, axis1=1, axis2=2)
        a1 = traces @ self.v @ traces
        a2 = np.sum(self.v * trace_products(theta_p))
        b = (a1 + 6 * a2) / (2 * q)
        g = ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
        c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
        e_star = 1 / (1 - a2 / q)
        v_star = 2 / q * (1 + c1 * b) / ((1 - c2 * b) ** 2 * (1 - c3 * b))
        rho = v_star / (2 * e_star**2)
        m = 4 + (q + 2) / (q * rho - 1)
        scale = m / (e_star * (m - 2))
        if not (m > 0 and scale > 0):
            return FTest.not_estimable("there are too few patients for Kenward and Roger's approximation")
        return FTest(scale * self._wald(contrasts, coefficients) / q, q, m)


INFERENCE: dict[DfMethod, type[Satterthwaite]] = {"kenward_roger": KenwardRoger, "satterthwaite": Satterthwaite}
