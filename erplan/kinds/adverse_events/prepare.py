"""Builds each visit's inputs, and pairs the visit with the later one whose grade is to be predicted."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.data.population import population_of
from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal, listed, nearest
from erplan.features.columns import Features
from erplan.features.engineering import engineer, value_of_each_input
from erplan.features.records import Records, read_records
from erplan.features.times import first_row_from
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.terms import ALL_INPUTS, EXTERNAL, FOLLOW_UP, NO_COVARIATES, TOP_TEN
from erplan.record import Description
from erplan.trial.context import Context, Prepared, variables

FOLDS = 5  # as in the paper, whose test set is a fifth of the patients
FEWEST_PATIENTS = 4 * FOLDS
MOST_COVARIATES = 1000  # Kernel SHAP takes minutes for so many, and its time grows as their cube


@dataclass(frozen=True)
class VisitPairs:
    """Visits that have a later one. Grades and patients are numbered from 0."""

    subjects: pl.Series
    times: pl.Series  # as the data give them
    features: Features
    values: pl.DataFrame  # one column for each input, with its value at the visit
    recorded: np.ndarray  # the grade that the data give the visit
    current: np.ndarray  # what was known of it then
    y: np.ndarray  # the grade at the later visit
    patients: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "VisitPairs":
        return VisitPairs(
            self.subjects.filter(rows),
            self.times.filter(rows),
            self.features.filter(rows),
            self.values.filter(rows),
            self.recorded[rows],
            self.current[rows],
            self.y[rows],
            self.patients[rows],
        )


@dataclass(frozen=True, kw_only=True)
class PreparedVisits(Prepared):
    """`held_out` has the external cohort and the later follow-up, where the plan names them."""

    development: VisitPairs
    held_out: dict[str, VisitPairs]
    known_grades: tuple[str, ...]  # the names of `current`


def prepare(options: AdverseEventsOptions, context: Context) -> PreparedVisits:
    if len(options.all_covariates) > MOST_COVARIATES:
        raise Refusal(f"More than {MOST_COVARIATES:,} covariates would take hours to explain. List fewer.")
    catalog = context.catalog
    subjects = catalog.plan.study.subjects
    register = None if subjects is None else catalog.table(subjects)
    visits = population_of(catalog, options).rows
    records = read_records(visits, options, catalog.table, register=register, with_outcomes=True)
    features = engineer(records, options)
    later = _later_visits(records.visits, options.horizon)
    is_paired = later.is_not_null().to_numpy()
    table = records.table.keep(pl.Series(is_paired), "Visits that have a later one to predict")
    grade = records.visits["grade"]
    pairs = VisitPairs(
        subjects=table.subjects(),
        times=table.column(options.time),
        features=features.filter(is_paired),
        values=value_of_each_input(records, options).filter(is_paired),
        recorded=grade.filter(is_paired).to_numpy(),
        current=records.visits["known"].filter(is_paired).to_numpy(),
        y=grade.gather(later.drop_nulls()).to_numpy(),
        patients=records.visits["patient"].filter(is_paired).to_numpy().astype(int),
    )

    problems = Problems()
    is_external = np.zeros(len(pairs), bool)
    is_follow_up = np.zeros(len(pairs), bool)
    if options.external:
        with problems.under("external"):
            is_external = _external(records, options.external).filter(is_paired).to_numpy()
    if options.follow_up:
        with problems.under("follow_up"):
            is_follow_up = _follow_up(records, options.follow_up).gather(later.drop_nulls()).to_numpy() & ~is_external
    is_development = ~is_external & ~is_follow_up
    _check_enough(table, pairs, is_development, records.grades, problems)
    _check_names(options, features.inputs, pairs.subjects.filter(is_development), problems)
    problems.refuse()

    description = Description(
        methods=options.METHODS,
        flow=table.flow,
        covariates=(*variables(records.covariates), *variables(records.at_visits)),
        outcome=options.grade,
        levels=records.grades,
        titles={
            name: title for name, title in table.titles.items() if name in (options.grade, *options.all_covariates)
        },
    )
    cohorts = {EXTERNAL: is_external, FOLLOW_UP: is_follow_up}
    held_out = {cohort: pairs[rows] for cohort, rows in cohorts.items() if rows.any()}
    return PreparedVisits(
        description=description, development=pairs[is_development], held_out=held_out, known_grades=records.known_grades
    )


def _later_visits(visits: pl.DataFrame, horizon: float | None) -> pl.Series:
    """For each visit, the row of the patient's next one, or first one at least `horizon` days later; else null."""
    if horizon is None:
        return visits.with_row_index("row").select(pl.col("row").shift(-1).over("patient")).to_series()
    return first_row_from(visits, visits, horizon)


