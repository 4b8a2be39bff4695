"""Observed rates, and how well predicted ones agree with them."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr


def exact_interval(events: float, n: float, confidence: float = 0.95) -> dict[str, float]:
    """Clopper and Pearson's (1934) interval."""
    from statsmodels.stats.proportion import proportion_confint

    lower, upper = proportion_confint(events, n, alpha=1 - confidence, method="beta")
    return {"estimate": events / n, "lower": lower, "upper": upper}


def quantile_bins(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's bin, numbered from 0 without gaps. Ties share a bin, and few distinct values get one each."""
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return index
    return np.unique(((counts.cumsum() - counts / 2) * count // len(values))[index], return_inverse=True)[1]


def reliability(predicted: np.ndarray, happened: np.ndarray, bins: int = 10) -> Iterator[tuple[str, dict[str, float]]]:
    """For each bin of predicted risk: the observed rate, and its 95% limits if that risk is right."""
    index = quantile_bins(predicted, bins)
    for number in range(index.max() + 1):
        n, risk = int((index == number).sum()), predicted[index == number].mean()
        lower, upper = bdtr(np.arange(n + 1), n, risk).searchsorted([0.025, 0.975]) / n
        observed = happened[index == number].mean()
        yield (
            str(number + 1),
            {"predicted": risk, "observed": observed, "limit_lower": lower, "limit_upper": upper, "n": n},
        )
