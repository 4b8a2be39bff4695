"""Builds each visit's inputs, and pairs the visit with the later one whose grade is to be predicted."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.data.population import population
from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal, listed, nearest
from erplan.features.engineering import Features, engineer
from erplan.features.records import Records, read_records
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.record import Description
from erplan.trial.context import Context, Prepared, variables

FOLDS = 5
FEWEST_PATIENTS = 20


@dataclass(frozen=True, kw_only=True)
class PreparedVisits(Prepared):
    """One row for each visit that has a later one. `cohort` is development, external or follow-up."""

    table: DataTable
    features: Features
    y: np.ndarray
    current: np.ndarray
    patients: np.ndarray
    cohort: np.ndarray


def prepare(options: AdverseEventsOptions, context: Context) -> PreparedVisits:
    records = read_records(population(context.catalog, options), options, context.catalog.table)
    features, visits, problems = engineer(records, options), records.visits, Problems()
    later = visits.with_row_index().select("patient", "day", target="index")
    wanted = visits.select("patient", pl.col("day") + (options.horizon or 0))
    target = wanted.join_asof(
        later,
        on="day",
        by="patient",
        strategy="forward",
        allow_exact_matches=bool(options.horizon),
        check_sortedness=False,
    )["target"]
    paired = target.is_not_null()
    table = records.table.keep(paired, "Visits that have a later one to predict")
    cohort, target = np.full(len(table), "development"), target.drop_nulls()
    if options.follow_up:
        with problems.under("follow_up"):
            cohort[
                _marked(records, options.follow_up, pl.col("mark").cum_max(), "every visit after some time").gather(
                    target
                )
            ] = "follow-up"
    if options.external:
        with problems.under("external"):
            cohort[
                _marked(records, options.external, pl.col("mark").max(), "all of a patient's visits or none").filter(
                    paired
                )
            ] = "external"
    y, patients = visits["grade"].gather(target).to_numpy(), visits["patient"].filter(paired).to_numpy().astype(int)
    _require_enough(table, records.grades, y, patients, cohort == "development", problems)
    inputs = list(dict.fromkeys(column.source for column in features.columns))
    for name, left_out in options.ablations.items():
        for unknown in set(left_out) - set(inputs):
            problems.add(f"ablations.{name}", f"{unknown!r} is not an input. {nearest(unknown, inputs)}")
        if set(left_out) >= set(inputs):
            problems.add(f"ablations.{name}", "That leaves no input at all. Keep one.")
    for name in set(options.subgroups) - set(options.covariates):
        problems.add("subgroups", f"{name!r} is not under `covariates`. {nearest(name, options.covariates)}")
    if options.patient and options.patient not in table.subjects().filter(cohort == "development"):
        problems.add(
            "patient", f"{options.patient!r} has no visit to predict among the patients used for fitting. Name another."
        )
    problems.refuse()
    own = pl.DataFrame(
        records.table.variable(name) for name in options.time_varying if name in records.table.frame.columns
    )
    description = Description(
        methods=options.METHODS,
        flow=table.flow,
        covariates=(*variables(records.covariates), *variables(own)),
        outcome=options.grade,
        levels=records.grades,
        titles={name: title for name, title in table.titles.items() if name in inputs},
    )
    return PreparedVisits(
        description=description,
        table=table,
        features=Features(features.frame.filter(paired), features.columns),
        y=y,
        current=visits["grade"].filter(paired).to_numpy(),
        patients=patients,
        cohort=cohort,
    )


def _marked(records: Records, condition: str, closed: pl.Expr, what: str) -> pl.Series:
    """The visits that meet a condition, which must be the same once `closed` within each patient."""
    mark = records.table.matching(condition).fill_null(False)
    if not mark.any():
        raise Refusal(f"No visit meets {condition!r}. Check it against the data.")
    if (gaps := records.visits.with_columns(mark=mark).select(closed.over("patient")).to_series() != mark).any():
        raise Refusal(
            f"It must mark {what}, or fitting would see what it is tested on. It does not for "
            f"{records.table.who(gaps)}."
        )
    return mark


def _require_enough(
    table: DataTable, grades: tuple[str, ...], y: np.ndarray, patients: np.ndarray, used: np.ndarray, problems: Problems
) -> None:
    if (count := len(np.unique(patients[used]))) < FEWEST_PATIENTS:
        problems.add(
            "data",
            f"Only {count} patients have a visit to predict, and fitting needs {FEWEST_PATIENTS}. Widen the "
            "population.",
        )
    if len(grades) < 2:
        problems.add("grade", f"The only grade is {listed(grades)}, so there is nothing to predict. Check the column.")
    for code, grade in enumerate(grades):
        if len(np.unique(patients[rows := used & (y == code)])) < FOLDS:
            problems.add(
                "grade",
                f"Too few patients reach the grade {grade!r}: {table.who(rows)}, where each of the {FOLDS} folds "
                "needs one. Join it "
                'to a neighbour, as in merge = { "2+" = [2, 3, 4] }.',
            )
