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
# A number is one marker, and a category one for each level. The tests hold about ten patterns of each in memory.
MOST_PATIENTS, MOST_MARKERS, MOST_VALUES = 200_000, 2_000, 10_000_000
IN_R = {"causal_forest", "lrmo", "lrmc"}


def prepare(options: SubgroupsOptions, context: Context) -> PreparedTrial[pl.Series]:
    trial = checked_trial(options, context, lambda table: _two_arms(read_arms(table, options)))
    control, active = levels_of(trial.cause)
    treated = trial.cause.to_physical().to_numpy()
    _require_a_workable_size(trial)

    problems = Problems()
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
    if options.propensity is not None:
        with problems.under("propensity"):
            _require_a_fitting_propensity(options.propensity, trial, treated, active)
    problems.refuse()
    return PreparedTrial(
        trial=trial,
        description=trial.describe(methods, (control, active)),
        needs_r=bool(IN_R.intersection(methods)),
        hypotheses=(Hypothesis(methods[0], HETEROGENEITY, active, control),),
    )


def unfit_methods(outcome: OutcomeType) -> dict[str, str]:
    return {"lrmo": "is for continuous outcomes, and this one is binary"} if outcome == "binary" else {}


def counted_events(trial: Trial[pl.Series], options: SubgroupsOptions) -> np.ndarray:
    """The events that the analysis sees: none for a continuous outcome, and none past the horizon."""
    outcome = trial.outcome
    if outcome.type == "continuous":
        return np.zeros(len(outcome.y), bool)
    return outcome.events & (outcome.y < (options.horizon or np.inf))


def _two_arms(arms: pl.Series) -> pl.Series:
    held = levels_of(arms)
    if len(held) > 2:
        message = f"{arms.name!r} holds {listed(held)}, and subgroups compare two arms. Keep two of them with `where`."
        raise Refusal(Problem("treatment", message))
    return arms


def _require_a_workable_size(trial: Trial[pl.Series]) -> None:
    patients = len(trial.cause)
    markers = sum(len(levels_of(column)) or 1 for column in trial.covariates)
    if patients > MOST_PATIENTS or markers > MOST_MARKERS or patients * markers > MOST_VALUES:
        message = (
            f"There are {patients:,} patients and {markers:,} numbers and levels among the covariates. The limits are "
            f"{MOST_PATIENTS:,}, {MOST_MARKERS:,}, and {MOST_VALUES:,} for their product. Use fewer of either."
        )
        raise Refusal(Problem("covariates", message))


def _require_a_fitting_propensity(stated: float, trial: Trial[pl.Series], treated: np.ndarray, active: str) -> None:
    if trial.identification.confounded:
        raise Refusal("The diagram shows confounding, so one chance cannot fit all patients. Remove it.")
    standard_error = np.sqrt(stated * (1 - stated) / len(treated))
    if abs(treated.mean() - stated) > 4 * standard_error:
        raise Refusal(f"{stated} does not fit the {treated.mean():.0%} who are in {active!r}. Correct it.")


def _require_enough(
    trial: Trial[pl.Series], options: SubgroupsOptions, treated: np.ndarray, problems: Problems
) -> None:
    def require(count: int, per_fold: int, shortage: str) -> None:
        needed = per_fold * options.folds
        if count < needed:
            remedy = "Use fewer folds (at least 3), or a larger population."
            problems.add("folds", f"{shortage}, too few for {options.folds} folds, which need {needed}. {remedy}")

    smaller_arm = np.bincount(treated).min()
    require(smaller_arm, PATIENTS_PER_FOLD_AND_ARM, f"An arm has {smaller_arm} patients")
    events = int(counted_events(trial, options).sum())
    without = len(treated) - events
    if trial.outcome.type != "continuous":
        require(events, EVENTS_PER_FOLD, f"There are {events} events")
    if trial.outcome.type == "binary":
        require(without, EVENTS_PER_FOLD, f"There are {without} patients without the event")
