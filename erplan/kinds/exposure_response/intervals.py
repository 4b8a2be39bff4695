"""What follows from mean responses and their joint covariance: limits, a band, a test of equality, and E-values."""

from dataclasses import dataclass, replace
from typing import Generic

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr

from erplan.inference import measures
from erplan.inference.estimate import IDENTITY, Estimate, Level, Scale
from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import Estimates, Label

_DRAWS = 20_000  # the critical value of a band then has a standard error of about 0.01
_LOG_RISK_RATIO_PER_SD = 0.91  # VanderWeele and Ding (2017), table 2


def _arcsine(p: float) -> float:
    return np.arcsin(np.sqrt(p))


def _arcsine_inverse(angle: float) -> float:
    return np.sin(np.clip(angle, 0, np.pi / 2)) ** 2


def _arcsine_derivative(p: float) -> float:
    return np.divide(0.5, np.sqrt(p * (1 - p)))


# On this scale the variance of a proportion does not depend on the proportion. On the logit scale it grows without
# bound near 0 and 1, so that a group without events would have a wide interval, and differ from no other.
ARCSINE = Scale(_arcsine, _arcsine_inverse, _arcsine_derivative)


@dataclass(frozen=True)
class Responses(Generic[Label]):
    """Mean responses. The limits of each are made on `scale`, which for a risk keeps them between 0 and 1."""

    means: Estimates[Label]
    scale: Scale

    @property
    def are_risks(self) -> bool:
        return self.scale is not IDENTITY

    def level(self, label: Label) -> Level:
        return Level(self.means[label], self.scale)

    def difference(self, label: Label, reference: Label) -> Estimate:
        return measures.difference(self.means, span=1 if self.are_risks else np.inf)(label, reference)

    def band_confidence(self, confidence: float, rng: np.random.Generator) -> float:
        """The level that each interval needs, for all to hold at once with this `confidence`.

        It is that of the quantile of the greatest |t|, in draws from the means' joint law (Ruppert, Wand and Carroll
        2003, section 6.5).
        """
        covariance = self.means.covariance
        se = np.sqrt(covariance.diagonal())
        eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(se, se))
        root = (eigenvectors * np.sqrt(eigenvalues.clip(0))) @ eigenvectors.T
        greatest = np.abs(rng.standard_normal((_DRAWS, len(se))) @ root).max(axis=1)
        df = least_df(self.means)
        if np.isfinite(df):
            greatest /= np.sqrt(rng.chisquare(df, _DRAWS) / df)
        return max(confidence, 2 * stdtr(df, np.quantile(greatest, confidence)) - 1)

    def test_of_equality(self) -> dict[str, float]:
        """The Wald test that the means are all the same, on their `scale`."""
        means = self.means
        slopes = np.diag([self.scale.derivative(value) for value in means.values])
        on_scale = replace(
            means.transformed(means.labels, slopes),
            values=np.array([self.scale.forward(value) for value in means.values]),
        )
        successive = np.diff(np.eye(len(means.labels)), axis=0)
        return wald_test(on_scale.transformed(means.labels[1:], successive))

    def e_values(self, label: Label, reference: Label, sd: float, confidence: float) -> dict[str, float]:
        """For the estimate, and for its limit nearest no effect. A difference of means is taken in units of `sd`."""
        if self.are_risks:
            log_ratio = measures.ratio(self.means)(label, reference)
        else:
            difference = self.difference(label, reference)
            per_unit = _LOG_RISK_RATIO_PER_SD / sd
            log_ratio = Estimate(per_unit * difference.value, per_unit * difference.se, difference.df).exponentiated()
        ratio = log_ratio.interval(confidence)
        nearest_one = np.clip(1, ratio["lower"], ratio["upper"])
        return {"estimate": e_value(ratio["estimate"]), "for_limit": e_value(nearest_one)}


def wald_test(estimates: Estimates[Label]) -> dict[str, float]:
    """That they are all zero: T = b'V^-1 b, on as many degrees of freedom r as V has rank.

    Where V itself rests on v degrees of freedom, T (v - r + 1) / (v r) is taken as F(r, v - r + 1), as in Hotelling's
    test.
    """
    unit = np.sqrt(estimates.covariance.diagonal().max())
    if not unit > 0:
        return {"chi_square": np.nan, "df": 0, "p_value": np.nan}
    test = ChiSquare.of_score(estimates.values / unit, estimates.covariance / unit**2)
    t = test.statistic
    r = test.df
    v = max(least_df(estimates), r)
    p = chdtrc(r, t) if np.isinf(v) else fdtrc(r, v - r + 1, t * (v - r + 1) / (v * r))
    return {"chi_square": t, "df": r, "p_value": p}


def least_df(estimates: Estimates[Label]) -> float:
    """Pooled over imputations, each estimate has degrees of freedom of its own."""
    return min(estimates[label].df for label in estimates.labels)


def e_value(ratio: float) -> float:
    """RR + sqrt(RR (RR - 1)): the risk ratio that a confounder would need, with both exposure and outcome, to explain a
    ratio RR away (VanderWeele and Ding 2017). One below 1 is inverted first.
    """
    rr = np.exp(abs(np.log(ratio)))
    return float(rr + np.sqrt(rr * (rr - 1)))
