"""Permutation importance: the mean squared change in a prediction when one covariate is shuffled (Breiman 2001).

scikit-learn's `permutation_importance` shuffles one column at a time and predicts everything again. Here a category's
columns move together, and a model need recompute only the part that they enter.
"""

from collections.abc import Callable

import numpy as np

_PATIENTS = 500


def some_patients(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Enough rows to measure importance on, in a random order."""
    return x[rng.permutation(len(x))[:_PATIENTS]]


def shuffled(markers: np.ndarray, involved: np.ndarray) -> np.ndarray:
    """Markers x patients, in which each of `some_patients` has the previous one's `involved` markers."""
    moved = markers.copy()
    moved[involved] = np.roll(markers[involved], 1, axis=1)
    return moved


def permutation_importance(change: Callable[[np.ndarray], np.ndarray], owners: np.ndarray) -> np.ndarray:
    """`change(involved)` is the change in the predictions when those markers are shuffled. `owners` gives each
    marker's covariate.
    """
    covariates = range(owners.max() + 1)
    return np.array([np.mean(change(np.flatnonzero(owners == covariate)) ** 2) for covariate in covariates], float)
