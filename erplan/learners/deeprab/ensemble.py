"""DeepRAB's default procedure: the skip path screens the markers and removes prognosis; a batch of networks refits the
effect on what it found; and the two are mixed by the networks' held-out loss."""

from dataclasses import dataclass

import numpy as np

from erplan.learners.deeprab.importance import permutation_importance
from erplan.learners.deeprab.network import Networks
from erplan.learners.deeprab.outcomes import OutcomeModel, balancing_weights, oriented
from erplan.learners.deeprab.shapes import Shapes, lookup, shapes_for
from erplan.learners.deeprab.training import Objective, Settings, train
from erplan.learners.sample import Sample

_SIZES, _FOLDS, _SCREENED = np.array([2, 3, 5]), 4, 6  # markers that a member selects, of those screened
_SETTINGS = Settings((12,), "tanh", learning_rate=0.03, selection_rate=0.1, steps=120, batch=400, temperatures=(1, 0.2))
_SHARE, _SHARE_SD = 0.35, 0.15  # the prior for the networks' share of the estimate


@dataclass(frozen=True)
class Ensemble:
    """The effect is `skip_weight` times the skip path's, plus the networks' by their `weights`, plus `offset`."""

    skip: OutcomeModel
    screened: np.ndarray
    networks: Networks
    weights: np.ndarray
    skip_weight: float
    offset: float

    def effect(self, x: np.ndarray) -> np.ndarray:
        return self.varying_part(self.skip.ranks(x)) + self.offset

    def varying_part(self, positions: np.ndarray, involved: np.ndarray | None = None) -> np.ndarray:
        """The effect without its offset; with `involved`, without whatever else those markers do not enter."""
        control, treated = self.skip.surface(positions, involved)
        effect = self.skip_weight * (treated - control)
        if involved is None or np.isin(involved, self.screened).any():
            effect += self.weights @ self.networks(_normal_scores(positions[self.screened], self.skip.ranks.bins))
        return effect


def fit_ensemble(sample: Sample, owners: np.ndarray, seed: int, device: str) -> tuple[Ensemble, np.ndarray]:
    """The model, and each covariate's importance."""
    sample, swapped, scale = oriented(sample)
    y, treated, patients, rng = sample.y, sample.treated, len(sample.y), np.random.default_rng(seed)

    # With thousands of patients the posterior is narrow, and a second chain adds little.
    skip = OutcomeModel.fit(sample, rng, chains=2 if patients < 4000 else 1, sweeps=28)
    positions = skip.ranks(sample.x)
    control, active = skip.surface(positions)
    effect, markers = active - control, np.arange(len(positions))
    evidence = permutation_importance(lambda *args: np.diff(skip.surface(*args), axis=0), positions, markers, rng)
    screened = np.argsort(-evidence, kind="stable")[:_SCREENED]

    # A-learning, y = prognosis + (treated - pivot) f(x), about the pivot that leaves the least prognosis to be known.
    pivot = float(np.clip(-np.cov(control, effect)[0, 1] / (effect.var() + 1e-12), 0, 1))
    contrast, weight = treated - pivot, balancing_weights(sample)
    target = y - control - pivot * effect - contrast * effect.mean()
    spread = float(target.std())
    held = np.concatenate([rng.permutation(patients) % _FOLDS == np.arange(_FOLDS)[:, None] for _ in _SIZES])
    z = _normal_scores(positions[screened], skip.ranks.bins)
    start = 0.3 * np.log(evidence[screened] / (evidence.max() + 1e-30) + 1e-6) + 5 * np.eye(_SIZES.max(), len(screened))
    used = np.arange(_SIZES.max()) < _SIZES.repeat(_FOLDS)[:, None]
    problem = Objective(z, target / spread, 2 * contrast, ~held * weight, held * weight)
    trained = train(problem, np.tile(start, (len(used), 1, 1)), used, _SETTINGS, seed, device)

    losses = trained.losses.reshape(-1, _FOLDS).sum(1)
    weights = np.exp(-(losses - losses.min()) / (4 * losses.min() / patients))
    weights = (weights / weights.sum()).repeat(_FOLDS) * 2 * spread
    departure = contrast * (weights @ (trained.networks(z) * held) - (effect - effect.mean()))
    residual = target - contrast * (effect - effect.mean())
    prior = residual.var() / _SHARE_SD**2
    share = float(np.clip((weight * departure @ residual + prior * _SHARE) / (weight @ departure**2 + prior), 0.1, 0.9))

    units = -scale if swapped else scale
    model = Ensemble(
        skip,
        screened,
        trained.networks,
        units * share * weights / _FOLDS,
        units * (1 - share),
        units * share * float(effect.mean()),
    )
    return model, permutation_importance(model.varying_part, positions, owners, rng)


def _normal_scores(positions: np.ndarray, bins: int) -> np.ndarray:
    return lookup(shapes_for(bins).table[Shapes.LINEAR], positions)
