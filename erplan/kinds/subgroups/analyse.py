"""Test for any heterogeneity, then rank the modifiers, then describe the groups (the WATCH workflow)."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.scores import overlap
from erplan.kinds.subgroups import terms
from erplan.kinds.subgroups.fitting import MethodFits, fit_methods
from erplan.kinds.subgroups.heterogeneity import constant_effect
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.kinds.subgroups.patients import Patients
from erplan.kinds.subgroups.prepare import counted_events
from erplan.kinds.subgroups.ranking import Ranking
from erplan.kinds.subgroups.rows import SubgroupRows
from erplan.kinds.subgroups.rules import RuleSearch
from erplan.kinds.subgroups.scores import DoublyRobustScores, doubly_robust_scores
from erplan.kinds.subgroups.splits import Splits
from erplan.kinds.subgroups.verdict import heterogeneity_tests
from erplan.kinds.subgroups.working_model import DIFFERENCE
from erplan.results import Results
from erplan.seeds import Seed
from erplan.terms import OVERLAP
from erplan.trial.checked import PreparedTrial, Trial, arm_chances
from erplan.trial.diagram_tests import add_diagram_tests
from erplan.trial.imputation import completed


def analyse(options: SubgroupsOptions, prepared: PreparedTrial[pl.Series], seed: Seed) -> Results:
    trial = prepared.trial
    methods = prepared.description.methods
    control, active = prepared.description.levels
    names = trial.covariates.columns
    sign = 1 if options.better == "higher" else -1  # turns an effect into a benefit

    imputations = _imputations(trial, options, seed / "imputation")
    treated = imputations[0].treated
    splits = Splits.of(treated + 2 * counted_events(trial, options), options.folds, len(imputations), seed / "folds")
    scores = doubly_robust_scores(imputations, splits, seed / "scores")
    fits = fit_methods(methods, options, imputations, splits, seed)
    tests = heterogeneity_tests(imputations, seed / "tests")
    rankings = {method: _rankings(fits[method], scores, sign) for method in methods}
    predictive = [name for name, p in zip(names, tests.predictive_p_values) if p < terms.LEVEL]

    rows = SubgroupRows(Results(), active, control, options.confidence, splits)
    rows.average_effect([Estimate.mean_of(values) for values in scores.values], len(treated))
    rows.tests(tests, methods, names, len(treated))
    for method in methods:
        rows.ranking(method, rankings[method], sign)
        if method != methods[0]:
            rows.comparison(method, rankings[method][0], methods[0], rankings[methods[0]][0])
        rows.importance(method, names, fits[method])
    if predictive:
        search = _rule_search(trial.covariates, imputations, sign)
        rows.rule(methods[0], search.checked_rule(predictive, scores.values.mean(axis=0), (seed / "rule").rng()))

    results = rows.results
    for name, share in zip(names, scores.prognostic_importance):
        results.add(terms.DOUBLY_ROBUST, terms.PROGNOSTIC_IMPORTANCE, {"estimate": share}, variable=name)
    propensity = np.mean([patients.propensity for patients in imputations], axis=0)
    if trial.identification.confounded:
        results.add(terms.DOUBLY_ROBUST, OVERLAP, overlap(1 - propensity, treated == 0), arm=control)
        results.add(terms.DOUBLY_ROBUST, OVERLAP, overlap(propensity, treated == 1), arm=active)
    add_diagram_tests(results, trial)

    results.files["benefit.csv"] = pl.DataFrame(
        {
            "subject": trial.table.subjects(),
            "arm": trial.cause.cast(pl.String),
            "fold": splits.deals[0] + 1,
            "propensity": propensity,
            "doubly_robust_benefit": sign * scores.values.mean(axis=0),
            **{method: sign * fits[method].from_all_other_folds() for method in methods},
        }
    )
    for fitted in fits.values():
        if fitted.model:
            results.files["model.npz"] = fitted.model
    return results


def _imputations(trial: Trial[pl.Series], options: SubgroupsOptions, seed: Seed) -> list[Patients]:
    """The patients once for each imputation of their confounders; or just once, where none is missing."""
    treated = trial.cause.to_physical().to_numpy().astype(int)
    found = []
    for each in completed(trial, treated[:, None], seed):
        propensity = options.propensity or arm_chances(each)[:, 1]
        found.append(Patients.of(each.covariates, each.outcome, treated, propensity, options.horizon))
    return found


def _rankings(fits: MethodFits, scores: DoublyRobustScores, sign: int) -> list[Ranking]:
    return [
        Ranking(sign * scores.of_sequence(each.sequence)[each.patients], sign * each.effects, each.models)
        for each in fits.held_out()
    ]


def _rule_search(covariates: pl.DataFrame, imputations: Sequence[Patients], sign: int) -> RuleSearch:
    """On the scores of the global test, which no seed enters. For a time to event those are about the time lost."""
    models = [constant_effect(patients, DIFFERENCE).model for patients in imputations]
    u = np.mean([model.scores for model in models], axis=0)
    information = np.mean([model.information for model in models], axis=0)
    return RuleSearch(covariates, -sign * u if imputations[0].horizon else sign * u, information)
