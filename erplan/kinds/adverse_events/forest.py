"""A random forest of the next grade. scikit-learn grows it, and it is kept as plain arrays."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

# On pbcseq, twice as many trees lower the log loss of the learners' average by 0.0003 and take a sixth longer in all.
TREES = 60
# These three were fixed while the learners were compared on pbcseq and four other sets of visits.
LEAST_LEAF = 3
MOST_ROWS_PER_TREE = 2500  # also holds a tree's size and time constant in a large trial
COLUMNS_PER_ROOT = 1.5  # a split tries this many times the square root of the number of columns

_ROWS_AT_ONCE = 500  # so that the walk's arrays stay in the processor's cache
_STEPS_AT_ONCE = 3  # setting aside the walks that have ended costs about as much as a step


@dataclass(frozen=True)
class Forest:
    """A probability forest (Breiman 2001; Malley et al. 2012): the mean, over trees, of the grades' shares in a leaf.

    scikit-learn can store a forest only as a pickle, which runs code when it is loaded. So all trees' nodes are copied
    into one list, and walked here. A leaf is its own child.
    """

    SETTING: ClassVar = "node size"
    SETTINGS: ClassVar = (10, 30, 90)

    roots: np.ndarray  # trees
    children: np.ndarray  # nodes x 2: where to go if x[feature] <= threshold, and if not
    feature: np.ndarray  # nodes
    threshold: np.ndarray  # nodes
    shares: np.ndarray  # settings x nodes x grades

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, start: np.ndarray, settings: tuple[float, ...], seed: int) -> Self:
        """A setting is the least size of a node that is split. A larger one only cuts the same trees shorter.

        Squared error on the grades' indicators is the Gini criterion. Unlike a classifier, it keeps a column for a
        grade that these rows lack.
        """
        from sklearn.ensemble import RandomForestRegressor

        rows, columns = x.shape
        forest = RandomForestRegressor(
            TREES,
            min_samples_split=int(min(settings)),
            min_samples_leaf=LEAST_LEAF,
            max_features=int(COLUMNS_PER_ROOT * np.sqrt(columns)),
            max_samples=min(rows, MOST_ROWS_PER_TREE),
            random_state=seed,
        )
        indicators = np.eye(start.shape[1])[y]
        return cls.of_trees([tree.tree_ for tree in forest.fit(x, indicators).estimators_], settings)

    @classmethod
    def of_trees(cls, trees: list, settings: tuple[float, ...]) -> Self:
        """From the `tree_` of each of scikit-learn's trees, in which a leaf's children and feature are negative."""

        def of_all_nodes(attribute: str) -> np.ndarray:
            return np.concatenate([getattr(tree, attribute) for tree in trees])

        counts = np.array([tree.node_count for tree in trees])
        roots = counts.cumsum() - counts
        children = np.column_stack([of_all_nodes("children_left"), of_all_nodes("children_right")])
        leaves = np.flatnonzero(children[:, 0] < 0)
        children += roots.repeat(counts)[:, None]
        children[leaves] = leaves[:, None]

        shares = of_all_nodes("value")[:, :, 0].astype(np.float32)
        sizes = of_all_nodes("n_node_samples")
        return cls(
            roots=roots,
            children=children.astype(np.int32),
            feature=of_all_nodes("feature").clip(0).astype(np.int32),
            threshold=of_all_nodes("threshold"),
            shares=np.array([_cut(shares, roots, children, sizes < least) for least in settings]),
        )

    def __call__(self, x: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Settings x rows x grades."""
        x = np.ascontiguousarray(x, np.float32)  # scikit-learn's trees compare in single precision
        weights = np.full(len(self.roots), 1 / len(self.roots), np.float32)
        batches = np.array_split(x, len(x) // _ROWS_AT_ONCE + 1)
        means = [weights @ self.shares.take(self._leaves(batch), axis=1) for batch in batches]
        return np.concatenate(means, axis=1)

    def _leaves(self, x: np.ndarray) -> np.ndarray:
        """Rows x trees: the leaf that each row reaches. Every pair of a row and a tree takes its steps at once."""
        rows, columns = x.shape
        leaves = np.tile(self.roots, rows)
        walking = np.arange(len(leaves))
        node = leaves.copy()
        row_start = np.arange(rows).repeat(len(self.roots)) * columns  # `take` counts through the flattened array
        while len(walking):
            for _ in range(_STEPS_AT_ONCE):
                parent = node
                goes_right = x.take(row_start + self.feature.take(parent)) > self.threshold.take(parent)
                node = self.children.take(2 * parent + goes_right)
            leaves[walking] = node
            moved = np.flatnonzero(node != parent)
            walking = walking.take(moved)
            node = node.take(moved)
            row_start = row_start.take(moved)
        return leaves.reshape(rows, len(self.roots))


def _cut(shares: np.ndarray, roots: np.ndarray, children: np.ndarray, is_small: np.ndarray) -> np.ndarray:
    """The shares as if no small node had been split: it hands its own down, level by level, to the leaves below it."""
    shares = shares.copy()
    level = roots
    while len(level):
        parents = level[children[level, 0] != level]
        small = parents[is_small[parents]]
        shares[children[small]] = shares[small, None]
        level = children[parents].ravel()
    return shares
