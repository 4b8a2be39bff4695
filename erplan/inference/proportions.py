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
    distinct, index, ties = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return index
    middle_rank = ties.cumsum() - ties / 2
    bins = middle_rank * count // len(values)
    return np.unique(bins[index], return_inverse=True)[1]


def reliability(
    predicted: np.ndarray, happened: np.ndarray, bins: int = 10, confidence: float = 0.95
) -> Iterator[tuple[str, dict[str, float]]]:
    """For each bin of predicted risk: the observed rate, and its binomial limits if that risk is right."""
    index = quantile_bins(predicted, bins)
    tail = (1 - confidence) / 2
    for number in range(index.max() + 1):
        inside = index == number
        n = int(inside.sum())
        risk = predicted[inside].mean()
        lower, upper = bdtr(np.arange(n + 1), n, risk).searchsorted([tail, 1 - tail]) / n
        rates = {"predicted": risk, "observed": happened[inside].mean()}
        yield str(number + 1), rates | {"limit_lower": lower, "limit_upper": upper, "n": n}
