"""Markers as ranks, and the simple functions of one marker from which the skip path is built.

Saved models refer to shapes by their row in the table, so the rows must keep their order and their values.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

_COARSE_CUTS = 10


@dataclass(frozen=True)
class Ranks:
    """Maps each marker to a position among equally filled bins. Tied values share the bin of their middle rank."""

    centres: np.ndarray  # markers x bins: the value in the middle of each bin

    @classmethod
    def of(cls, x: np.ndarray, bins: int) -> "Ranks":
        centiles = (np.arange(bins) + 0.5) / bins
        return cls(np.quantile(x, centiles, axis=0, method="inverted_cdf").T.copy())

    @property
    def bins(self) -> int:
        return self.centres.shape[1]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Markers x patients. A value between two centres has a fractional position."""
        positions = np.empty(x.shape[::-1], np.float32)
        for j, centres in enumerate(self.centres):
            values, first, count = np.unique(centres, return_index=True, return_counts=True)
            middle = first + (count - 1) // 2
            positions[j] = np.interp(x[:, j], values, middle)
        return positions

    def normal_scores(self, positions: np.ndarray) -> np.ndarray:
        return lookup(shapes_for(self.bins).table[Shapes.LINEAR], positions)


def lookup(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolates along a table's last axis, so that a step is a short ramp and ranks the patients beside it."""
    below = np.minimum(positions.astype(np.intp), table.shape[-1] - 2)
    return table.take(below, axis=-1) + (positions - below) * np.diff(table).take(below, axis=-1)


class Shapes:
    """A table of shapes (rows) over bins (columns): smooth ones first, then every step up, then every step down.

    Each is scaled to an SD of about 1, so that one prior serves for all their coefficients.
    """

    LINEAR = 0

    def __init__(self, bins: int) -> None:
        middles = np.arange(bins) + 0.5
        families = _smooth_families(ndtri(middles / bins))
        smooth = np.vstack([members for _, members in families])
        self.smooth_prior = np.concatenate([np.full(len(members), prior / len(members)) for prior, members in families])
        self.cuts = bins - 1
        cuts = np.arange(1, bins)[:, None]
        up = middles > cuts
        self.table = np.vstack([smooth, 2.0 * up, 2.0 * ~up]).astype(np.float32)
        # A cut is never known exactly. For prediction each step is partly a ramp, which ranks the patients near it.
        ramps = 0.6 * up + 0.4 * ndtr((middles - cuts) / 3)
        self.softened = np.vstack([smooth, 2 * ramps, 2 - 2 * ramps]).astype(np.float32)

    def offer(self, current: int | None, both_ways: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Shapes to choose among, and the prior that each stands for. `current` is the shape that they would replace.

        All smooth shapes are offered, and some steps, each standing for the cuts nearest to it. A step down differs
        from a step up only within a product, and is offered if `both_ways`.
        """
        first_step = len(self.smooth_prior)
        cuts = ((np.arange(_COARSE_CUTS) + rng.random()) * self.cuts / _COARSE_CUTS).astype(int)
        if current is not None and current >= first_step:
            cuts = np.unique(np.concatenate([cuts, self._cuts_near((current - first_step) % self.cuts, rng)]))
        edges = np.concatenate([[-0.5], (cuts[1:] + cuts[:-1]) / 2, [self.cuts - 0.5]])
        step_prior = (1 - self.smooth_prior.sum()) * np.diff(edges) / self.cuts
        if both_ways:
            cuts = np.concatenate([cuts, cuts + self.cuts])
            step_prior = np.concatenate([step_prior, step_prior]) / 2
        shapes = np.concatenate([np.arange(first_step), first_step + cuts])
        return shapes, np.concatenate([self.smooth_prior, step_prior])

    def _cuts_near(self, cut: int, rng: np.random.Generator) -> np.ndarray:
        """The cut, its neighbours, and five more within a few centiles, so that a sharp edge is soon found."""
        farther = (rng.normal(size=5) * self.cuts / 25).astype(int)
        return np.clip(cut + np.concatenate([[-1, 0, 1], farther]), 0, self.cuts - 1)


def _smooth_families(z: np.ndarray) -> list[tuple[float, list[np.ndarray]]]:
    """Each family's prior and members, as functions of the normal score z. The steps have the remaining third."""
    signs = (1, -1)
    growth = [size * np.exp(sign * rate * z) for sign in signs for rate, size in ((0.4, 2), (0.8, 0.8))]
    u_shapes = [0.7 * z**2, 1.5 * np.abs(z)]
    hinges = [1.5 * np.maximum(sign * (z - knot), 0) for sign in signs for knot in (-0.7, 0, 0.7)]
    sigmoids = [1.2 + 1.2 * np.tanh(sign * 1.3 * (z - knot)) for sign in signs for knot in (-0.6, 0, 0.6)]
    bumps = [2.4 * np.exp(-(((z - knot) / width) ** 2)) for knot in (-1.2, -0.6, 0, 0.6, 1.2) for width in (0.6, 1.1)]
    return [(0.22, [z]), (0.06, growth), (0.06, u_shapes), (0.08, hinges), (0.14, sigmoids), (0.10, bumps)]


@cache
def shapes_for(bins: int) -> Shapes:
    return Shapes(bins)
