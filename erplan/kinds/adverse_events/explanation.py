"""For one outer fold: SHAP values of its model, and that model refitted on fewer inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from erplan.kinds.adverse_events.grade_predictor import GradePredictor
from erplan.kinds.adverse_events.permutation_shap import permutation_shap
from erplan.kinds.adverse_events.selection import Choice, Development
from erplan.seeds import Seed

TOP_TEN = "ten most important inputs"
_EXPLAINED, _BACKGROUND = 60, 12


@dataclass(frozen=True)
class Explained:
    """`shap` is `rows` x inputs x grades; `sampled` marks those drawn at random. `refits` predict the fold's rows."""

    rows: np.ndarray
    sampled: np.ndarray
    shap: np.ndarray
    refits: dict[str, np.ndarray]


def inputs_of(data: Development) -> list[str]:
    return list(dict.fromkeys(column.source for column in data.features.columns))


def explain(
    data: Development, ablations: Mapping[str, tuple[str, ...]], also: np.ndarray, seed: Seed, job: tuple[int, Choice]
) -> Explained:
    """The best learned model is explained even where the Markov model beat it.

    `also` marks rows that must be explained.
    """
    fold, choice = job
    held, seed, inputs = data.folds == fold, seed / fold, inputs_of(data)
    rng, frame = seed.rng(), data.features.frame
    predictor = data.refit(choice.learned, ~held, seed)
    background = rng.permutation(np.flatnonzero(~held))[:_BACKGROUND]

    def shap(rows: np.ndarray, background: np.ndarray) -> np.ndarray:
        x, reference = predictor.encoder(frame[rows]), predictor.encoder(frame[background])
        present, own = np.unique(_sources(data, predictor), return_inverse=True)
        found = np.zeros((len(rows), len(inputs), data.grades))
        found[:, present] = permutation_shap(predictor.on_matrix, x, reference, own, rng)
        return found

    sample = rng.permutation(np.flatnonzero(held))[:_EXPLAINED]
    rows = np.union1d(sample, np.flatnonzero(also & held))
    left_out = dict(ablations)
    if len(inputs) > 10:  # ranked on the training rows, so that the fold stays unseen
        importance = np.abs(shap(rng.permutation(np.flatnonzero(~held))[:_EXPLAINED], background[:4])).sum((0, 2))
        left_out[TOP_TEN] = tuple(inputs[j] for j in np.argsort(-importance, kind="stable")[10:])
    refits = {
        name: data.refit(choice.learned, ~held, seed, without)(frame.filter(held)) for name, without in left_out.items()
    }
    return Explained(rows, np.isin(rows, sample), shap(rows, background), {"": predictor(frame.filter(held)), **refits})


def _sources(data: Development, predictor: GradePredictor) -> np.ndarray:
    """For each encoded column, the index of its input."""
    inputs, source = inputs_of(data), {column.name: column.source for column in data.features.columns}
    return np.array([inputs.index(source[name]) for name in predictor.encoder.names])[predictor.encoder.owners]
