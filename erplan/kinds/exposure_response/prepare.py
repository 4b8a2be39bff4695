"""Checks that the data can support an exposure-response curve."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.data.lineage import Lineage
from erplan.data.outcome import require_follow_up, require_variation
from erplan.errors import Problems, Refusal
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.dosing import DoseAssignment, FurtherDoses, dose_assignment, further_doses
from erplan.kinds.exposure_response.exposures import MOST_DOSES, Exposure, read_exposure
from erplan.kinds.exposure_response.landmark import Landmark, at_risk_at_landmark, require_landmark
from erplan.kinds.exposure_response.metrics import with_linked_metrics
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.trial.checked import PreparedTrial, Setting, Trial, levels_of, setting_of, trial_of
from erplan.trial.context import Context, Hypothesis

FEWEST_EVENTS = 10
FEWEST_PATIENTS = 10
FEWEST_ROWS = 30
MOST_COLUMNS = 1000  # of covariates, with one for each level of a category

_AS_ALIKE_AS_TWO_METRICS = 0.7  # a rank correlation; those of AUC, Cmax and Cmin are seldom lower
_HYPOTHESES = {
    terms.ADJUSTED: terms.FLAT,
    terms.LINEAR: terms.SLOPE,
    terms.LOG_LINEAR: terms.SLOPE_PER_DOUBLING,
    terms.COX: terms.HAZARD_RATIO,
}


@dataclass(frozen=True, kw_only=True)
class PreparedExposure(PreparedTrial[Exposure]):
    """The trial's covariates are those of the outcome's model, which the description names, and those of the dose's.

    `population` counts the patients before any was left out. `other_metrics` has each one's correlation with this one.
    """

    population: int
    landmark: Landmark | None
    assignment: DoseAssignment
    further_doses: FurtherDoses
    other_metrics: dict[str, float | None]


def prepare(options: ExposureResponseOptions, context: Context) -> PreparedExposure:
    problems = Problems()
    setting = setting_of(options, context, problems)
    unfit = {} if options.outcome.time else {terms.COX: "is for a time to event"}
    with problems.under(""):
        methods = context.methods(options, unfit)
    require_landmark(options, problems)
    if any(problem.key in ("landmark", "methods") for problem in problems.found):
        problems.refuse()  # the patients to check are not yet settled

    assignment = dose_assignment(options, context, setting)
    with problems.under(""):
        trial, landmark = _trial(options, context, setting, assignment, methods)
    problems.refuse()

    own = trial.covariates.select(name for name in trial.covariates.columns if name in setting.covariates)
    other_metrics = options.other_metrics(context.dag, context.plan.analyses.values()) if context.dag else []
    _require_enough_data(trial, options, methods, problems)
    _require_sound_keys(trial, options, problems)
    for covariate in own:
        with problems.under("covariates" if covariate.name in options.covariates else "adjust"):
            _refuse_another_metric(trial, covariate, options, context, other_metrics)
            _require_overlap(trial.cause.values, covariate, options)
    with problems.under(""):
        doses = further_doses(options, context, trial.cause)
    problems.refuse()

    if trial.dag and other_metrics:
        trial = replace(trial, dag=with_linked_metrics(trial.dag, [options.exposure, *other_metrics]))
    levels = [] if trial.cause.dose is None else levels_of(trial.cause.dose)
    covariates = tuple(variable for variable in trial.description.covariates if variable.name in own.columns)
    tested = _HYPOTHESES.get(methods[0])
    return PreparedExposure(
        trial=trial,
        description=replace(trial.describe(methods, levels), covariates=covariates),
        hypotheses=(Hypothesis(methods[0], tested),) if tested else (),
        population=setting.population.rows.flow[-1].subjects,
        landmark=landmark,
        assignment=assignment,
        further_doses=doses,
        other_metrics={name: _correlation(trial, name) for name in other_metrics},
    )


def _trial(
    options: ExposureResponseOptions,
    context: Context,
    setting: Setting,
    assignment: DoseAssignment,
    methods: tuple[str, ...],
) -> tuple[Trial[Exposure], Landmark | None]:
    """A confounder of the dose and the exposure falls under `missing_covariates`, as one of the outcome does."""
    own = setting.identification
    with_the_doses = replace(
        setting,
        covariates=tuple(dict.fromkeys([*setting.covariates, *assignment.adjustment])),
        identification=replace(own, propensity=(*own.propensity, *assignment.confounders)),
    )
    causes = filter(None, [options.exposure, options.dose])
    table = setting.population.everyone(of_patients=[*causes, *with_the_doses.covariates])
    landmark = None
    if options.outcome.time:
        table, landmark = at_risk_at_landmark(table, options, context.plan)
    gives_placebo_a_level = not {terms.ADJUSTED, terms.LOG_LINEAR, terms.COX}.isdisjoint(methods)
    trial = trial_of(
        table,
        options,
        with_the_doses,
        lambda rows: read_exposure(rows, options, gives_placebo_a_level),
        repeated=not options.outcome.time,
    )
    require_variation(trial.outcome, options.outcome)
    return replace(trial, identification=own, description=replace(trial.description, identification=own)), landmark


def _require_enough_data(
    trial: Trial[Exposure], options: ExposureResponseOptions, methods: tuple[str, ...], problems: Problems
) -> None:
    outcome = trial.outcome
    rows = len(outcome.y)
    if rows < FEWEST_ROWS or trial.table.subjects().n_unique() < FEWEST_PATIENTS:
        message = f"A curve needs {FEWEST_ROWS} rows from {FEWEST_PATIENTS} patients or more. Widen the population."
        problems.add("data", message)
    if sum(max(len(levels_of(covariate)), 1) for covariate in trial.covariates) > MOST_COLUMNS:
        problems.add("covariates", f"They have more than {MOST_COLUMNS:,} columns and levels in all. Use fewer.")
    if outcome.type == "continuous":
        return
    is_cox_alone = methods == (terms.COX,) and options.horizon is None
    if outcome.type == "time_to_event" and not is_cox_alone:
        with problems.under(""):
            require_follow_up(outcome, options.horizon, trial.cause.on_placebo)
    events = int(np.sum(outcome.events & (outcome.y <= (options.horizon or np.inf))))
    if events < FEWEST_EVENTS or (rows - events < FEWEST_EVENTS and not is_cox_alone):
        problems.add(
            "outcome",
            f"{events} of {rows} rows have the event: too few events, or too few without, for a curve, which needs "
            f'{FEWEST_EVENTS} of each. Describe them with kind = "summary".',
        )


def _require_sound_keys(trial: Trial[Exposure], options: ExposureResponseOptions, problems: Problems) -> None:
    if trial.identification.basis == "randomized" and not trial.cause.is_assigned:
        problems.add(
            "randomized",
            f"{options.exposure!r} is measured, not assigned: it varies within a dose, and whatever makes it vary may "
            "also affect the outcome. Draw a [dag] with those confounders.",
        )
    least = trial.cause.values.min()
    most = trial.cause.values.max()
    for at in options.at:
        if not least <= at <= most:
            problems.add("at", f"{at:g} is outside the observed exposures, {least:g} to {most:g}. Remove it.")
    if options.truth:
        for column in (options.truth.predictor, *options.truth.effects.values(), *options.truth.effects):
            with problems.under("truth"):
                trial.table.complete(trial.table.numbers(column))
        if options.exposure not in options.truth.effects:
            problems.add("truth.effects", f"The exposure {options.exposure!r} needs an entry. Add its column.")


def _refuse_another_metric(
    trial: Trial[Exposure],
    covariate: pl.Series,
    options: ExposureResponseOptions,
    context: Context,
    other_metrics: list[str],
) -> None:
    """One that no analysis names is known by its following from the dose, and moving with the exposure."""
    name = covariate.name
    harm = f"With it held fixed, the curve of {options.exposure!r} would not be the effect of any change of dose."
    if Lineage.of(context.plan, options.data).sources([name]).intersection(other_metrics):
        raise Refusal(f"{name!r} is another metric of the same exposure. {harm} Do not adjust for it.")
    dose = options.dose or "dose"
    follows_the_dose = trial.dag is not None and trial.dag.graph.has_edge(dose, name)
    if follows_the_dose and (_correlation(trial, name) or 0) > _AS_ALIKE_AS_TWO_METRICS:
        raise Refusal(
            f"{name!r} follows from the dose and moves with {options.exposure!r}, as another metric of the same "
            f"exposure does. {harm} To compare the two, neither adjusted for the other, write for_each = "
            f'{{ exposure = ["{options.exposure}", "{name}"] }}; or take it out of the diagram.'
        )


def _correlation(trial: Trial[Exposure], name: str) -> float | None:
    """Spearman's, of a column with the exposure, among the dosed rows that have both."""
    if name not in trial.table.frame.columns or not trial.table.column(name).dtype.is_numeric():
        return None
    both = pl.DataFrame({"exposure": trial.cause.values, "other": trial.table.column(name)})
    dosed = both.filter(~trial.cause.on_placebo).drop_nulls()
    return dosed.select(pl.corr("exposure", "other", method="spearman")).item()


