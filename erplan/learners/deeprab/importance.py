"""Permutation importance: the mean squared change in a prediction when one covariate is shuffled."""

from collections.abc import Callable

import numpy as np

ROWS = 1000


def permutation_importance(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    markers: np.ndarray,
    owners: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """`markers` is markers x patients. `predict(markers, involved)` may omit what the involved ones do not enter."""
    markers = markers[:, rng.permutation(markers.shape[1])[:ROWS]]
    importance = np.empty(owners.max() + 1)
    for covariate in range(len(importance)):
        involved = np.flatnonzero(owners == covariate)
        before, kept = predict(markers, involved), markers[involved]
        markers[involved] = np.roll(kept, 1, axis=1)
        importance[covariate] = np.mean((predict(markers, involved) - before) ** 2)
        markers[involved] = kept
    return importance
