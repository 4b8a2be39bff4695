"""The text functions that polars does not have in SQL's form. Positions count characters, from 1."""

import re

import polars as pl


def concatenate(*parts: pl.Series) -> pl.Series:
    """A missing part adds nothing, as in SAS's CATS."""
    return pl.select(pl.concat_str([pl.lit(part) for part in parts], ignore_nulls=True)).to_series()


def replace(text: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    """Every occurrence of `old`, which is the same in each row."""
    if text.is_empty() or old[0] == "":
        return text
    pieces = pl.lit(text).str.split(old[0])
    return pl.select(pieces.list.join(pl.lit(new.fill_null("")))).to_series()


def substring(text: pl.Series, start: pl.Series, length: pl.Series | None = None) -> pl.Series:
    """From `start`, for `length` characters or to the end. A start below 1 or a negative length gives a blank."""
    if length is None:
        length = text.str.len_chars()
    valid = ((start >= 1) & (length >= 0)).fill_null(False)
    part = pl.lit(text).str.slice(pl.lit(start - 1), pl.lit(length.clip(0)))
    return pl.select(pl.when(pl.lit(valid)).then(part)).to_series()


def left(text: pl.Series, count: pl.Series) -> pl.Series:
    """The first characters; with a negative count, all but the last."""
    return pl.select(pl.lit(text).str.head(pl.lit(count))).to_series()


def right(text: pl.Series, count: pl.Series) -> pl.Series:
    """The last characters; with a negative count, all but the first."""
    return pl.select(pl.lit(text).str.tail(pl.lit(count))).to_series()


def starts_with(text: pl.Series, prefix: pl.Series) -> pl.Series:
    return pl.select(pl.lit(text).str.starts_with(pl.lit(prefix))).to_series()


def ends_with(text: pl.Series, suffix: pl.Series) -> pl.Series:
    return pl.select(pl.lit(text).str.ends_with(pl.lit(suffix))).to_series()


def like(text: pl.Series, pattern: str, ignore_case: bool) -> pl.Series:
    """In a pattern, % stands for any characters, _ for one, and everything else for itself."""
    wildcards = {"%": ".*", "_": "."}
    pieces = [wildcards.get(piece) or pl.escape_regex(piece) for piece in re.split("([%_])", pattern)]
    flags = "(?si)" if ignore_case else "(?s)"
    return text.str.contains(f"{flags}^{''.join(pieces)}$")
