"""DeepRAB as published: one network with a selection node for each covariate, tuned by cross-validation over a grid."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from erplan.learners.a_learning import ALearning
from erplan.learners.deeprab.importance import permutation_importance
from erplan.learners.deeprab.network import Networks
from erplan.learners.deeprab.training import Objective, Settings, Trained, train
from erplan.learners.folds import assign_folds
from erplan.learners.sample import Sample

FOLDS = 10
GRID = [
    Settings((nodes,) * layers, activation, rate, rate, steps=200, batch=256, temperatures=(10, 0.1), dropout=dropout)
    for rate, layers, nodes, dropout, activation in itertools.product(
        (0.01, 0.05, 0.001, 0.005),
        range(1, 6),
        (4, 8, 16, 32, 64, 128),
        (0.2, 0.4, 0.6),
        ("relu", "leaky_relu", "sigmoid", "tanh"),
    )
]


@dataclass(frozen=True)
class Published:
    """`settings` won the search, and `test_loss` is the refit's mean loss on the 20% that took no part in it."""

    centre: np.ndarray
    scale: np.ndarray
    loss: ALearning
    network: Networks
    settings: Settings
    test_loss: float

    def effect(self, x: np.ndarray) -> np.ndarray:
        return self.loss.effect(self.network(((x - self.centre) / self.scale).T)[0])


def fit_published(
    sample: Sample, owners: np.ndarray, seed: int, device: str, grid_sample: int | None
) -> tuple[Published, np.ndarray]:
    """The model, and each covariate's importance."""
    rng, loss = np.random.default_rng(seed), ALearning.of(sample)
    tested = assign_folds(5, rng, sample.treated) == 0
    folds = np.where(tested, -1, assign_folds(FOLDS, rng, sample.treated + 2 * tested))
    centre, scale = (
        sample.x[~tested].mean(0),
        np.where(np.ptp(sample.x[~tested], axis=0) > 0, sample.x[~tested].std(0), 1),
    )
    z, size = ((sample.x - centre) / scale).T, sample.x.shape[1]

    def fitted(settings: Settings, training: np.ndarray, held_out: np.ndarray, stop: int | None = None) -> Trained:
        problem = Objective(z, loss.target(sample.y), sample.treated - sample.propensity, training, held_out)
        logits = np.random.default_rng(seed).normal(0, 0.1, (len(training), size, size))
        return train(problem, logits, np.ones(logits.shape[:2]), settings, seed, device, stop)

    held = folds == np.arange(FOLDS)[:, None]
    grid = [
        replace(GRID[i], loss="logistic" if loss.logistic else "squared")
        for i in rng.permutation(len(GRID))[:grid_sample]
    ]
    searched = ((settings, fitted(settings, ~held & ~tested, held)) for settings in grid)
    settings, best = min(searched, key=lambda pair: pair[1].losses.sum())
    final = fitted(settings, ~tested[None], tested[None], stop=int(np.median(best.steps)))
    model = Published(centre, scale, loss, final.networks, settings, float(final.losses[0] / tested.sum()))
    return model, permutation_importance(lambda markers, _: final.networks(markers), z, owners, rng)
