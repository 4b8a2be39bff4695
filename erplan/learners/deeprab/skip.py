"""Fits the skip path: a Bayesian average of sparse models for the outcome in both arms.

A model is a sum of terms. A term is a product of up to three shapes, each of one marker, and has an action: in both
arms alike (prognostic), under treatment only, under control only, or in the arms oppositely. A stochastic search in the
manner of a Gibbs sampler redraws one factor at a time, from all markers, shapes and actions at once, with the
coefficients integrated out. Its average is an estimate only: no interval rests on it.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf, dtrtri

from erplan.learners.deeprab.ridge import Ridge, draw
from erplan.learners.deeprab.shapes import Shapes, shapes_for
from erplan.learners.deeprab.surface import MOST_FACTORS, Surface

Factor = tuple[int, int]  # marker, shape

_ACTION_PRIOR = np.array([0.55, 0.14, 0.14, 0.17])  # the same for both one-arm actions, so that neither arm is special
_PRIOR_PRECISION = 8.0  # of a coefficient, for an outcome of variance 1
_REUSE = 0.7  # the prior weight of the markers already in the model, against 1 for all markers
_MOST_TERMS = 40
_BURN_IN = 5


@dataclass(frozen=True)
class _Term:
    action: int
    factors: tuple[Factor, ...]


@dataclass(frozen=True)
class _Fit:
    """Ridge regression on some terms: `basis` spans them, and `whiten` takes it back to their coefficients."""

    basis: np.ndarray
    whiten: np.ndarray
    projection: np.ndarray
    residual: np.ndarray


def fit_surface(
    positions: np.ndarray,
    bins: int,
    y: np.ndarray,
    treated: np.ndarray,
    weight: np.ndarray,
    rng: np.random.Generator,
    chains: int,
    sweeps: int,
) -> Surface:
    """`y` is standardised. `weight` balances the arms, so that a term's action is not confounded."""
    search = _Search(positions.round().astype(np.int16), bins, y, treated, weight, rng)
    for _ in range(chains):
        search.restart()
        for sweep in range(sweeps):
            search.sweep(counts=sweep >= _BURN_IN)
    return search.average()


