"""Arithmetic as SAS does it, on arrays with NaN for missing.

Decimals are not exact in binary: (0.7 - 7) / 7 * 100 is -89.99999999999999. So every step that jumps (a comparison,
ROUND, FLOOR, a remainder) first allows for that error, by the rule of erplan/precision.py.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from erplan import precision
from erplan.errors import Refusal

_LARGEST_EXACT_WHOLE = 2.0**53
# Twelve digits leave a larger number no decimal, so there is no error in its decimals to allow for.
_LARGEST_WITH_A_DECIMAL = 10.0 ** (precision.SIGNIFICANT_DIGITS - 1)


def computed(formula: Callable[..., np.ndarray], *arguments: pl.Series) -> pl.Series:
    """A formula's value in each row. It is missing where an argument is, and where no finite value exists.

    That covers division by zero, the log of zero or less, the root of a negative number, and overflow.
    """
    arrays = [argument.cast(pl.Float64).to_numpy() for argument in arguments]
    with np.errstate(all="ignore"):
        values = formula(*arrays) + 0.0  # adding zero turns -0.0 into 0.0
    known = np.isfinite(values)
    for array in arrays:
        known &= ~np.isnan(array)
    return pl.Series(np.where(known, values, np.nan), nan_to_null=True)


def equal(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether numbers agree to 12 digits. Two whole numbers must be identical, since they may be long identifiers."""
    same = a == b
    with np.errstate(all="ignore"):
        close = np.flatnonzero(~same & (np.abs(a - b) <= np.abs(a) / _LARGEST_WITH_A_DECIMAL))  # no others can agree
    same[close] = precision.agree(a[close], b[close]) & ~(_is_whole(a[close]) & _is_whole(b[close]))
    return same


def subtract(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Equal numbers differ by exactly zero, so that `a - b = 0` whenever `a = b`."""
    return np.where(equal(a, b) & np.isfinite(a), 0.0, a - b)


def add(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return subtract(a, -b)


def remainder(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """It has the sign of a, as in SAS's MOD: -7 % 3 is -1. And 0.3 % 0.1 is 0."""
    exact = _is_whole(a) & _is_whole(b)
    divides = _is_whole(_snapped(a / b))
    return np.where(divides & ~exact, 0.0, np.fmod(a, b))


def floor(x: np.ndarray) -> np.ndarray:
    return np.floor(_snapped(x))


def ceiling(x: np.ndarray) -> np.ndarray:
    return np.ceil(_snapped(x))


def truncate(x: np.ndarray) -> np.ndarray:
    return np.trunc(_snapped(x))


def round_half_away(x: np.ndarray, decimals: np.ndarray | float = 0.0) -> np.ndarray:
    """sign(x) floor(|x| 10^d + 1/2) / 10^d, for d decimals. So 2.5 gives 3, -2.5 gives -3, and 1.005 gives 1.01."""
    if np.any(np.mod(decimals, 1) > 0):
        raise Refusal(
            "ROUND's second argument counts decimals, and is not SAS's rounding unit. Write ROUND(x, 1) for tenths, "
            "ROUND(x) for whole numbers, and ROUND(x, -1) for tens."
        )
    # Negative powers of ten are inexact, so only positive ones are used, to multiply or to divide.
    up = 10.0 ** np.maximum(decimals, 0)
    down = 10.0 ** np.maximum(-decimals, 0)
    units = np.abs(x) * up / down
    rounded = np.sign(x) * floor(units + 0.5) * down / up
    return np.where(units < _LARGEST_EXACT_WHOLE / 2, rounded, x)


def _snapped(x: np.ndarray) -> np.ndarray:
    """The whole number that x equals, if there is one; otherwise x."""
    nearest = np.rint(x)
    return np.where(equal(x, nearest) & (np.abs(x) < _LARGEST_WITH_A_DECIMAL), nearest, x)


def _is_whole(x: np.ndarray) -> np.ndarray:
    return (x == np.rint(x)) & (np.abs(x) <= _LARGEST_EXACT_WHOLE)
