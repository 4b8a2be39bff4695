"""The skip path once fitted: the linear predictor in each arm, as a function of the markers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from erplan.learners.deeprab.shapes import lookup, shapes_for

MOST_FACTORS = 3
Factor = tuple[int, int]  # marker, shape


@dataclass(frozen=True)
class Surface:
    """eta(x, w) = sum_j additive[w, j](x_j) + sum_t coefficients[t, w] prod_{(j, s) in factors[t]} shape_s(x_j)."""

    additive: np.ndarray  # arms x markers x bins
    factors: np.ndarray  # products x MOST_FACTORS x (marker, shape), padded with -1
    coefficients: np.ndarray  # products x arms

    def __call__(self, positions: np.ndarray, involving: Iterable[int] | None = None) -> np.ndarray:
        """Arms x patients; with `involving`, only the part that those markers enter."""
        markers = list(range(len(positions)) if involving is None else involving)
        shapes = shapes_for(self.additive.shape[2]).softened
        eta = np.zeros((2, positions.shape[1]))
        for marker in markers:
            eta += lookup(self.additive[:, marker], positions[marker])
        entered = np.isin(self.factors[:, :, 0], markers).any(axis=1)
        for factors, coefficients in zip(self.factors[entered], self.coefficients[entered]):
            values = [lookup(shapes[shape], positions[marker]) for marker, shape in factors if marker >= 0]
            eta += coefficients[:, None] * np.prod(values, axis=0)
        return eta

    def change(self, before: np.ndarray, after: np.ndarray, involved: np.ndarray) -> np.ndarray:
        """Arms x patients: the change between two sets of positions that differ only in the `involved` markers."""
        return self(after, involved) - self(before, involved)

    def rescaled(self, scale: float, intercepts: np.ndarray | float = 0.0) -> "Surface":
        """The surface times `scale`, plus an intercept for each arm."""
        additive = scale * self.additive
        additive[:, 0] += np.reshape(intercepts, (-1, 1))
        return Surface(additive, self.factors, scale * self.coefficients)

    def with_arms_swapped(self) -> "Surface":
        return Surface(self.additive[::-1], self.factors, self.coefficients[:, ::-1])

    def __add__(self, other: "Surface") -> "Surface":
        factors = np.concatenate([self.factors, other.factors])
        return Surface(self.additive + other.additive, factors, np.vstack([self.coefficients, other.coefficients]))


class SurfaceSum:
    """The running sum of many surfaces, of which `count` have been added."""

    def __init__(self, markers: int, bins: int) -> None:
        self.additive = np.zeros((2, markers, bins))
        self.products: dict[tuple[Factor, ...], np.ndarray] = defaultdict(lambda: np.zeros(2))
        self.count = 0

    def mean(self) -> Surface:
        additive = self.additive.copy()
        shapes = shapes_for(additive.shape[2]).softened
        factors, coefficients = [], []
        for product, by_arm in self.products.items():
            if len(product) == 1:
                ((marker, shape),) = product
                additive[:, marker] += np.outer(by_arm, shapes[shape])
            else:
                padding = [(-1, -1)] * (MOST_FACTORS - len(product))
                factors.append([*product, *padding])
                coefficients.append(by_arm)
        table = np.array(factors, int).reshape(-1, MOST_FACTORS, 2)
        return Surface(additive, table, np.reshape(coefficients, (-1, 2))).rescaled(1 / self.count)