def _external(records: Records, condition: str) -> pl.Series:
    ever_marked = pl.col("mark").max()
    return _marked(records, condition, ever_marked, "all of a patient's visits or none")


def _follow_up(records: Records, condition: str) -> pl.Series:
    marked_by_then = pl.col("mark").cum_max()
    return _marked(records, condition, marked_by_then, "every visit after some time")


def _marked(records: Records, condition: str, required: pl.Expr, rule: str) -> pl.Series:
    """The visits that meet a condition. They must be the ones that `required` gives within each patient."""
    mark = records.table.matching(condition).fill_null(False)
    if not mark.any():
        raise Refusal(f"No visit meets {condition!r}. Check it against the data.")
    is_gap = records.visits.with_columns(mark=mark).select(required.over("patient")).to_series() != mark
    if is_gap.any():
        raise Refusal(
            f"It must mark {rule}, or fitting would see what it is tested on. It does not for "
            f"{records.table.who(is_gap)}."
        )
    return mark


def _check_enough(
    table: DataTable, pairs: VisitPairs, is_development: np.ndarray, grades: tuple[str, ...], problems: Problems
) -> None:
    def patients_among(rows: np.ndarray) -> int:
        return len(np.unique(pairs.patients[rows]))

    if patients_among(is_development) < FEWEST_PATIENTS:
        problems.add(
            "data",
            f"Only {patients_among(is_development)} patients have a visit to predict, and fitting needs "
            f"{FEWEST_PATIENTS}. Widen the population.",
        )
    if len(grades) < 2:
        problems.add("grade", f"The only grade is {listed(grades)}, so there is nothing to predict. Check the column.")
    changes = is_development & (pairs.y != pairs.recorded)
    if len(grades) > 1 and patients_among(changes) < FOLDS:
        how_often = f"changes only for {table.who(changes)}" if changes.any() else "never changes"
        problems.add(
            "grade",
            f"The grade {how_often} between visits, so there is nothing to predict. Each of the {FOLDS} folds "
            "needs a patient whose grade changes. Check that the column holds the grade at each visit, and not the "
            "patient's first or worst.",
        )
    for code, grade in enumerate(grades):
        reaches_it = is_development & (pairs.y == code)
        if patients_among(reaches_it) < FOLDS:
            problems.add(
                "grade",
                f"Too few patients reach the grade {grade!r}: {table.who(reaches_it)}, where each of the {FOLDS} folds "
                'needs one. Join it to a neighbour, as in merge = { "2+" = [2, 3, 4] }.',
            )


def _check_names(options: AdverseEventsOptions, inputs: list[str], subjects: pl.Series, problems: Problems) -> None:
    for name, left_out in options.ablations.items():
        if name in ("", ALL_INPUTS, NO_COVARIATES, TOP_TEN):
            problems.add("ablations", f"{name!r} is empty, or names a refit that erplan makes itself. Rename it.")
        for unknown in sorted(set(left_out) - set(inputs)):
            problems.add(f"ablations.{name}", f"{unknown!r} is not an input. {nearest(unknown, inputs)}")
        if set(left_out) >= set(inputs):
            problems.add(f"ablations.{name}", "That leaves no input at all. Keep one.")
    for name in options.subgroups:
        if name not in options.covariates:
            problems.add("subgroups", f"{name!r} is not under `covariates`. {nearest(name, options.covariates)}")
    if options.patient is not None and options.patient not in subjects:
        problems.add(
            "patient", f"{options.patient!r} has no visit to predict among the patients used for fitting. Name another."
        )
