"""A trial's longitudinal tables, checked and put into one form: patients numbered, and times in days."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from erplan.data import columns
from erplan.data.join import require_matching_keys
from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal, keyed, listed, nearest
from erplan.features.grades import graded, worst_under_way
from erplan.features.options import Dosing, Episodes, FeatureOptions, Labs

KEYS = ["patient", "day"]
_DAYS = {"days": 1.0, "weeks": 7.0, "years": 365.25}


@dataclass(frozen=True)
class Records:
    """`table` has the visits in the order of `visits`, whose columns are patient, day and any grade (numbered from 0).

    `measurements` has patient, day, and a column `mK` for each of `measured`: its name, and the covariate that it
    codes. `doses` has patient, start, end and dose. All three are sorted.
    """

    table: DataTable
    visits: pl.DataFrame
    grades: tuple[str, ...]
    covariates: pl.DataFrame
    measurements: pl.DataFrame
    measured: tuple[tuple[str, str], ...]
    doses: pl.DataFrame | None


def read_records(table: DataTable, options: FeatureOptions, tables: Callable[[str], DataTable]) -> Records:
    """`tables` gives the other data sets by name."""
    if not table.subject:
        raise Refusal("Visits are tied to patients by the subject column. Name it in place of subject = false.")
    with keyed("time"):
        table, reader = _ordered(table, options)
    problems, grades, doses = Problems(), tuple[str, ...](), None
    visits = reader.keys(table, options.time)
    if options.episodes:
        with problems.under("episodes"):
            episodes, grades = reader.episodes(tables(options.episodes.data), options.episodes)
            visits = visits.with_columns(grade=worst_under_way(visits, episodes))
    elif options.grade:
        with problems.under("grade"):
            codes, grades = graded(table, options)
            visits = visits.with_columns(grade=codes)
    covariates, own = [], dict[tuple[str, str], pl.Series]()
    for name in options.covariates:
        with problems.under("covariates"):
            covariates.append(_constant(table, name, visits["patient"]))
    in_labs = [name for name in options.time_varying if options.labs and name not in table.frame.columns]
    for name in options.time_varying:
        with problems.under("time_varying"):
            own |= {} if name in in_labs else _as_numbers(table.variable(name))
    measurements = visits.select(KEYS).with_columns(column.alias(f"m{k}") for k, column in enumerate(own.values()))
    if options.labs:
        with problems.under("labs"):
            labs = reader.labs(
                tables(options.labs.data), options.labs, {name: f"m{k}" for k, name in enumerate(in_labs, len(own))}
            )
            measurements = measurements.join(labs, on=KEYS, how="full", coalesce=True).sort(KEYS)
    if options.dosing:
        with problems.under("dosing"):
            doses = reader.doses(tables(options.dosing.data), options.dosing)
    problems.refuse()
    return Records(table, visits, grades, pl.DataFrame(covariates), measurements, (*own, *zip(in_labs, in_labs)), doses)


def _ordered(table: DataTable, options: FeatureOptions) -> tuple[DataTable, "_Reader"]:
    subjects = columns.labels(table.complete(table.column(table.subject or "")).unique().sort())
    columns.require_one_spelling(subjects.alias(table.subject or ""))
    reader = _Reader(table, subjects, _moments(table, options.time).dtype.is_temporal(), options)
    keys = reader.keys(table, options.time).with_row_index().sort(KEYS)
    table = table.reordered(keys["index"])
    again = keys.select((pl.col("patient").diff() == 0) & (pl.col("day").diff() == 0)).to_series().fill_null(False)
    if again.any() and options.same_day_visits == "merge":
        used = [
            name for name in (options.grade, *options.covariates, *options.time_varying) if name in table.frame.columns
        ]
        same = (
            again
            & table.frame.select(
                pl.all_horizontal(True, *(pl.col(name).eq_missing(pl.col(name).shift()) for name in used))
            )[:, 0]
        )
        table, again = table.keep(~same, "One visit for each day"), again.filter(~same)
    if again.any():
        raise Refusal(
            f"There are duplicate visits at one {options.time!r} for {table.who(again)}, so the next visit is not "
            "defined. "
            'Keep one with `where`; or, where they agree, write same_day_visits = "merge".'
        )
    return table, reader


def _moments(table: DataTable, name: str) -> pl.Series:
    """A column of numbers or of dates. SDTM holds its dates as ISO text."""
    column = table.column(name)
    if (
        column.dtype == pl.String
        and column.cast(pl.Float64, strict=False).null_count() == len(column) > column.null_count()
    ):
        dates = column.str.extract(r"^(\d{4}-\d\d-\d\d)($|[T ])").str.to_date("%Y-%m-%d", strict=False)
        if (wrong := dates.is_null() & column.is_not_null()).any():
            raise Refusal(
                f"{name!r} holds {column.filter(wrong)[0]!r} for {table.who(wrong)}, which is no number and no whole "
                "ISO date. Give its format under the data set's `dates`, or exclude partial dates with `where`."
            )
        return dates
    return column if column.dtype.is_temporal() else table.numbers(name)


@dataclass(frozen=True)
class _Reader:
    """Reads each table on the visits' own numbering of patients and their own kind of time."""

    visits: DataTable
    subjects: pl.Series
    dated: bool
    options: FeatureOptions

    def days(self, table: DataTable, name: str) -> pl.Series:
        column = _moments(table, name)
        if column.dtype.is_temporal() != self.dated and column.null_count() < len(column):
            raise Refusal(
                f"{name!r} and {self.options.time!r} are not both dates or both numbers. Use one kind of time in all "
                "tables."
            )
        if column.dtype.is_temporal():
            return column.cast(pl.Date).cast(pl.Float64)
        return column * _DAYS[self.options.time_unit]

    def keys(self, table: DataTable, time: str) -> pl.DataFrame:
        """Patient and day; the patient is null for one who has no visits."""
        if not table.subject:
            raise Refusal(f"{table.name!r} needs a subject column to be matched with the visits. Name it.")
        if table.name != self.visits.name:
            known = columns.labels(self.visits.unfiltered[self.visits.subject or ""])
            require_matching_keys(table.subjects(), known, self.visits.name)
        patient = table.subjects().cast(pl.Enum(self.subjects), strict=False).to_physical().cast(pl.UInt32)
        return pl.DataFrame({"patient": patient, "day": table.complete(self.days(table, time))})

    def intervals(self, table: DataTable, start: str, end: str | None) -> pl.DataFrame:
        frame = self.keys(table, start).rename({"day": "start"})
        frame = frame.with_columns(end=self.days(table, end).fill_null(float("inf")) if end else pl.col("start"))
        if (backwards := frame["end"] < frame["start"]).any():
            raise Refusal(f"{end!r} is before {start!r} for {table.who(backwards)}. Correct or exclude those rows.")
        return frame

    def episodes(self, table: DataTable, options: Episodes) -> tuple[pl.DataFrame, tuple[str, ...]]:
        codes, grades = graded(table, self.options)
        return self.intervals(table, options.start, options.end).with_columns(grade=codes + 1).drop_nulls(), (
            "none",
            *grades,
        )

    def doses(self, table: DataTable, options: Dosing) -> pl.DataFrame:
        dose = table.complete(table.numbers(options.dose))
        if (dose < 0).any():
            raise Refusal(f"{options.dose!r} is negative for {table.who(dose < 0)}. Correct those rows.")
        frame = (
            self.intervals(table, options.start, options.end)
            .with_columns(dose=dose)
            .with_row_index()
            .drop_nulls()
            .sort("patient", "start", "end")
        )
        overlapping = frame.filter(pl.col("start") <= pl.col("end").shift().over("patient"))["index"]
        if len(overlapping):
            raise Refusal(
                f"Doses overlap for {table.who(pl.int_range(len(table), eager=True).is_in(overlapping.implode()))}, "
                "and would be counted twice. An interval includes its last day, and one with no end goes on. Correct "
                "those rows."
            )
        return frame.drop("index")

    def labs(self, table: DataTable, options: Labs, names: dict[str, str]) -> pl.DataFrame:
        """One column for each test in `names`."""
        tests = table.categories(options.test).cast(pl.String)
        if absent := [name for name in names if name not in tests and table.checks_values]:
            raise Refusal(
                f"{absent[0]!r} is neither a column of the visits nor a test. "
                f"{nearest(absent[0], tests.drop_nulls().unique().sort())}"
            )
        if not names:
            raise Refusal(
                f"None of its tests ({listed(tests.unique().sort())}) is under `time_varying`. List some, or remove it."
            )
        table = table.keep(wanted := tests.is_in(list(names)), "Tests used")
        frame = (
            self.keys(table, options.time)
            .with_columns(test=tests.filter(wanted), value=table.numbers(options.value))
            .drop_nulls()
        )
        means = (pl.col("value").filter(pl.col("test") == test).mean().alias(name) for test, name in names.items())
        return frame.sort(*KEYS, "value").group_by(KEYS).agg(means)


def _constant(table: DataTable, name: str, patient: pl.Series) -> pl.Series:
    """A time-invariant covariate, known from the visit at which it is first recorded."""
    frame = pl.DataFrame({"patient": patient, "value": table.variable(name)})
    carried = frame.select(pl.col("value").forward_fill().over("patient")).to_series()
    if (varies := ((carried != carried.shift()) & (patient == patient.shift())).fill_null(False)).any():
        raise Refusal(
            f"{name!r} is given as time-invariant, but varies within {table.who(varies)}. Move it to `time_varying`."
        )
    return carried.alias(name)


def _as_numbers(column: pl.Series) -> dict[tuple[str, str], pl.Series]:
    """A number as it is, and a category as an indicator for each level."""
    if not isinstance(column.dtype, pl.Enum):
        return {(column.name, column.name): column}
    return {
        (f"{column.name}={level}", column.name): (column == level).cast(pl.Float64) for level in column.dtype.categories
    }
