"""Constants, CAST, and the arithmetic of dates."""

import polars as pl
from sqlglot import exp

from erplan.data import columns
from erplan.data.expressions import arithmetic
from erplan.data.expressions.operands import Operand
from erplan.data.expressions.parsing import shown
from erplan.errors import Refusal

_MOST_WHOLE_DIGITS = 18  # what 64 bits always hold


def is_whole_constant(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Literal) or node.is_string:
        return False
    return node.this.isdecimal() and len(node.this) <= _MOST_WHOLE_DIGITS


def constant(node: exp.Expr) -> pl.Series:
    """A literal, as a column of one row."""
    if isinstance(node, exp.Null):
        return pl.Series([None], dtype=pl.Int64)
    if isinstance(node, exp.Boolean):
        return pl.Series([node.this])
    if node.is_string:
        return pl.Series([columns.composed(node.this)])
    if is_whole_constant(node):
        return pl.Series([int(node.this)])
    try:
        return pl.Series([float(node.this)])
    except ValueError:
        raise Refusal(f"{node.this} is not a number. Write one like 1500, 0.05 or 1e-3.") from None


def cast(operand: Operand, to: exp.DataType) -> pl.Series:
    """To an integer, the fraction is dropped, as by SAS's INT."""
    if to.this in exp.DataType.REAL_TYPES:
        return operand.as_numbers().cast(pl.Float64)
    if to.this in exp.DataType.INTEGER_TYPES:
        numbers = operand.as_numbers()
        return numbers if numbers.dtype == pl.Int64 else arithmetic.computed(arithmetic.truncate, numbers)
    if to.this in exp.DataType.TEXT_TYPES:
        return operand.as_text(blank_is_text=False)
    if to.is_type("boolean"):
        return operand.as_numbers() != 0
    if to.is_type("date"):
        return operand.as_moments().dt.date()
    if to.is_type("timestamp", "datetime"):
        return operand.as_moments()
    raise Refusal(f"There is no CAST to {shown(to)}. Use DOUBLE, INTEGER, VARCHAR, BOOLEAN, DATE or TIMESTAMP.")


def date_arithmetic(left: Operand, step: exp.Expr, right: Operand) -> pl.Series:
    """A date minus a date is in days, and a date plus or minus days is a date."""
    if isinstance(step, exp.Sub) and (right.is_date or right.is_text):
        return columns.in_days(left.as_moments() - right.as_moments())
    if isinstance(step, exp.Sub):
        return _later(left, 0 - right.as_numbers())
    if isinstance(step, exp.Add) and left.is_date != right.is_date:
        date, days = (left, right) if left.is_date else (right, left)
        return _later(date, days.as_numbers())
    raise Refusal(f"{shown(step)} has no meaning for a date. Subtract one date from another, or add days to one.")


def _later(date: Operand, days: pl.Series) -> pl.Series:
    microseconds = (days.cast(pl.Float64) * columns.MICROSECONDS_PER_DAY).round().cast(pl.Int64)
    return columns.plain(date.as_moments() + microseconds.cast(pl.Duration("us")))
