"""The skip path alone, as a model of the outcome in each arm."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.special import expit

from erplan.learners.deeprab import reweighting
from erplan.learners.deeprab.histogram import BinnedMarkers
from erplan.learners.deeprab.importance import permutation_importance, shuffled, some_patients
from erplan.learners.deeprab.orientation import oriented
from erplan.learners.deeprab.shapes import Ranks
from erplan.learners.deeprab.skip import Sampler, SkipTerm
from erplan.learners.deeprab.surface import Surface
from erplan.learners.sample import Sample

_PATIENTS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 8, 48, 400
_PILOT_SWEEPS, _PILOT_BURN_IN = 8, 4
_STAGES = 2  # after the pilot
_BURN_IN = 2  # each stage starts from the terms of the one before


@dataclass(frozen=True)
class OutcomeModel:
    """E[y | x, arm] = mean + scale * response(surface(x, arm)). The response is expit if `logistic`."""

    ranks: Ranks
    surface: Surface
    mean: float
    scale: float
    logistic: bool = False

    @classmethod
    def fit(cls, sample: Sample, rng: np.random.Generator, sweeps: int) -> "OutcomeModel":
        """`sweeps` is the length of each stage of the sampler."""
        bins = int(np.clip(len(sample.y) // _PATIENTS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
        ranks = Ranks.of(sample.x, bins)
        standard = oriented(sample)
        surface = _fit_surface(standard.sample, ranks, sweeps, rng)
        if standard.swapped:
            surface = surface.with_arms_swapped()
        return cls(ranks, surface, standard.origin, standard.scale, standard.sample.bounds is not None)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Arms x patients."""
        return self.mean + self.scale * self.response(self.surface(self.ranks(x)))

    def response(self, eta: np.ndarray) -> np.ndarray:
        return expit(eta) if self.logistic else eta

    def prognostic_importance(self, x: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each covariate's importance for the linear predictor under control."""
        positions = self.ranks(some_patients(x, rng))

        def change(involved: np.ndarray) -> np.ndarray:
            return self.surface.change(positions, shuffled(positions, involved), involved)[0]

        return permutation_importance(change, owners)


def fit_without_a_link(sample: Sample, linked: OutcomeModel, sweeps: int, rng: np.random.Generator) -> Surface:
    """A linear model of the risk itself, in one stage. The `linked` model's mean over the arms gives its weights."""
    ranks = linked.ranks
    markers = BinnedMarkers(ranks(sample.x), ranks.bins, sample.treated)
    working = reweighting.linear_risk(sample.y, linked(sample.x).mean(axis=0))
    return _stage(markers, working, _balancing_weights(sample), [], sweeps, _PILOT_BURN_IN, rng)[0]


def _fit_surface(sample: Sample, ranks: Ranks, sweeps: int, rng: np.random.Generator) -> Surface:
    """A pilot, and then stages that each take their working response from the fit before. Those stages are averaged."""
    y = sample.y
    positions = ranks(sample.x)
    markers = BinnedMarkers(positions, ranks.bins, sample.treated)
    balance = _balancing_weights(sample)
    if sample.bounds:
        working = reweighting.logistic(y, reweighting.log_odds(np.full(len(y), y.mean())))
    else:
        working = reweighting.as_it_is(y)
    surface, terms = _stage(markers, working, balance, [], _PILOT_SWEEPS, _PILOT_BURN_IN, rng)

    surfaces = []
    for _ in range(_STAGES):
        eta = surface(positions)
        fitted = np.where(sample.treated, eta[1], eta[0])
        if sample.bounds:
            working = reweighting.logistic(y, reweighting.damped(working, fitted))
        else:
            working = reweighting.robust(y, fitted, prognosis=eta.mean(axis=0))
        surface, terms = _stage(markers, working, balance, terms, sweeps, _BURN_IN, rng)
        surfaces.append(surface)
    average = reduce(add, surfaces).rescaled(1 / _STAGES)
    if sample.bounds:
        return average

    # Cutting off skewed residuals shifts each arm's level, so the intercepts are fitted to the outcome as it is.
    weights = balance * working.weights
    shift = np.bincount(sample.treated, weights * (y - working.response)) / np.bincount(sample.treated, weights)
    return average.rescaled(1, intercepts=shift)


def _stage(
    markers: BinnedMarkers,
    working: reweighting.Working,
    balance: np.ndarray,
    terms: list[SkipTerm],
    sweeps: int,
    burn_in: int,
    rng: np.random.Generator,
) -> tuple[Surface, list[SkipTerm]]:
    """The posterior mean in the working response's units, and the terms at which the sampler stopped."""
    weights = balance * working.weights / working.weights.mean()
    mean = np.average(working.response, weights=weights)
    sd = float(np.sqrt(np.average((working.response - mean) ** 2, weights=weights))) or 1.0
    sampler = Sampler(markers, (working.response - mean) / sd, weights, terms, rng)
    return sampler.posterior_mean(sweeps, burn_in).rescaled(sd, intercepts=mean), sampler.terms


def _balancing_weights(sample: Sample) -> np.ndarray:
    """Overlap weights, |treated - propensity| (Li, Morgan and Zaslavsky 2018), which keep confounding out of a term.

    They add up to each arm's effective size, (sum w)^2 / sum w^2. All are 1 in a randomised trial.
    """
    w = np.abs(sample.treated - sample.propensity)
    to_effective_size = np.bincount(sample.treated, w) / np.bincount(sample.treated, w**2)
    return w * to_effective_size[sample.treated]
