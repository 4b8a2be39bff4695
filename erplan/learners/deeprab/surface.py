"""The skip path once fitted: the expected outcome in each arm, as a function of the markers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from erplan.learners.deeprab.shapes import lookup, shapes_for

MOST_FACTORS = 3


@dataclass(frozen=True)
class Surface:
    additive: np.ndarray  # arms x markers x bins
    factors: np.ndarray  # products x MOST_FACTORS x (marker, shape), padded with -1
    coefficients: np.ndarray  # products x arms

    def __call__(self, positions: np.ndarray, involving: Iterable[int] | None = None) -> np.ndarray:
        """Arms x patients; with `involving`, only the part that those markers enter."""
        markers = list(range(len(positions)) if involving is None else involving)
        table, outcome = shapes_for(self.additive.shape[2]).softened, np.zeros((2, positions.shape[1]))
        for marker in markers:
            outcome += lookup(self.additive[:, marker], positions[marker])
        entered = np.isin(self.factors[:, :, 0], markers).any(1)
        for factors, coefficients in zip(self.factors[entered], self.coefficients[entered]):
            values = [lookup(table[shape], positions[marker]) for marker, shape in factors if marker >= 0]
            outcome += coefficients[:, None] * np.prod(values, axis=0)
        return outcome
