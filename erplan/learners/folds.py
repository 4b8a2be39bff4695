"""Folds for cross-fitting."""

import numpy as np


def assign_folds(
    count: int, rng: np.random.Generator, strata: np.ndarray, clusters: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. Rows of one cluster share a fold, and each stratum is dealt evenly, so no fold is empty.

    A cluster's stratum is the highest of its rows'. Strata go in order of appearance, so their coding changes nothing.
    scikit-learn's StratifiedGroupKFold can leave a fold empty.
    """
    cluster = np.arange(len(strata)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    highest = np.full(cluster.max() + 1, -np.inf)
    np.maximum.at(highest, cluster, strata)
    _, first_appearance, stratum = np.unique(highest, return_index=True, return_inverse=True)
    shuffled_within_strata = np.lexsort((rng.random(len(highest)), first_appearance[stratum]))
    folds = np.empty(len(highest), int)
    folds[shuffled_within_strata] = np.arange(len(highest)) % count
    return folds[cluster]
