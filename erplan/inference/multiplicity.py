"""Family-wise error control. A hypothesis is rejected where its adjusted p value is at most alpha."""

import numpy as np
from scipy.special import stdtrit


def fixed_sequence(p: np.ndarray) -> np.ndarray:
    """Each hypothesis is tested at the full level, until one is not rejected."""
    return np.maximum.accumulate(p)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's (1979) step-down procedure."""
    return _by_statsmodels(p, "holm")


def hochberg(p: np.ndarray) -> np.ndarray:
    """Hochberg's (1988) step-up procedure."""
    return _by_statsmodels(p, "simes-hochberg")


def graphical(p: np.ndarray, weights: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """The sequentially rejective Bonferroni test on a graph (Bretz, Maurer, Brannath and Posch 2009, algorithm 2).

    Take the hypothesis j with the least p_j / w_j. Its adjusted p value is the largest such ratio so far. Then remove
    it from the graph:

        w_l  <- w_l + w_j g_jl
        g_lk <- (g_lk + g_lj g_jk) / (1 - g_lj g_jl), or 0 where l = k or g_lj g_jl = 1.
    """
    w = np.array(weights, float)
    g = np.array(transitions, float)
    adjusted = np.ones(len(p))
    largest = 0.0
    while (w > 0).any():
        ratios = np.divide(p, w, out=np.full(len(p), np.inf), where=w > 0)
        j = int(ratios.argmin())
        largest = max(largest, ratios[j])
        adjusted[j] = min(largest, 1)
        w = w + w[j] * g[j]
        denominator = (1 - g[:, j] * g[j])[:, None]
        g = np.divide(g + np.outer(g[:, j], g[j]), denominator, out=np.zeros_like(g), where=denominator > 1e-12)
        np.fill_diagonal(g, 0)
        w[j] = 0
        g[j, :] = 0
        g[:, j] = 0
    return adjusted


def dunnett(p: np.ndarray, correlation: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Dunnett's (1955) single-step test: P(max_k |T_k| >= |t_j|), where T is multivariate t with this correlation.

    t_j is the statistic whose two-sided p value on df_j degrees of freedom is p_j. The integral is by quasi-Monte Carlo
    with a fixed seed, to about 1e-5, so a small result is kept within its exact bounds p_j and k p_j.
    """
    from scipy.stats import multivariate_normal, multivariate_t

    k = len(p)
    adjusted = np.minimum(k * p, 1)
    for j in np.flatnonzero((p > 0) & (p < 1)) if k > 1 else ():
        limits = np.full(k, -stdtrit(df[j], p[j] / 2))
        if np.isfinite(df[j]):
            law = multivariate_t(shape=correlation, df=df[j], allow_singular=True)
            inside = law.cdf(limits, lower_limit=-limits, maxpts=400_000, random_state=0)
        else:
            normal = multivariate_normal(cov=correlation, allow_singular=True, seed=0, abseps=1e-6)
            inside = normal.cdf(limits, lower_limit=-limits)
        adjusted[j] = np.clip(1 - inside, p[j], adjusted[j])
    return adjusted


def _by_statsmodels(p: np.ndarray, method: str) -> np.ndarray:
    if len(p) < 2:
        return p
    from statsmodels.stats.multitest import multipletests

    return multipletests(p, method=method)[1]
