"""A trial's longitudinal tables, checked and put into one form: patients numbered, and times in days."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal, keyed
from erplan.features.grades import graded, worst_under_way
from erplan.features.options import FeatureOptions
from erplan.features.side_tables import KEYS, Roster, read_doses, read_episodes, read_labs


@dataclass(frozen=True)
class Measured:
    """A number that varies in time: the covariate `source` itself, or the indicator of one of its levels."""

    source: str
    level: str = ""

    @property
    def name(self) -> str:
        return f"{self.source}={self.level}" if self.level else self.source

    @property
    def key(self) -> str:
        """Its column among the measurements, which no name of the user's can confuse with patient or day."""
        return f"measured {self.name}"


@dataclass(frozen=True)
class Records:
    """Every frame but `covariates` is sorted by patient and time."""

    table: DataTable  # the visits as they were given, in the order of `visits`
    visits: pl.DataFrame  # patient, day, and any grade (numbered from 0)
    grades: tuple[str, ...]
    covariates: pl.DataFrame  # a row for each visit
    measurements: pl.DataFrame  # patient, day, and the key of each of `measured`
    measured: tuple[Measured, ...]
    doses: pl.DataFrame | None  # patient, start, end and daily dose


def read_records(table: DataTable, options: FeatureOptions, tables: Callable[[str], DataTable]) -> Records:
    """`table` has the visits, and `tables` gives the other data sets by name."""
    with keyed("time"):
        roster = Roster.of(table, options)
        table = _in_order(table, roster, options)
    visits = roster.keys(table, options.time)
    problems = Problems()

    grades: tuple[str, ...] = ()
    if options.episodes:
        with problems.under("episodes"):
            episodes, grades = read_episodes(tables(options.episodes.data), roster, options.episodes, options)
            visits = visits.with_columns(grade=worst_under_way(visits, episodes))
    elif options.grade:
        with problems.under("grade"):
            codes, grades = graded(table, options)
            visits = visits.with_columns(grade=codes)

    covariates = []
    for name in options.covariates:
        with problems.under("covariates"):
            covariates.append(_time_invariant(table, table.variable(name), visits["patient"]))

    at_visits: dict[Measured, pl.Series] = {}
    in_labs = []
    for name in options.time_varying:
        if options.labs and name not in table.frame.columns:
            in_labs.append(Measured(name))
        else:
            with problems.under("time_varying"):
                at_visits |= _as_numbers(table.variable(name))
    measurements = visits.select(KEYS).with_columns(values.alias(each.key) for each, values in at_visits.items())
    if options.labs:
        with problems.under("labs"):
            labs = read_labs(tables(options.labs.data), roster, options.labs, {each.name: each.key for each in in_labs})
            measurements = measurements.join(labs, on=KEYS, how="full", coalesce=True).sort(KEYS)

    doses = None
    if options.dosing:
        with problems.under("dosing"):
            doses = read_doses(tables(options.dosing.data), roster, options.dosing)

    problems.refuse()
    return Records(table, visits, grades, pl.DataFrame(covariates), measurements, (*at_visits, *in_labs), doses)


def _in_order(table: DataTable, roster: Roster, options: FeatureOptions) -> DataTable:
    """The visits by patient and time, with one row at each time."""
    keys = roster.keys(table, options.time).with_row_index("row").sort(KEYS)
    table = table.reordered(keys["row"])
    is_repeat = keys.select(pl.all_horizontal(pl.col(KEYS) == pl.col(KEYS).shift())).to_series().fill_null(False)
    if is_repeat.any() and options.same_day_visits == "merge":
        is_copy = is_repeat & _as_the_row_before(table, options)
        table = table.keep(~is_copy, "One visit for each day")
        is_repeat = is_repeat.filter(~is_copy)
    if is_repeat.any():
        raise Refusal(
            f"There are duplicate visits at one {options.time!r} for {table.who(is_repeat)}, so the next visit is not "
            'defined. Keep one with `where`; or, where they agree, write same_day_visits = "merge".'
        )
    return table


def _as_the_row_before(table: DataTable, options: FeatureOptions) -> pl.Series:
    """Whether each row equals the one before it in every column that is used."""
    is_same = pl.repeat(True, len(table), eager=True)
    for name in (options.grade, *options.covariates, *options.time_varying):
        if name in table.frame.columns:
            column = table.column(name)
            is_same &= column.eq_missing(column.shift())
    return is_same


def _time_invariant(table: DataTable, column: pl.Series, patient: pl.Series) -> pl.Series:
    """A covariate that is known from the visit at which it is first recorded."""
    frame = pl.DataFrame({"patient": patient, "value": column})
    carried = frame.select(pl.col("value").forward_fill().over("patient")).to_series()
    varies = ((carried != carried.shift()) & (patient == patient.shift())).fill_null(False)
    if varies.any():
        raise Refusal(
            f"{column.name!r} is given as time-invariant, but varies within {table.who(varies)}. Move it to "
            "`time_varying`."
        )
    return carried.alias(column.name)


def _as_numbers(column: pl.Series) -> dict[Measured, pl.Series]:
    """A number as it is, and a category as an indicator for each level."""
    if not isinstance(column.dtype, pl.Enum):
        return {Measured(column.name): column}
    return {Measured(column.name, level): (column == level).cast(pl.Float64) for level in column.dtype.categories}
