"""Checks the rows and the keys. What the outcomes turn out to be refuses nothing that a blinded run passed."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.data import expressions, letter_case
from erplan.data.lineage import restrictions
from erplan.data.population import Slice
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problem, Problems, Refusal, keyed, listed, nearest
from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.carried_forward import require_no_visit_of_copies, require_observed_values
from erplan.kinds.repeated_measures.events import PatientCourses, read_course
from erplan.kinds.repeated_measures.keys import check_keys, check_named_arms
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.rows import VisitGrid, one_row_each, read_grid
from erplan.record import Step
from erplan.seeds import Seed
from erplan.terms import DIFFERENCE
from erplan.trial.checked import Setting, Trial, arm_chances, levels_of, read_arms, setting_of, trial_of
from erplan.trial.context import Context, Hypothesis, Prepared
from erplan.trial.parts import description_of_parts, with_strata_as_categories
from erplan.trial.subgroups import read_subgroups

MOST_JACKKNIFED = 10_000  # patients; its time grows with their square
_LARGEST_ARRAY = 10**8  # numbers, which take 0.8 GB


@dataclass(frozen=True)
class PreparedParameter:
    """The analysis of one parameter. `population` and `course` have each patient's arm and visits.

    `trial` and `subgroups` have a row for each of them who is `analysed`. The trial's outcome is the patient's mean
    distance from the visits' means, which serves to impute a confounder and to test the diagram.
    """

    parameter: str | None
    visits: tuple[str, ...]
    primary_visit: str
    population: pl.Series
    course: PatientCourses
    analysed: np.ndarray
    trial: Trial[pl.Series]
    subgroups: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class PreparedRepeatedMeasures(Prepared):
    """All analyses of a plan impute from the same `seed`, so that chance adds little to their differences."""

    parts: tuple[PreparedParameter, ...]
    seed: Seed


def prepare(options: RepeatedMeasuresOptions, context: Context) -> PreparedRepeatedMeasures:
    problems = Problems()
    check_keys(options, problems)
    setting = setting_of(options, context, problems)
    filters = [str(part.expression) for part in restrictions(context.plan, options)]
    parts = []
    with problems.under(""):
        for one in setting.population.slices(options.parameter, None):
            with one.named_in_refusals():
                parts.append(_part(one, options, setting, filters))
        check_named_arms(options, levels_of(parts[0].population), problems)
    problems.refuse()
    _warn_of_common_confounders(options, setting, parts)

    methods = options.methods or (terms.MMRM,)
    description = replace(description_of_parts([part.trial for part in parts]), methods=methods)
    control, *others = description.levels
    hypotheses = [
        Hypothesis(methods[0], DIFFERENCE, arm, control, part.parameter, part.primary_visit, options.better, True)
        for part in parts
        for arm in others
    ]
    seed = Seed(context.plan.study.seed) / options.kind
    return PreparedRepeatedMeasures(
        description=description, hypotheses=tuple(hypotheses), parts=tuple(parts), seed=seed
    )


def responders(patients: DataTable, options: RepeatedMeasuresOptions, outcomes: np.ndarray) -> pl.Series:
    """Whether each patient would be a responder with these outcomes."""
    assert options.responder
    return _with_outcomes(patients, options, outcomes).condition(options.responder)


def _part(one: Slice, options: RepeatedMeasuresOptions, setting: Setting, filters: list[str]) -> PreparedParameter:
    fixed = _fixed_columns(options, setting)
    rows = one.population.everyone(options.treatment, list(fixed))
    problems = Problems()
    with problems.under("where"):
        require_observed_values(rows, options.outcome_column, filters)
    with problems.under(""):
        grid = read_grid(rows, options, setting.covariates)
    with problems.under(""):
        patients = one_row_each(rows, fixed)
        population = read_arms(patients, options, options.arms)
    problems.refuse()
    with keyed("where"):
        require_no_visit_of_copies(grid, options.primary_visit)
    with keyed("intercurrent_events"):
        course = read_course(patients, grid, options)
    if options.missing_outcome == "refuse" and not course.is_complete.all():
        who = patients.who(~course.is_complete)
        raise Refusal(Problem("missing_outcome", f"An outcome is missing for {who}. Remove this key to analyse them."))

    trial = _trial(patients, population, course, options, setting)
    analysed = patients.subjects().is_in(trial.table.subjects().implode()).to_numpy()
    flow = _flow(rows, grid, course, analysed, options)
    trial = replace(trial, description=replace(trial.description, flow=flow, outcome_type="continuous"))
    with problems.under("primary_visit"):
        primary_visit = _primary_visit(options, grid.visits)
    with problems.under("treatment"):
        arm_chances(trial)  # refuses arms that do not overlap
    with problems.under("subgroups"):
        subgroups = read_subgroups(trial.table, options.subgroups)
    with problems.under("responder"):
        _require_a_responder_condition(trial.table, options)
    with problems.under(""):
        _require_a_possible_size(trial, course, options)
    problems.refuse()
    return PreparedParameter(one.parameter, grid.visits, primary_visit, population, course, analysed, trial, subgroups)


def _fixed_columns(options: RepeatedMeasuresOptions, setting: Setting) -> dict[str, str]:
    """The columns that describe a patient and not a visit, each with the key that names it."""
    held = setting.population.rows.own_columns
    with keyed("responder"):
        in_responder = sorted(expressions.inputs(options.responder)) if options.responder else []
    named = {
        "responder": [name for name in in_responder if name.casefold() != options.outcome_column.casefold()],
        "intercurrent_events": [name for event in options.intercurrent_events for name in event.columns],
        "subgroups": options.subgroups,
        "covariates": setting.covariates,
        "treatment": [options.treatment],
    }
    return {name: key for key, names in named.items() for name in names if letter_case.find(name, held)}


def _trial(
    patients: DataTable,
    population: pl.Series,
    course: PatientCourses,
    options: RepeatedMeasuresOptions,
    setting: Setting,
) -> Trial[pl.Series]:
    """A patient without any outcome is imputed. Where nothing is imputed, their covariates are not needed."""
    by_visit = np.ma.masked_invalid(course.outcomes)
    table = _with_outcomes(patients, options, (by_visit - by_visit.mean(axis=0)).mean(axis=1).filled(0))
    if not options.imputing_methods:
        table = table.keep(pl.Series(course.has_an_outcome), "")

    def arms_of_the_analysed(analysed: DataTable) -> pl.Series:
        return analysed.categories(options.treatment).cast(pl.String).cast(population.dtype)

    trial = with_strata_as_categories(trial_of(table, options, setting, arms_of_the_analysed), options.strata)
    if trial.to_impute and options.imputing_methods:
        message = (
            f"The confounder {trial.to_impute[0]!r} has missing values, and erplan cannot impute it together with the "
            'outcomes. Write "exclude", or keep only the method "mmrm".'
        )
        raise Refusal(Problem("missing_covariates", message))
    return trial


def _with_outcomes(patients: DataTable, options: RepeatedMeasuresOptions, outcomes: np.ndarray) -> DataTable:
    """Under each spelling of the outcome's column that the plan uses."""
    own = patients.own_name(options.outcome_column)
    names = {own, *(alias for alias in patients.aliases if alias.casefold() == own.casefold())}
    return replace(patients, frame=patients.frame.with_columns(pl.Series(name, outcomes) for name in names))


