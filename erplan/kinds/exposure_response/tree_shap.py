"""Path-dependent SHAP values of shallow boosted trees. They equal XGBoost's `pred_contribs`, several times faster.

A leaf's contributions depend on a row only through which conditions on its path the row meets. So each leaf gets a
table with a line for each such pattern, and rows look theirs up. Feature k's entry is value * (met_k - share_k) *
integral over t from 0 to 1 of the product over j != k of (met_j t + share_j (1 - t)), where share is the part of the
training weight that follows the path at that feature's splits.
"""

from typing import Any

import numpy as np
from pydantic_core import from_json

MOST_DEPTH = 6
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(3)  # exact up to the fifth degree
_ROWS_AT_ONCE = 256


def tree_shap(booster: Any, x: np.ndarray) -> np.ndarray:
    """Rows x features, on the margin, for a booster with one output and no categorical splits."""
    trees = from_json(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]

    def joined(key: str, kind: Any) -> np.ndarray:
        return np.array([value for tree in trees for value in tree[key]], kind)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    roots, left = sizes.cumsum() - sizes, joined("left_children", int)
    splits = left >= 0
    left, right = left + roots.repeat(sizes), joined("right_children", int) + roots.repeat(sizes)
    feature, condition = joined("split_indices", int), joined("split_conditions", np.float32)
    cover, missing_goes_left = joined("sum_hessian", np.float32), joined("default_left", bool)

    columns, contributions = x.T.astype(np.float32), np.zeros((x.shape[1], len(x)))
    # Level by level, for each node: the features and weight shares along its path, and each row's pattern.
    nodes, patterns = roots, np.zeros((len(roots), len(x)), np.uint8)
    features, shares = np.empty((len(roots), 0), int), np.empty((len(roots), 0), np.float32)
    for depth in range(MOST_DEPTH + 1):
        inner = splits[nodes]
        if depth and not inner.all():
            _add_leaves(contributions, condition[nodes[~inner]], features[~inner], shares[~inner], patterns[~inner])
        if not inner.any():
            return contributions.T
        parents = nodes[inner]
        values = columns[feature[parents]]
        goes_left = (values < condition[parents, None]) | (np.isnan(values) & missing_goes_left[parents, None])
        nodes = np.r_[left[parents], right[parents]]
        patterns = np.tile(patterns[inner], (2, 1)) + np.r_[goes_left, ~goes_left].view(np.uint8) * np.uint8(2**depth)
        features = np.tile(np.c_[features[inner], feature[parents]], (2, 1))
        shares = np.c_[np.tile(shares[inner], (2, 1)), cover[nodes] / np.tile(cover[parents], 2)]
    raise ValueError(f"the trees are deeper than {MOST_DEPTH}")


def _add_leaves(
    total: np.ndarray, values: np.ndarray, features: np.ndarray, shares: np.ndarray, patterns: np.ndarray
) -> None:
    leaves, depth = features.shape
    # A feature that a path splits on twice counts once, at its first place; its later places are met, with share 1.
    same = features.T[:, None] == features.T
    same &= (same.argmax(1) == np.arange(depth)[:, None])[:, None]
    needed = np.tensordot(2 ** np.arange(depth), same, (0, 1))[:, None]
    share = np.where(same, shares.T, 1).prod(1)[:, None]
    met = ((np.arange(2**depth)[:, None] & needed) == needed).astype(np.float32)  # places x patterns x leaves
    table = np.zeros_like(met)
    for point, weight in zip(((_POINTS + 1) / 2).tolist(), (_WEIGHTS / 2).tolist()):
        factors = met * point + share * (1 - point) + 1e-20
        table += weight * factors.prod(0) / factors
    lines = np.ascontiguousarray((table * (met - share) * values).T).reshape(-1, depth)
    owner = (features.T[:, None] == np.arange(len(total))[:, None]).reshape(-1, leaves).astype(np.float32)
    first_line = np.arange(leaves)[:, None] * 2**depth
    for start in range(0, total.shape[1], _ROWS_AT_ONCE):
        found = lines.take(first_line + patterns[:, start : start + _ROWS_AT_ONCE], axis=0)
        by_place = (owner @ found.reshape(leaves, -1)).reshape(depth, len(total), -1, depth)
        total[:, start : start + _ROWS_AT_ONCE] += np.einsum("kfrk->fr", by_place)
