"""One estimate with its standard error. Wald intervals and p values are written once, here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import expit, logit, stdtr, stdtrit

Direction = Literal["higher", "lower"]


@dataclass(frozen=True)
class Scale:
    """The scale g on which an estimate is taken as normal. Limits made there stay within what the quantity can be."""

    forward: Callable[[float], float]  # g
    backward: Callable[[float], float]  # its inverse
    derivative: Callable[[float], float]  # g'


def _log_derivative(x: float) -> float:
    return np.divide(1, x)


def _logit_derivative(p: float) -> float:
    return np.divide(1, p * (1 - p))


def _log_log(p: float) -> float:
    return -np.log(-np.log(p))


def _log_log_inverse(g: float) -> float:
    return np.exp(-np.exp(-g))


def _log_log_derivative(p: float) -> float:
    return np.divide(-1, p * np.log(p))


IDENTITY = Scale(np.float64, np.float64, lambda _: 1.0)
LOG = Scale(np.log, np.exp, _log_derivative)
LOGIT = Scale(logit, expit, _logit_derivative)
LOG_LOG = Scale(_log_log, _log_log_inverse, _log_log_derivative)


@dataclass(frozen=True)
class Estimate:
    """(value - truth) / se follows Student's t on `df` degrees of freedom, or the normal law where those are infinite.

    `value` and `se` are on `scale`, so a hazard ratio holds its logarithm. Where there is no finite estimate they are
    NaN, and `reason` says why. `bounds` are the least and the most that the quantity can be.
    """

    value: float
    se: float
    df: float = np.inf
    scale: Scale = IDENTITY
    reason: str = ""
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def not_estimable(cls, reason: str) -> Self:
        return cls(np.nan, np.nan, reason=reason)

    @classmethod
    def mean_of(cls, values: np.ndarray, clusters: np.ndarray | None = None) -> Self:
        """A mean with Student's interval. Values are independent, or else their clusters (numbered from zero) are.

        With m clusters whose residuals add up to r_c, the variance is m / (m - 1) sum_c r_c^2 / n^2.
        """
        n = len(values)
        if n == 0:
            return cls(np.nan, np.nan)
        residuals = values - values.mean()
        r = residuals if clusters is None else np.bincount(clusters, residuals)
        m = n if clusters is None else len(np.unique(clusters))
        variance = m / (m - 1) * (r @ r) / n**2 if m > 1 else np.nan
        return cls(float(values.mean()), float(np.sqrt(variance)), m - 1)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference of two independent estimates."""
        return Estimate(self.value - other.value, float(np.hypot(self.se, other.se)), min(self.df, other.df))

    def exponentiated(self) -> "Estimate":
        """The same estimate, understood as a logarithm."""
        return replace(self, scale=LOG)

    def interval(self, confidence: float = 0.95) -> dict[str, float]:
        """The estimate and its limits, g^-1(value -+ t se). The standard error stays on the scale g."""
        half_width = critical_value(confidence, self.df) * self.se
        return {
            "estimate": self._reported(self.value),
            "se": self.se,
            "lower": self._reported(self.value - half_width),
            "upper": self._reported(self.value + half_width),
        }

    @property
    def sign(self) -> float:
        """1 above no effect, -1 below it, and otherwise 0 or NaN."""
        return float(np.sign(self.value))

    def statistic(self, null: float | None = None) -> float:
        """t = (value - g(null)) / se. By default g(null) is zero: no difference, or a ratio of 1."""
        if not self.se > 0:
            return np.nan
        centre = 0.0 if null is None else self.scale.forward(null)
        return (self.value - centre) / self.se

    def p_value(self) -> float:
        """Two-sided."""
        return float(2 * stdtr(self.df, -abs(self.statistic())))

    def one_sided_p_value(self, alternative: Direction, null: float | None = None) -> float:
        """Small where the truth is `alternative` than `null`."""
        t = self.statistic(null)
        return float(stdtr(self.df, -t if alternative == "higher" else t))

    def tested(self, confidence: float = 0.95) -> dict[str, float]:
        return self.interval(confidence) | {"p_value": self.p_value()}

    def _reported(self, value: float) -> float:
        with np.errstate(over="ignore"):
            return np.clip(self.scale.backward(value), *self.bounds)


@dataclass(frozen=True)
class Level:
    """A risk, a rate or a survival probability, with its standard error on its own scale and its limits on another.

    By the delta method, the limits are g^-1(g(value) -+ t g'(value) se). There are none at the edge of the range.
    """

    estimate: Estimate
    limits_on: Scale

    @property
    def reason(self) -> str:
        return self.estimate.reason

    def interval(self, confidence: float = 0.95) -> dict[str, float]:
        own = self.estimate.interval(confidence)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = self.limits_on.forward(own["estimate"])
            se = self.limits_on.derivative(own["estimate"]) * own["se"]
        if not np.isfinite(value):
            return own | {"lower": np.nan, "upper": np.nan}
        limits = Estimate(value, se, self.estimate.df, self.limits_on).interval(confidence)
        return own | {"lower": limits["lower"], "upper": limits["upper"]}


def critical_value(confidence: float = 0.95, df: float = np.inf) -> float:
    """The quantile of Student's t that a two-sided interval reaches."""
    return float(stdtrit(df, (1 + confidence) / 2))
