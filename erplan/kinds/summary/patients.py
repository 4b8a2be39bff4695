"""A table's denominators: every patient of the population, with their arm."""

import warnings
from collections.abc import Sequence

import polars as pl

from erplan.data import columns, expressions, letter_case
from erplan.data.population import Population, require_fixed_within_patients
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Refusal, keyed
from erplan.kinds.summary.event_options import TimeAtRisk
from erplan.kinds.summary.options import SummaryOptions
from erplan.trial.checked import MOST_ARMS, in_order, levels_of


def read_patients(population: Population, options: SummaryOptions) -> pl.DataFrame:
    """A row for each patient, with or without a row of data: `subject`, `arm`, and any `time_at_risk`."""
    rows = population.rows
    time = options.events.time_at_risk if options.events else None
    with keyed("events.time_at_risk"):
        of_patients = _columns_of(time.column, rows) if time else []
    if options.by:
        with keyed("by"):
            require_fixed_within_patients(rows, rows.complete(rows.column(options.by)))
    first_rows = Population(rows.keep(rows.subjects().is_first_distinct(), ""), population.roster)
    with keyed("by"):
        is_an_arm = options.by is not None and _is_fixed_throughout(population, options.by)
        everyone = first_rows.everyone(options.by if is_an_arm else None, of_patients)
    patients = pl.DataFrame(everyone.subjects()).with_columns(arm=pl.lit(None, pl.String))
    if options.by:
        patients = patients.with_columns(arm=_arms(everyone, options.by, options.arms))
    if time:
        with keyed("events.time_at_risk"):
            patients = patients.with_columns(time_at_risk=read_times(everyone, time.column, time))
    return patients


def read_times(table: DataTable, text: str, options: TimeAtRisk) -> pl.Series:
    """A column or an expression, in the unit of the results. A rate has no meaning if a time is unknown."""
    is_column = letter_case.find(text, table.own_columns)
    times = table.numbers(text) if is_column else columns.as_numbers(table.evaluate(text))
    is_unusable = (~times.is_between(0, float("inf"), closed="left")).fill_null(True)
    if is_unusable.any():
        raise Refusal(
            f"{text!r} is missing or negative for {table.who(is_unusable)}, so no rate can be given. Derive a column "
            "that has a time for each, or leave them out with `where`."
        )
    return times / options.divisor


def _columns_of(text: str, table: DataTable) -> list[str]:
    names = [text] if letter_case.find(text, table.own_columns) else expressions.inputs(text)
    return [table.own_name(name) for name in names]


def _is_fixed_throughout(population: Population, name: str) -> bool:
    """A column that changes from visit to visit, such as a response, says nothing of a patient who has no row."""
    whole = population.roster.whole
    if whole.subject is None or len(population.roster.patients) == population.rows.subjects().n_unique():
        return True
    pairs = pl.DataFrame({"patient": whole.column(whole.subject), "value": whole.column(name)}).drop_nulls()
    return pairs.unique()["patient"].is_unique().all()


def _arms(everyone: DataTable, by: str, order: Sequence[str]) -> pl.Series:
    """A declared level that nobody has is a column of zeros, unless the plan's `arms` leave it out."""
    with keyed("by"):
        held = everyone.categories(by)
        if len(levels_of(held)) > MOST_ARMS:
            raise Refusal(f"{by!r} has more than {MOST_ARMS} values. Name a column with the arms.")
    declared = levels_of(everyone.categories(by, declared=True))
    if held.has_nulls():
        message = f"{everyone.who(held.is_null())} have no row to give their {by!r}, and count only in the total."
        warnings.warn(message, ErplanWarning, stacklevel=2)
    if not order:
        return held.cast(pl.String).cast(pl.Enum(declared)) if len(declared) <= MOST_ARMS else held
    with keyed("arms"):
        shown = [level for level in declared if level in order or level in levels_of(held)]
        return in_order(held.cast(pl.String).cast(pl.Enum(shown)), order)
