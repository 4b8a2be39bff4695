"""A data set on its way to an analysis: its rows, how it came by them, and checked access to its columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from erplan.data import columns, covariate_types, expressions, letter_case, level_order, missing_codes, remedies
from erplan.data.level_order import LevelOrder
from erplan.errors import Problems, Refusal, listed
from erplan.record import Step


@dataclass(frozen=True)
class DataTable:
    """A column may be asked for in any letter case that fits only one, and comes back under the name asked for.

    `frame` also holds each such spelling in the plan as a column of its own, and `aliases` names those.
    """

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
    numeric: frozenset[str] = frozenset()
    aliases: frozenset[str] = frozenset()
    decimal: str = "."  # of its file, for messages
    unshuffled: pl.DataFrame | None = None  # in a blinded run, `unfiltered` as it really is

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, subject: str | None = None) -> "DataTable":
        rows = pl.int_range(1, len(frame) + 1, eager=True)
        return cls(name, frame, subject, frame, rows)._after(f"Data set {name}", len(frame))

    def __len__(self) -> int:
        return len(self.frame)

    # Rows

    def filter(self, condition: str, label: str | None = None) -> "DataTable":
        return self.keep(self.matching(condition), f"{label}: {condition}" if label else condition)

    def keep(self, mask: pl.Series, label: str) -> "DataTable":
        """The rows where the mask is true, which may be none. The step goes into the flow of patients."""
        keeps_all = mask.all(ignore_nulls=False)  # and a million rows are then not copied
        kept = self if keeps_all else replace(self, frame=self.frame.filter(mask), rows=self.rows.filter(mask))
        return kept._after(label, len(self), mask.null_count())

    def reordered(self, order: pl.Series) -> "DataTable":
        return self if order.is_sorted() else replace(self, frame=self.frame[order], rows=self.rows[order])

    def _after(self, label: str, before: int, unknown: int = 0) -> "DataTable":
        subjects = self.column(self.subject).drop_nulls().n_unique() if self.subject else len(self)
        return replace(self, flow=(*self.flow, Step(label, len(self), subjects, before - len(self), unknown)))

    # Expressions

    def matching(self, condition: expressions.Expression) -> pl.Series:
        """A condition as a filter reads it, with blank text as `''`."""
        return expressions.condition(condition, self._scope(condition), is_filter=True)

    def condition(self, text: str) -> pl.Series:
        """True, false or unknown for each row."""
        return expressions.condition(text, self._scope(text), is_filter=False)

    def evaluate(self, text: str) -> pl.Series:
        return columns.plain(expressions.evaluate(text, self._scope(text)))

    def _scope(self, text: expressions.Expression) -> expressions.ColumnScope:
        problems = Problems()
        own_names = {}
        for name in sorted(expressions.inputs(text)):
            with problems.under(""):
                own_names[name] = self.own_name(name, advice="Text needs single quotes.")
        problems.refuse()
        return expressions.ColumnScope(
            columns={name: self.frame[own] for name, own in own_names.items()},
            rows=self.rows,
            unfiltered={name: self._unfiltered(own) for name, own in own_names.items()} if self.checks_values else None,
            declared={name: self.declared_levels(own) for name, own in own_names.items()},
            decimal=self.decimal,
        )

    def _unfiltered(self, own_name: str) -> pl.Series:
        return self.unfiltered.get_column(own_name, default=self.frame[own_name])

    # Columns

    @property
    def own_columns(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.aliases]

    def own_name(self, name: str, advice: str = "") -> str:
        """The name under which `frame` holds a column."""
        if name in self.frame.columns:
            return name
        return letter_case.require(name, self.own_columns, self.name, advice)

    def column(self, name: str) -> pl.Series:
        return self.frame[self.own_name(name)].alias(name)

    def numbers(self, name: str) -> pl.Series:
        numbers = columns.as_numbers(self.column(name), self.rows, self.decimal)
        if numbers.is_infinite().any():
            raise Refusal(f"{name!r} is infinite for {self.who(numbers.is_infinite())}. Correct or exclude those rows.")
        code = None if self.own_name(name) in self.numeric else missing_codes.undeclared_code(numbers)
        if code is not None:
            who = self.who(numbers.eq_missing(code))
            raise Refusal(
                f"{name!r} is {code} for {who}, far from its other values, so that seems to be a code for missing. "
                f"Write {remedies.recode(name, str(code), '')} in the data set; or, if it is a measurement, list the "
                "column under `numeric` there."
            )
        return numbers

    def categories(self, name: str, declared: bool = False) -> pl.Series:
        """A column as an enumeration of the labels that it holds, in the order of `level_order`.

        `declared` also keeps the levels of a factor, or of the plan's `levels`, that nobody has. A table shows those as
        zeros; a model must not get them.
        """
        text = columns.labels(self.column(name))
        columns.require_one_spelling(text)
        levels = columns.levels(text)
        for word in missing_codes.WORDS:
            if word in levels and word not in self.declared_levels(name):
                raise Refusal(
                    f"{name!r} is {word!r} for {self.who(text.eq_missing(word))}, which seems to mean missing. Write "
                    f"{remedies.recode(name, word, '')} in the data set; or, if it is a level, list the column's "
                    "`levels` there."
                )
        return text.cast(pl.Enum(self.level_order(name).arrange(levels, declared)))

    def level_order(self, name: str) -> LevelOrder:
        """The plan's order, a factor's, a numeric twin's, or else the natural one; `is_stated` tells which."""
        own = self.own_name(name)
        # A twin may map one to one only on the rows kept, as when unscheduled visits share one label.
        stated = self.orders.get(own) or level_order.of_twin(self.frame, own)
        return stated or LevelOrder(tuple(columns.levels(self.frame[own])), "natural")

    def declared_levels(self, name: str) -> tuple[str, ...]:
        """The levels that a factor or the plan gives a column, whether or not anybody has them."""
        order = self.orders.get(self.own_name(name))
        return order.declared if order else ()

    def variable(self, name: str, declared: bool = False) -> pl.Series:
        """A covariate: Float64 where it is numeric, and otherwise as `categories` gives it."""
        column = self.column(name)
        if column.null_count() == len(column):
            if not self.checks_values:
                return column.cast(pl.Float64)
            raise Refusal(f"{name!r} is missing in every row. Remove it.")
        if self._is_category(name):
            return self.categories(name, declared)
        try:
            return self.numbers(name)
        except Refusal as refusal:
            if column.dtype != pl.String:
                raise
            raise Refusal(f"{refusal} {covariate_types.DECLARE_CATEGORY}") from None

    def _is_category(self, name: str) -> bool:
        own = self.own_name(name)
        column = self.column(name)
        is_factor = bool(self.declared_levels(name))
        if own in self.numeric:
            return False
        if own in self.categorical or column.dtype == pl.Boolean:
            return True
        if column.dtype == pl.String:
            if covariate_types.text_is_category(column, self._unfiltered(own), is_factor):
                return True
            column = column.cast(pl.Float64, strict=False)
            if column.null_count() > self.frame[own].null_count():
                return False
        if not column.dtype.is_numeric():
            return False
        are_sites = is_factor or covariate_types.numbers_are_sites(column)
        if are_sites is None and self.checks_values:
            raise covariate_types.ask_about_sites(column)
        return bool(are_sites)

    def complete(self, column: pl.Series) -> pl.Series:
        """Refuse missing values in a column that every row needs."""
        if column.has_nulls():
            raise Refusal(
                f"{column.name!r} is missing for {self.who(column.is_null())}. Fill it in, or exclude those rows with "
                f"{remedies.where_known(column.name)}."
            )
        return column

    # Adding columns, which comes before any filter

    def with_columns(self, added: Iterable[pl.Series]) -> "DataTable":
        frame = self.frame.with_columns(added)
        return replace(self, frame=frame, unfiltered=frame)

    def with_columns_of(
        self, other: "DataTable", new_names: Mapping[str, str], rows: pl.Series | None = None
    ) -> "DataTable":
        """With some of the other's columns, and all that is known of them. `rows` picks its row for each of these."""
        own_names = {new: other.own_name(old) for old, new in new_names.items()}
        taken = [other.frame[own].alias(new) for new, own in own_names.items()]
        if rows is not None:
            taken = [column.gather(rows) for column in taken]
        stated = {new: other.orders.get(own) or level_order.of_twin(other.frame, own) for new, own in own_names.items()}
        titles = {new: other.titles[own] for new, own in own_names.items() if own in other.titles}
        return replace(
            self.with_columns(taken),
            titles={**self.titles, **titles},
            orders={**{new: order for new, order in stated.items() if order}, **self.orders},
            categorical=self.categorical | {new for new, own in own_names.items() if own in other.categorical},
            numeric=self.numeric | {new for new, own in own_names.items() if own in other.numeric},
        )

    def with_aliases(self, names: Iterable[str]) -> "DataTable":
        """With a copy of a column for each of the names that spells it in another letter case."""
        table = self
        for alias, own in letter_case.other_spellings(set(names) - self.aliases, self.own_columns).items():
            table = replace(table.with_columns_of(table, {own: alias}), aliases=table.aliases | {alias})
        return table

    # Patients

    def subjects(self) -> pl.Series:
        """Each row's patient, as text."""
        identifiers = self.complete(self.column(self.subject)) if self.subject else self.rows
        return columns.labels(identifiers).alias("subject")

    def clusters(self) -> np.ndarray:
        """Each row's patient, numbered from zero in order of appearance."""
        subjects = self.subjects()
        in_order = pl.Enum(subjects.unique(maintain_order=True))
        return subjects.cast(in_order).to_physical().to_numpy().astype(np.intp)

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
        if self.subject:
            identifiers = self.column(self.subject).filter(mask)
            if not identifiers.has_nulls():
                return _counted("patient", columns.labels(identifiers).unique(maintain_order=True))
        return _counted("row", self.rows.filter(mask))


def _counted(noun: str, names: pl.Series) -> str:
    plural = "" if len(names) == 1 else "s"
    return f"{len(names)} {noun}{plural} ({listed(names, 5)})"
