"""Which covariates are predictive: which say something of the effect that all the others do not.

A covariate that is only correlated with a predictive one must not be named. So its patterns are tested given the other
covariates that bear on the effect or on the covariate itself, each found by selection; missing one in either search is
then harmless (double selection; Belloni, Chernozhukov and Hansen 2014).
"""

import numpy as np

from erplan.kinds.subgroups.heterogeneity import ConstantEffect
from erplan.kinds.subgroups.patterns import Patterns
from erplan.kinds.subgroups.reallotment import ScoreStatistics, log_bayes_factors, log_mean, p_values
from erplan.kinds.subgroups.stepwise import forward_selection, residuals_of
from erplan.kinds.subgroups.working_model import WorkingModel, fit_working_model

_IN_A_PRODUCT = 0.2  # the prior, that a predictive covariate acts only together with another
_MOST_PARTNERS = 10
_MOST_LEVELS = 10  # of a category, for which correlated covariates are sought


def adjusted_p_values(null: ConstantEffect, rng: np.random.Generator) -> np.ndarray:
    """For each covariate, a p value that holds the family-wise error over all of them.

    A covariate's statistic is its prior times its Bayes factor. It is held against the largest such statistic in each
    draw of the arms (single-step max T; Westfall and Young 1993).
    """
    singles = null.markers.singles()
    slopes = null.markers.slopes()
    modifying = singles + null.markers.products() + null.markers.quadrants()
    with_all = fit_working_model(null.patients, null.scale, null.prognostic, modifying)

    columns = []
    priors = []
    for covariate in range(null.patients.covariates.width):
        model, modifiers = with_all, modifying[with_all.modifiers]
        if modifiers.involve(covariate).any():
            others = modifying[~modifying.involve(covariate)]
            model = fit_working_model(null.patients, null.scale, null.prognostic, others)
            modifiers = others[model.modifiers]
        terms, prior = _score_terms(covariate, singles, slopes, model, modifiers)
        columns.append(terms)
        priors.append(prior)
    statistics = ScoreStatistics(np.hstack(columns), null.patients.treated, null.model.chance)
    ends = np.cumsum([len(prior) for prior in priors])

    def log_evidence(z: np.ndarray) -> np.ndarray:
        """Draws x covariates."""
        by_covariate = np.split(log_bayes_factors(z), ends[:-1], axis=1)
        return np.column_stack([log_mean(own, prior) for own, prior in zip(by_covariate, priors)])

    largest = np.concatenate([log_evidence(z).max(axis=1) for z in statistics.reallotted(rng)])
    return p_values(log_evidence(statistics.observed())[0], largest)


def _score_terms(
    covariate: int, singles: Patterns, slopes: Patterns, model: WorkingModel, modifiers: Patterns
) -> tuple[np.ndarray, np.ndarray]:
    """The terms t_ik of one covariate's score statistics, and the prior of each. `model` lacks it as a modifier."""
    own = singles[singles.involve(covariate)]
    own_slopes = slopes[slopes.involve(covariate)]
    if not own:  # it has one value, or that and missing ones
        return np.zeros((len(model.weights), 1)), np.array([1e-9])
    modifying = set(modifiers.covariates.ravel().tolist())
    related = _correlated(own_slopes, singles, model.information) | modifying
    given = np.column_stack(
        [np.ones(len(model.weights)), singles.values[:, singles.are_within(related)], modifiers.values]
    )

    # A product takes only the part of the covariate that the others do not explain, or it would stand in for theirs.
    partners = slopes[~slopes.involve(covariate)]
    partners = partners[np.lexsort((-partners.prior.round(12), ~partners.are_within(modifying)))[:_MOST_PARTNERS]]
    unexplained = residuals_of(own_slopes.values[:, [own_slopes.prior.argmax()]], given, model.information)
    h = residuals_of(np.hstack([own.values, unexplained * partners.values]), given, model.information)
    residuals = residuals_of(model.residuals[:, None], model.contrast[:, None] * given, model.weights)

    partners = partners.with_total_prior(_IN_A_PRODUCT * own.prior.sum())
    prior = np.concatenate([(1 - _IN_A_PRODUCT) * own.prior, partners.prior])
    return h * (model.contrast * model.weights)[:, None] * residuals, prior


def _correlated(own_slopes: Patterns, singles: Patterns, weights: np.ndarray) -> set[int]:
    """The other covariates that foretell this one, by the BIC."""
    n = len(weights)
    thresholds = np.where(singles.involve(own_slopes.covariates[0, 0]), np.inf, np.log(n))
    found: set[int] = set()
    for marker in np.argsort(-own_slopes.prior, kind="stable")[:_MOST_LEVELS]:
        chosen = forward_selection(own_slopes.values[:, marker], weights, np.ones((n, 1)), singles.values, thresholds)
        found.update(singles.covariates[list(chosen), 0].tolist())
    return found
