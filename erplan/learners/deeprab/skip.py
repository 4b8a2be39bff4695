"""The skip path's sampler: a Bayesian average of sparse models for the outcome in both arms.

For a standardised outcome, and patients with weights w_i,

    y_i = alpha(arm_i) + sum_t b_t action_t(arm_i) prod_k shape_tk(marker_tk) + dense(x_i, arm_i) + N(0, sigma^2 / w_i).

A term t has up to three factors (shapes.py), and one of four actions. The dense part is in ridge.py. This is the model
of Bayesian MARS (Denison, Mallick and Smith 1998), with other shapes and with actions. The search takes out one factor
at a time, and draws its replacement from all markers, shapes and actions at once, in proportion to prior times Bayes
factor (conditional.py). That is the step of a Gibbs sampler, but the moves between sizes do not keep detailed balance.
So the average is an estimate only, and no interval or test rests on it.

The priors and the chances of the moves are round numbers, chosen on the development panels of benchmarks/subgroups.py.
Most changes that were tried there moved the error by less than a tenth. A prior that expects more terms to modify the
effect, or a larger dense part, raised it by up to a quarter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from erplan.learners.deeprab.conditional import TermsFit, of_columns, of_every_marker
from erplan.learners.deeprab.histogram import BinnedMarkers
from erplan.learners.deeprab.ridge import DenseSlopes, draw
from erplan.learners.deeprab.shapes import Shapes
from erplan.learners.deeprab.surface import MOST_FACTORS, Factor, Surface, SurfaceSum

# A term acts in both arms alike, in one alone, or in the two oppositely. Neither arm is special.
_PROGNOSTIC, _TREATED_ONLY, _CONTROL_ONLY, _OPPOSITE = range(4)
_ACTION_PRIOR = np.array([0.55, 0.14, 0.14, 0.17])
_PRIOR_PRECISION = np.array([8, 20, 20, 20], np.float32)  # lambda: modifiers are expected to be the weaker terms
_REUSE = 0.7  # the prior weight that is added for the markers already in the model, against 1 for all markers
_MOST_TERMS = 40

_NEW_TERMS = 2  # proposed in each sweep, besides one new product
_SKIP_PROGNOSTIC = 0.4  # the chance that a sweep passes over a prognostic term, which leaves more time for modifiers
_EXTEND = {1: 0.35, 2: 0.2, MOST_FACTORS: 0.0}  # by its number of factors, the chance that a term is offered another


@dataclass(frozen=True)
class SkipTerm:
    action: int
    factors: tuple[Factor, ...]


class Sampler:
    """Every row over the patients is multiplied by sqrt(w), which makes least squares weighted."""

    def __init__(
        self,
        markers: BinnedMarkers,
        y: np.ndarray,
        weights: np.ndarray,
        terms: Sequence[SkipTerm],
        rng: np.random.Generator,
    ) -> None:
        """The search starts from `terms`."""
        self.markers = markers
        self.rng = rng
        self.root = np.sqrt(weights).astype(np.float32)
        self.y = (y * self.root).astype(np.float32)
        share_treated = markers.arm.mean()
        self.actions = np.array([[1, 1], [0, 1], [1, 0], [-share_treated, 1 - share_treated]], np.float32)
        self.loadings = self.actions[:, markers.arm] * self.root  # actions x patients
        self.dense = [
            (DenseSlopes(markers.z, self.loadings[actions]), self.actions[actions])
            for actions in ([_PROGNOSTIC], [_TREATED_ONLY, _CONTROL_ONLY, _OPPOSITE])
        ]
        self.terms = list(terms)
        self.columns: dict[SkipTerm, np.ndarray] = {}
        self.target = self.y  # y less the dense part
        self.noise = 1.0  # sigma^2
        self.total = SurfaceSum(markers.count, markers.bins)
        if terms:
            self._redraw_noise_and_dense_part(0)

    def posterior_mean(self, sweeps: int, burn_in: int) -> Surface:
        for sweep in range(sweeps):
            if sweep == burn_in:
                self.total = SurfaceSum(self.markers.count, self.markers.bins)
            self._sweep()
        return self.total.mean()

    def _sweep(self) -> None:
        counted_before = self.total.count
        for term in list(self.terms):
            if term.action == _PROGNOSTIC and self.rng.random() < _SKIP_PROGNOSTIC:
                continue
            self.terms.remove(term)
            if self.rng.random() < _EXTEND[len(term.factors)]:
                self._draw_term(term.factors)
            else:  # its oldest factor goes, so each has its turn
                (_, shape), *others = term.factors
                self._draw_term(tuple(others), replacing=shape)
        for _ in range(min(_NEW_TERMS, _MOST_TERMS - len(self.terms))):
            self._draw_term(())
        if len(self.terms) < _MOST_TERMS and self.markers.count > 1:
            factor, odds = self._promising_factor()
            self._draw_term((factor,), odds_of_a_new_product=odds)
        self._redraw_noise_and_dense_part(self.total.count - counted_before)

    def _draw_term(
        self, parent: tuple[Factor, ...], replacing: int | None = None, odds_of_a_new_product: float | None = None
    ) -> None:
        """Add `parent` times one more factor, or else fall back: on the parent alone if it was in the model, and
        otherwise on no term. `replacing` is the shape that was taken out.
        """
        fit = self._fit()
        penalties = self._penalties()
        parent_values = self.markers.product(parent)
        offered, shape_prior = self.markers.shapes.offer(replacing, both_ways=bool(parent), rng=self.rng)
        longer, b_u = of_every_marker(
            fit, parent_values * self.root, self.markers.shapes.table[offered], self.actions, self.markers.histogram
        )
        log_evidence = longer.log_bayes_factors(penalties, self.noise)
        prior = np.outer(_ACTION_PRIOR, np.outer(self._marker_prior(parent), shape_prior))
        log_evidence[prior == 0] = -np.inf

        keeps_parent = bool(parent) and odds_of_a_new_product is None
        if keeps_parent:
            alone = of_columns(fit, parent_values * self.loadings)
            log_fallback = alone.log_bayes_factors(penalties, self.noise)[:, 0] + np.log(_ACTION_PRIOR)
        else:
            log_fallback = -np.log([odds_of_a_new_product or 1])
        largest = np.float32(max(log_evidence.max(), log_fallback.max()))
        chances = prior * np.exp(np.maximum(log_evidence - largest, -60))  # smaller numbers are slow in 32 bits
        all_chances = np.append(chances, np.exp(log_fallback - largest))

        if not parent:
            weighted_means = (chances / all_chances.sum()).astype(np.float32) * longer.posterior_means(penalties)
            self._count(fit, self.actions.T @ weighted_means, offered, b_u)
        pick = draw(all_chances, self.rng)
        if pick < chances.size:
            action, marker, shape = np.unravel_index(pick, (len(self.actions), self.markers.count, len(offered)))
            self.terms.append(SkipTerm(int(action), (*parent, (int(marker), int(offered[shape])))))
        elif keeps_parent:
            self.terms.append(SkipTerm(pick - chances.size, parent))

    def _count(self, fit: TermsFit, by_arm: np.ndarray, offered: np.ndarray, b_u: np.ndarray) -> None:
        """Add to the total the mean surface over all candidates, which is far less noisy than the one drawn.

        `by_arm` is arms x candidates: each one's chance times its coefficient. The present terms' coefficients are
        those of their regression on y less that mean.
        """
        self.total.count += 1
        self.total.additive += by_arm.reshape(2, self.markers.count, -1) @ self.markers.shapes.softened[offered]
        projection = fit.projection - by_arm[0] @ b_u[0] - by_arm[1] @ b_u[1]
        intercepts, coefficients = np.split(projection @ fit.inverse_root, [2])
        self.total.additive[:, 0] += intercepts[:, None]
        for term, coefficient in zip(self.terms, coefficients):
            self.total.products[tuple(sorted(term.factors))] += coefficient * self.actions[term.action]

    def _marker_prior(self, parent: tuple[Factor, ...]) -> np.ndarray:
        """A marker that is already in the model is likelier to enter again, but not twice in one term."""
        used = list({marker for term in self.terms for marker, _ in term.factors})
        prior = self.markers.prior.copy()
        prior[used] += _REUSE / max(2, len(used))
        prior /= prior.sum()
        prior[[marker for marker, _ in parent]] = 0
        return prior

    def _promising_factor(self) -> tuple[Factor, float]:
        """A first factor for a new product, and that product's prior odds.

        Half the time it is a factor that already modifies the effect, as it is or as a slope. Otherwise it is a slope
        in one of the two markers whose product best follows the residuals; the odds then pay for that search.
        """
        known = [factor for term in self.terms if term.action != _PROGNOSTIC for factor in term.factors]
        if known and self.rng.random() < 0.5:
            marker, shape = known[self.rng.integers(len(known))]
            if self.rng.random() < 0.5:
                shape = Shapes.LINEAR
            return (marker, shape), 1.0
        action = _PROGNOSTIC if self.rng.random() < 1 / 3 else _OPPOSITE
        z = self.markers.z
        scores = np.abs((z * (self._fit().residual * self.loadings[action])) @ z.T)
        np.fill_diagonal(scores, 0)
        return (int(scores.max(axis=0).argmax()), Shapes.LINEAR), 1 / self.markers.count

    def _redraw_noise_and_dense_part(self, surfaces_counted: int) -> None:
        """Given a draw of the terms' coefficients. The dense part is counted once for each of the sweep's surfaces."""
        fit = self._fit()
        departure = np.sqrt(self.noise) * self.rng.standard_normal(len(fit.basis))
        residual = fit.residual - departure.astype(np.float32) @ fit.basis
        self.noise = max(float(residual @ residual / self.rng.chisquare(len(residual))), 1e-3)
        for slopes, actions in self.dense:
            partial_residual = residual + slopes.fitted
            by_arm = actions.T @ slopes.redraw(partial_residual, self.noise, self.rng)
            self.total.additive += surfaces_counted * by_arm[:, :, None] * self.markers.z_by_bin
            residual = partial_residual - slopes.fitted
        self.target = self.y - sum(slopes.fitted for slopes, _ in self.dense)
        self.columns = {term: self.columns[term] for term in self.terms}

    def _fit(self) -> TermsFit:
        """On the arms' intercepts, which have a flat prior, and the present terms."""
        for term in self.terms:
            if term not in self.columns:
                self.columns[term] = self.markers.product(term.factors) * self.loadings[term.action]
        intercepts = self.loadings[[_CONTROL_ONLY, _TREATED_ONLY]]
        columns = np.vstack([intercepts, *(self.columns[term] for term in self.terms)])
        penalties = self._penalties()[[term.action for term in self.terms]]
        return TermsFit.of(columns, np.append([0, 0], penalties), self.target)

    def _penalties(self) -> np.ndarray:
        """For each action, sigma^2 over the prior variance of a coefficient."""
        return _PRIOR_PRECISION * np.float32(self.noise)
