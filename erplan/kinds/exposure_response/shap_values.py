"""Path-dependent Tree SHAP values (Lundberg et al. 2020) of boosted trees, from `shap.TreeExplainer`.

Given a booster, the library walks every tree once for every row. But SHAP values add over the trees, and rows that meet
the same conditions of a tree get the same values from it. A shallow tree tells apart only a few dozen such kinds of
row, so the library is asked about one row of each kind. The values are those that it gives for the whole booster.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import from_json

_LEAF = -1  # in place of a child
_TREES_AT_ONCE = 25  # only for speed


@dataclass(frozen=True)
class Trees:
    """Each array is trees x nodes. A row goes left if its feature is at most the threshold.

    `cover` is the weight of the training rows that reach a node, and `value` is a leaf's prediction.
    """

    left: np.ndarray
    right: np.ndarray
    missing_goes_left: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    cover: np.ndarray

    @classmethod
    def of(cls, booster: Any) -> "Trees":
        """From XGBoost's JSON model, where a row goes left if it is below a node's condition, and a leaf's condition
        is its prediction. Smaller trees are filled up with leaves that nothing reaches.
        """
        saved = from_json(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        nodes = max(len(tree["left_children"]) for tree in saved)

        def read(key: str, fill: int) -> np.ndarray:
            return np.array([tree[key] + [fill] * (nodes - len(tree[key])) for tree in saved])

        condition = read("split_conditions", 0).astype(np.float32)
        return cls(
            left=read("left_children", _LEAF),
            right=read("right_children", _LEAF),
            missing_goes_left=read("default_left", 0) == 1,
            feature=read("split_indices", 0),
            threshold=np.nextafter(condition, np.float32(-np.inf)),
            value=condition.astype(float),
            cover=read("sum_hessian", 1).astype(float),
        )

    def patterns(self, x: np.ndarray) -> np.ndarray:
        """Trees x rows: a binary number with a digit for each node that splits, which is 1 if the row would go left.

        Its type is the smallest that holds it, which sorts fastest.
        """
        is_split = self.left != _LEAF
        splitting = np.flatnonzero(is_split.any(axis=0))
        patterns = np.zeros((len(is_split), len(x)), np.min_scalar_type(2 ** len(splitting) - 1))
        columns = np.ascontiguousarray(x.T)
        for node in splitting:
            values = columns[self.feature[:, node]]
            goes_left = values <= self.threshold[:, [node]]
            goes_left |= np.isnan(values) & self.missing_goes_left[:, [node]]
            patterns = 2 * patterns + (goes_left & is_split[:, [node]])
        return patterns

    def explained(self, trees: np.ndarray, examples: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The SHAP values of `examples`, which are kinds x trees x features.

        Each tree reads a copy of the features that is its own, so that one call serves them all.
        """
        import shap

        own_features = features.searchsorted(self.feature[trees]) + len(features) * np.arange(len(trees))[:, None]
        parts = {
            "children_left": self.left[trees],
            "children_right": self.right[trees],
            "children_default": np.where(self.missing_goes_left[trees], self.left[trees], self.right[trees]),
            "features": own_features,
            "thresholds": self.threshold[trees],
            "values": self.value[trees, :, None],
            "node_sample_weight": self.cover[trees],
        }
        explainer = shap.TreeExplainer({"trees": [dict(zip(parts, tree)) for tree in zip(*parts.values())]})
        values = explainer.shap_values(examples.reshape(len(examples), -1), check_additivity=False)
        return values.reshape(examples.shape)


def shap_values(booster: Any, x: np.ndarray) -> np.ndarray:
    """Rows x features, on the margin, for a booster with one output, no categorical splits and a depth of 6 at most."""
    total = np.zeros(x.shape)
    if not len(x):
        return total
    x = x.astype(np.float32)
    trees = Trees.of(booster)
    kind, example_row = _kinds(trees.patterns(x))
    count = kind.max(axis=1) + 1
    fewest_kinds_first = np.argsort(count, kind="stable")  # so that the trees of one call have about as many
    for together in np.array_split(fewest_kinds_first, len(count) // _TREES_AT_ONCE or 1):
        features = np.unique(trees.feature[together])
        examples = x[:, features][example_row[together, : count[together].max()].T]
        by_tree = trees.explained(together, examples, features).transpose(1, 0, 2).copy()
        total[:, features] += sum(values.take(kind[tree], axis=0) for tree, values in zip(together, by_tree))
    return total


def _kinds(patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each tree: every row's kind, numbered from zero; and a row of each kind. It is `numpy.unique`, for all the
    trees at once.
    """
    trees = np.arange(len(patterns))[:, None]
    order = np.argsort(patterns, axis=1, kind="stable")
    in_order = np.take_along_axis(patterns, order, axis=1)
    kind_in_order = np.cumsum(np.diff(in_order, axis=1, prepend=in_order[:, :1]) != 0, axis=1)
    kind = np.empty_like(order)
    kind[trees, order] = kind_in_order
    example_row = np.zeros((len(patterns), kind.max() + 1), int)
    example_row[trees, kind_in_order] = order
    return kind, example_row
