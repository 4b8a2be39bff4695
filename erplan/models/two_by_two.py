"""Two arms' events, in one table or in strata: Mantel-Haenszel, Miettinen-Nurminen and Fisher.

statsmodels has no stratified risk difference with score limits, and its Mantel-Haenszel test takes only two arms.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from erplan.inference.estimate import LOG, Direction, Estimate, critical_value
from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import UNDETERMINED

_NO_SHARED_STRATUM = "no stratum holds both arms"


@dataclass(frozen=True)
class TwoByTwo:
    """x1 of n1 patients have the event in the arm, and x0 of n0 in its comparator; an element for each stratum."""

    x1: np.ndarray
    n1: np.ndarray
    x0: np.ndarray
    n0: np.ndarray

    @classmethod
    def of(cls, events: np.ndarray, patients: np.ndarray, arm: int, versus: int) -> "TwoByTwo":
        """From counts by stratum and arm. A stratum that lacks one of the two arms has no weight, and is left out."""
        both = (patients[:, arm] > 0) & (patients[:, versus] > 0)
        return cls(events[both, arm], patients[both, arm], events[both, versus], patients[both, versus])

    @property
    def n(self) -> np.ndarray:
        return self.n1 + self.n0

    @property
    def weights(self) -> np.ndarray:
        """Mantel and Haenszel's, n1 n0 / n."""
        return self.n1 * self.n0 / self.n


@dataclass(frozen=True)
class ScoreDifference:
    """The risk difference with Mantel-Haenszel weights, and the score test and limits of Miettinen and Nurminen (1985).

    Against no difference the test is the Cochran-Mantel-Haenszel test.
    """

    table: TwoByTwo

    @property
    def reason(self) -> str:
        return "" if len(self.table.n) else _NO_SHARED_STRATUM

    @property
    def value(self) -> float:
        t = self.table
        return np.nan if self.reason else float(np.average(t.x1 / t.n1 - t.x0 / t.n0, weights=t.weights))

    @property
    def sign(self) -> float:
        return float(np.sign(np.round(self.value, 14)))

    def wald(self) -> Estimate:
        """With Sato's (1989) variance, (d sum P + sum Q) / (sum w)^2, which SAS prints. No limit rests on it."""
        t = self.table
        if self.reason:
            return Estimate.not_estimable(self.reason)
        p = (t.n1**2 * t.x0 - t.n0**2 * t.x1 + t.n1 * t.n0 * (t.n0 - t.n1) / 2) / t.n**2
        q = (t.x1 * (t.n0 - t.x0) + t.x0 * (t.n1 - t.x1)) / (2 * t.n)
        variance = (self.value * p.sum() + q.sum()) / t.weights.sum() ** 2
        return Estimate(self.value, np.sqrt(variance) if variance > 1e-14 else np.nan)

    def z(self, delta: float) -> float:
        """(d - delta) / sqrt(V), where V = sum_s w_s^2 V_s / (sum w)^2 and, at the restricted risks p1 and p0,
        V_s = (p1 (1 - p1) / n1 + p0 (1 - p0) / n0) n / (n - 1).
        """
        t = self.table
        if self.reason:
            return np.nan
        if abs(self.value - delta) < 1e-14:
            return 0.0
        p1, p0 = _restricted_risks(t, delta)
        within = (p1 * (1 - p1) / t.n1 + p0 * (1 - p0) / t.n0) * t.n / (t.n - 1)
        variance = t.weights**2 @ within / t.weights.sum() ** 2
        return (self.value - delta) / np.sqrt(max(variance, 1e-300))

    def one_sided_p_value(self, alternative: Direction, null: float | None) -> float:
        z = self.z(null or 0.0)
        return float(ndtr(-z if alternative == "higher" else z))

    def tested(self, confidence: float) -> dict[str, float]:
        """The limits are the values of delta at which |z| reaches its critical value."""
        critical = critical_value(confidence)
        return {
            "estimate": self.value,
            "se": self.wald().se,
            "lower": self._limit(critical, edge=-1.0),
            "upper": self._limit(-critical, edge=1.0),
            "p_value": 2 * ndtr(-abs(self.z(0.0))),
        }

    def _limit(self, z: float, edge: float) -> float:
        from scipy.optimize import brentq

        if self.reason:
            return np.nan
        near_edge = edge * (1 - 1e-10)
        if abs(self.z(near_edge)) < abs(z) or abs(self.value - edge) < 1e-10:
            return edge
        return brentq(lambda delta: self.z(delta) - z, self.value, near_edge, xtol=1e-13)


