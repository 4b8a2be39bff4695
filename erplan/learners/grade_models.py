"""Three learners of the next grade. One fit of each gives several settings to tune among, and is plain arrays to save.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri, softmax

SETTINGS = {"random_forest": (10, 30, 90), "xgboost": (25, 50, 80, 120), "logistic": (0.003, 0.02, 0.15)}
SETTING_NAMES = {"random_forest": "node size", "xgboost": "rounds", "logistic": "C"}
_TREES, _ROWS_PER_TREE = 120, 2500


@dataclass(frozen=True)
class Forest:
    """All trees' nodes in one list. A leaf is its own child; `shares` is settings x nodes x grades."""

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, grades: int, settings: tuple[float, ...], seed: int) -> "Forest":
        """A setting is the least size of a node that is split: a larger one only cuts the same trees shorter."""
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            _TREES,
            min_samples_split=int(min(settings)),
            min_samples_leaf=3,
            max_features=max(int(1.5 * x.shape[1] ** 0.5), 1) if x.shape[1] > 2 else None,
            max_samples=min(len(y), _ROWS_PER_TREE),
            random_state=seed,
        ).fit(x, y)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = np.array([tree.node_count for tree in trees])
        roots, own = sizes.cumsum() - sizes, np.arange(sizes.sum())
        left, right, feature, threshold, size, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "n_node_samples", "value")
        )
        children = np.where(left[:, None] < 0, own[:, None], np.c_[left, right] + roots.repeat(sizes)[:, None])
        shares, level = np.zeros((len(settings), len(own), grades), np.float32), roots
        shares[:, :, forest.classes_] = value[:, 0]
        while len(level := level[left[level] >= 0]):
            for setting, least in zip(shares, settings):
                stopped = level[size[level] < least]
                setting[children[stopped]] = setting[stopped, None]
            level = children[level].ravel()
        return cls(roots, children.astype(np.int32), feature.clip(0).astype(np.int32), threshold, shares)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Settings x rows x grades."""
        values, children, found = np.ascontiguousarray(x, np.float32).ravel(), self.children.ravel(), []
        for rows in np.array_split(np.arange(len(x)), len(x) // 500 + 1):
            leaves, starts = np.tile(self.roots, len(rows)), (rows * x.shape[1]).repeat(len(self.roots))
            moving, nodes = np.arange(len(leaves)), leaves.copy()
            while len(moving):
                for _ in range(3):
                    before = nodes
                    nodes = children.take(
                        2 * nodes + (values.take(starts + self.feature.take(nodes)) > self.threshold.take(nodes))
                    )
                leaves[moving], onward = nodes, np.flatnonzero(nodes != before)
                moving, nodes, starts = moving.take(onward), nodes.take(onward), starts.take(onward)
            reached = self.shares.take(leaves, axis=1).reshape(len(self.shares), len(rows), len(self.roots), -1)
            found.append(np.full(len(self.roots), 1 / len(self.roots), np.float32) @ reached)
        return np.concatenate(found, axis=1)


@dataclass(frozen=True)
class Boosted:
    """`model` holds the bytes of XGBoost's own format."""

    model: np.ndarray
    rounds: tuple[int, ...]

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, grades: int, settings: tuple[float, ...], seed: int) -> "Boosted":
        """A setting is the number of rounds."""
        import xgboost

        matrix = xgboost.QuantileDMatrix(x, y, max_bin=32, nthread=1)
        shape = {
            "max_depth": 3,
            "eta": 0.08,
            "min_child_weight": 5,
            "subsample": 0.7,
            "colsample_bytree": 0.5,
            "max_bin": 32,
        }
        task = {"objective": "multi:softprob", "num_class": grades, "nthread": 1, "seed": seed}
        booster = xgboost.train(shape | task, matrix, int(max(settings)))
        return cls(np.frombuffer(booster.save_raw(), np.uint8), tuple(map(int, settings)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.array([self._booster.inplace_predict(x, iteration_range=(0, rounds)) for rounds in self.rounds])

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model))


@dataclass(frozen=True)
class Logistic:
    """A multinomial ridge regression on normal scores. `coefficients` is settings x (1 + columns) x grades."""

    centiles: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, grades: int, settings: tuple[float, ...], seed: int) -> "Logistic":
        """A setting is the inverse of the penalty."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        centiles = np.quantile(x, np.linspace(0, 1, 41), axis=0, method="nearest").T
        z, coefficients = _scores(x, centiles), np.zeros((len(settings), 1 + x.shape[1], grades))
        coefficients[:, 0] = -30  # a grade that these rows lack
        model = LogisticRegression(max_iter=150, warm_start=True)
        for own, inverse_penalty in zip(coefficients, settings):
            with warnings.catch_warnings(
                action="ignore", category=ConvergenceWarning
            ):  # stopping early only shrinks it
                model.set_params(C=inverse_penalty).fit(z, y)
            found = np.c_[model.intercept_, model.coef_].T
            own[:, model.classes_] = np.c_[0 * found, found] if len(model.classes_) == 2 else found
        return cls(centiles, coefficients)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return softmax(self.coefficients[:, :1] + _scores(x, self.centiles) @ self.coefficients[:, 1:], axis=2)


def _scores(x: np.ndarray, centiles: np.ndarray) -> np.ndarray:
    """Normal scores. An indicator is 0 or 3, so that a strong one such as the current grade is shrunk little."""
    z = np.empty(x.shape, order="F")
    for j, own in enumerate(centiles):
        values, first, count = np.unique(own, return_index=True, return_counts=True)
        scores = ndtri((first + count / 2) / len(own)) if len(values) != 2 else np.array([-1.5, 1.5])
        z[:, j] = np.interp(x[:, j], values, scores)
    return z


GradeModel = Forest | Boosted | Logistic
MODELS: dict[str, type[GradeModel]] = {"random_forest": Forest, "xgboost": Boosted, "logistic": Logistic}
