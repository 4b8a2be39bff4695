"""An estimate with its standard error. Intervals and p values are written once, here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit


@dataclass(frozen=True)
class Estimate:
    """Intervals and tests are centred on `value`. `best`, if given, is a smoothed estimate to report in its place."""

    value: float
    se: float
    df: float = np.inf
    best: float | None = None

    @classmethod
    def mean_of(cls, values: np.ndarray, clusters: np.ndarray | None = None) -> "Estimate":
        """A mean with Student's interval. Values are independent, or else their clusters (numbered from zero) are."""
        if not len(values):
            return cls(np.nan, np.nan)
        sums = values - values.mean() if clusters is None else np.bincount(clusters, values - values.mean())
        count = len(values) if clusters is None else len(np.unique(clusters))
        variance = sums @ sums * count / (count - 1) if count > 1 else np.nan
        return cls(float(values.mean()), float(np.sqrt(variance) / len(values)), count - 1)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference of two independent estimates."""
        return Estimate(self.value - other.value, float(np.hypot(self.se, other.se)), min(self.df, other.df))

    def interval(self, back: Callable[[float], float] = float, critical: float | None = None) -> dict[str, float]:
        """The estimate and its 95% interval, mapped `back` from the scale on which `se` stays."""
        margin = (critical or critical_value(self.df)) * self.se
        best = self.value if self.best is None else self.best
        lower, upper = back(min(self.value - margin, best)), back(max(self.value + margin, best))
        return {"estimate": back(best), "se": self.se, "lower": lower, "upper": upper}

    def tested(self, back: Callable[[float], float] = float) -> dict[str, float]:
        """With the two-sided p value for zero, on the scale before `back`."""
        p = 2 * stdtr(self.df, -abs(self.value) / self.se) if self.se > 0 else np.nan
        return self.interval(back) | {"p_value": float(p)}


def critical_value(df: float = np.inf) -> float:
    return float(stdtrit(df, 0.975))


def homogeneity(estimates: list[Estimate]) -> dict[str, float]:
    """The Wald test that independent estimates share one value. Those that are NaN are left out."""
    values, errors = np.array([(e.value, e.se) for e in estimates if e.se > 0]).reshape(-1, 2).T
    if len(values) < 2:
        return {"chi_square": np.nan, "df": 0, "p_value": np.nan}
    statistic = (((values - np.average(values, weights=errors**-2)) / errors) ** 2).sum()
    return {"chi_square": statistic, "df": len(values) - 1, "p_value": chdtrc(len(values) - 1, statistic)}


def cluster_sums(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Rows added up by cluster, which is numbered from zero."""
    from scipy import sparse

    return sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters))))) @ values
