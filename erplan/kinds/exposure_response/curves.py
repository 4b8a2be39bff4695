"""Mean responses with their joint covariance, and what follows from them: intervals, a band, contrasts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from erplan.kinds.exposure_response.smoothed_estimate import Estimate, cluster_sums

_LINKS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray]]] = {
    "identity": (np.asarray, np.ones_like),
    "log": (np.log, np.reciprocal),
    "logit": (logit, lambda mean: 1 / (mean * (1 - mean))),
}


@dataclass(frozen=True)
class Means:
    """Intervals for a `risk` are made on the logit scale, so that they stay between 0 and 1.

    They are centred on `values`. `best`, if given, are smoothed estimates to report in their place.
    """

    values: np.ndarray
    covariance: np.ndarray
    df: float
    risk: bool
    best: np.ndarray | None = None

    @classmethod
    def by_g_computation(
        cls,
        predictions: Iterable[tuple[np.ndarray, np.ndarray]],
        covariance: np.ndarray,
        clusters: np.ndarray,
        df: float,
        risk: bool,
    ) -> "Means":
        """From, for each mean, every row's prediction and the gradient of their mean in the coefficients.

        The covariance adds that of the patients' covariates to that of the coefficients.
        """
        values, gradients, spreads = [], [], []
        for each, gradient in predictions:
            values.append(each.mean())
            gradients.append(gradient)
            spreads.append(cluster_sums(each - each.mean(), clusters) / len(each))
        jacobian, spread = np.array(gradients), np.array(spreads)
        return cls(np.array(values), jacobian @ covariance @ jacobian.T + spread @ spread.T, df, risk)

    def mixed(self, weights: np.ndarray) -> "Means":
        """Weighted averages of these means, one for each row of weights."""
        covariance = weights @ self.covariance @ weights.T
        return replace(self, values=weights @ self.values, covariance=covariance, best=weights @ self._reported)

    def interval(self, index: int, critical: float | None = None) -> dict[str, float]:
        """With `critical`, the limits of a simultaneous band too."""
        linked, back = self._contrast({index: 1}, "logit" if self.risk else "identity"), expit if self.risk else float
        found = linked.interval(back) | {
            "estimate": self._reported[index],
            "se": self._contrast({index: 1}, "identity").se,
        }
        band = linked.interval(back, critical)
        return found | ({"band_lower": band["lower"], "band_upper": band["upper"]} if critical else {})

    def difference(self, index: int, reference: int) -> Estimate:
        return self._contrast({index: 1, reference: -1}, "identity")

    def log_ratio(self, index: int, reference: int, odds: bool = False) -> Estimate:
        """Of the means, or of their odds."""
        return self._contrast({index: 1, reference: -1}, "logit" if odds else "log")

    @property
    def _reported(self) -> np.ndarray:
        return self.values if self.best is None else self.best

    def _contrast(self, signs: dict[int, int], link: str) -> Estimate:
        """A signed sum of some means on a link's scale, by the delta method. NaN where the link is not defined."""
        rows, weights = list(signs), np.array(list(signs.values()))
        forward, derivative = _LINKS[link]
        with np.errstate(all="ignore"):
            value, best = (weights @ forward(means[rows]) for means in (self.values, self._reported))
            gradient = weights * derivative(self.values[rows])
            se = np.sqrt(np.maximum(gradient @ self.covariance[np.ix_(rows, rows)] @ gradient, 0))
        return (
            Estimate(float(value), float(se), self.df, float(best)) if np.isfinite(value) else Estimate(np.nan, np.nan)
        )

    def band(self, rng: np.random.Generator, draws: int = 20_000) -> float:
        """The critical value at which intervals hold for all the means at once, 95% of the time."""
        se = np.sqrt(self.covariance.diagonal().clip(1e-300))
        values, vectors = np.linalg.eigh(self.covariance / np.outer(se, se))
        root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
        largest = np.abs(rng.standard_normal((draws, len(se))) @ root).max(1)
        if np.isfinite(self.df):
            largest /= np.sqrt(rng.chisquare(self.df, draws) / self.df)
        return float(np.quantile(largest, 0.95))


def e_value(ratio: float) -> float:
    """The risk ratio that a confounder would need with both exposure and outcome to explain a ratio away
    (VanderWeele and Ding 2017)."""
    ratio = max(ratio, 1 / ratio)
    return ratio + (ratio * (ratio - 1)) ** 0.5
