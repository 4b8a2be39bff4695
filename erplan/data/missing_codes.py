"""Finds a code for a missing value, such as -99, that would otherwise be analysed as a value."""

import polars as pl

_CODES = [sign * (10.0**digits - 1) for sign in (1, -1) for digits in range(2, 8)]  # 99, -99, 999, and so on
WORDS = ("NaN", "nan", "<NA>", "NULL")  # as programs write it. "None" and "N/A" are often real levels.
_FEWEST_OTHERS = 10
_FAR = 3  # times the range of the other values


def undeclared_code(numbers: pl.Series) -> int | None:
    """A row of nines that lies far outside all the other values, or is the only negative one."""
    for extreme in (numbers.min(), numbers.max()):
        if not isinstance(extreme, float) or extreme not in _CODES:
            continue
        others = numbers.filter(~numbers.is_in(_CODES)).to_numpy()
        if len(others) < _FEWEST_OTHERS or others.min() == others.max():
            continue
        gap = max(others.min() - extreme, extreme - others.max())
        if gap > _FAR * (others.max() - others.min()) or extreme < 0 <= others.min():
            return int(extreme)
    return None
