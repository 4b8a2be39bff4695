"""The simple functions of the covariates among which the tests look for a change in the effect."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from erplan.learners.encoding import Encoder
from erplan.learners.entropy import entropy_shares

# The prior of a pattern is that of its marker times that of its shape. Priors bear on a test's power, never on its
# size. These are round numbers, tried on the development trials of benchmarks/planted.py.
_RANKS, _VALUES, _U_SHAPE, _STEPS = 0.25, 0.15, 0.15, 0.45
_CUTS = (0.15, 0.3, 0.5, 0.7, 0.85)  # centiles
_FARTHEST = 4  # SDs, beyond which a value counts as no more extreme
_FOR_PROGNOSTIC = 0.5  # the share of the prior that is set aside for covariates that foretell the outcome
# Pairs are many, so only the markers of highest prior enter them.
_MOST_IN_PRODUCTS = 30
_MOST_IN_QUADRANTS = 8


@dataclass(frozen=True)
class Patterns:
    """Each pattern is a function of two covariates, which may be the same one."""

    values: np.ndarray  # patients x patterns
    prior: np.ndarray
    covariates: np.ndarray  # patterns x 2

    def __getitem__(self, chosen: np.ndarray) -> "Patterns":
        return Patterns(self.values[:, chosen], self.prior[chosen], self.covariates[chosen])

    def __len__(self) -> int:
        return len(self.prior)

    def __add__(self, other: "Patterns") -> "Patterns":
        return Patterns(
            np.hstack([self.values, other.values]),
            np.concatenate([self.prior, other.prior]),
            np.vstack([self.covariates, other.covariates]),
        )

    def involve(self, covariate: int) -> np.ndarray:
        return (self.covariates == covariate).any(axis=1)

    def are_within(self, covariates: Collection[int]) -> np.ndarray:
        first, second = np.isin(self.covariates, list(covariates)).T
        return first & second

    def with_total_prior(self, total: float) -> "Patterns":
        return replace(self, prior=total * self.prior / self.prior.sum())


@dataclass(frozen=True)
class Markers:
    """The covariates as columns of numbers: a category has a marker for each level. Arrays are patients x markers."""

    values: np.ndarray
    centiles: np.ndarray  # tied patients share their middle one
    covariates: np.ndarray  # for each marker, the index of its covariate
    prior: np.ndarray

    @classmethod
    def of(cls, covariates: pl.DataFrame) -> Self:
        encoder = Encoder.of(covariates)
        values = encoder(covariates)
        varies = np.ptp(values, axis=0) > 0
        ranks = pl.DataFrame(values[:, varies], orient="row").select(pl.all().rank()).to_numpy()
        centiles = (ranks - 0.5) / len(ranks)
        return cls(values[:, varies], centiles, encoder.owners[varies], entropy_shares(centiles.T))

    def favouring(self, prognostic: Collection[int]) -> "Markers":
        """A covariate with a large main effect is the likeliest to interact (Cox 1984)."""
        favoured = self.prior * np.isin(self.covariates, list(prognostic))
        if not favoured.any():
            return self
        return replace(self, prior=(1 - _FOR_PROGNOSTIC) * self.prior + _FOR_PROGNOSTIC * favoured / favoured.sum())

    def slopes(self) -> Patterns:
        """Each marker's standardised normal score."""
        return Patterns(_standardised(ndtri(self.centiles)), self.prior, self._pairs(np.arange(len(self.prior))))

    def singles(self) -> Patterns:
        """Of each marker: slopes in its ranks and its values, a U shape, and steps. An indicator is only itself."""
        shapes = [_shapes(values, centiles) for values, centiles in zip(self.values.T, self.centiles.T)]
        markers = np.repeat(np.arange(len(shapes)), [len(own) for own in shapes])
        values, priors = zip(*itertools.chain(*shapes))
        return Patterns(np.column_stack(values), self.prior[markers] * priors, self._pairs(markers))

    def products(self) -> Patterns:
        """The product of two markers' slopes."""
        a, b = self._likeliest_pairs(_MOST_IN_PRODUCTS)
        slopes = self.slopes().values
        return Patterns(slopes[:, a] * slopes[:, b], self.prior[a] * self.prior[b], self._pairs(a, b))

    def quadrants(self) -> Patterns:
        """The four groups into which two markers' medians divide the patients."""
        a, b = self._likeliest_pairs(_MOST_IN_QUADRANTS)
        high = self.centiles > 0.5
        groups = [first[:, a] & second[:, b] for first, second in itertools.product([high, ~high], repeat=2)]
        a, b = np.tile([a, b], len(groups))
        return Patterns(np.hstack(groups).astype(float), self.prior[a] * self.prior[b], self._pairs(a, b))

    def _likeliest_pairs(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        likeliest = np.argsort(-self.prior.round(12), kind="stable")[:count]
        a, b = likeliest[np.array(np.triu_indices(len(likeliest), k=1))]
        differ = self.covariates[a] != self.covariates[b]
        return a[differ], b[differ]

    def _pairs(self, a: np.ndarray, b: np.ndarray | None = None) -> np.ndarray:
        return np.column_stack([self.covariates[a], self.covariates[a if b is None else b]])


def _shapes(values: np.ndarray, centiles: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """One marker's patterns, each with the prior of its shape."""
    distinct = np.unique(values)
    if len(distinct) == 2:
        return [(1.0 * (values == distinct[1]), 1.0)]
    score = _standardised(ndtri(centiles))
    cuts = np.unique(np.minimum(np.quantile(values, _CUTS, method="lower"), distinct[-2]))
    return [
        (score, _RANKS),
        (_standardised(values).clip(-_FARTHEST, _FARTHEST), _VALUES),
        (np.abs(score), _U_SHAPE),
        *((1.0 * (values > cut), _STEPS / len(cuts)) for cut in cuts),
    ]


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)
