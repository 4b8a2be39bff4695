"""The rows that describe what was observed, who dropped out, and how the MMRM fits."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from erplan.inference.descriptive import described
from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.cohort import Cohort
from erplan.kinds.repeated_measures.mixed_model import LeastSquaresMeans
from erplan.kinds.repeated_measures.prepare import PreparedParameter
from erplan.models.mixed.visit_layout import VisitPatterns
from erplan.results import Results


def add_observed(results: Results, cohort: Cohort) -> None:
    for visit, values in zip(cohort.visits, cohort.course.outcomes.T):
        for index, arm in enumerate(cohort.arms):
            statistics = described(values[(cohort.arm == index) & ~np.isnan(values)])
            results.add(terms.DESCRIPTIVE, terms.SUMMARY, statistics, arm=arm, visit=visit)


def add_patterns(results: Results, part: PreparedParameter, cohort: Cohort) -> None:
    """Of the whole population. A value that was set aside counts as missing."""
    for arm in cohort.arms:
        course = part.course[(part.population == arm).to_numpy()]
        patterns: dict[tuple[str, str | None], np.ndarray] = {
            (terms.COMPLETE, None): course.is_complete,
            (terms.WITH_GAPS, None): course.observed[:, -1] & ~course.is_complete,
        }
        for seen, visit in reversed(list(enumerate(part.visits[:-1], 1))):
            patterns[terms.DROPOUT, visit] = course.dropout == seen
        patterns[terms.NO_OUTCOME, None] = ~course.has_an_outcome
        for (level, last_visit), has_it in patterns.items():
            results.add(terms.DESCRIPTIVE, terms.PATTERN, _share(has_it), arm=arm, level=level, visit=last_visit)
        if cohort.options.intercurrent_events:
            for strategy, has_it in zip(terms.STRATEGIES, course.strategies.T):
                results.add(terms.DESCRIPTIVE, terms.EVENTS, _share(has_it), arm=arm, level=strategy)
            results.add(terms.DESCRIPTIVE, terms.SET_ASIDE, {"n": course.set_aside.sum()}, arm=arm)


def add_covariance(results: Results, fit: LeastSquaresMeans) -> None:
    covariance = fit.parameters.covariance
    sd = np.sqrt(covariance.diagonal())
    for row, column in zip(*np.tril_indices(len(sd))):
        statistics = {
            "covariance": covariance[row, column],
            "correlation": covariance[row, column] / sd[row] / sd[column],
        }
        results.add(terms.MMRM, terms.COVARIANCE, statistics, visit=fit.visits[row], level=fit.visits[column])


def add_residuals(results: Results, fit: LeastSquaresMeans, subjects: pl.Series) -> pl.DataFrame:
    """Returns a row for each outcome. A patient's `scaled` residuals are C^-1 (y - Xb), where CC' is the covariance of
    their visits, as with SAS's VCIRY. If the model is right, all are nearly independent and standard normal.
    """
    fitted = fit.data.means(fit.parameters.coefficients)
    residuals = fit.data.outcomes - fitted
    scaled = np.full(residuals.shape, np.nan)
    patterns = VisitPatterns.of(residuals)
    for observed, members in zip(patterns.observed, patterns.members):
        c = np.linalg.cholesky(fit.parameters.covariance[np.ix_(observed, observed)])
        scaled[np.ix_(members, observed)] = np.linalg.solve(c, residuals[np.ix_(members, observed)].T).T
    patient, visit = np.nonzero(~np.isnan(residuals))
    values = scaled[patient, visit]
    results.add(terms.MMRM, terms.RESIDUALS, {"n": len(values), "beyond_3": np.sum(np.abs(values) > 3)})
    ranks = values.argsort(kind="stable").argsort() + 1
    return pl.DataFrame(
        {
            "subject": subjects.gather(patient),
            "arm": pl.Series(fit.cohort.arms).gather(fit.cohort.arm[patient]),
            "visit": pl.Series(fit.visits).gather(visit),
            "fitted": fitted[patient, visit],
            "residual": residuals[patient, visit],
            "scaled": values,
            "normal_score": ndtri((ranks - 0.5) / len(values)),
        }
    )


def _share(has_it: np.ndarray) -> dict[str, float]:
    return {"n": has_it.sum(), "percent": 100 * has_it.mean()}
