"""A trial's longitudinal tables, checked and put into one form: patients numbered, and times in days."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from erplan.data import columns, letter_case
from erplan.data.roster import require_known_patients
from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal, keyed
from erplan.features.grades import NO_EPISODE, UNDER_WAY, graded, worst_ended, worst_under_way
from erplan.features.options import FeatureOptions
from erplan.features.side_tables import KEYS, Numbering, read_doses, read_episodes, read_labs
from erplan.features.times import is_at_the_time_before
from erplan.features.variables import covariate, equals_the_row_before, quantities
from erplan.record import Variable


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
    """Every frame is sorted by patient and time. Grades are numbered from 0.

    With a grade, `visits` has three columns for it. `grade` is what the data record, among `grades`: an outcome, and
    never an input. `known` is what was known of it at the visit, among `known_grades`. `worst_known` is the highest
    grade that the patient was by then known to have reached.
    """

    table: DataTable  # the visits as they were given, in the order of `visits`
    visits: pl.DataFrame  # patient, day, and any grade
    grades: tuple[str, ...]
    known_grades: tuple[str, ...]
    covariates: pl.DataFrame  # a row for each visit
    at_visits: pl.DataFrame  # the time-varying covariates that are columns of the visits
    measurements: pl.DataFrame  # patient, day, and the key of each of `measured`
    measured: tuple[Measured, ...]
    doses: pl.DataFrame | None  # patient, start, end and daily dose


def read_records(
    table: DataTable,
    options: FeatureOptions,
    tables: Callable[[str], DataTable],
    *,
    register: DataTable | None = None,
    with_outcomes: bool = False,
    fitted_on: Sequence[Variable] | None = None,
) -> Records:
    """`table` has the visits, and `tables` gives the other data sets by name.

    A patient of those must be in `register`, the data set of all patients, or else among the visits before any filter.
    Only `with_outcomes` is the recorded grade of an episode under way needed. `fitted_on` has a saved model's types.
    """
    with keyed("time"):
        numbering = Numbering.of(table, options)
        table = _in_order(table, numbering, options)
    types = None if fitted_on is None else {variable.name: variable for variable in fitted_on}
    problems = Problems()
    reader = _RecordReader(table, options, tables, table if register is None else register, numbering, types, problems)

    visits, grades = reader.graded_visits(with_outcomes)
    covariates = reader.covariates()
    tests = reader.tests()
    at_visits = reader.time_varying([name for name in options.time_varying if name not in tests])
    measured, measurements = reader.measurements(at_visits, tests)
    doses = reader.doses()
    problems.refuse()
    known_grades = (NO_EPISODE, UNDER_WAY) if options.hides_grade_under_way else grades
    return Records(table, visits, grades, known_grades, covariates, at_visits, measurements, measured, doses)


@dataclass(frozen=True)
class _RecordReader:
    """A part that is at fault goes into `problems` and comes back empty, so that the user sees all faults at once."""

    table: DataTable
    options: FeatureOptions
    tables: Callable[[str], DataTable]
    register: DataTable
    numbering: Numbering
    types: Mapping[str, Variable] | None  # of a saved model
    problems: Problems

    @cached_property
    def keys(self) -> pl.DataFrame:
        return self.numbering.keys(self.table, self.options.time)

    def graded_visits(self, with_outcomes: bool) -> tuple[pl.DataFrame, tuple[str, ...]]:
        options = self.options
        if options.episodes:
            with self.problems.under("episodes"):
                needs_every_grade = with_outcomes or not options.hides_grade_under_way
                table = self._side_table(options.episodes.data)
                episodes, grades = read_episodes(table, self.numbering, options.episodes, options, needs_every_grade)
                visits = _with_grades(self.keys, worst_under_way(self.keys, episodes))
                if options.hides_grade_under_way:
                    visits = _knowing_only_what_ended(visits, episodes)
                return visits, grades
        elif options.grade:
            with self.problems.under("grade"):
                codes, grades = graded(self.table, options)
                return _with_grades(self.keys, codes), grades
        return self.keys, ()

    def covariates(self) -> pl.DataFrame:
        found = []
        for name in self.options.covariates:
            with self.problems.under("covariates"):
                column = covariate(self.table, name, self.types or {})
                found.append(_time_invariant(self.table, column, self.keys["patient"]))
        return pl.DataFrame(found)

    def tests(self) -> list[str]:
        """The time-varying covariates that come from `labs`: all that the visits lack.

        A test goes before a column of the visits whose name is in another letter case.
        """
        labs = self.options.labs
        if labs is None:
            return []
        if self.types is not None:
            return [name for name in self.options.time_varying if name not in self.types]
        held: set[str] = set()
        with self.problems.under("labs"):
            held = set(columns.labels(self.tables(labs.data).column(labs.test)).unique())
        lacking = [name for name in self.options.time_varying if name not in self.table.own_columns]
        return [name for name in lacking if name in held or not letter_case.find(name, self.table.own_columns)]

    def time_varying(self, names: list[str]) -> pl.DataFrame:
        found = []
        for name in names:
            with self.problems.under("time_varying"):
                if self.types is None and self.table.column(name).dtype == pl.Boolean:
                    found.append(quantities(self.table, name))  # it is its own indicator, and needs none for each level
                else:
                    found.append(covariate(self.table, name, self.types or {}))
        return pl.DataFrame(found)

    def measurements(self, at_visits: pl.DataFrame, tests: list[str]) -> tuple[tuple[Measured, ...], pl.DataFrame]:
        numbers = {each: values for column in at_visits for each, values in _as_numbers(column).items()}
        frame = self.keys.with_columns(values.alias(each.key) for each, values in numbers.items())
        in_labs = [Measured(test) for test in tests]
        labs = self.options.labs
        if labs:
            with self.problems.under("labs"):
                column_of = {each.name: each.key for each in in_labs}
                results = read_labs(self._side_table(labs.data), self.numbering, labs, column_of)
                frame = frame.join(results, on=KEYS, how="full", coalesce=True).sort(KEYS)
        return (*numbers, *in_labs), frame

    def doses(self) -> pl.DataFrame | None:
        dosing = self.options.dosing
        if dosing:
            with self.problems.under("dosing"):
                return read_doses(self._side_table(dosing.data), self.numbering, dosing)
        return None

    def _side_table(self, name: str) -> DataTable:
        """A mistyped patient would otherwise seem to have had no episode, no dose or no test."""
        table = self.tables(name)
        if not table.subject:
            raise Refusal(f"{name!r} needs a subject column to be matched with the visits. Name it.")
        require_known_patients(table, self.register)
        return table


def _in_order(table: DataTable, numbering: Numbering, options: FeatureOptions) -> DataTable:
    """The visits by patient and time, with one row at each time."""
    keys = numbering.keys(table, options.time).with_row_index("row").sort(KEYS)
    table = table.reordered(keys["row"])
    is_repeat = is_at_the_time_before(keys)
    if is_repeat.any() and options.same_day_visits == "merge":
        is_copy = is_repeat
        for name in (options.grade, *options.covariates, *options.time_varying):
            if name and letter_case.find(name, table.own_columns):
                is_copy = is_copy & equals_the_row_before(table.column(name))
        table = table.keep(~is_copy, "One visit for each day")
        is_repeat = is_repeat.filter(~is_copy)
    if is_repeat.any():
        raise Refusal(
            f"There are duplicate visits at one {options.time!r} for {table.who(is_repeat)}, so the next visit is not "
            'defined. Keep one with `where`; or, where they agree, write same_day_visits = "merge".'
        )
    return table


def _with_grades(visits: pl.DataFrame, grade: pl.Series) -> pl.DataFrame:
    """Grades that were known at each visit."""
    visits = visits.with_columns(grade=grade, known=grade)
    return visits.with_columns(worst_known=pl.col("grade").cum_max().over("patient"))


def _knowing_only_what_ended(visits: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
    """An episode's grade is known after its last day. Until then it is known to be at least the lowest, which is 1."""
    is_under_way = (visits["grade"] > 0).cast(pl.Int64)
    return visits.with_columns(
        known=is_under_way, worst_known=pl.max_horizontal(is_under_way, worst_ended(visits, episodes))
    )


def _time_invariant(table: DataTable, column: pl.Series, patient: pl.Series) -> pl.Series:
    """A covariate that is known from the visit at which it is first recorded."""
    frame = pl.DataFrame({"patient": patient, "value": column})
    carried = frame.select(pl.col("value").forward_fill().over("patient")).to_series()
    follows_a_value = (patient == patient.shift()) & carried.shift().is_not_null()
    varies = follows_a_value.fill_null(False) & ~equals_the_row_before(carried)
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
