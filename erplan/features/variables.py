"""Reads the columns that become inputs: within the range of the learners, and typed as a saved model needs them."""

from collections.abc import Mapping

import polars as pl

from erplan.data import columns
from erplan.data.table import DataTable
from erplan.errors import Refusal, listed
from erplan.precision import agree
from erplan.record import Variable

# The trees hold numbers in single precision, which ends at 3e38. A dose times a time must stay below that. The largest
# real measurement, red cells in a litre, is about 5e12.
LARGEST = 1e15


def quantities(table: DataTable, name: str) -> pl.Series:
    """A column of numbers, none of them too large to be a measurement."""
    numbers = table.numbers(name)
    is_huge = (numbers.abs() > LARGEST).fill_null(False)
    if is_huge.any():
        first = is_huge.arg_true()[0]
        raise Refusal(
            f"{name!r} is {numbers[first]:g} in row {table.rows[first]} of {table.name!r}, and is too large to model "
            f"(beyond {LARGEST:g}) for {table.who(is_huge)}. Correct it, or use a larger unit; if it is a code for a "
            "missing value, list it under the data set's `missing`."
        )
    return numbers


def covariate(table: DataTable, name: str, fitted_on: Mapping[str, Variable]) -> pl.Series:
    """Float64 or an enumeration. Where a model has been fitted, the type and the levels are that model's.

    A few new patients cannot show those, and the rules that settle a type may have changed since the fit.
    """
    if name not in fitted_on:
        column = table.variable(name)
        return column if isinstance(column.dtype, pl.Enum) else quantities(table, name)
    levels = fitted_on[name].levels
    if not levels:
        return quantities(table, name)
    text = columns.labels(table.column(name))
    is_unknown = ~text.is_in(levels).fill_null(True)
    if is_unknown.any():
        raise Refusal(
            f"{name!r} holds {listed(text.filter(is_unknown).unique().sort())} for {table.who(is_unknown)}, and the "
            f"model knows only {listed(levels)}. Recode it, or make it missing."
        )
    return text.cast(pl.Enum(levels))


def equals_the_row_before(column: pl.Series) -> pl.Series:
    """Numbers that agree to 12 digits are equal, and so are two missing values."""
    is_equal = column.eq_missing(column.shift())
    if column.dtype.is_float():
        is_equal |= pl.Series(agree(column.to_numpy(), column.shift().to_numpy()))
    return is_equal
