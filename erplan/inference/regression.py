"""Design matrices for ordinary regressions."""

import numpy as np


def full_rank(design: np.ndarray) -> np.ndarray:
    """Which columns to keep: each that is no combination of those before it, as R's `lm` decides."""
    scaled = design / (np.linalg.norm(design, axis=0) + 1e-300)
    left, kept = scaled.T @ scaled, np.zeros(design.shape[1], bool)
    for j in range(len(kept)):
        if left[j, j] > 1e-11:
            kept[j] = True
            left -= np.outer(left[:, j], left[j]) / left[j, j]
    return kept
