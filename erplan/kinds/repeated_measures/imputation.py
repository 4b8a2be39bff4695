"""Imputes missing outcomes from the MMRM, under an assumption about what happens after an intercurrent event."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.cohort import Cohort, Tried
from erplan.models.mixed.mmrm import Attempt, Measurements, Mmrm, Parameters
from erplan.models.mixed.visit_layout import VisitPatterns
from erplan.seeds import Seed


@dataclass(frozen=True)
class ImputationModel:
    """The fit to the `whole` trial, and its `resamples`: a fit without each patient in turn, or a draw for each
    imputation.
    """

    data: Measurements
    whole: Parameters
    resamples: list[Parameters]


def assumptions(cohort: Cohort, method: str) -> np.ndarray:
    """How each patient is imputed. Without an event, values are missing at random."""
    course = cohort.course
    after_an_event = np.where(course.method == "", method, course.method)
    return np.where(course.event < len(cohort.visits), after_an_event, terms.MISSING_AT_RANDOM)


def outcomes_to_fit(cohort: Cohort, method: str) -> np.ndarray:
    """Values after an event that is imputed by reference do not follow the arm's own means, so the model is fitted
    without them, as in R's rbmi. They still inform that patient's imputations, and they are analysed.
    """
    is_by_reference = assumptions(cohort, method) != terms.MISSING_AT_RANDOM
    is_after = np.arange(len(cohort.visits)) >= cohort.course.event[:, None]
    return np.where(is_by_reference[:, None] & is_after, np.nan, cohort.course.outcomes)


def imputation_model(cohort: Cohort, outcomes: np.ndarray, seed: Seed) -> tuple[list[Tried], ImputationModel | None]:
    """With the first covariance structure that can be fitted to the whole trial and to every resample."""
    tried: list[Tried] = []
    if np.isnan(outcomes).all():
        return tried, None
    model = Mmrm(cohort.measurements(outcomes))
    for attempt in model.attempts(cohort.options.covariance):
        if attempt.fit is None:
            tried.append(Tried(attempt.structure, attempt.reason))
            continue
        resamples = []
        for parameters in _resampled(model, attempt, cohort, seed):
            if parameters is None:
                tried.append(Tried(attempt.structure, "it could not be fitted to one of the resamples"))
                break
            resamples.append(parameters)
        else:
            found = ImputationModel(model.data, model.parameters(attempt.fit.gls), resamples)
            return [*tried, Tried(attempt.structure)], found
    return tried, None


def _resampled(model: Mmrm, whole: Attempt, cohort: Cohort, seed: Seed) -> Iterator[Parameters | None]:
    if cohort.options.imputation == "jackknife":
        return (model.without(patient, whole) for patient in range(len(cohort.arm)))
    rng = (seed / "parameters").rng()
    return (model.drawn(whole, rng) for _ in range(cohort.options.imputations))


class Imputer:
    """Completes the outcomes at the visits of the imputation model (Carpenter, Roger and Kenward 2013).

    Let d be the difference of a patient's arm from control at each visit, and e the first visit that the event affects.
    The patient's means are the model's, less what is lost of d:

        missing at random     nothing
        jump to reference     d_j from e on
        copy reference        d_j at every visit
        copy increments       d_j - d_(e-1) from e on, where d is zero before the first visit
    """

    def __init__(self, cohort: Cohort, data: Measurements, method: str) -> None:
        self._data = data
        self._arm = cohort.arm
        self._arms = len(cohort.arms)
        self._outcomes = cohort.course.outcomes[:, data.positions]
        self._is_missing = np.isnan(self._outcomes)
        self._patterns = VisitPatterns.of(self._outcomes)
        assumed = assumptions(cohort, method)[:, None]
        self._event = data.positions.searchsorted(cohort.course.event)
        is_after = np.arange(len(data.positions)) >= self._event[:, None]
        self._loses_the_difference = (assumed == terms.COPY_REFERENCE) | (
            is_after & (assumed != terms.MISSING_AT_RANDOM)
        )
        self._keeps_what_was_gained = is_after & (assumed == terms.COPY_INCREMENTS)

    def means(self, b: np.ndarray) -> np.ndarray:
        by_arm = self._data.by_visit_part(b)[: self._arms]
        d = by_arm - by_arm[0]
        gained = np.hstack([np.zeros((self._arms, 1)), d])[self._arm, self._event]
        return (
            self._data.means(b)
            - self._loses_the_difference * d[self._arm]
            + self._keeps_what_was_gained * gained[:, None]
        )

    def conditional_means(self, parameters: Parameters) -> np.ndarray:
        return self._completed(self._outcomes, self.means(parameters.coefficients), parameters.covariance)

    def drawn(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        """With z ~ N(0, S) added to the means, what `_completed` gives has the conditional distribution itself."""
        z = rng.standard_normal(self._outcomes.shape) @ np.linalg.cholesky(parameters.covariance).T
        return self._completed(self._outcomes, self.means(parameters.coefficients) + z, parameters.covariance)

    def undetermined(self, parameters: Parameters) -> Iterator[np.ndarray]:
        """How the imputed values move along each direction that the data leave free, as for a site without outcomes."""
        for direction in parameters.free.T:
            moved = self.means(direction)
            if np.abs(moved).max() > 1e-9:  # otherwise the direction only reflects aliased columns
                yield self._completed(np.zeros_like(moved), moved, parameters.covariance)

    def _completed(self, y: np.ndarray, mu: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """A missing value is at its expectation given those observed, mu + S W (y - mu) (Wolbers et al. 2022)."""
        w, _ = self._patterns.loadings.precisions(covariance)
        residuals = np.where(self._is_missing, 0, y - mu)
        expected = mu + np.einsum("ijl,il->ij", (covariance @ w)[self._patterns.of_patient], residuals)
        return np.where(self._is_missing, expected, y)
