"""The skip path alone, as a model of the outcome in each arm."""

from dataclasses import dataclass

import numpy as np

from erplan.learners.base import Sample
from erplan.learners.deeprab.importance import permutation_importance
from erplan.learners.deeprab.shapes import Ranks
from erplan.learners.deeprab.skip import fit_surface
from erplan.learners.deeprab.surface import Surface


@dataclass(frozen=True)
class OutcomeModel:
    ranks: Ranks
    surface: Surface
    mean: float
    scale: float

    @classmethod
    def fit(cls, sample: Sample, rng: np.random.Generator, chains: int = 1, sweeps: int = 16) -> "OutcomeModel":
        ranks = Ranks.of(sample.x, int(np.clip(len(sample.y) // 8, 48, 400)))
        mean, scale = float(sample.y.mean()), float(sample.y.std()) or 1.0
        y, weight = (sample.y - mean) / scale, balancing_weights(sample)
        return cls(
            ranks, fit_surface(ranks(sample.x), ranks.bins, y, sample.treated, weight, rng, chains, sweeps), mean, scale
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Arms x patients."""
        return self.mean + self.scale * self.surface(self.ranks(x))

    def prognostic_importance(self, x: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each covariate's importance for the outcome under control."""
        return permutation_importance(
            lambda markers, involved: self.surface(markers, involved)[0], self.ranks(x), owners, rng
        )


def balancing_weights(sample: Sample) -> np.ndarray:
    """Overlap weights, |treated - propensity|, scaled to each arm's effective size. All are 1 in a randomised trial."""
    weight = np.abs(sample.treated - sample.propensity)
    return weight * (np.bincount(sample.treated, weight) / np.bincount(sample.treated, weight**2))[sample.treated]
