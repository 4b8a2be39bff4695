"""The columns of an additive model: splines in each covariate, and the interactions that the data call for."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from erplan.learners.penalised import PenalisedFit

_MOST_PAIRED = 25  # covariates whose pairs are screened
_MOST_ADDED = 8


@dataclass(frozen=True)
class Spline:
    """The curved part of a natural cubic spline, scaled so that a ridge penalty is the integral of f''²."""

    knots: np.ndarray
    transform: np.ndarray
    trend: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, count: int) -> "Spline":
        distinct = np.unique(x)
        # Half way between even and quantile spacing, so that neither the tails nor the bulk lack knots.
        centiles = np.quantile(x, np.linspace(0.005, 0.995, count))
        spaced = (centiles + np.linspace(centiles[0], centiles[-1], count)) / 2
        knots = distinct if len(distinct) <= count else np.unique(spaced)
        if len(knots) < 3:
            return cls(knots, np.zeros((len(knots), 0)), np.zeros((2, 0)))
        free = np.linalg.svd(np.c_[np.ones(len(knots)), knots])[0][:, 2:]
        values, vectors = np.linalg.eigh(free.T @ np.abs(knots[:, None] - knots) ** 3 @ free)
        kept = values > 1e-9 * values.max()
        transform = free @ vectors[:, kept] / np.sqrt(values[kept])
        curved = np.abs(x[:, None] - knots) ** 3 @ transform
        line = np.c_[np.ones(len(x)), x]
        trend = np.linalg.lstsq(line, curved)[0]
        size = np.sqrt(((curved - line @ trend) ** 2).sum(1).mean()) or 1
        return cls(knots, transform / size, trend / size)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.abs(x[:, None] - self.knots) ** 3 @ self.transform - self.trend[0] - x[:, None] * self.trend[1]


def standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(0)) / np.where(np.ptp(x, axis=0) > 0, x.std(0), 1)


def normal_scores(x: np.ndarray) -> np.ndarray:
    _, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    return standardised(ndtri((counts.cumsum() - counts / 2) / len(x))[index])


class CovariateTerms:
    """`linear` has next to no penalty, and `blocks` one each. `sides` are each covariate's half of an interaction."""

    def __init__(self, x: np.ndarray, owners: np.ndarray) -> None:
        self.linear, self.blocks, self.sides = standardised(x), [], []
        self._steps: list[np.ndarray] = []
        knots = int(np.clip(len(x) ** 0.33, 5, 12))
        for columns in (np.flatnonzero(owners == owner) for owner in np.unique(owners)):
            own = self.linear[:, columns]
            if len(np.unique(own[:, 0])) <= 2:
                self.sides.append(own[:, :4])
                continue
            z = normal_scores(own[:, 0])
            self.blocks.append(np.c_[Spline.of(z, knots)(z), z - own[:, 0]])
            self.sides.append(standardised(np.c_[own[:, 0].clip(-4, 4), np.abs(z), np.tanh(3 * z)]))
            self._steps.append(z)
        self._taken: set[tuple[int, ...]] = set()

    def add_what_is_missing(self, screen: "Screen") -> bool:
        """Add the pairs and thresholds that a fit's residuals point to. Returns whether there were any."""
        strength = [float(np.abs(side[screen.rows].T @ screen.fitted).max()) for side in self.sides]
        paired = sorted(np.argsort(strength)[::-1][:_MOST_PAIRED])
        found: list[tuple[float, tuple[int, ...], list[np.ndarray]]] = []
        pairs = [pair for pair in itertools.combinations(paired, 2) if pair not in self._taken]
        for a, b in pairs:
            product = tensor(self.sides[a], self.sides[b])
            found.append((screen.p_value(product) * len(pairs) ** 0.5 / 0.1, (a, b), [product[:, :1], product[:, 1:]]))
        for index, z in enumerate(self._steps):
            steps = standardised((z[:, None] > np.quantile(z, np.linspace(0.05, 0.95, 73))).astype(float))
            p = screen.each(steps)
            found.append((p.min() * len(self._steps) / 0.002, (index, -1, int(p.argmin())), [steps[:, [p.argmin()]]]))
        chosen = sorted(
            (entry for entry in found if entry[0] < 1 and entry[1] not in self._taken), key=lambda entry: entry[0]
        )
        for _, key, blocks in chosen[:_MOST_ADDED]:
            self._taken.add(key)
            self.blocks += [block for block in blocks if block.shape[1]]
        return bool(chosen)


class Screen:
    """Score tests for adding columns to a fit that was made on some `rows`."""

    def __init__(
        self, design: np.ndarray, fit: PenalisedFit, y: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> None:
        self.rows, self.fitted, self.dispersion = rows, fit.fitted - fit.fitted.mean(), fit.dispersion
        self.weights, self.residual = fit.weights, y[rows] - fit.fitted
        self.explained = np.linalg.inv(np.linalg.cholesky(fit.information)) @ (design[rows].T * self.weights)

    def each(self, columns: np.ndarray) -> np.ndarray:
        columns = columns[self.rows]
        variance = self.weights @ columns**2 - ((self.explained @ columns) ** 2).sum(0)
        return chdtrc(1, (self.residual @ columns) ** 2 / (self.dispersion * variance.clip(0) + 1e-3))

    def p_value(self, columns: np.ndarray) -> float:
        """Of the first column alone or of all together, whichever is smaller."""
        columns = columns[self.rows]
        overlap, score = self.explained @ columns, self.residual @ columns
        variance = self.dispersion * ((columns.T * self.weights) @ columns - overlap.T @ overlap) + 1e-3 * np.eye(
            len(score)
        )
        return float(
            min(chdtrc(1, score[0] ** 2 / variance[0, 0]), chdtrc(len(score), score @ np.linalg.solve(variance, score)))
        )


def tensor(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def assembled(free: list[np.ndarray], penalised: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A design matrix, and each column's block."""
    blocks = np.repeat(
        np.r_[np.zeros(len(free), int), 1 + np.arange(len(penalised))], [part.shape[1] for part in free + penalised]
    )
    return np.hstack(free + penalised), blocks
