"""SHAP values of any model, on the scale of its predictions, from the `shap` library's Kernel SHAP.

The predictor pools three learners, which rules out Tree SHAP. The library's permutation explainer would spend four
seconds in each process compiling itself, which is over half of a small run.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

# Chosen for the least error in a given time, against values from 400 background visits and 400 permutations.
BACKGROUND_ROWS = 6
COALITIONS_PER_INPUT = 4
FEWEST_COALITIONS = 256  # all that there are of eight inputs, whose values are then exact

_NUMBERS_AT_ONCE = 500_000


def shap_values(
    predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray, background: np.ndarray, owners: np.ndarray, seed: int
) -> np.ndarray:
    """Rows x inputs x outputs. `owners` numbers each column's input from 0, and an input's columns move together.

    For a row x, a coalition S of the inputs is worth v(S) = mean_b f(x on S, and b elsewhere), over the background rows
    b. The SHAP values are the Shapley values of v, so they add up to f(x) - mean_b f(b). Kernel SHAP finds them by
    weighted least squares on sampled coalitions (Lundberg and Lee 2017, theorem 2).

    `shap` is handed the coalitions themselves, from none (all zeros) to all (all ones), and each row's v as an output.
    That lets an input have several columns, and lets the model predict for all rows at once.
    """
    import shap

    inputs = owners.max() + 1
    rows, columns = x.shape

    def v(coalitions: np.ndarray) -> np.ndarray:
        """Coalitions x (rows x outputs)."""
        is_from_x = coalitions[:, owners] == 1
        batches = np.array_split(is_from_x, len(coalitions) * len(background) * x.size // _NUMBERS_AT_ONCE + 1)
        return np.concatenate([mean_prediction(batch) for batch in batches if len(batch)])

    def mean_prediction(is_from_x: np.ndarray) -> np.ndarray:
        mixed = np.where(is_from_x[:, None, None], x, background[:, None])  # coalitions x background x rows x columns
        return predict(mixed.reshape(-1, columns)).reshape(len(is_from_x), len(background), -1).mean(axis=1)

    explainer = shap.KernelExplainer(v, np.zeros((1, inputs)))
    coalitions = max(FEWEST_COALITIONS, COALITIONS_PER_INPUT * inputs)
    # shap writes out each output's arrays for its log, read or not. In full, that takes as long as the predictions.
    with _global_seed(seed), np.printoptions(threshold=0, edgeitems=1):
        values = explainer.shap_values(np.ones(inputs), nsamples=coalitions, l1_reg=False)
    return values.reshape(inputs, rows, -1).transpose(1, 0, 2)


def latin_hypercube(x: np.ndarray, owners: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A background that covers each input evenly with few rows (McKay, Beckman and Conover 1979).

    `values` is rows x inputs, and ranks the rows of x on each input. An input takes its columns from the rows at the
    middle of each sixth of that ranking, in a random order.
    """
    ranks = ((np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS * len(x)).astype(int)
    donors = rng.permuted(np.argsort(values, axis=0, kind="stable")[ranks], axis=0)
    return np.take_along_axis(x, donors[:, owners], axis=0)


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Kernel SHAP takes no seed, and draws from numpy's global generator. The caller's state is put back."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
