"""The skip path alone, as a model of the outcome in each arm."""

from dataclasses import dataclass, replace

import numpy as np

from erplan.learners.deeprab.importance import permutation_importance
from erplan.learners.deeprab.shapes import Ranks
from erplan.learners.deeprab.skip import fit_surface
from erplan.learners.deeprab.surface import Surface
from erplan.learners.sample import Sample


@dataclass(frozen=True)
class OutcomeModel:
    ranks: Ranks
    surface: Surface
    mean: float
    scale: float

    @classmethod
    def fit(cls, sample: Sample, rng: np.random.Generator, chains: int = 1, sweeps: int = 16) -> "OutcomeModel":
        ranks = Ranks.of(sample.x, int(np.clip(len(sample.y) // 8, 48, 400)))
        own, swapped, scale = oriented(sample)
        surface = fit_surface(
            ranks(sample.x), ranks.bins, own.y, own.treated, balancing_weights(own), rng, chains, sweeps
        )
        if swapped:
            surface = replace(surface, additive=surface.additive[::-1], coefficients=surface.coefficients[:, ::-1])
        return cls(ranks, surface, float(sample.y.mean()), scale)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Arms x patients."""
        return self.mean + self.scale * self.surface(self.ranks(x))

    def prognostic_importance(self, x: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each covariate's importance for the outcome under control."""
        return permutation_importance(
            lambda markers, involved: self.surface(markers, involved)[0], self.ranks(x), owners, rng
        )


def oriented(sample: Sample) -> tuple[Sample, bool, float]:
    """A sample whose outcome is standardised, and whose first patient is treated and above the mean; whether that
    swapped the arms; and the signed scale of the outcome.

    A fit to it cannot depend on units, signs or which arm is control.
    """
    centred, swapped = sample.y - sample.y.mean(), not sample.treated[0]
    scale = float(centred.std() * np.sign(centred[np.argmax(np.abs(centred) > 1e-6 * centred.std())])) or 1.0
    y = (centred / scale).astype(np.float32).astype(float)  # rounding hides the last bits of the units
    treated, propensity = (
        (1 - sample.treated, 1 - sample.propensity) if swapped else (sample.treated, sample.propensity)
    )
    return Sample(sample.x, y, treated, propensity), swapped, scale


def balancing_weights(sample: Sample) -> np.ndarray:
    """Overlap weights, |treated - propensity|, scaled to each arm's effective size. All are 1 in a randomised trial."""
    weight = np.abs(sample.treated - sample.propensity)
    return weight * (np.bincount(sample.treated, weight) / np.bincount(sample.treated, weight**2))[sample.treated]
