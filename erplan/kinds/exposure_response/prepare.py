"""Checks that the data can support an exposure-response curve."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.data.outcome import require_follow_up
from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal, keyed
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.results import IN_A_FAMILY, Term
from erplan.trial.checked import PreparedTrial, Trial, checked_trial, levels_of
from erplan.trial.context import Context, Hypothesis

MOST_DOSES = 20
FEWEST_EVENTS = FEWEST_PATIENTS = 10
FEWEST_ROWS = 30


@dataclass(frozen=True)
class Exposure:
    values: np.ndarray
    dose: pl.Series | None


def prepare(options: ExposureResponseOptions, context: Context) -> PreparedTrial[Exposure]:
    repeated = options.outcome.time is None
    trial = checked_trial(options, context, lambda table: _exposure(table, options), repeated=repeated)
    problems, exposure, outcome = Problems(), trial.cause.values, trial.outcome
    if trial.identification.basis == "randomized" and not _is_assigned(trial.cause):
        problems.add(
            "randomized",
            f"{options.exposure!r} is measured, not assigned: it varies within a dose, and whatever makes it vary may "
            "also affect the outcome. Draw a [dag] with those confounders.",
        )
    for at in options.at:
        if not exposure.min() <= at <= exposure.max():
            problems.add(
                "at", f"{at:g} is outside the observed exposures, {exposure.min():g} to {exposure.max():g}. Remove it."
            )
    if len(exposure) < FEWEST_ROWS or trial.table.flow[-1].subjects < FEWEST_PATIENTS:
        problems.add(
            "data", f"A curve needs {FEWEST_ROWS} rows from {FEWEST_PATIENTS} patients or more. Widen the population."
        )
    if outcome.type == "time_to_event":
        with problems.under(""):
            require_follow_up(outcome, options.horizon, exposure > 0)
    if outcome.type != "continuous":
        events = int((outcome.events & (outcome.y <= (options.horizon or np.inf))).sum())
        if min(events, len(exposure) - events) < FEWEST_EVENTS:
            problems.add(
                "outcome",
                f"{events} of {len(exposure)} rows have the event: too few events, or too few without, for a curve, "
                "which "
                f'needs {FEWEST_EVENTS} of each. Describe them with kind = "summary".',
            )
    for covariate in trial.covariates:
        with problems.under("adjust" if covariate.name not in options.covariates else "covariates"):
            _require_overlap(trial, covariate, options)
    if truth := options.truth:
        for column in (truth.predictor, *truth.effects.values(), *truth.effects):
            with problems.under("truth"):
                trial.table.complete(trial.table.numbers(column))
        if options.exposure not in truth.effects:
            problems.add("truth.effects", f"The exposure {options.exposure!r} needs an entry. Add its column.")
    problems.refuse()
    methods = context.methods(options)
    description = trial.describe(methods, [] if trial.cause.dose is None else levels_of(trial.cause.dose))
    tested = {
        "adjusted": (Hypothesis("adjusted", Term("flat", IN_A_FAMILY)),),
        "linear": (Hypothesis("linear", Term("slope", IN_A_FAMILY)),),
    }
    return PreparedTrial(trial=trial, description=description, hypotheses=tested.get(methods[0], ()))


def _exposure(table: DataTable, options: ExposureResponseOptions) -> Exposure:
    with keyed("exposure"):
        values = table.complete(table.numbers(options.exposure)).to_numpy()
        if (values < 0).any():
            raise Refusal(
                f"{options.exposure!r} is negative for {table.who(values < 0)}. Give it on its own scale, with zero "
                "for placebo; erplan takes logs itself. If that is a code for missing, list it under `missing`."
            )
        if np.ptp(values) == 0:
            raise Refusal(
                f"{options.exposure!r} is constant, at {values[0]:g}, so it has no curve. Check the column and filters."
            )
    if options.dose is None:
        return Exposure(values, None)
    with keyed("dose"):
        dose = table.complete(table.categories(options.dose))
        if len(levels_of(dose)) > MOST_DOSES:
            raise Refusal(
                f"{options.dose!r} has more than {MOST_DOSES} values. Name the column with the assigned dose level."
            )
    return Exposure(values, dose)


def _is_assigned(exposure: Exposure) -> bool:
    distinct = len(np.unique(exposure.values))
    if exposure.dose is not None:
        return (
            pl.DataFrame([exposure.dose.alias("dose"), pl.Series("e", exposure.values)]).n_unique()
            == exposure.dose.n_unique()
        )
    return distinct <= min(MOST_DOSES, len(exposure.values) / 3)


def _require_overlap(trial: Trial[Exposure], covariate: pl.Series, options: ExposureResponseOptions) -> None:
    """Adjusting for an arm or a dose whose exposures lie apart from the others' leaves nothing to compare."""
    if covariate.n_unique() > MOST_DOSES:
        return
    exposure = trial.cause.values
    for level in covariate.drop_nulls().unique().sort():
        inside = (covariate == level).fill_null(False).to_numpy()
        if 0.05 <= inside.mean() <= 0.95 and inside.sum() >= 5:
            own, others = (np.quantile(exposure[rows], [0.025, 0.975]) for rows in (inside, ~inside))
            if own[1] < others[0] or others[1] < own[0] or (own[1] == 0 and np.mean(exposure[~inside] == 0) < 0.2):
                raise Refusal(
                    f"Exposure does not overlap between the values of {covariate.name!r}: where it is {level}, "
                    f"{options.exposure!r} runs from {own[0]:.3g} to {own[1]:.3g}, unlike elsewhere. Adjusting for it "
                    "would absorb the effect of exposure. Remove it (and any edge from it to the outcome), or filter "
                    "to values that overlap."
                )
