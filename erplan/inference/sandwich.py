"""The robust (sandwich) covariance of the solution of estimating equations."""

import numpy as np
from scipy import sparse

_NO_VARIANCE = 1e-10  # of the model's own variance


def sandwich(bread: np.ndarray, scores: np.ndarray, clusters: np.ndarray | None = None) -> np.ndarray:
    """A^-1 (sum_c u_c u_c') A^-1 (White 1980; Liang and Zeger 1986).

    `bread` is A^-1, the inverse information. `scores` has a row for each observation, and u_c is the sum of the rows
    of cluster c; without `clusters` each row is its own. A small-sample factor such as HC3's goes into `scores`.
    """
    u = scores if clusters is None else cluster_sums(scores, clusters)
    influence = u @ bread
    return influence.T @ influence


def robust_covariance(by_model: np.ndarray, scores: np.ndarray, clusters: np.ndarray | None = None) -> np.ndarray:
    """The sandwich of a likelihood's fit, whose bread is the model's own covariance.

    With very few patients each one's scores can add up to zero. What rounding then leaves is no variance.
    """
    covariance = sandwich(by_model, scores, clusters)
    has_variance = covariance.diagonal() > _NO_VARIANCE * by_model.diagonal()
    return covariance * np.outer(has_variance, has_variance)


def cluster_sums(values: np.ndarray, clusters: np.ndarray, count: int | None = None) -> np.ndarray:
    """Rows added up by cluster. Clusters are numbered from zero, and there are `count` of them if that is given."""
    rows = len(clusters)
    shape = (int(clusters.max()) + 1 if count is None else count, rows)
    membership = sparse.csc_array((np.ones(rows), clusters, np.arange(rows + 1)), shape=shape)
    return membership @ values
