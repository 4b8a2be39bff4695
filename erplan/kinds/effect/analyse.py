"""Compares the arms by each method, overall and within the plan's subgroups."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.hypotheses import ChiSquare, Question
from erplan.inference.scores import overlap
from erplan.kinds.effect import binary, curves, descriptives, terms
from erplan.kinds.effect.competing_risks import CompetingRisks
from erplan.kinds.effect.continuous import Ancova
from erplan.kinds.effect.count import NegativeBinomial
from erplan.kinds.effect.fitted import Fitted
from erplan.kinds.effect.model import Comparison, Model
from erplan.kinds.effect.options import EffectOptions
from erplan.kinds.effect.ordinal import ProportionalOdds
from erplan.kinds.effect.prepare import Part, PreparedEffect
from erplan.kinds.effect.recurrent_events import ProportionalRates
from erplan.kinds.effect.specification import Specification
from erplan.kinds.effect.time_to_event import CoxRegression
from erplan.models.design import Covariates
from erplan.record import OutcomeType
from erplan.report.comparisons import Quantity
from erplan.results import Results
from erplan.seeds import Seed
from erplan.terms import MEAN, OVERLAP
from erplan.trial.checked import Trial, arm_chances, levels_of
from erplan.trial.diagram_tests import add_diagram_tests
from erplan.trial.imputation import completed
from erplan.trial.subgroups import add_subgroups


@dataclass(frozen=True)
class Models:
    """One type of outcome's regression, its description of the data, and the models of any other methods."""

    regression: type[Model]
    describe: Callable[[Results, Comparison, EffectOptions], None] | None = None
    others: Mapping[str, type[Model]] = field(default_factory=dict)


MODELS: dict[OutcomeType, Models] = {
    "continuous": Models(Ancova, descriptives.add_values),
    "binary": Models(
        binary.GComputation, None, {terms.MANTEL_HAENSZEL: binary.MantelHaenszel, terms.EXACT: binary.Exact}
    ),
    "time_to_event": Models(CoxRegression, curves.add_kaplan_meier),
    "competing_risks": Models(CompetingRisks, curves.add_cumulative_incidence),
    "count": Models(NegativeBinomial),
    "recurrent_events": Models(ProportionalRates),
    "ordinal": Models(ProportionalOdds, descriptives.add_categories),
}


def analyse(options: EffectOptions, prepared: PreparedEffect, seed: Seed) -> Results:
    specification = Specification.of(options, prepared.description)
    results = Results()
    for part in prepared.parts:
        found = _analysis_of(part, specification, seed / (part.parameter or "") / (part.visit or ""))
        results.include(found, parameter=part.parameter, visit=part.visit)
    return results


def comparison_of(trial: Trial[pl.Series], options: EffectOptions, method: str) -> Comparison:
    """What a method is given: `adjusted` the covariates and strata, `mantel_haenszel` the strata, others neither."""
    n = len(trial.cause)
    is_adjusted = method == terms.ADJUSTED
    strata = np.zeros(n, int)
    factors = [column.to_physical().cast(pl.Int64) for column in trial.covariates if column.name in options.strata]
    if factors and method in (terms.ADJUSTED, terms.MANTEL_HAENSZEL):
        strata = np.unique(pl.DataFrame(factors).fill_null(-1).to_numpy(), axis=0, return_inverse=True)[1].ravel()
    return Comparison(
        arms=tuple(levels_of(trial.cause)),
        arm=trial.cause.to_physical().to_numpy().astype(int),
        patient=trial.table.clusters(),
        outcome=trial.outcome,
        covariates=Covariates.of(trial.covariates if is_adjusted else pl.DataFrame(), n),
        strata=strata,
        chances=arm_chances(trial) if is_adjusted and trial.identification.confounded else None,
    )


def _analysis_of(part: Part, specification: Specification, seed: Seed) -> Results:
    options = specification.options
    models = MODELS[specification.endpoint.type]
    observed = comparison_of(part.trial, options, terms.UNADJUSTED)
    results = Results()
    for method in specification.methods:
        trials = [part.trial]
        if method == terms.ADJUSTED:
            trials = completed(part.trial, observed.arm_design.matrix[:, 1:], seed / "imputation")
        model = models.others.get(method, models.regression)
        fitted = Fitted([model(comparison_of(trial, options, method), specification) for trial in trials])
        descriptives.add_patients(results, method, fitted.first, part.population)
        _add_arms(results, method, fitted, specification)
        for quantity in specification.contrasts(method):
            _add_contrasts(results, method, fitted, quantity, specification)
        _add_trend_and_checks(results, method, fitted, part.dose, options)
        if method == specification.methods[0]:
            compare = fitted.within_subgroups(specification.estimated.term)
            add_subgroups(results, method, part.subgroups, observed.arms, compare, options.confidence)
    descriptives.add_columns(results, observed, part.described)
    if models.describe:
        models.describe(results, observed, options)
    add_diagram_tests(results, part.trial)
    return results


def _add_arms(results: Results, method: str, fitted: Fitted, specification: Specification) -> None:
    options = specification.options
    data = fitted.first.data
    for index, arm in enumerate(data.arms):
        if specification.mean(method):
            mean = fitted.mean(arm)
            statistics = mean.interval(options.confidence)
            reason = fitted.explained(statistics, mean.reason, arm)
            results.add(method, MEAN, statistics, arm=arm, at=options.horizon, reason=reason)
        if data.chances is not None and data.patients(arm):
            results.add(method, OVERLAP, overlap(data.chances[:, index], data.rows_of(arm)), arm=arm)


def _add_contrasts(
    results: Results, method: str, fitted: Fitted, quantity: Quantity, specification: Specification
) -> None:
    """A measure is given for every pair of arms. A test is of each arm against control, and of all arms at once."""
    options = specification.options
    term = quantity.term
    control, *others = arms = fitted.first.data.arms
    is_primary = method == specification.methods[0] and quantity == specification.primary
    pairs = list(itertools.combinations(arms, 2))
    if quantity.form == "test":
        pairs = [(control, arm) for arm in others]
        if overall := fitted.first.of_all_arms(term):
            results.add(method, term, overall.tested(), reason=overall.reason)
    for versus, arm in pairs:
        contrast = fitted.contrast(term, arm, versus)
        if is_primary and versus == control:
            question = Question(options.confidence, quantity.better_side(options.better), options.margin)
            statistics = question.statistics(contrast)
        else:
            statistics = contrast.tested(options.confidence)
        if isinstance(contrast, Estimate) and np.isfinite(contrast.df):
            statistics["df"] = contrast.df
        reason = fitted.explained(statistics, contrast.reason, arm, versus)
        results.add(method, term, statistics, arm=arm, versus=versus, reason=reason)


def _add_trend_and_checks(
    results: Results, method: str, fitted: Fitted, dose: np.ndarray | None, options: EffectOptions
) -> None:
    trend = None if dose is None else fitted.trend(dose)
    if trend:
        results.add(method, terms.TREND, trend.tested(options.confidence), variable=options.dose, reason=trend.reason)
    for term, check in fitted.first.checks().items():
        results.add(method, term, _statistics_of(check), reason=check.reason)


def _statistics_of(check: ChiSquare | Estimate) -> dict[str, float]:
    return check.tested() if isinstance(check, ChiSquare) else {"estimate": check.value, "se": check.se}
