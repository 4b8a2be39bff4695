"""A responder analysis of multiply imputed values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from erplan.data.table import DataTable
from erplan.inference import measures
from erplan.inference.estimate import LOGIT, Estimate, Level
from erplan.inference.joint import Estimates
from erplan.inference.rubin import pooled
from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.cohort import Cohort, Target
from erplan.kinds.repeated_measures.imputed import MultipleImputation
from erplan.kinds.repeated_measures.prepare import responders
from erplan.models.design import Design
from erplan.models.g_computation import predicted_risks, ye_covariance
from erplan.models.logistic import logistic
from erplan.results import Results

_NO_SPREAD = "in at least one imputation it has no estimate or no standard error, as when nobody in an arm responds"


def add_responders(
    results: Results, method: str, analysis: MultipleImputation, patients: DataTable, visit: str
) -> None:
    """Each imputation is analysed as `effect` analyses a binary outcome, and Rubin's rules pool the results."""
    cohort = analysis.cohort
    confidence = cohort.options.confidence
    control, *others = cohort.arms
    obstacles = [analysis.estimate(Target(arm, control, visit)) for arm in others]
    obstacle = next((found.reason for found in obstacles if np.isnan(found.value)), "")
    risks = [] if obstacle else [_risks(cohort, y) for y in responses(analysis, patients, visit)]

    def pooled_over(estimates: list[Estimate]) -> Estimate:
        if obstacle:
            return Estimate.not_estimable(obstacle)
        found = pooled(estimates)
        if np.isnan(found.value):  # the mean of the estimates stands, even where one of them has no standard error
            return replace(
                estimates[0], value=float(np.mean([one.value for one in estimates])), se=np.nan, reason=_NO_SPREAD
            )
        return found

    for arm in cohort.arms:
        level = Level(replace(pooled_over([one[arm] for one in risks]), bounds=(0, 1)), LOGIT)
        results.add(method, terms.RESPONDERS, level.interval(confidence), arm=arm, visit=visit, reason=level.reason)
    for arm in others:
        contrasts = {
            terms.RESPONDER_DIFFERENCE: pooled_over([measures.difference(one, span=1)(arm, control) for one in risks]),
            terms.RESPONDER_ODDS_RATIO: pooled_over([measures.odds_ratio(one)(arm, control) for one in risks]),
        }
        for term, found in contrasts.items():
            results.add(
                method, term, found.tested(confidence), arm=arm, versus=control, visit=visit, reason=found.reason
            )


def responses(analysis: MultipleImputation, patients: DataTable, visit: str) -> Iterator[np.ndarray]:
    """For each imputation, 1 for a responder and 0 for any other. The plan's deltas apply."""
    column = analysis.columns.index(visit)
    shift = analysis.shifts[:, column] @ analysis.planned_deltas
    for completed in analysis.completed():
        responded = responders(patients, analysis.cohort.options, completed[:, column] + shift)
        yield responded.fill_null(False).to_numpy().astype(float)


def _risks(cohort: Cohort, y: np.ndarray) -> Estimates[str]:
    """By g-computation from a logistic model on the arm and the covariates, with the variance of Ye et al. (2023)."""
    covariates = cohort.covariates.design

    def design(arm: np.ndarray) -> Design:
        return Design.of_factor(" arm", cohort.arms, arm) + covariates

    fit = logistic(design(cohort.arm), y)
    in_each_arm = [design(np.full(len(y), arm)).matrix for arm in range(len(cohort.arms))]
    predicted = np.column_stack([predicted_risks(fit, x, y[cohort.arm == arm]) for arm, x in enumerate(in_each_arm)])
    return Estimates(cohort.arms, predicted.mean(axis=0), ye_covariance(y, cohort.arm, predicted))
