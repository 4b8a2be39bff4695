"""Folds for cross-fitting."""

import numpy as np


def assign_folds(
    count: int, rng: np.random.Generator, strata: np.ndarray, clusters: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. Rows of one cluster share a fold, and each stratum is dealt evenly, so no fold is empty.

    A cluster's stratum is the highest of its rows'. Strata go in order of appearance, so their coding changes nothing.
    """
    clusters = np.arange(len(strata)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    highest = np.full(clusters.max() + 1, -np.inf)
    np.maximum.at(highest, clusters, strata)
    _, first, stratum = np.unique(highest, return_index=True, return_inverse=True)
    folds = np.empty(len(highest), int)
    folds[np.lexsort((rng.random(len(highest)), first[stratum]))] = np.arange(len(highest)) % count
    return folds[clusters]
