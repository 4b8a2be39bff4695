"""Test for any heterogeneity, then rank the modifiers, then describe the groups (the WATCH workflow)."""

from functools import partial

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.scores import overlap
from erplan.kinds.subgroups import terms
from erplan.kinds.subgroups.fitting import Fits, discovery_folds, doubly_robust_scores, fit_methods
from erplan.kinds.subgroups.heterogeneity import Judged
from erplan.kinds.subgroups.methods import Patients
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.kinds.subgroups.prepare import counted_events
from erplan.kinds.subgroups.rules import find_rule
from erplan.learners.encoding import Encoder
from erplan.learners.folds import assign_folds
from erplan.models.censoring import pseudo_outcomes
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import PreparedTrial, Trial, arm_chances
from erplan.trial.diagram_tests import add_diagram_tests

THIRDS = ("lowest third", "middle third", "highest third")


def analyse(options: SubgroupsOptions, prepared: PreparedTrial[pl.Series], seed: Seed) -> Results:
    trial, methods, (control, active) = prepared.trial, prepared.description.methods, prepared.description.levels
    patients, sign, results = _patients(trial, options), 1 if options.better == "higher" else -1, Results()
    strata = patients.treated + 2 * counted_events(trial, options)
    folds = assign_folds(options.folds, (seed / "folds").rng(), strata)
    scores, prognostic = doubly_robust_scores(patients, folds, seed / "scores")
    fits = fit_methods(methods, options, patients, folds, seed)

    add = partial(results.add, arm=active, versus=control)
    add("doubly_robust", terms.AVERAGE_EFFECT, Estimate.mean_of(scores).tested() | {"n": len(scores)})
    later, precision = folds > 0, patients.propensity * (1 - patients.propensity)
    judged = {
        method: Judged(sign * scores[later], sign * fits[method].unseen[later], folds[later], precision[later])
        for method in methods
    }
    for method, judge in judged.items():
        add(method, terms.HETEROGENEITY, judge.heterogeneity())
        add(method, terms.CALIBRATION, judge.calibration().interval())
        add(method, terms.RATE, Estimate.mean_of(judge.rate()).tested())
        for share in np.arange(1, 10) / 10:
            add(method, terms.TARGETING, Estimate.mean_of(judge.targeting(share)).interval(), at=share)
        gain = Estimate.mean_of(judge.gain_over_treating_all())
        add(method, terms.POLICY_GAIN, gain.tested() | {"share_treated": (judge.benefit > 0).mean()})
        for index, third in enumerate(THIRDS):
            inside = scores[later][judge.groups(len(THIRDS)) == index]
            add(method, terms.SUBGROUP_EFFECT, Estimate.mean_of(inside).tested() | {"n": len(inside)}, group=third)
        if method != methods[0]:
            first = judged[methods[0]]
            gains = judge.gain_over_treating_all() - first.gain_over_treating_all()
            add(method, terms.RATE_DIFFERENCE, Estimate.mean_of(judge.rate() - first.rate()).tested(), group=methods[0])
            add(method, terms.POLICY_GAIN_DIFFERENCE, Estimate.mean_of(gains).tested(), group=methods[0])
        _add_importance(results, method, trial.covariates.columns, fits[method])
        discovery = folds < discovery_folds(folds)
        if rule := find_rule(trial.covariates, sign * fits[method].discovery, discovery):
            parts = {"meets the rule": scores[rule.met & ~discovery], "the others": scores[~rule.met & ~discovery]}
            for group, part in parts.items():
                add(
                    method,
                    terms.RULE_EFFECT,
                    Estimate.mean_of(part).tested() | {"n": len(part)},
                    group=group,
                    level=rule.text,
                )
            within, others = map(Estimate.mean_of, parts.values())
            add(method, terms.RULE_EFFECT, (within - others).tested(), group="difference", level=rule.text)

    for name, share in zip(trial.covariates.columns, prognostic):
        results.add("doubly_robust", terms.PROGNOSTIC_IMPORTANCE, {"estimate": share}, variable=name)
    if trial.identification.confounded:
        results.add(
            "doubly_robust", terms.OVERLAP, overlap(1 - patients.propensity, patients.treated == 0), arm=control
        )
        results.add("doubly_robust", terms.OVERLAP, overlap(patients.propensity, patients.treated == 1), arm=active)
    add_diagram_tests(results, trial)
    each = {"subject": trial.table.subjects(), "arm": trial.cause.cast(pl.String), "fold": folds + 1}
    each |= {"propensity": patients.propensity, "doubly_robust_benefit": sign * scores}
    results.files["benefit.csv"] = pl.DataFrame(each | {method: sign * fits[method].crossed for method in methods})
    if "deeprab" in fits and (model := fits["deeprab"].full.model):
        results.files["model.npz"] = model
    return results


def _patients(trial: Trial[pl.Series], options: SubgroupsOptions) -> Patients:
    treated, y = trial.cause.to_physical().to_numpy().astype(int), trial.outcome.y
    if options.horizon:
        y = pseudo_outcomes(trial.outcome, options.horizon, treated, Encoder.of(trial.covariates)(trial.covariates))
    propensity = np.full(len(y), options.propensity) if options.propensity else arm_chances(trial)[:, 1]
    return Patients(trial.covariates, trial.outcome, y, treated, propensity, options.horizon)


def _add_importance(results: Results, method: str, names: list[str], fits: Fits) -> None:
    def ranks(importance: np.ndarray) -> np.ndarray:
        """From 1; covariates that tie share the worst of their places."""
        return (importance >= importance[:, None]).sum(1)

    for index, name in enumerate(names):
        statistics = {"estimate": fits.full.importance[index], "rank": ranks(fits.full.importance)[index]}
        if fits.halves:
            places = np.array([ranks(half)[index] for half in fits.halves])
            statistics |= {"top_three_share": (places <= 3).mean(), "median_rank": np.median(places)}
        results.add(method, terms.IMPORTANCE, statistics, variable=name)