class _Search:
    def __init__(
        self,
        binned: np.ndarray,
        bins: int,
        y: np.ndarray,
        arm: np.ndarray,
        weight: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.binned, self.rng, self.shapes = binned, rng, shapes_for(bins)
        self.markers, self.patients = binned.shape
        self.root = np.sqrt(weight).astype(np.float32)  # every row is scaled by it, which makes least squares weighted
        self.y = (y * self.root).astype(np.float32)
        self.actions = np.array([[1, 1], [0, 1], [1, 0], [-arm.mean(), 1 - arm.mean()]], np.float32)
        self.loadings = self.actions[:, arm] * self.root
        self.histogram = _Histogram(binned, bins, arm)
        z = self.shapes.table[Shapes.LINEAR][binned]
        self.centre, self.scale = z.mean(1, keepdims=True), z.std(1, keepdims=True) + 1e-3
        self.z = (z - self.centre) / self.scale
        self.ridges = [(Ridge(self.z, self.loadings[rows]), self.actions[rows]) for rows in (slice(1), slice(1, 4))]
        # Running sums of the posterior mean, over `visits` redraws.
        self.additive = np.zeros((2, self.markers, bins))
        self.products: dict[tuple[Factor, ...], np.ndarray] = defaultdict(lambda: np.zeros(2))
        self.visits = 0

    def restart(self) -> None:
        self.terms: list[_Term] = []
        self.columns: dict[_Term, np.ndarray] = {}
        self.target, self.noise = self.y, 1.0
        for ridge, _ in self.ridges:
            ridge.fitted = np.zeros_like(self.y)

    def sweep(self, counts: bool) -> None:
        rng, visits = self.rng, self.visits
        for term in list(self.terms):
            if term.action == 0 and rng.random() < 0.4:  # more of the time goes to the terms that modify the effect
                continue
            self.terms.remove(term)
            size = len(term.factors)
            if size < MOST_FACTORS and rng.random() < (0.35 if size == 1 else 0.2):
                self._redraw(term.factors, counts)
            else:
                self._redraw(term.factors[1:], counts, current=term.factors[0][1])
        for _ in range(min(2, _MOST_TERMS - len(self.terms))):
            self._redraw((), counts)
        if len(self.terms) < _MOST_TERMS and self.markers > 1:
            parent, odds = self._promising_factor()
            self._redraw((parent,), counts, new_with_odds=odds)
        self._redraw_the_rest(self.visits - visits)

    def average(self) -> Surface:
        additive, factors, coefficients = self.additive.copy(), [], []
        for product, total in self.products.items():
            if len(product) == 1:
                additive[:, product[0][0]] += total[:, None] * self.shapes.softened[product[0][1]]
            else:
                factors.append([*product, *[(-1, -1)] * (MOST_FACTORS - len(product))])
                coefficients.append(total)
        table = np.array(factors, int).reshape(-1, MOST_FACTORS, 2)
        return Surface(additive / self.visits, table, np.reshape(coefficients, (-1, 2)) / self.visits)

    def _redraw(
        self, parent: tuple[Factor, ...], counts: bool, current: int | None = None, new_with_odds: float | None = None
    ) -> None:
        """Add `parent` times one more factor; or the parent alone; or, if there is none or the term is new, nothing."""
        fit, base = self._fit(), self._product(parent)
        size, penalty = len(fit.basis), np.float32(_PRIOR_PRECISION * self.noise)
        offered, mass = self.shapes.offer(current, bool(parent), self.rng)
        table, a = self.shapes.table[offered], self.actions
        # Every candidate is a function of arm, marker and bin, so all its inner products come from one histogram.
        sums = self.histogram(np.vstack([fit.basis, fit.residual, base * self.root]) * (base * self.root))
        inner = (table @ sums).reshape(2, -1, size + 2)
        overlap = inner[:, :, :size]
        square = (sums[:, :, -1] @ (table**2).T).reshape(2, -1) - np.einsum("aij,aij->ai", overlap, overlap)
        unexplained = a**2 @ square - 2 * a.prod(1, keepdims=True) * np.einsum("ij,ij->i", *overlap)
        precision, score = np.maximum(unexplained, 0) + penalty, a @ inner[:, :, size]
        evidence = self._evidence(score, precision, penalty)

        alone = np.array([0, -np.inf, -np.inf, -np.inf])
        stays = bool(parent) and new_with_odds is None
        if stays:
            columns = base * self.loadings
            left = np.maximum((columns**2).sum(1) - ((columns @ fit.basis.T) ** 2).sum(1), 0)
            alone = self._evidence(columns @ fit.residual, left + penalty, penalty) + np.log(_ACTION_PRIOR)
        prior = _ACTION_PRIOR[:, None] * np.outer(self._marker_prior(parent), mass * (new_with_odds or 1)).ravel()
        evidence[prior == 0] = -np.inf
        top = max(evidence.max(), alone.max())
        chance = np.r_[(np.exp(np.maximum(evidence - np.float32(top), -60)) * prior).ravel(), np.exp(alone - top)]

        if counts and not parent:  # the mean over all candidates, which is far less noisy than the one drawn
            by_arm = a.T @ ((chance[:-4] / chance.sum()).reshape(4, -1).astype(np.float32) * score / precision)
            self.additive += by_arm.reshape(2, self.markers, -1) @ self.shapes.softened[offered]
            self._count((fit.projection - by_arm[0] @ overlap[0] - by_arm[1] @ overlap[1]) @ fit.whiten)
        pick = draw(chance, self.rng)
        if pick < prior.size:
            action, marker, shape = np.unravel_index(pick, (4, self.markers, len(offered)))
            self.terms.append(_Term(int(action), (*parent, (int(marker), int(offered[shape])))))
        elif stays:
            self.terms.append(_Term(pick - prior.size, parent))

    def _evidence(self, score: np.ndarray, precision: np.ndarray, penalty: np.float32) -> np.ndarray:
        """The log Bayes factor for adding one column."""
        return score**2 / (precision * np.float32(2 * self.noise)) - 0.5 * np.log(precision / penalty)

    def _marker_prior(self, parent: tuple[Factor, ...]) -> np.ndarray:
        used = list({marker for term in self.terms for marker, _ in term.factors})
        prior = np.full(self.markers, 1 / self.markers)
        prior[used] += _REUSE / max(2, len(used))
        prior /= prior.sum()
        prior[[marker for marker, _ in parent]] = 0
        return prior

    def _promising_factor(self) -> tuple[Factor, float]:
        """A first factor for a new product, with its prior odds: a known modifier, or half of the best pair."""
        rng, known = self.rng, [factor for term in self.terms if term.action for factor in term.factors]
        if known and rng.random() < 0.5:
            marker, shape = known[rng.integers(len(known))]
            return (marker, Shapes.LINEAR if rng.random() < 0.5 else shape), 1.0
        pairs = np.abs((self.z * (self._fit().residual * self.loadings[rng.choice([0, 3, 3])])) @ self.z.T)
        np.fill_diagonal(pairs, 0)
        return (int(pairs.max(0).argmax()), Shapes.LINEAR), 1 / self.markers

    def _redraw_the_rest(self, visits: int) -> None:
        """The noise variance and the ridges, given a draw of the terms' coefficients."""
        fit = self._fit()
        jitter = np.sqrt(self.noise) * self.rng.standard_normal(len(fit.basis))
        residual = fit.residual - jitter.astype(np.float32) @ fit.basis
        self.noise = max(float(residual @ residual / self.rng.chisquare(self.patients)), 1e-3)
        linear = (self.shapes.table[Shapes.LINEAR] - self.centre) / self.scale
        for ridge, actions in self.ridges:
            before = ridge.fitted
            self.additive += visits * (actions.T @ ridge.redraw(residual, self.noise, self.rng))[:, :, None] * linear
            residual = residual + before - ridge.fitted
        self.target = self.y - sum(ridge.fitted for ridge, _ in self.ridges)
        self.columns = {term: self.columns[term] for term in self.terms}

    def _count(self, coefficients: np.ndarray) -> None:
        self.visits += 1
        self.additive[:, 0] += coefficients[1::-1, None]  # the two intercepts
        for term, coefficient in zip(self.terms, coefficients[2:]):
            self.products[tuple(sorted(term.factors))] += coefficient * self.actions[term.action]

    def _fit(self) -> _Fit:
        for term in self.terms:
            if term not in self.columns:
                self.columns[term] = self._product(term.factors) * self.loadings[term.action]
        design = np.vstack([self.loadings[1:3], *(self.columns[term] for term in self.terms)])
        gram = (design @ design.T).astype(float)
        penalty = np.r_[0, 0, np.full(len(self.terms), _PRIOR_PRECISION * self.noise)]
        gram.flat[:: len(gram) + 1] += penalty + 1e-5 * gram.diagonal()  # the second outweighs 32-bit rounding
        whiten = dtrtri(dpotrf(gram, lower=1)[0], lower=1)[0].astype(np.float32)
        basis = whiten @ design
        projection = basis @ self.target
        return _Fit(basis, whiten, projection, self.target - projection @ basis)

    def _product(self, factors: tuple[Factor, ...]) -> np.ndarray:
        values = np.ones(self.patients, np.float32)
        for marker, shape in factors:
            values *= self.shapes.table[shape].take(self.binned[marker])
        return values


class _Histogram:
    """Sums rows of values over patients, by arm, marker and bin."""

    def __init__(self, binned: np.ndarray, bins: int, arm: np.ndarray) -> None:
        markers, patients = binned.shape
        # A bin with most of a marker's patients, as an indicator has, is cheaper to get by subtraction.
        counts = np.array([np.bincount(row, minlength=bins) for row in binned])
        self.crowded = np.flatnonzero(counts.max(1) > patients / 3)
        self.crowded_bins = counts.argmax(1)[self.crowded]
        counted = np.ones(binned.shape, bool)
        counted[self.crowded] = binned[self.crowded] != self.crowded_bins[:, None]
        cells = ((arm.astype(np.int32)[:, None] * markers + np.arange(markers, dtype=np.int32)) * bins + binned.T)[
            counted.T
        ]
        starts = np.r_[0, counted.sum(0).cumsum()].astype(np.int32)
        self.cells = sparse.csc_array((np.ones(len(cells), np.float32), cells, starts), (2 * markers * bins, patients))
        self.arms, self.ones = np.array([1 - arm, arm], np.float32), np.ones(bins, np.float32)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(arms x markers) x bins x rows."""
        sums = (self.cells @ values.T).reshape(2, -1, len(self.ones), len(values))
        if len(self.crowded):
            rest = (self.ones @ sums)[:, self.crowded]
            sums[:, self.crowded, self.crowded_bins] = (self.arms @ values.T)[:, None] - rest
        return sums.reshape(-1, *sums.shape[2:])
