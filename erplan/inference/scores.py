"""Doubly robust scores: one number for each patient, whose mean in any group is that group's expected outcome."""

import numpy as np


def arm_scores(y: np.ndarray, arm: np.ndarray, expected: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Patients x arms: the augmented inverse-probability score for the outcome under each arm (Robins et al. 1994)."""
    received = arm[:, None] == np.arange(expected.shape[1])
    return expected + received * (y[:, None] - expected) / probabilities


def overlap(probability: np.ndarray, in_arm: np.ndarray) -> dict[str, float]:
    """The spread of an arm's estimated chance over all patients, and that arm's size once it is weighted."""
    weight = 1 / probability[in_arm]
    least, low, median, high, most = np.quantile(probability, [0, 0.05, 0.5, 0.95, 1])
    spread = {"min": least, "p05": low, "median": median, "p95": high, "max": most}
    return spread | {"n": in_arm.sum(), "effective_n": weight.sum() ** 2 / (weight**2).sum()}
