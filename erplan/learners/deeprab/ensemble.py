"""erplan's extension of DeepRAB: a weighted average of the skip path's effect and that of DeepRAB's networks.

The skip path is good at sparse effects, with steps and bends. The networks are good at smooth scores of several
markers. They see every marker and the prognosis, and learn from what that prognosis leaves of the outcome.
"""

from dataclasses import dataclass, replace

import numpy as np

from erplan.learners.deeprab import reweighting
from erplan.learners.deeprab.importance import permutation_importance, shuffled, some_patients
from erplan.learners.deeprab.network import Networks
from erplan.learners.deeprab.orientation import oriented
from erplan.learners.deeprab.outcomes import OutcomeModel, fit_without_a_link
from erplan.learners.deeprab.shapes import Ranks
from erplan.learners.deeprab.surface import Surface
from erplan.learners.deeprab.training import Objective, Settings, train
from erplan.learners.entropy import entropy_shares
from erplan.learners.sample import Sample

# These were chosen on the development panels of benchmarks/subgroups.py. The eight settings of the networks that were
# tried there gave the average errors within 3% of one another, and shares from 0.2 to 0.4 within 6%.
_SETTINGS = Settings((8,), "tanh", learning_rate=0.05, selection_rate=0.2, steps=100, batch=256, temperatures=(1, 0.3))
_NODES = 3
_FOLDS, _REPEATS = 4, 4  # there is a network for each, which stops early on that fold
_SHARE, _SHARE_SD = 0.25, 0.15  # the prior for the networks' share of the estimate
# A large trial gets a shorter search. With many patients a longer one adds little, and with many markers it is slow.
_SWEEPS, _FEWER_SWEEPS = 22, 11
_MANY_PATIENTS, _MANY_MARKERS = 4000, 100
# An effect on a risk may be simpler on the log odds or on the risk itself. So the skip path is fitted on both scales.
_UNLINKED_SHARE = 0.4
# The skip path is judged on its own patients, so where it overfits a few events, it seems to need no help.
_LEAST_SHARE_FOR_A_RISK = 0.2


