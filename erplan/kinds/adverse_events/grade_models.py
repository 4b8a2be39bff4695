"""Three learners of the next grade. One fit of each gives several settings to tune among, and is plain arrays to save.

Each is given `start`: rows x grades of log probabilities from the Markov table, which boosting and regression build on.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_softmax, ndtri, softmax

SETTINGS = {"random_forest": (10, 30, 90), "xgboost": (30, 60, 100, 160), "logistic": (0.004, 0.015, 0.06)}
SETTING_NAMES = {"random_forest": "node size", "xgboost": "rounds", "logistic": "prior variance"}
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
    def fit(cls, x: np.ndarray, y: np.ndarray, start: np.ndarray, settings: tuple[float, ...], seed: int) -> "Forest":
        """A setting is the least size of a node that is split: a larger one only cuts the same trees shorter."""
        trees = grown_trees(x, np.eye(start.shape[1])[y], int(min(settings)), seed)
        sizes = np.array([tree.node_count for tree in trees])
        roots, own = sizes.cumsum() - sizes, np.arange(sizes.sum())
        left, right, feature, threshold, size, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "n_node_samples", "value")
        )
        children = np.where(left[:, None] < 0, own[:, None], np.c_[left, right] + roots.repeat(sizes)[:, None])
        shares, level = np.zeros((len(settings), len(own), start.shape[1]), np.float32), roots
        shares[:] = value[:, :, 0]
        while len(level := level[left[level] >= 0]):
            for setting, least in zip(shares, settings):
                stopped = level[size[level] < least]
                setting[children[stopped]] = setting[stopped, None]
            level = children[level].ravel()
        return cls(roots, children.astype(np.int32), feature.clip(0).astype(np.int32), threshold, shares)

    def __call__(self, x: np.ndarray, start: np.ndarray) -> np.ndarray:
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


def grown_trees(x: np.ndarray, indicators: np.ndarray, least: int, seed: int) -> list[Any]:
    """A random forest's trees. Squared error on the grades' indicators is the Gini criterion. On a trial's few rows,
    scikit-learn's own forest spends longer checking each tree's arguments than growing it.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    rng, x, trees = np.random.RandomState(seed), np.asfortranarray(x, np.float32), []
    tried = int(1.5 * x.shape[1] ** 0.5) if x.shape[1] > 2 else None
    grower = DecisionTreeRegressor(min_samples_split=least, min_samples_leaf=3, max_features=tried, random_state=rng)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for _ in range(_TREES):
            counts = np.bincount(rng.randint(len(x), size=min(len(x), _ROWS_PER_TREE)), minlength=len(x))
            trees.append(grower.fit(x, indicators, counts.astype(float), check_input=False).tree_)
    return trees


@dataclass(frozen=True)
class Boosted:
    """Boosts one score, which adds to the log odds of each grade against the one below, so that rare grades learn from
    common ones. `model` holds the bytes of XGBoost's own format.
    """

    model: np.ndarray
    rounds: tuple[int, ...]

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, start: np.ndarray, settings: tuple[float, ...], seed: int) -> "Boosted":
        """A setting is the number of rounds."""
        import xgboost

        grades = np.arange(start.shape[1])

        def derivatives(score: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            chances = _tilted(start, score)
            mean = grades @ chances
            return mean - y, grades**2 @ chances - mean**2

        matrix = xgboost.QuantileDMatrix(x, y, max_bin=32, nthread=1)
        shape = {"max_depth": 2, "eta": 0.06, "min_child_weight": 4, "subsample": 0.6, "colsample_bytree": 0.5}
        task = {"base_score": 0, "max_bin": 32, "nthread": 1, "seed": seed}
        booster = xgboost.train(shape | task, matrix, int(max(settings)), obj=derivatives)
        return cls(np.frombuffer(booster.save_raw(), np.uint8), tuple(map(int, settings)))

    def __call__(self, x: np.ndarray, start: np.ndarray) -> np.ndarray:
        predict = self._booster.inplace_predict
        return np.array([_tilted(start, predict(x, iteration_range=(0, rounds))).T for rounds in self.rounds])

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model))


def _tilted(start: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Grades x rows."""
    return softmax(np.outer(np.arange(start.shape[1]), score) + start.T, axis=0)


@dataclass(frozen=True)
class Logistic:
    """A multinomial ridge regression on normal scores, shrunk toward one slope across the ordered grades.

    `coefficients` is settings x (1 + grades + columns) x grades: for a constant, the start, and the scores.
    """

    centiles: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, start: np.ndarray, settings: tuple[float, ...], seed: int) -> "Logistic":
        """A setting is the prior variance of a slope."""
        from scipy.optimize import minimize

        centiles, grades = np.quantile(x, np.linspace(0, 1, 41), axis=0, method="nearest").T, start.shape[1]
        design, observed = _design(x, start, centiles), np.eye(grades)[y]
        # Coefficients are `mixing` times standard normal ones: a common slope, and a smaller departure for each grade.
        mixing = np.vstack([np.arange(grades) - (grades - 1) / 2, 0.35 * np.eye(grades)])
        found, flat = [], np.zeros(design.shape[1] * len(mixing))
        for variance in settings:
            scale = np.r_[np.ones(1 + grades), np.full(x.shape[1], variance**0.5)][:, None]

            def loss(flat: np.ndarray, scale: np.ndarray = scale) -> tuple[float, np.ndarray]:
                logs = log_softmax(start + design @ (scale * flat.reshape(len(scale), -1) @ mixing), axis=1)
                gradient = scale * (design.T @ (np.exp(logs) - observed)) @ mixing.T
                return flat @ flat / 2 - (logs * observed).sum(), flat + gradient.ravel()

            flat = minimize(loss, flat, jac=True, method="L-BFGS-B", options={"ftol": 1e-6, "maxiter": 200}).x
            found.append(scale * flat.reshape(len(scale), -1) @ mixing)
        return cls(centiles, np.array(found))

    def __call__(self, x: np.ndarray, start: np.ndarray) -> np.ndarray:
        return softmax(start + _design(x, start, self.centiles) @ self.coefficients, axis=2)


def _design(x: np.ndarray, start: np.ndarray, centiles: np.ndarray) -> np.ndarray:
    scores = np.empty(x.shape, order="F")
    for j, own in enumerate(centiles):
        values, first, count = np.unique(own, return_index=True, return_counts=True)
        scores[:, j] = np.interp(x[:, j], values, ndtri((first + count / 2) / len(own)))
    return np.c_[np.ones(len(x)), np.exp(start), scores]


GradeModel = Forest | Boosted | Logistic
MODELS: dict[str, type[GradeModel]] = {"random_forest": Forest, "xgboost": Boosted, "logistic": Logistic}