def _flow(
    rows: DataTable, grid: VisitGrid, course: PatientCourses, analysed: np.ndarray, options: RepeatedMeasuresOptions
) -> tuple[Step, ...]:
    """Where values are imputed, a patient stays in the analysis without any row."""
    place = (grid.patient, grid.visit)
    known = (grid.visit >= 0) & ~np.isnan(grid.outcomes[place])
    before_events = known & course.observed[place]
    everyone = len(analysed)
    steps = [
        ("Outcome known", known, everyone),
        ("Before any event with a hypothetical strategy", before_events, everyone),
        ("Covariates known", before_events & analysed[grid.patient], int(analysed.sum())),
    ]
    flow = list(rows.flow)
    for label, kept, if_imputed in steps:
        count = int(kept.sum())
        patients = if_imputed if options.imputing_methods else len(np.unique(grid.patient[kept]))
        if count < flow[-1].rows or patients < flow[-1].subjects:
            flow.append(Step(label, count, patients, removed=flow[-1].rows - count))
    return tuple(flow)


def _primary_visit(options: RepeatedMeasuresOptions, visits: tuple[str, ...]) -> str:
    if options.primary_visit is None:
        return visits[-1]
    if options.primary_visit not in visits:
        raise Refusal(f"{options.primary_visit!r} is not a visit here. {nearest(options.primary_visit, visits)}")
    return options.primary_visit


def _require_a_responder_condition(patients: DataTable, options: RepeatedMeasuresOptions) -> None:
    if not options.responder:
        return
    if options.outcome_column.casefold() not in {name.casefold() for name in expressions.inputs(options.responder)}:
        raise Refusal(f"Only {options.outcome_column!r} is imputed. Write the condition in it and in baseline columns.")
    is_unknown = responders(patients, options, np.ones(len(patients))).is_null()
    if is_unknown.any():
        raise Refusal(
            f"The condition has no value for {patients.who(is_unknown)}, as with a missing baseline or a division by "
            "zero. Say what holds for them, with COALESCE or CASE."
        )


def _require_a_possible_size(trial: Trial[pl.Series], course: PatientCourses, options: RepeatedMeasuresOptions) -> None:
    """A fit holds sums of products for each pattern of visits, and a derivative for each covariance parameter."""
    visits = course.outcomes.shape[1]
    widths = {column.name: max(len(levels_of(column)), 1) for column in trial.covariates}
    by_visit = len(levels_of(trial.cause)) + sum(widths[name] for name in widths if name in options.by_visit)
    common = sum(widths[name] for name in widths if name not in options.by_visit)
    patterns = pl.DataFrame(course.observed).n_unique()
    sums = patterns * (by_visit + common + visits) ** 2
    derivatives = visits * (visits + 1) // 2 * (by_visit * visits + common) ** 2
    if max(sums, derivatives) > _LARGEST_ARRAY:
        message = (
            f"With {by_visit * visits + common:,} coefficients and {visits} visits, the model is too large. Pool the "
            "levels of a category, or take it out of `by_visit`."
        )
        raise Refusal(Problem("covariates", message))
    if options.imputing_methods and options.imputation == "jackknife" and len(trial.cause) > MOST_JACKKNIFED:
        message = f'The jackknife refits once for each patient, and takes at most {MOST_JACKKNIFED:,}. Use "rubin".'
        raise Refusal(Problem("imputation", message))


def _warn_of_common_confounders(
    options: RepeatedMeasuresOptions, setting: Setting, parts: list[PreparedParameter]
) -> None:
    common = [name for name in setting.confounders if name not in options.by_visit]
    if common and setting.identification.confounded and any(len(part.visits) > 1 for part in parts):
        message = (
            f"The model gives the confounders {listed(common)} the same effect at every visit. If their effect changes "
            "with time, some confounding remains: list them under `by_visit`."
        )
        warnings.warn(message, ErplanWarning, stacklevel=2)
