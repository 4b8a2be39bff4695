"""Compares the arms by each method: at each visit, averaged over the visits, and within the plan's subgroups."""

import itertools
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.hypotheses import Question
from erplan.inference.scores import overlap
from erplan.kinds.repeated_measures import descriptives, terms
from erplan.kinds.repeated_measures.cohort import NO_STRUCTURE, Cohort, Target, Tried
from erplan.kinds.repeated_measures.imputed import Imputed, MultipleImputation
from erplan.kinds.repeated_measures.methods import Answers, Methods
from erplan.kinds.repeated_measures.mixed_model import MixedModel
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.prepare import PreparedParameter, PreparedRepeatedMeasures
from erplan.kinds.repeated_measures.responders import add_responders
from erplan.kinds.repeated_measures.tipping import add_tipping_point
from erplan.results import Place, Results
from erplan.terms import DIFFERENCE, MEAN, OVERLAP, PATIENTS
from erplan.trial.checked import arm_chances, levels_of
from erplan.trial.diagram_tests import add_diagram_tests
from erplan.trial.subgroups import WithinSubgroup, add_subgroups


def analyse(options: RepeatedMeasuresOptions, prepared: PreparedRepeatedMeasures) -> Results:
    results = Results()
    residuals = []
    for part in prepared.parts:
        found = _analysis_of(part, prepared.description.methods, Methods.of(part, options, prepared.seed))
        results.include(found, parameter=part.parameter)
        own = found.files.get(terms.RESIDUALS_FILE)
        if isinstance(own, pl.DataFrame):
            residuals.append(own.with_columns(parameter=pl.lit(part.parameter, pl.String)))
    if residuals:
        results.files[terms.RESIDUALS_FILE] = pl.concat(residuals)
    return results


def _analysis_of(part: PreparedParameter, names: Sequence[str], methods: Methods) -> Results:
    cohort = methods.cohort
    results = Results()
    for method in names:
        answers = methods.answers(method)
        for index, arm in enumerate(cohort.arms):
            counts = {"population": (part.population == arm).sum(), "n": answers.patients[cohort.arm == index].sum()}
            results.add(method, PATIENTS, counts, arm=arm)
        _add_structures(results, method, answers.tried)
        _add_estimates(results, method, answers, cohort, part.primary_visit)
        if isinstance(answers.analysis, MixedModel):
            _add_the_models_own(results, answers.analysis, part)
        else:
            _add_what_imputation_allows(results, method, answers.analysis, cohort, part)
    _add_subgroups(results, names[0], methods, part)
    descriptives.add_observed(results, cohort)
    descriptives.add_patterns(results, part, cohort)
    if part.trial.identification.confounded:
        chances = arm_chances(part.trial)
        for index in np.unique(cohort.arm):
            results.add(names[0], OVERLAP, overlap(chances[:, index], cohort.arm == index), arm=cohort.arms[index])
    add_diagram_tests(results, part.trial)
    return results


def _add_structures(results: Results, method: str, tried: Sequence[Tried], **subgroup: Unpack[Place]) -> None:
    for one in tried:
        statistics: dict[str, float] = {"used": not one.reason}
        if not np.isnan(one.minus_2_log_likelihood) and not subgroup:
            statistics["minus_2_log_likelihood"] = one.minus_2_log_likelihood
        place: Place = {**subgroup, "group": one.structure}
        results.add(method, terms.STRUCTURE, statistics, reason=one.reason, **place)


def _add_estimates(results: Results, method: str, answers: Answers, cohort: Cohort, primary_visit: str) -> None:
    """A difference is given for every pair of arms. Those from control at the primary visit are the hypotheses."""
    options = cohort.options
    question = Question(options.confidence, options.better, options.margin)
    averaged = [None] if len(cohort.visits) > 1 else []
    for visit in (*cohort.visits, *averaged):
        for arm in cohort.arms:
            found = answers.estimate(Target(arm, None, visit))
            statistics = found.interval(options.confidence) | _df(found)
            results.add(
                method, MEAN if visit else terms.AVERAGE_MEAN, statistics, arm=arm, visit=visit, reason=found.reason
            )
        for versus, arm in itertools.combinations(cohort.arms, 2):
            target = Target(arm, versus, visit)
            found = answers.estimate(target)
            is_hypothesis = visit == primary_visit and versus == options.control
            statistics = question.statistics(found) if is_hypothesis else found.tested(options.confidence)
            term = DIFFERENCE if visit else terms.AVERAGE_DIFFERENCE
            results.add(method, term, statistics | _df(found), reason=found.reason, **target._asdict())


def _df(estimate: Estimate) -> dict[str, float]:
    return {"df": estimate.df} if np.isfinite(estimate.df) else {}


def _add_the_models_own(results: Results, model: MixedModel, part: PreparedParameter) -> None:
    if len(part.visits) > 1:
        test = model.arm_by_visit()
        results.add(terms.MMRM, terms.ARM_BY_VISIT, test.tested(), reason=test.reason)
    if model.only_fit:
        descriptives.add_covariance(results, model.only_fit)
        results.files[terms.RESIDUALS_FILE] = descriptives.add_residuals(
            results, model.only_fit, part.trial.table.subjects()
        )


def _add_what_imputation_allows(
    results: Results, method: str, analysis: Imputed | None, cohort: Cohort, part: PreparedParameter
) -> None:
    options = cohort.options
    control, *others = cohort.arms
    for arm in others:
        target = Target(arm, control, part.primary_visit)
        if arm in options.tipped_arms(others) and analysis:
            add_tipping_point(results, method, analysis, target)
        elif arm in options.tipped_arms(others):
            results.add(method, terms.TIPPING_POINT, {"estimate": None}, reason=NO_STRUCTURE, **target._asdict())
        if isinstance(analysis, MultipleImputation) and not analysis.estimate(target).reason:
            results.add(method, terms.MONTE_CARLO_ERROR, {"se": analysis.monte_carlo_error(target)}, **target._asdict())
    if options.responder and isinstance(analysis, MultipleImputation):
        add_responders(results, method, analysis, part.trial.table, part.primary_visit)


def _add_subgroups(results: Results, method: str, methods: Methods, part: PreparedParameter) -> None:
    """The whole analysis is repeated within each level, so a level may need a simpler covariance."""
    cohort = methods.cohort
    control, *others = cohort.arms
    tried: dict[bytes, Sequence[Tried]] = {}

    def compare(rows: np.ndarray) -> list[WithinSubgroup]:
        own = methods.within(rows)
        answers = own.answers(method)
        tried[rows.tobytes()] = answers.tried
        patients = np.bincount(own.cohort.arm[answers.patients], minlength=len(cohort.arms))
        found = []
        for arm, n in zip(others, patients[1:]):
            estimate = answers.estimate(Target(arm, control, part.primary_visit))
            if not (n and patients[0]):
                estimate = Estimate.not_estimable(f"no patient in the arm {control if n else arm} could be analysed")
            found.append(WithinSubgroup(estimate, estimate, (n, patients[0]), reason=estimate.reason))
        return found

    at_the_visit = Results()
    add_subgroups(at_the_visit, method, part.subgroups, cohort.arms, compare, cohort.options.confidence)
    results.include(at_the_visit, visit=part.primary_visit)
    for column in part.subgroups:
        for level in levels_of(column):
            rows = (column == level).fill_null(False).to_numpy()
            _add_structures(results, method, tried[rows.tobytes()], variable=column.name, level=level)
