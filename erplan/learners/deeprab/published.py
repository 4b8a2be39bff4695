"""DeepRAB as published: one network with a selection node for each covariate, tuned by cross-validation over a grid."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from erplan.learners.a_learning import ALearning
from erplan.learners.deeprab.importance import permutation_importance, shuffled, some_patients
from erplan.learners.deeprab.network import Networks
from erplan.learners.deeprab.training import Objective, Settings, Trained, train
from erplan.learners.folds import assign_folds
from erplan.learners.sample import Sample

FOLDS = 10
# The paper's grid: learning rate, layers, nodes in each, dropout and activation.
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
        z = (x - self.centre) / self.scale
        return self.loss.effect(self.network(z.T)[0])


def fit_published(
    sample: Sample, owners: np.ndarray, seed: int, device: str, grid_sample: int | None
) -> tuple[Published, np.ndarray]:
    """The model, and each covariate's importance.

    A fifth of the patients is set aside. Each setting is cross-validated on the others, with early stopping. The best
    is refitted on all of those, for the median number of steps that its folds took.
    """
    rng = np.random.default_rng(seed)
    loss = ALearning.of(sample)
    is_tested = assign_folds(5, rng, sample.treated) == 0
    folds = np.where(is_tested, -1, assign_folds(FOLDS, rng, sample.treated + 2 * is_tested))
    in_fold = folds == np.arange(FOLDS)[:, None]
    training_x = sample.x[~is_tested]
    centre = training_x.mean(axis=0)
    scale = np.where(np.ptp(training_x, axis=0) > 0, training_x.std(axis=0), 1)
    z = (sample.x - centre) / scale
    markers = z.shape[1]

    def fitted(settings: Settings, training: np.ndarray, held_out: np.ndarray, stop: int | None = None) -> Trained:
        objective = Objective(z.T, loss.target(sample.y), sample.treated - sample.propensity, training, held_out)
        log_alpha = np.random.default_rng(seed).normal(0, 0.1, (len(training), markers, markers))
        return train(objective, log_alpha, settings, seed, device, stop)

    drawn = rng.permutation(len(GRID))[:grid_sample]
    grid = [replace(GRID[index], loss="logistic" if loss.logistic else "squared") for index in drawn]
    searched = ((settings, fitted(settings, ~in_fold & ~is_tested, in_fold)) for settings in grid)
    settings, best = min(searched, key=lambda pair: pair[1].losses.sum())
    final = fitted(settings, ~is_tested[None], is_tested[None], stop=int(np.median(best.steps)))
    model = Published(centre, scale, loss, final.networks, settings, float(final.losses[0] / is_tested.sum()))

    some = some_patients(z, rng).T
    before = final.networks(some)
    return model, permutation_importance(lambda involved: final.networks(shuffled(some, involved)) - before, owners)
