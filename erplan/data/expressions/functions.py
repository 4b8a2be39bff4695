"""Every function that an expression may call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from erplan.data.expressions import arithmetic, text

# A count is a whole number. Values are numbers, text or dates, all of one type.
Argument = Literal["number", "text", "count", "value"]


@dataclass(frozen=True)
class RowFunction:
    """`compute` gets each argument as a column of its type."""

    compute: Callable[..., pl.Series]
    required: tuple[Argument, ...]
    optional: tuple[Argument, ...] = ()
    repeats: bool = False  # its last argument may be given any number of times

    def accepts(self, count: int) -> bool:
        return count >= len(self.required) and (self.repeats or count <= len(self.required) + len(self.optional))

    def argument(self, position: int) -> Argument:
        declared = (*self.required, *self.optional)
        return declared[min(position, len(declared) - 1)]

    def usage(self, name: str) -> str:
        arguments = [*self.required, *(f"optional {argument}" for argument in self.optional)]
        if self.repeats:
            arguments.append("...")
        return f"{name}({', '.join(arguments)})"


def is_missing(values: pl.Series) -> pl.Series:
    """Blank text is missing, however it came about."""
    if values.dtype == pl.String:
        return values.str.strip_chars().fill_null("") == ""
    return values.is_null()


def are_equal(a: pl.Series, b: pl.Series) -> pl.Series:
    """Unknown where either is null. Both are of one type."""
    if a.dtype != pl.Float64:
        return a == b
    return (a == b) | pl.Series(arithmetic.equal(a.to_numpy(), b.to_numpy()))


def _coalesce(*values: pl.Series) -> pl.Series:
    found = values[0]
    for fallback in values[1:]:
        found = fallback.zip_with(is_missing(found), found)
    return found


def _null_if(a: pl.Series, b: pl.Series) -> pl.Series:
    return _without(a, are_equal(a, b).fill_null(False))


def _extreme(pick: Callable[..., pl.Expr], *values: pl.Series) -> pl.Series:
    """Of the values that are not missing, as in SAS's MAX and MIN."""
    known = [pl.lit(_without(column, is_missing(column))) for column in values]
    return pl.select(pick(known)).to_series()


def _without(values: pl.Series, unwanted: pl.Series) -> pl.Series:
    return values.clear(len(values)).zip_with(unwanted, values)


def _numeric(
    formula: Callable[..., np.ndarray],
    required: tuple[Argument, ...] = ("number",),
    optional: tuple[Argument, ...] = (),
) -> RowFunction:
    return RowFunction(partial(arithmetic.computed, formula), required, optional)


FUNCTIONS = {
    "ABS": _numeric(np.abs),
    "CEIL": _numeric(arithmetic.ceiling),
    "EXP": _numeric(np.exp),
    "FLOOR": _numeric(arithmetic.floor),
    "LN": _numeric(np.log),
    "LOG10": _numeric(np.log10),
    "LOG2": _numeric(np.log2),
    "MOD": _numeric(arithmetic.remainder, ("number", "number")),
    "POW": _numeric(np.power, ("number", "number")),
    "POWER": _numeric(np.power, ("number", "number")),
    "ROUND": _numeric(arithmetic.round_half_away, optional=("number",)),
    "SIGN": _numeric(np.sign),
    "SQRT": _numeric(np.sqrt),
    "CONCAT": RowFunction(text.concatenate, ("text",), repeats=True),
    "ENDS_WITH": RowFunction(text.ends_with, ("text", "text")),
    "LEFT": RowFunction(text.left, ("text", "count")),
    "LENGTH": RowFunction(lambda values: values.str.len_chars().cast(pl.Int64), ("text",)),
    "LOWER": RowFunction(lambda values: values.str.to_lowercase(), ("text",)),
    "REPLACE": RowFunction(text.replace, ("text", "text", "text")),
    "RIGHT": RowFunction(text.right, ("text", "count")),
    "STARTS_WITH": RowFunction(text.starts_with, ("text", "text")),
    "SUBSTR": RowFunction(text.substring, ("text", "count"), optional=("count",)),
    "TRIM": RowFunction(lambda values: values.str.strip_chars(), ("text",)),
    "UPPER": RowFunction(lambda values: values.str.to_uppercase(), ("text",)),
    "COALESCE": RowFunction(_coalesce, ("value",), repeats=True),
    "GREATEST": RowFunction(partial(_extreme, pl.max_horizontal), ("value",), repeats=True),
    "LEAST": RowFunction(partial(_extreme, pl.min_horizontal), ("value",), repeats=True),
    "NULLIF": RowFunction(_null_if, ("value", "value")),
}
