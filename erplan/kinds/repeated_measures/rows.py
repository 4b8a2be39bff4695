"""From a row for each patient and visit to a grid of outcomes, and a row for each patient."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.data import columns
from erplan.data.donors import by_patient
from erplan.data.population import require_fixed_within_patients
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problems, Refusal, keyed, listed
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.trial.visits import baseline_values, is_at_baseline, ordered_visits, require_ordered_visits

MOST_VISITS = 30  # an unstructured covariance then has 465 parameters


@dataclass(frozen=True)
class VisitGrid:
    """`outcomes` has a row for each patient and a column for each visit, with NaN where there is none.

    `patient` and `visit` give the place of each row of the table. The visit is -1 for a row that has no place.
    """

    visits: tuple[str, ...]
    outcomes: np.ndarray
    patient: np.ndarray
    visit: np.ndarray


def read_grid(table: DataTable, options: RepeatedMeasuresOptions, covariates: Sequence[str]) -> VisitGrid:
    with keyed("outcome"):
        y = table.numbers(options.outcome_column)
        if y.is_null().all():
            raise Refusal(f"{options.outcome_column!r} is missing in every row. Check the column and the filters.")
    with keyed("visit"):
        labels = table.categories(options.visit).cast(pl.String)
        table.keep(y.is_not_null(), "").complete(labels.filter(y.is_not_null()))
        visits = _visits(table, options.visit, labels, y, covariates)
        if table.subject is None and len(visits) > 1:
            raise Refusal("Visits must be linked by their patient. Name the patient's column as `subject` in [study].")
    patient = table.clusters()
    columns.require_one_spelling(table.subjects().alias(table.subject or "subject"))
    visit = labels.cast(pl.Enum(visits), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    is_placed = visit >= 0
    is_repeated = pl.DataFrame({"patient": patient, "visit": visit}).is_duplicated() & pl.Series(is_placed)
    if is_repeated.any():
        where = listed(labels.filter(is_repeated).unique(maintain_order=True))
        raise Refusal(
            f"There is more than one row at one visit ({where}) for {table.who(is_repeated)}. Keep one with `where`, "
            "as in \"ANL01FL = 'Y'\"; or, if the data hold several parameters, choose one or name their column under "
            "`parameter`."
        )
    outcomes = np.full((patient.max() + 1, len(visits)), np.nan)
    outcomes[patient[is_placed], visit[is_placed]] = y.to_numpy()[is_placed]
    return VisitGrid(tuple(visits), outcomes, patient, visit)


def one_row_each(table: DataTable, fixed: dict[str, str]) -> DataTable:
    """Each patient's first row. `fixed` gives the plan's key for each column that must not change within a patient.

    Such a column may be blank on some of a patient's rows, as on those of missed visits.
    """
    problems = Problems()
    patient = table.clusters()
    values = []
    for name, key in fixed.items():
        with problems.under(key):
            column = table.column(name)
            is_known = column.is_not_null()
            require_fixed_within_patients(table.keep(is_known, ""), columns.labels(column.filter(is_known)))
            values.append(by_patient(column, patient).alias(table.own_name(name)))
    problems.refuse()
    first = table.subjects().is_first_distinct()
    own_columns = [name for name in table.frame.columns if not name.startswith(" ")]
    frame = table.frame.select(own_columns).filter(first).with_columns(values)
    return replace(table, frame=frame, rows=table.rows.filter(first))


def _visits(table: DataTable, name: str, labels: pl.Series, y: pl.Series, covariates: Sequence[str]) -> list[str]:
    """A visit that tells nothing keeps its place if it comes after one that does. Otherwise it is the baseline."""
    held = labels.drop_nulls().unique(maintain_order=True).to_list()
    with_outcomes = labels.filter(y.is_not_null()).unique(maintain_order=True).to_list()
    if len(with_outcomes) > MOST_VISITS + 1:
        raise _too_many(name)
    baselines = baseline_values(table, covariates)
    telling = []
    for label in with_outcomes:
        rows = labels.eq_missing(label).to_numpy()
        if not is_at_baseline(y.to_numpy()[rows], baselines[rows]):
            telling.append(label)
    visits = require_ordered_visits(table, name, telling or with_outcomes)
    for label in held:
        extended = None if label in visits else ordered_visits(table, name, [*visits, label])
        if extended and extended[0] != label:
            visits = extended
        if len(visits) > MOST_VISITS:
            raise _too_many(name)
    left_out = [label for label in with_outcomes if label not in visits]
    if left_out:
        message = f"The visit {listed(left_out)} is left out as the baseline: each outcome there is 0, or a covariate."
        warnings.warn(message, ErplanWarning, stacklevel=2)
    return visits


def _too_many(name: str) -> Refusal:
    return Refusal(
        f"{name!r} has more than {MOST_VISITS} values. Name the scheduled visit, and not the day it fell on."
    )
