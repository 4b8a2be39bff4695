"""SHAP values of any model, on the scale of its predictions, by sampling orders of the inputs."""

from collections.abc import Callable

import numpy as np


def permutation_shap(
    predict: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    background: np.ndarray,
    inputs: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Rows x inputs x outputs. `inputs` numbers each column's input from 0, and an input's columns move together.

    Each background row turns into the explained row one input at a time, in a random order or its reverse. So a row's
    values add up exactly to its prediction less the mean prediction of the background.
    """
    count, steps = inputs.max() + 1, []
    place = np.arange(count)
    for index, start in enumerate(background):
        place = count - 1 - place if index % 2 else rng.permutation(count)
        replaced = place[inputs] < np.arange(count + 1)[:, None]
        path = predict(np.where(replaced, x[:, None], start).reshape(-1, x.shape[1])).reshape(len(x), count + 1, -1)
        steps.append(np.diff(path, axis=1)[:, place])
    return np.mean(steps, axis=0)
