"""Checks that the arms can be compared as the plan asks."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.data.outcome import require_follow_up
from erplan.errors import Problems, Refusal
from erplan.kinds.effect.options import EffectOptions
from erplan.trial.checked import PreparedTrial, Trial, arm_chances, checked_trial, levels_of, read_arms
from erplan.trial.context import Context, Hypothesis, variables

MOST_SUBGROUP_LEVELS = 50
_VARIANCES = {"continuous": ("model", "robust"), "binary": ("ye", "ge", "ge_hc0"), "time_to_event": ()}
_TERMS = {
    "continuous": ("difference",),
    "binary": ("difference", "ratio", "odds_ratio", "conditional_odds_ratio"),
    "time_to_event": ("hazard_ratio", "log_rank", "difference", "ratio"),
}


@dataclass(frozen=True, kw_only=True)
class PreparedEffect(PreparedTrial[pl.Series]):
    dose: np.ndarray | None
    subgroups: pl.DataFrame


def prepare(options: EffectOptions, context: Context) -> PreparedEffect:
    trial = checked_trial(options, context, lambda table: read_arms(table, options, options.arms))
    strata = [trial.table.categories(name) for name in options.strata if name in trial.covariates.columns]
    trial = replace(trial, covariates=trial.covariates.with_columns(strata))
    problems, arms, codes = Problems(), levels_of(trial.cause), trial.cause.to_physical().to_numpy()
    kind, confounded = trial.outcome.type, trial.identification.confounded
    term, methods = options.leading_term(confounded), context.methods(options)
    for index, arm in enumerate(arms):
        events, size = trial.outcome.events[codes == index].sum(), (codes == index).sum()
        if size < 2:
            problems.add(
                "treatment", f"The arm {arm!r} has one patient, which gives no variance. Exclude it with `where`."
            )
        elif kind != "continuous" and (events == 0 or (kind == "binary" and events == size)):
            problems.add(
                "outcome",
                f"{'No' if events == 0 else 'Every'} patient in the arm {arm!r} had the event. That is separation: "
                "the model "
                'has no finite estimate. Pool or exclude that arm, or describe the events with kind = "summary".',
            )
    if options.variance and (confounded or options.variance not in _VARIANCES[kind]):
        why = "a doubly robust estimate" if confounded else f"a {kind.replace('_', ' ')} outcome"
        choices = "" if confounded or not _VARIANCES[kind] else f", or choose from {', '.join(_VARIANCES[kind])}"
        problems.add("variance", f"{options.variance!r} does not apply to {why}. Remove it{choices}.")
    if options.interactions and kind != "binary":
        problems.add("interactions", "This is for binary outcomes, and would be ignored. Remove it.")
    if term not in _TERMS[kind]:
        problems.add("primary_term", f"{term!r} does not apply to this outcome. Choose from {', '.join(_TERMS[kind])}.")
    if confounded and (methods[0] == "unadjusted" or term == "log_rank"):
        key = "primary_term" if term == "log_rank" else "methods"
        problems.add(
            key, "The diagram shows confounding, so findings cannot rest on an unadjusted comparison. Remove this key."
        )
    if kind == "time_to_event" and (options.horizon or confounded or term in ("difference", "ratio")):
        with problems.under(""):
            require_follow_up(trial.outcome, options.horizon, codes)
    with problems.under("treatment"):
        arm_chances(trial)  # refuses arms that do not overlap
    dose, subgroups = None, []
    with problems.under("dose"):
        dose = _dose(trial, options.dose) if options.dose else None
    for name in options.subgroups:
        with problems.under("subgroups"):
            subgroups.append(column := trial.table.categories(name))
            numeric = not levels_of(trial.table.variable(name))
            if len(levels_of(column)) > (10 if numeric else MOST_SUBGROUP_LEVELS):
                raise Refusal(f'{name!r} has {len(levels_of(column))} values. Derive its groups, as in "{name} >= 65".')
    problems.refuse()
    return PreparedEffect(
        trial=trial,
        description=replace(trial.describe(methods, arms), covariates=variables(trial.covariates)),
        hypotheses=tuple(Hypothesis(methods[0], term, arm, arms[0]) for arm in arms[1:]),
        dose=dose,
        subgroups=pl.DataFrame(subgroups),
    )


def _dose(trial: Trial[pl.Series], name: str) -> np.ndarray:
    dose = trial.table.complete(trial.table.numbers(name))
    if dose.n_unique() < 2 or pl.DataFrame({"arm": trial.cause, "dose": dose}).n_unique() > trial.cause.n_unique():
        raise Refusal(f"{name!r} must have one value in each arm, and differ between arms. Name the assigned dose.")
    return dose.to_numpy()