@dataclass(frozen=True)
class Ensemble:
    """The effect is `skip_weight` times the skip path's, plus the networks' by their `weights`, plus `offset`.

    The networks' inputs are the normal scores of the `screened` markers, and then that of the prognosis by
    `prognosis_ranks`. Models of format 1 screened six markers, and had no prognosis; now every marker passes.

    For a risk, the skip path has a second part, the difference between the arms in `unlinked`.
    """

    skip: OutcomeModel
    screened: np.ndarray
    networks: Networks
    weights: np.ndarray
    skip_weight: float
    offset: float
    prognosis_ranks: Ranks | None = None
    unlinked: Surface | None = None

    def effect(self, x: np.ndarray) -> np.ndarray:
        positions = self.skip.ranks(x)
        effect = self._effect(self.skip.surface(positions), self.skip.ranks.normal_scores(positions))
        if self.unlinked:
            effect += self.skip_weight * _between_arms(self.unlinked(positions))
        return effect

    def importance(self, x: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each covariate's importance for the effect."""
        positions = self.skip.ranks(some_patients(x, rng))
        eta = self.skip.surface(positions)
        scores = self.skip.ranks.normal_scores(positions)
        before = self._effect(eta, scores)

        def change(involved: np.ndarray) -> np.ndarray:
            moved = shuffled(positions, involved)
            moved_eta = eta + self.skip.surface.change(positions, moved, involved)
            difference = self._effect(moved_eta, shuffled(scores, involved)) - before
            if self.unlinked:
                difference += self.skip_weight * _between_arms(self.unlinked.change(positions, moved, involved))
            return difference

        return permutation_importance(change, owners)

    def _effect(self, eta: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """All but the `unlinked` part, from the skip path's linear predictors and the markers' normal scores."""
        inputs = scores[self.screened]
        if self.prognosis_ranks:
            prognosis = self.prognosis_ranks(eta.mean(axis=0)[:, None])
            inputs = np.vstack([inputs, self.prognosis_ranks.normal_scores(prognosis)])
        return (
            self.skip_weight * _between_arms(self.skip.response(eta))
            + self.weights @ self.networks(inputs)
            + self.offset
        )


@dataclass(frozen=True)
class Parts:
    """Each part as a model of its own, in the outcome's units, and the networks' share of their average."""

    skip_path: Ensemble
    networks: Ensemble
    share: float

    def average(self) -> Ensemble:
        return replace(
            self.networks,
            skip_weight=(1 - self.share) * self.skip_path.skip_weight,
            weights=self.share * self.networks.weights,
            offset=self.share * self.networks.offset,
        )


def fit_ensemble(sample: Sample, owners: np.ndarray, seed: int, device: str) -> tuple[Ensemble, np.ndarray]:
    """The model, and each covariate's importance."""
    model = fit_parts(sample, seed, device).average()
    return model, model.importance(sample.x, owners, np.random.default_rng(seed))


def fit_parts(original: Sample, seed: int, device: str, is_brief: bool = False) -> Parts:
    """The networks minimise the A-learning loss with the prognosis m taken out (Nie and Wager 2021),

    sum_i w_i (y_i - m(x_i) - (treated_i - propensity_i) (theta + f(x_i)))^2,

    where theta is the skip path's average effect, and y and w are made robust as the skip path's are.
    """
    standard = oriented(original)
    sample = standard.sample
    n = len(sample.y)
    rng = np.random.default_rng(seed)

    skip, unlinked = _fit_skip_path(sample, rng, is_brief)
    positions = skip.ranks(sample.x)
    eta = skip.surface(positions)
    control, treated = skip.response(eta)
    if unlinked:
        control, treated = (1 - _UNLINKED_SHARE) * skip.response(eta) + _UNLINKED_SHARE * unlinked(positions)
    skip_effect = treated - control
    theta = float(skip_effect.mean())
    m = control + sample.propensity * skip_effect
    contrast = sample.treated - sample.propensity
    working = reweighting.as_it_is(sample.y)
    if not sample.bounds:
        working = reweighting.robust(sample.y, m + contrast * skip_effect, m)
    weights = working.weights / working.weights.mean()
    residuals = working.response - m - contrast * theta

    prognosis = eta.mean(axis=0)[:, None]
    prognosis_ranks = Ranks.of(prognosis, skip.ranks.bins)
    positions = np.vstack([positions, prognosis_ranks(prognosis)])
    inputs = skip.ranks.normal_scores(positions)
    held_out = np.vstack([rng.permutation(n) % _FOLDS == np.arange(_FOLDS)[:, None] for _ in range(_REPEATS)])
    count = len(held_out)
    log_alpha = np.tile(np.log(entropy_shares((positions + 0.5) / skip.ranks.bins)), (count, _NODES, 1))
    # The networks work in units where the residuals and, in a 1:1 trial, the contrast have an SD of 1.
    sd = float(residuals.std()) or 1.0
    objective = Objective(inputs, residuals / sd, 2 * contrast, ~held_out * weights, held_out * weights)
    networks = train(objective, log_alpha, _SETTINGS, seed, device).networks
    f = 2 * sd * networks(inputs)
    level = theta - float(f.mean())

    held_out_effect = level + (f * held_out).sum(axis=0) / _REPEATS
    skip_residuals = residuals - contrast * (skip_effect - theta)
    share = _share(skip_residuals, contrast * (held_out_effect - skip_effect), weights)
    if sample.bounds:
        share = max(share, _LEAST_SHARE_FOR_A_RISK)

    units = standard.scale_of_an_effect
    every_marker = np.arange(sample.x.shape[1])
    skip_alone = Ensemble(skip, every_marker, networks, np.zeros(count), units, 0.0, prognosis_ranks)
    if unlinked:
        odds = _UNLINKED_SHARE / (1 - _UNLINKED_SHARE)
        skip_alone = replace(skip_alone, skip_weight=units * (1 - _UNLINKED_SHARE), unlinked=unlinked.rescaled(odds))
    network_weights = np.full(count, units * 2 * sd / count)
    networks_alone = replace(skip_alone, skip_weight=0.0, weights=network_weights, offset=units * level)
    return Parts(skip_alone, networks_alone, share)


def _fit_skip_path(sample: Sample, rng: np.random.Generator, is_brief: bool) -> tuple[OutcomeModel, Surface | None]:
    """For a risk, also its fit without a link. The first is then shorter, to leave time for it."""
    patients, markers = sample.x.shape
    is_large = patients >= _MANY_PATIENTS or markers >= _MANY_MARKERS
    sweeps = _FEWER_SWEEPS if is_large or is_brief else _SWEEPS
    if not sample.bounds:
        return OutcomeModel.fit(sample, rng, sweeps), None
    skip = OutcomeModel.fit(sample, rng, 2 * sweeps // 3)
    return skip, fit_without_a_link(sample, skip, sweeps, rng)


def _between_arms(by_arm: np.ndarray) -> np.ndarray:
    return by_arm[1] - by_arm[0]


def _share(residuals: np.ndarray, departure: np.ndarray, weights: np.ndarray) -> float:
    """The posterior mean of s in residuals = s departure + noise, under a normal prior: stacking (Breiman 1996).

    The residuals are the skip path's, and the departure is what the networks would change in its fitted values. Where
    the signal is weak the data say little, and s stays near its prior. Where it is strong they decide.
    """
    prior_weight = (np.mean(weights * residuals**2) or 1.0) / _SHARE_SD**2
    s = (weights @ (departure * residuals) + prior_weight * _SHARE) / (weights @ departure**2 + prior_weight)
    return float(np.clip(s, 0, 1))
