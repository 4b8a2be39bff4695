"""Checks that a trial can support a search for subgroups."""

import numpy as np
import polars as pl

from erplan.data.outcome import require_follow_up
from erplan.errors import Problem, Problems, Refusal, listed
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.kinds.subgroups.terms import HETEROGENEITY
from erplan.record import OutcomeType
from erplan.trial.checked import PreparedTrial, Trial, arm_chances, checked_trial, levels_of, read_arms
from erplan.trial.context import Context, Hypothesis

PATIENTS_PER_FOLD_AND_ARM = 6
EVENTS_PER_FOLD = 4
IN_R = {"causal_forest", "lrmo", "lrmc"}


def prepare(options: SubgroupsOptions, context: Context) -> PreparedTrial[pl.Series]:
    trial = checked_trial(options, context, lambda table: _two_arms(read_arms(table, options)))
    problems, arms = Problems(), levels_of(trial.cause)
    treated = trial.cause.to_physical().to_numpy()
    with problems.under(""):
        methods = context.methods(options, unfit_methods(trial.outcome.type))
    if trial.covariates.is_empty():
        problems.add("covariates", "There is no covariate by which the effect could vary. List some.")
    with problems.under(""):
        if trial.outcome.type == "time_to_event":
            require_follow_up(trial.outcome, options.horizon, treated)
        _require_enough(trial, options, treated, problems)
    with problems.under("treatment"):
        arm_chances(trial)  # refuses arms that do not overlap
    if (stated := options.propensity) is not None:
        if trial.identification.confounded:
            problems.add(
                "propensity", "The diagram shows confounding, so one chance cannot fit all patients. Remove it."
            )
        elif abs(treated.mean() - stated) > 4 * (stated * (1 - stated) / len(treated)) ** 0.5:
            problems.add(
                "propensity", f"{stated} does not fit the {treated.mean():.0%} who are in {arms[1]!r}. Correct it."
            )
    problems.refuse()
    return PreparedTrial(
        trial=trial,
        description=trial.describe(methods, arms),
        needs_r=bool(IN_R.intersection(methods)),
        hypotheses=(Hypothesis(methods[0], HETEROGENEITY, arms[1], arms[0]),),
    )


def unfit_methods(outcome: OutcomeType) -> dict[str, str]:
    return {"lrmo": "is for continuous outcomes, and this one is binary"} if outcome == "binary" else {}


def counted_events(trial: Trial[pl.Series], options: SubgroupsOptions) -> np.ndarray:
    """The events that the analysis sees: none for a continuous outcome, and none past the horizon."""
    outcome = trial.outcome
    return outcome.events & (outcome.type != "continuous") & (outcome.y < (options.horizon or np.inf))


def _two_arms(arms: pl.Series) -> pl.Series:
    if len(held := levels_of(arms)) > 2:
        message = f"{arms.name!r} holds {listed(held)}, and subgroups compare two arms. Keep two of them with `where`."
        raise Refusal(Problem("treatment", message))
    return arms


def _require_enough(
    trial: Trial[pl.Series], options: SubgroupsOptions, treated: np.ndarray, problems: Problems
) -> None:
    events, remedy = int(counted_events(trial, options).sum()), "Use fewer folds (at least 3), or a larger population."
    if (fewest := np.bincount(treated).min()) < (needed := PATIENTS_PER_FOLD_AND_ARM * options.folds):
        problems.add(
            "folds", f"An arm has {fewest} patients, too few for {options.folds} folds, which need {needed}. {remedy}"
        )
    rarer = min(events, len(treated) - events) if trial.outcome.type == "binary" else events
    if trial.outcome.type != "continuous" and rarer < (needed := EVENTS_PER_FOLD * options.folds):
        what = "events" if rarer == events else "patients without the event"
        problems.add(
            "folds", f"There are {rarer} {what}, too few for {options.folds} folds, which need {needed}. {remedy}"
        )
