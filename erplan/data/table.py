"""A data set on its way to an analysis: its rows, how it came by them, and checked access to its columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from erplan.data import columns, expressions, level_order
from erplan.data.level_order import LevelOrder
from erplan.errors import Refusal, listed, nearest
from erplan.record import Step

MOST_UNDECLARED_LEVELS = 50


@dataclass(frozen=True)
class DataTable:
    name: str
    frame: pl.DataFrame
    subject: str | None
    unfiltered: pl.DataFrame
    rows: pl.Series  # each row's number in `unfiltered`, from 1
    categorical: frozenset[str] = frozenset()
    titles: Mapping[str, str] = field(default_factory=dict)
    flow: tuple[Step, ...] = ()
    checks_values: bool = True  # false for a few new patients, who need not show every value
    orders: Mapping[str, LevelOrder] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, subject: str | None = None) -> "DataTable":
        rows = pl.int_range(1, len(frame) + 1, eager=True)
        return cls(name, frame, subject, frame, rows)._after(f"Data set {name}", len(frame))

    def __len__(self) -> int:
        return len(self.frame)

    def filter(self, condition: str, label: str | None = None) -> "DataTable":
        return self.keep(self.matching(condition), f"{label}: {condition}" if label else condition)

    def reordered(self, order: pl.Series) -> "DataTable":
        return self if order.is_sorted() else replace(self, frame=self.frame[order], rows=self.rows[order])

    def matching(self, condition: str) -> pl.Series:
        """A condition as a filter reads it, with blank text as `''`."""
        return expressions.condition(
            condition, expressions.Scope(self.frame, self.unfiltered if self.checks_values else None, is_filter=True)
        )

    def keep(self, mask: pl.Series, label: str) -> "DataTable":
        if not mask.any():
            raise Refusal(f"No row of {self.name!r} is left after {label!r}. Check that against the data.")
        kept = replace(self, frame=self.frame.filter(mask), rows=self.rows.filter(mask))
        return kept._after(label, len(self), mask.null_count())

    def condition(self, text: str) -> pl.Series:
        """True, false or unknown for each row."""
        return expressions.condition(text, expressions.Scope(self.frame, self.unfiltered))

    def column(self, name: str) -> pl.Series:
        if name not in self.frame.columns:
            raise Refusal(f"{name!r} is not a column of {self.name!r}. {nearest(name, self.frame.columns)}")
        return self.frame[name]

    def numbers(self, name: str) -> pl.Series:
        numbers = columns.as_numbers(self.column(name), self.rows)
        if numbers.is_infinite().any():
            raise Refusal(f"{name!r} is infinite for {self.who(numbers.is_infinite())}. Correct or exclude those rows.")
        return numbers

    def categories(self, name: str, declared: bool = False) -> pl.Series:
        """A column as an enumeration of the labels that it holds, in the order of `level_order`.

        `declared` also keeps the levels of a factor, or of the plan's `levels`, that nobody has. A table shows those as
        zeros; a model must not get them.
        """
        text = columns.labels(self.column(name))
        columns.require_one_spelling(text)
        return text.cast(pl.Enum(self.level_order(name).arrange(columns.levels(text), declared)))

    def level_order(self, name: str) -> LevelOrder:
        """The plan's order, a factor's, a numeric twin's, or else the natural one; `is_stated` tells which."""
        column = self.column(name)
        # A twin may map one to one only on the rows kept, as when unscheduled visits share one label.
        stated = self.orders.get(name) or level_order.of_twin(self.frame, name)
        return stated or LevelOrder(tuple(columns.levels(column)), "natural")

    def variable(self, name: str, declared: bool = False) -> pl.Series:
        """A covariate: Float64 where it is numeric, and otherwise as `categories` gives it."""
        column = self.column(name)
        if column.null_count() == len(column):
            if not self.checks_values:
                return column.cast(pl.Float64)
            raise Refusal(f"{name!r} is missing in every row. Remove it.")
        if name in self.categorical:
            return self.categories(name, declared)
        if column.dtype != pl.String:
            return self.numbers(name)
        distinct = column.drop_nulls().unique()
        readable = distinct.str.contains(columns.NUMBER)
        declare = "If it really is a category, list it under the data set's `categorical`."
        if readable.all() and not self.unfiltered[name].str.contains(columns.NUMBER).all():  # its text was filtered out
            return self.numbers(name)
        if not readable.all() and distinct.str.contains(columns.NUMBER_LIKE).any():
            try:
                self.numbers(name)
            except Refusal as refusal:
                raise Refusal(f"{refusal} {declare}") from None
        measured = distinct.str.contains(f"{columns.WITH_UNIT}|{columns.DATE_LIKE}").all()
        if len(distinct) > (20 if readable.all() else 10 if measured else MOST_UNDECLARED_LEVELS):
            raise Refusal(
                f"{name!r} is text with {len(distinct)} values, such as {listed(distinct.sort(), 3)}. If it is a "
                f"number, derive one from it, as in CAST(REPLACE({name}, 'kg', '') AS DOUBLE); if a date, give its "
                f"format under `dates`. {declare}"
            )
        return self.categories(name, declared)

    def complete(self, column: pl.Series) -> pl.Series:
        """Refuse missing values in a column that every row needs."""
        if column.has_nulls():
            raise Refusal(
                f"{column.name!r} is missing for {self.who(column.is_null())}. Fill it in, or exclude those rows with "
                f"where = '\"{column.name}\" IS NOT NULL'."
            )
        return column

    def subjects(self) -> pl.Series:
        """Each row's patient, as text."""
        return columns.labels(self.complete(self.column(self.subject)) if self.subject else self.rows).alias("subject")

    def clusters(self) -> np.ndarray:
        """Each row's patient, numbered from zero in order of appearance."""
        subjects = self.subjects()
        return subjects.cast(pl.Enum(subjects.unique(maintain_order=True))).to_physical().to_numpy().astype(np.intp)

    def require_independent_rows(self) -> None:
        subjects = self.subjects()
        columns.require_one_spelling(subjects.alias(self.subject or "subject"))
        if subjects.is_duplicated().any():
            raise Refusal(
                f"There is more than one row for {self.who(subjects.is_duplicated())}. Counting them as different "
                "patients would make intervals too narrow. Keep one row for each with `where`."
            )

    def who(self, mask: pl.Series | np.ndarray) -> str:
        """Names the patients, or else the rows, that a message is about."""
        mask = pl.Series(mask)
        if self.subject and not (named := self.frame[self.subject].filter(mask)).has_nulls():
            patients = columns.labels(named).unique(maintain_order=True)
            return f"{len(patients)} patient{'s' * (len(patients) > 1)} ({listed(patients, 5)})"
        rows = self.rows.filter(mask)
        return f"{len(rows)} row{'s' * (len(rows) > 1)} ({listed(rows, 5)})"

    def _after(self, label: str, before: int, unknown: int = 0) -> "DataTable":
        subjects = self.column(self.subject).drop_nulls().n_unique() if self.subject else len(self)
        return replace(self, flow=(*self.flow, Step(label, len(self), subjects, before - len(self), unknown)))
