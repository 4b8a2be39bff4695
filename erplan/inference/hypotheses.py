"""Tests: their level, their direction and their margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from scipy.special import chdtrc

from erplan.inference.estimate import Direction, Estimate


class Contrast(Protocol):
    """A comparison of an arm with another: an estimate with its test, or a test alone."""

    @property
    def sign(self) -> float:
        """1 where the arm's value is the higher, and -1 where it is the lower."""

    @property
    def reason(self) -> str:
        """Why it is not estimable, where that is so."""

    def tested(self, confidence: float) -> dict[str, float]: ...


@runtime_checkable
class AgainstAnyNull(Protocol):
    """A contrast that can be tested against a margin."""

    def one_sided_p_value(self, alternative: Direction, null: float | None) -> float: ...


@dataclass(frozen=True)
class Question:
    """What a plan asks of a contrast. `better` is the direction of the measure itself, so "lower" for a hazard ratio
    of death. `margin` is the measure's worst value that would still be non-inferior.
    """

    confidence: float = 0.95
    better: Direction | None = None
    margin: float | None = None

    def statistics(self, contrast: Contrast) -> dict[str, float]:
        """The contrast's own statistics, its `sign`, and with a margin the one-sided `p_non_inferiority`.

        That is below (1 - confidence) / 2 exactly when the whole interval is on the better side of the margin.
        """
        found = contrast.tested(self.confidence) | {"sign": contrast.sign}
        if self.better is not None and self.margin is not None:
            assert isinstance(contrast, AgainstAnyNull)
            found["p_non_inferiority"] = contrast.one_sided_p_value(self.better, self.margin)
        return found


@dataclass(frozen=True)
class ChiSquare:
    """A test without an estimate. For two arms, `sign` is that of the arm's observed less its expected events."""

    statistic: float
    df: int
    sign: float = np.nan
    reason: str = ""

    @classmethod
    def not_estimable(cls, reason: str) -> "ChiSquare":
        return cls(np.nan, 0, reason=reason)

    @classmethod
    def of_score(cls, score: np.ndarray, variance: np.ndarray) -> "ChiSquare":
        """U' V^- U, on as many degrees of freedom as V has rank. `sign` is that of the last element of U."""
        eigenvalues, eigenvectors = np.linalg.eigh(variance)
        informative = eigenvalues > 1e-10 * max(eigenvalues.max(initial=0), 1)
        if not informative.any():
            return cls.not_estimable("the data hold no comparison of the arms")
        components = score @ eigenvectors[:, informative]
        statistic = np.sum(components**2 / eigenvalues[informative])
        return cls(float(statistic), int(informative.sum()), float(np.sign(score[-1].round(10))))

    def tested(self, confidence: float = 0.95) -> dict[str, float]:
        return {"chi_square": self.statistic, "df": self.df, "p_value": chdtrc(self.df, self.statistic)}


def homogeneity(estimates: Sequence[Estimate]) -> ChiSquare:
    """The Wald test that independent estimates share one value: sum_k w_k (b_k - b)^2, where w_k = 1 / se_k^2 and b is
    the weighted mean (Cochran 1954). Estimates without a standard error are left out.
    """
    usable = [estimate for estimate in estimates if estimate.se > 0]
    if len(usable) < 2:
        return ChiSquare.not_estimable("fewer than two levels have an estimate")
    b = np.array([estimate.value for estimate in usable])
    w = np.array([estimate.se**-2 for estimate in usable])
    return ChiSquare(float(w @ (b - np.average(b, weights=w)) ** 2), len(usable) - 1)
