"""Rubin's rules, which pool the analyses of multiply imputed data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from erplan.inference.estimate import Estimate


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of m estimates, with the variance T = W + (1 + 1/m) B (Rubin 1987).

    W is the mean of their variances, and B the variance between them. With L = (1 + 1/m) B / T and v degrees of freedom
    in complete data, those of the result are 1 / (1/v_large + 1/v_observed), where v_large = (m - 1) / L^2 and
    v_observed = (v + 1) / (v + 3) v (1 - L) (Barnard and Rubin 1999).
    """
    m = len(estimates)
    if m == 1:
        return estimates[0]
    for estimate in estimates:
        if not estimate.se > 0:
            return Estimate.not_estimable(estimate.reason)
    values = np.array([estimate.value for estimate in estimates])
    within = np.mean([estimate.se**2 for estimate in estimates])
    between = values.var(ddof=1)
    total = within + (1 + 1 / m) * between
    missing_share = (1 + 1 / m) * between / total
    inverse_df = missing_share**2 / (m - 1)
    v = estimates[0].df
    if np.isfinite(v):
        inverse_df += 1 / ((v + 1) / (v + 3) * v * (1 - missing_share))
    df = 1 / inverse_df if inverse_df > 0 else np.inf
    return replace(estimates[0], value=float(values.mean()), se=float(np.sqrt(total)), df=float(df))
