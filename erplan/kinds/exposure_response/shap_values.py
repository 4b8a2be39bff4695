"""Path-dependent Tree SHAP values (Lundberg et al. 2020) of boosted trees, from `shap.TreeExplainer`.

Given a booster, the library walks every tree once for every row. But SHAP values add over the trees, and rows that meet
the same conditions of a tree get the same values from it. A shallow tree tells apart only a few dozen such kinds of
row, so the library is asked about one row of each kind. The values are those that it gives for the whole booster.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import from_json

_LEAF = -1  # in place of a child
_TREES_AT_ONCE = 20  # only for speed


@dataclass(frozen=True)
class Query:
    """What the library is asked of one tree.

    `tree` is in the library's form, and reads just the `features` that it splits on. `examples` has those features for
    one row of each kind, and `kind` is each row's kind.
    """

    tree: dict[str, np.ndarray]
    features: np.ndarray
    examples: np.ndarray
    kind: np.ndarray

    @classmethod
    def of(cls, saved: dict[str, Any], columns: np.ndarray) -> "Query":
        """From a tree of XGBoost's JSON model. There a row goes left if its feature is below a node's condition, and
        in the library if it is at most the threshold. A leaf's condition holds its prediction.
        """
        left = np.array(saved["left_children"])
        right = np.array(saved["right_children"])
        feature = np.array(saved["split_indices"])
        condition = np.array(saved["split_conditions"], np.float32)
        missing_goes_left = np.array(saved["default_left"], bool)

        is_split = left != _LEAF
        values = columns[feature[is_split]]
        goes_left = (values < condition[is_split, None]) | (np.isnan(values) & missing_goes_left[is_split, None])
        _, example_rows, kind = np.unique(_as_binary_numbers(goes_left), return_index=True, return_inverse=True)

        features = np.flatnonzero(np.bincount(feature))
        tree = {
            "children_left": left,
            "children_right": right,
            "children_default": np.where(missing_goes_left, left, right),
            "features": features.searchsorted(feature),
            "thresholds": np.nextafter(condition, np.float32(-np.inf)),
            "values": condition[:, None].astype(float),
            "node_sample_weight": np.array(saved["sum_hessian"]),
        }
        return cls(tree, features, columns[features[:, None], example_rows], kind)


def shap_values(booster: Any, x: np.ndarray) -> np.ndarray:
    """Rows x features, on the margin, for a booster with one output, no categorical splits and a depth of 6 at most."""
    total = np.zeros(x.shape[::-1])
    if not len(x):
        return total.T
    columns = np.ascontiguousarray(x.T, np.float32)
    trees = from_json(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    queries = [Query.of(tree, columns) for tree in trees]
    queries.sort(key=lambda query: query.examples.shape[1])  # so that those asked together are of one size
    for start in range(0, len(queries), _TREES_AT_ONCE):
        together = queries[start : start + _TREES_AT_ONCE]
        for query, answer in zip(together, _answers(together)):
            total[query.features] += answer.take(query.kind, axis=1)
    return total.T


def _answers(queries: Sequence[Query]) -> list[np.ndarray]:
    """For each tree, the SHAP values of its examples. It gets features of its own, so that one call serves all."""
    import shap

    first_feature = np.cumsum([0, *(len(query.features) for query in queries)])
    examples = np.zeros((first_feature[-1], max(query.examples.shape[1] for query in queries)))
    trees = []
    for query, first in zip(queries, first_feature):
        features, kinds = query.examples.shape
        examples[first : first + features, :kinds] = query.examples
        trees.append(query.tree | {"features": first + query.tree["features"]})
    values = shap.TreeExplainer({"trees": trees}).shap_values(examples.T, check_additivity=False)
    return np.split(values.T, first_feature[1:-1])


def _as_binary_numbers(bits: np.ndarray) -> np.ndarray:
    """A number for each column, of the smallest type that holds it, which sorts fastest."""
    count = len(bits)
    place_values = (2 ** np.arange(count)).astype(np.min_scalar_type(2**count - 1))
    return (bits * place_values[:, None]).sum(axis=0, dtype=place_values.dtype)