def _require_overlap(exposure: np.ndarray, covariate: pl.Series, options: ExposureResponseOptions) -> None:
    """Adjusting for an arm or a dose whose exposures lie apart from the others' leaves nothing to compare.

    A level is judged by the central 95% of its exposures, if it has 5 rows or more, and 5% to 95% of all rows.
    """
    if covariate.n_unique() > MOST_DOSES:
        return
    for level in covariate.drop_nulls().unique().sort():
        inside = (covariate == level).fill_null(False).to_numpy()
        if inside.sum() < 5 or not 0.05 <= inside.mean() <= 0.95:
            continue
        low, high = np.quantile(exposure[inside], [0.025, 0.975])
        others_low, others_high = np.quantile(exposure[~inside], [0.025, 0.975])
        is_most_of_placebo = high == 0 and np.mean(exposure[~inside] == 0) < 0.2
        if high < others_low or others_high < low or is_most_of_placebo:
            raise Refusal(
                f"Exposure does not overlap between the values of {covariate.name!r}: where it is {level}, "
                f"{options.exposure!r} runs from {low:.3g} to {high:.3g}, unlike elsewhere. Adjusting for it would "
                "absorb the effect of exposure. Remove it (and any edge from it to the outcome), or filter to values "
                "that overlap."
            )
