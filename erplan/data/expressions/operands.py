"""An evaluated part of an expression, and its conversion to the type that an operator needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl
from sqlglot import exp

from erplan.data import columns
from erplan.data.expressions import arithmetic
from erplan.data.expressions.functions import is_missing
from erplan.data.expressions.parsing import shown
from erplan.data.expressions.scope import ColumnScope
from erplan.errors import Refusal

MOMENT = pl.Datetime("us")


@dataclass(frozen=True)
class Operand:
    """`needed` marks the rows whose value can reach the result. Only there is text that is no number refused, so that
    `CASE WHEN conc = '<LLOQ' THEN 0 ELSE conc END` works.
    """

    node: exp.Expr
    values: pl.Series
    needed: pl.Series
    scope: ColumnScope

    @property
    def is_empty(self) -> bool:
        """A column without any value has no type of its own, and fits every operator."""
        return self.values.null_count() == len(self.values)

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    @property
    def is_date(self) -> bool:
        return self.values.dtype.is_temporal() and not self.is_empty

    @property
    def quoted(self) -> str | None:
        """Its text, if it is written in quotes."""
        node = self.node.unnest()
        return node.this if node.is_string else None

    def as_condition(self) -> pl.Series:
        if self.is_empty:
            return self._nulls(pl.Boolean())
        if self.values.dtype != pl.Boolean:
            name = shown(self.node)
            example = f"{name} = 0" if name.upper() == "CNSR" else f"{name} = 1"  # ADaM codes the event as 0
            raise Refusal(f"{name} is not a condition, and no coding is guessed. Write a comparison, as in {example}.")
        return self.values

    def as_numbers(self) -> pl.Series:
        """Int64 or Float64. True and false count as 1 and 0, as in SAS."""
        if self.is_empty:
            return self._nulls(pl.Int64())
        if self.is_date:
            raise Refusal(f"{shown(self.node)} is a date, where a number is needed. Subtract two dates to get days.")
        if self.values.dtype == pl.Boolean:
            return self.values.cast(pl.Int64)
        if self.values.dtype.is_numeric():
            return self.values
        text = columns.trimmed(columns.labels(self.values))
        whole = text.cast(pl.Int64, strict=False)  # a long identifier has more digits than a double holds
        if whole.null_count() == text.null_count():
            return whole
        numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
        unreadable = numbers.is_null() & text.is_not_null() & self.needed
        if unreadable.any():
            wrong = text.filter(unreadable).alias(shown(self.node))
            raise columns.not_numeric(wrong, self.scope.rows.filter(unreadable), self.scope.decimal)
        return numbers

    def as_counts(self) -> pl.Series:
        numbers = self.as_numbers()
        whole = arithmetic.computed(arithmetic.floor, numbers)
        if ((whole != arithmetic.computed(arithmetic.ceiling, numbers)) & self.needed).any():
            raise Refusal(f"{shown(self.node)} counts characters, so it must be a whole number. Use ROUND or FLOOR.")
        return whole.clip(-(2**31), 2**31).cast(pl.Int64)

    def as_text(self, blank_is_text: bool) -> pl.Series:
        """A number is written as a label is: 2, never 2.0."""
        text = columns.labels(self.values)
        return text.fill_null("") if blank_is_text else text

    def as_moments(self) -> pl.Series:
        if self.is_empty:
            return self._nulls(MOMENT)
        if self.is_date:
            return self.values.cast(MOMENT)
        if not self.is_text:
            raise Refusal(f"{shown(self.node)} is a number, and is mixed with a date. Subtract two dates to get days.")
        moments = columns.iso_moments(self.values)
        wrong = self.values.filter(moments.is_null() & ~is_missing(self.values) & self.needed)
        if self.quoted is not None and moments.has_nulls():
            raise Refusal(f"{self.quoted!r} is used as a date. Write it as 'YYYY-MM-DD', or use IS NULL for missing.")
        if len(wrong):
            raise Refusal(
                f"{shown(self.node)} is used as a date, but holds {wrong[0]!r}. Give its format under the data set's "
                "`dates`, or keep partial dates away with CASE WHEN."
            )
        return moments

    def _nulls(self, dtype: pl.DataType) -> pl.Series:
        return pl.Series(dtype=dtype).clear(len(self.values))


def alike(operands: Sequence[Operand]) -> list[Operand]:
    """Operands that are compared or chosen among, in one type: dates, or else numbers, conditions or text."""
    typed = [operand for operand in operands if not operand.is_empty]
    if any(operand.is_date for operand in typed):
        values = [operand.as_moments() for operand in operands]
        if all(operand.values.dtype == pl.Date or operand.is_text for operand in typed):
            values = _as_dates_if_all_are(values)
    elif typed and all(operand.values.dtype == pl.Boolean for operand in typed):
        values = [operand.as_condition() for operand in operands]
    elif any(not operand.is_text for operand in typed):
        _refuse_quoted_text(operands, next(operand for operand in typed if not operand.is_text))
        values = [operand.as_numbers() for operand in operands]
        if any(numbers.dtype != pl.Int64 for numbers in values):
            values = [numbers.cast(pl.Float64) for numbers in values]
    elif any(operand.is_text for operand in operands):
        values = [operand.as_text(blank_is_text=False) for operand in operands]
    else:
        values = [operand.as_numbers() for operand in operands]
    return [replace(operand, values=converted) for operand, converted in zip(operands, values)]


def _as_dates_if_all_are(moments: list[pl.Series]) -> list[pl.Series]:
    if all((column == column.dt.truncate("1d")).all() for column in moments):
        return [column.dt.date() for column in moments]
    return moments


def _refuse_quoted_text(operands: Sequence[Operand], number: Operand) -> None:
    for operand in operands:
        if operand.quoted is not None:
            blank = operand.quoted.strip() in ("", ".")
            remedy = "Use IS NULL for a missing number." if blank else "Write numbers, TRUE and FALSE without quotes."
            raise Refusal(f"{shown(number.node)} is not text, but is mixed with the text {operand.quoted!r}. {remedy}")
