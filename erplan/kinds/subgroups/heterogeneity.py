"""The global test: does the effect vary with the covariates at all? It needs no split of the patients.

The statistic is a Bayes factor for a change in the effect, averaged over the patterns that it could follow. Its p value
comes from allotting the arms again, so the priors of the average bear on the test's power and not on its size (Servin
and Stephens 2007). The seed enters only through those draws.
"""

from dataclasses import dataclass

import numpy as np

from erplan.kinds.subgroups.patients import Patients
from erplan.kinds.subgroups.patterns import Markers, Patterns
from erplan.kinds.subgroups.reallotment import G, ScoreStatistics, log_bayes_factors, log_mean, p_values
from erplan.kinds.subgroups.stepwise import residuals_of
from erplan.kinds.subgroups.working_model import EffectScale, WorkingModel, fit_working_model

# The prior, that the effect follows: one marker, a product of two, a quadrant of two, the prognosis, or many markers.
_ONE_MARKER, _PRODUCT, _QUADRANT, _PROGNOSIS, _MANY_MARKERS = 0.55, 0.1, 0.1, 0.1, 0.15


@dataclass(frozen=True)
class ConstantEffect:
    """The null hypothesis on one scale, as fitted. The markers' prior favours those that foretell the outcome."""

    patients: Patients
    scale: EffectScale
    markers: Markers
    prognostic: Patterns  # the candidates for the prognosis
    model: WorkingModel


def constant_effect(patients: Patients, scale: EffectScale) -> ConstantEffect:
    """Which covariates are prognostic is learnt from both arms together, which says nothing of the effect."""
    markers = Markers.of(patients.covariates)
    singles = markers.singles()
    prognostic = fit_working_model(patients, scale, singles).prognostic
    markers = markers.favouring(prognostic)
    products = markers.products()
    candidates = singles + products[products.are_within(prognostic)]
    return ConstantEffect(patients, scale, markers, candidates, fit_working_model(patients, scale, candidates))


def global_p_value(null: ConstantEffect, rng: np.random.Generator) -> float:
    markers, model = null.markers, null.model
    sparse = (
        markers.singles().with_total_prior(_ONE_MARKER)
        + markers.products().with_total_prior(_PRODUCT)
        + markers.quadrants().with_total_prior(_QUADRANT)
    )
    prior = np.concatenate([sparse.prior, [_PROGNOSIS, _MANY_MARKERS]])
    prior /= prior.sum()  # with one covariate there are no pairs
    h = np.column_stack([sparse.values, model.prognosis, markers.slopes().values])
    h = residuals_of(h, np.ones((len(h), 1)), model.information)  # the average effect is not in question
    statistics = ScoreStatistics(h * model.scores[:, None], null.patients.treated, model.chance)
    slopes = slice(len(sparse) + 1, None)
    many = _ManyMarkers(statistics.correlations(slopes), markers.prior)

    def log_bayes_factor(z: np.ndarray) -> np.ndarray:
        each = np.column_stack([log_bayes_factors(z[:, : slopes.start]), many.log_bayes_factor(z[:, slopes])])
        return log_mean(each, prior)

    drawn = np.concatenate([log_bayes_factor(z) for z in statistics.reallotted(rng)])
    return float(p_values(log_bayes_factor(statistics.observed()), drawn)[0])


class _ManyMarkers:
    """The alternative that every marker has a small slope, independently (Goeman et al. 2004).

    The slopes' statistics are z ~ N(R b, R), and b ~ N(0, G D) with the markers' priors on the diagonal of D. If
    D^1/2 R D^1/2 has the eigenvalues l_j and eigenvectors u_j, the components u_j' D^1/2 z / sqrt(l_j) are independent,
    with the variance 1 under the null hypothesis and 1 + G l_j under this one.
    """

    def __init__(self, correlations: np.ndarray, prior: np.ndarray) -> None:
        root = np.sqrt(prior)
        eigenvalues, eigenvectors = np.linalg.eigh(correlations * np.outer(root, root))
        kept = eigenvalues > 1e-6
        self.g = (G * eigenvalues[kept]).astype(np.float32)
        self.to_components = (root[:, None] * eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])).astype(np.float32)

    def log_bayes_factor(self, z: np.ndarray) -> np.ndarray:
        return log_bayes_factors(z @ self.to_components, self.g).sum(axis=1)
