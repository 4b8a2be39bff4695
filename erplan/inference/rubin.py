"""Rubin's rules, which pool the analyses of multiply imputed data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.joint import Estimates, Label


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """One estimate stands as it is. If any of several has no standard error, the result is not estimable."""
    if len(estimates) == 1:
        return estimates[0]
    for estimate in estimates:
        if not estimate.se > 0:
            return Estimate.not_estimable(estimate.reason)
    values = np.array([estimate.value for estimate in estimates])
    variances = np.array([estimate.se**2 for estimate in estimates])
    found = rubins_rules(values, variances, estimates[0].df)
    return replace(estimates[0], value=found.value, se=found.se, df=found.df)


def rubins_rules(values: np.ndarray, variances: np.ndarray, v: float) -> Estimate:
    """The mean of m estimates, with the variance T = W + (1 + 1/m) B (Rubin 1987).

    W is the mean of their variances, and B the variance between them. With L = (1 + 1/m) B / T and v degrees of freedom
    in complete data, those of the result are 1 / (1/v_large + 1/v_observed), where v_large = (m - 1) / L^2 and
    v_observed = (v + 1) / (v + 3) v (1 - L) (Barnard and Rubin 1999).
    """
    m = len(values)
    within = variances.mean()
    between = values.var(ddof=1)
    total = within + (1 + 1 / m) * between
    missing_share = (1 + 1 / m) * between / total
    inverse_df = missing_share**2 / (m - 1)
    if np.isfinite(v):
        inverse_df += 1 / ((v + 1) / (v + 3) * v * (1 - missing_share))
    df = 1 / inverse_df if inverse_df > 0 else np.inf
    return Estimate(float(values.mean()), float(np.sqrt(total)), float(df))


def pooled_jointly(imputations: Sequence[Estimates[Label]]) -> Estimates[Label]:
    """The same rules for several estimates at once, where W and B are matrices.

    Any linear combination of the result is that combination pooled, degrees of freedom included.
    """
    m = len(imputations)
    if m == 1:
        return imputations[0]
    labels = imputations[0].labels
    values = np.array([one.values for one in imputations])
    within = np.mean([one.covariance for one in imputations], axis=0)
    deviations = values - values.mean(axis=0)
    between = deviations.T @ deviations / (m - 1)

    def df(w: np.ndarray) -> float:
        by_label = {label: weight for label, weight in zip(labels, w) if weight}
        return pooled([one.combination(by_label) for one in imputations]).df

    free = [one.free for one in imputations if one.free is not None]
    total = within + (1 + 1 / m) * between
    return Estimates(labels, values.mean(axis=0), total, df, np.hstack(free) if free else None, imputations[0].reasons)
