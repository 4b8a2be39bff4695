"""Markers as ranks, and the simple functions of one marker from which the skip path is built."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

COARSE_STEPS = 10


@dataclass(frozen=True)
class Ranks:
    """Maps each marker to a position among equally filled bins. Tied values share the bin of their middle rank."""

    centres: np.ndarray  # markers x bins: the value in the middle of each bin

    @classmethod
    def of(cls, x: np.ndarray, bins: int) -> "Ranks":
        return cls(np.quantile(x, (np.arange(bins) + 0.5) / bins, axis=0, method="inverted_cdf").T.copy())

    @property
    def bins(self) -> int:
        return self.centres.shape[1]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Markers x patients. A value between two centres has a fractional position."""
        positions = np.empty(x.shape[::-1], np.float32)
        for j, centres in enumerate(self.centres):
            values, first, count = np.unique(centres, return_index=True, return_counts=True)
            positions[j] = np.interp(x[:, j], values, first + (count - 1) // 2)
        return positions


def lookup(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolates along a table's last axis, so that a step is a short ramp and ranks the patients beside it."""
    below = np.minimum(positions.astype(np.intp), table.shape[-1] - 2)
    return table.take(below, axis=-1) + (positions - below) * np.diff(table).take(below, axis=-1)


class Shapes:
    """A table of shapes (rows) over bins (columns): smooth ones first, then every step up, then every step down."""

    LINEAR = 0

    def __init__(self, bins: int) -> None:
        z = ndtri((np.arange(bins) + 0.5) / bins)
        knots = (-1.2, -0.6, 0.0, 0.6, 1.2)
        families = [  # prior mass, members
            (0.22, [z]),
            (0.06, [np.exp(sign * rate * z) * size for sign in (1, -1) for rate, size in ((0.4, 2), (0.8, 0.8))]),
            (0.06, [0.7 * z**2, 1.5 * np.abs(z)]),
            (0.08, [1.5 * np.maximum(sign * (z - knot), 0) for sign in (1, -1) for knot in (-0.7, 0, 0.7)]),
            (0.14, [1.2 + 1.2 * np.tanh(sign * 1.3 * (z - knot)) for sign in (1, -1) for knot in knots[1:4]]),
            (0.10, [2.4 * np.exp(-(((z - knot) / width) ** 2)) for knot in knots for width in (0.6, 1.1)]),
        ]
        up = np.arange(bins) >= np.arange(1, bins)[:, None]
        self.table = np.vstack([*(members for _, members in families), 2.0 * up, 2.0 * ~up]).astype(np.float32)
        # A cut is never known exactly. For prediction each step is partly a ramp, which ranks the patients near it.
        ramps = 0.6 * up + 0.4 * ndtr((np.arange(bins) + 0.5 - np.arange(1, bins)[:, None]) / 3)
        self.softened = np.vstack([self.table[: -2 * len(up)], 2 * ramps, 2 - 2 * ramps]).astype(np.float32)
        self.smooth_mass = np.concatenate([np.full(len(members), mass / len(members)) for mass, members in families])
        self.step_mass = 1 - self.smooth_mass.sum()
        self.cuts = bins - 1

    def offer(self, current: int | None, both_ways: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Shapes to choose among, and the prior mass that each stands for.

        Steps come on a coarse grid with a random offset, made finer around the current cut. A step down differs from
        a step up only within a product.
        """
        first = len(self.smooth_mass)
        cuts = ((np.arange(COARSE_STEPS) + rng.random()) * self.cuts / COARSE_STEPS).astype(int)
        if current is not None and current >= first:
            near = (current - first) % self.cuts + np.array([-1, 0, 1, *rng.integers(-1, 2, 1) * 2])
            around = near[1] + (rng.normal(size=4) * self.cuts / 25).astype(int)
            cuts = np.unique(np.clip(np.concatenate([cuts, near, around]), 0, self.cuts - 1))
        mass = np.diff(np.concatenate([[-0.5], (cuts[1:] + cuts[:-1]) / 2, [self.cuts - 0.5]])) / self.cuts
        if both_ways:
            cuts, mass = np.concatenate([cuts, cuts + self.cuts]), np.concatenate([mass, mass]) / 2
        return np.concatenate([np.arange(first), first + cuts]), np.concatenate(
            [self.smooth_mass, mass * self.step_mass]
        )


@cache
def shapes_for(bins: int) -> Shapes:
    return Shapes(bins)