def _restricted_risks(t: TwoByTwo, delta: float) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest risks with p1 - p0 = delta. p0 is a root of L3 p^3 + L2 p^2 + L1 p + L0, in the closed form of
    Miettinen and Nurminen's appendix.
    """
    x = t.x1 + t.x0
    l3 = t.n
    l2 = (t.n1 + 2 * t.n0) * delta - t.n - x
    l1 = (t.n0 * delta - t.n - 2 * t.x0) * delta + x
    l0 = t.x0 * delta * (1 - delta)
    q = l2**3 / (3 * l3) ** 3 - l1 * l2 / (6 * l3**2) + l0 / (2 * l3)
    p = np.sqrt(np.maximum(l2**2 / (3 * l3) ** 2 - l1 / (3 * l3), 1e-30))
    angle = (np.pi + np.arccos(np.clip(q / p**3, -1, 1))) / 3
    p0 = np.clip(2 * p * np.cos(angle) - l2 / (3 * l3), max(0, -delta), min(1, 1 - delta))
    return p0 + delta, p0


def common_odds_ratio(t: TwoByTwo) -> Estimate:
    """sum R / sum S (Mantel and Haenszel 1959), with the variance of Robins, Breslow and Greenland (1986)."""
    r = t.x1 * (t.n0 - t.x0) / t.n
    s = t.x0 * (t.n1 - t.x1) / t.n
    if not (r.any() and s.any()):
        return Estimate.not_estimable(UNDETERMINED)
    p = (t.x1 + t.n0 - t.x0) / t.n
    q = 1 - p
    variance = p @ r / (2 * r.sum() ** 2) + (p @ s + q @ r) / (2 * r.sum() * s.sum()) + q @ s / (2 * s.sum() ** 2)
    return Estimate(np.log(r.sum() / s.sum()), np.sqrt(variance), scale=LOG)


def common_risk_ratio(t: TwoByTwo) -> Estimate:
    """sum R / sum S, with the variance of Greenland and Robins (1985)."""
    r = t.x1 * t.n0 / t.n
    s = t.x0 * t.n1 / t.n
    if not (r.any() and s.any()):
        return Estimate.not_estimable(UNDETERMINED)
    variance = np.sum((t.n1 * t.n0 * (t.x1 + t.x0) - t.x1 * t.x0 * t.n) / t.n**2) / (r.sum() * s.sum())
    if variance == 0:
        return Estimate(np.log(r.sum() / s.sum()), np.nan, scale=LOG, reason=UNDETERMINED)
    return Estimate(np.log(r.sum() / s.sum()), np.sqrt(variance), scale=LOG)


def cochran_mantel_haenszel(events: np.ndarray, patients: np.ndarray) -> ChiSquare:
    """From counts by stratum and arm, for any number of arms. As in SAS, there is no continuity correction.

    A stratum with d events among n patients, of whom the shares p are in each arm, expects d p. Their hypergeometric
    covariance is d (n - d) / (n - 1) (diag(p) - p p').
    """
    informative = patients.sum(axis=1) > 1
    events = events[informative]
    patients = patients[informative]
    n = patients.sum(axis=1)
    d = events.sum(axis=1)
    p = patients / n[:, None]
    weight = d * (n - d) / (n - 1)
    return ChiSquare.of_score(events.sum(axis=0) - d @ p, np.diag(weight @ p) - (p.T * weight) @ p)


@dataclass(frozen=True)
class FisherTest:
    """Fisher's exact test of one table. The two-sided p value adds up the tables that are no likelier than it."""

    table: TwoByTwo

    @property
    def reason(self) -> str:
        return ScoreDifference(self.table).reason

    @property
    def sign(self) -> float:
        return ScoreDifference(self.table).sign

    def tested(self, confidence: float) -> dict[str, float]:
        from scipy.stats import fisher_exact

        if self.reason:
            return {"p_value": np.nan}
        t = self.table
        cells = np.array([[t.x1, t.n1 - t.x1], [t.x0, t.n0 - t.x0]], int).reshape(2, 2)
        return {"p_value": fisher_exact(cells).pvalue}
