"""One column as a plain type, as labels, or as numbers."""

import re
import unicodedata

import polars as pl

from erplan.data import remedies
from erplan.errors import Refusal
from erplan.precision import SIGNIFICANT_DIGITS

MICROSECONDS_PER_DAY = 86_400e6

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$|^(?i)[+-]?inf(inity)?$"
# What was surely meant as a number, whether or not it can be read as one: 1,5 and 1 200 and 12%.
NUMBER_LIKE = NUMBER + r"|^[+−-]?\d[\d,.'\s]*%?$"
WITH_UNIT = r"^[$€£]?\s*[+−-]?\d[\d,.]*\s*([^\d\s].*)?$"  # 71.5 kg, and $12
# 3/2/2025, 2025.02.03, 03FEB2025 and Feb 3, 2025, with or without a time.
DATE_LIKE = r"^(\d{1,4}[./-]\d\d?[./-]|\d\d?[. -]*\pL{3,9}[., -]*|\pL{3,9}\.? \d\d?, ?)\d{2,4}\b"
ISO_MOMENT = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"


def plain(column: pl.Series) -> pl.Series:
    """One type for each sort of value: Int64, Float64, Boolean, Date, Datetime or trimmed String.

    Whole numbers are integers. A length of time is in days, and a time of day is in seconds, as in SAS.
    """
    if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        return trimmed(column.cast(pl.String))
    if column.null_count() == len(column):
        return pl.Series(column.name, dtype=pl.Int64).clear(len(column))
    if isinstance(column.dtype, pl.Duration):
        return plain(in_days(column))
    if column.dtype == pl.Time:
        return plain(column.cast(pl.Duration("us")).dt.total_microseconds() / 1e6)
    if column.dtype == pl.Float32:  # by way of its digits, or 0.1 would become 0.10000000149
        return plain(column.cast(pl.String).cast(pl.Float64))
    if column.dtype.is_float() or column.dtype.is_decimal():
        numbers = column.cast(pl.Float64).fill_nan(None)
        return numbers.cast(pl.Int64) if _are_whole(numbers.head(100)) and _are_whole(numbers) else numbers
    if column.dtype.is_integer():
        return column.cast(pl.Int64)
    if isinstance(column.dtype, pl.Datetime):
        moments = column.dt.replace_time_zone(None).dt.cast_time_unit("us")
        at_midnight = moments == moments.dt.truncate("1d")
        return moments.dt.date() if at_midnight.all() else moments
    return column


def _are_whole(numbers: pl.Series) -> bool:
    """Whether all are whole, and small enough for a double to hold exactly."""
    return bool((numbers == numbers.round().clip(1 - 2**53, 2**53 - 1)).all())


def in_days(durations: pl.Series) -> pl.Series:
    return durations.dt.total_microseconds() / MICROSECONDS_PER_DAY


def iso_moments(text: pl.Series) -> pl.Series:
    """Whole ISO dates, with or without a time, as Datetime; null for any other text."""
    text = text.str.replace("T", " ", literal=True)
    moments = pl.Series(text.name, dtype=pl.Datetime("us")).clear(len(text))
    for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"):
        if moments.null_count() > text.null_count():
            moments = moments.fill_null(text.str.to_datetime(form, time_unit="us", strict=False))
    return moments.set(~text.str.contains(ISO_MOMENT).fill_null(True), None)


def trimmed(text: pl.Series) -> pl.Series:
    """Without padding, with null for blank, and with one spelling for each accented letter."""
    stripped = text.str.strip_chars()
    sizes = stripped.str.len_bytes()
    if sizes.sum() < text.str.len_bytes().sum():  # or else the copy is let go
        text = stripped
    if sizes.sum() > text.str.len_chars().sum():  # normalising is slow, and ASCII needs none
        text = text.str.normalize("NFC")
    return text.set(sizes == 0, None) if sizes.min() == 0 else text


def composed(text: str) -> str:
    """A plan's text with its accented letters spelt as `trimmed` spells them."""
    return unicodedata.normalize("NFC", text)


def labels(column: pl.Series) -> pl.Series:
    """A column's values as the text that names them: 2 and 0.3, never 2.0 or 0.30000000000000004."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise Refusal(f"{column.name!r} holds {column.dtype} values. Give it one number or label in each row.")
    if not column.dtype.is_float():
        return column.cast(pl.String)
    is_whole = (column == column.round()).fill_null(True)  # then every digit counts, as in an identifier
    numbers = column.zip_with(is_whole, column.round_sig_figs(SIGNIFICANT_DIGITS))
    return numbers.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")


def levels(column: pl.Series) -> list[str]:
    """The distinct labels, with numbers in their natural order (`2 mg` before `10 mg`)."""
    return sorted(labels(column).drop_nulls().unique(), key=_natural_key)


def _natural_key(label: str) -> tuple[list[str | float], str]:
    """Text and numbers in turn. Only a label's first number can have a sign, or an exponent."""
    parts = re.split(r"(^-?\d+(?:\.\d+)?e-\d+$|(?:^-)?\d+(?:\.\d+)?)", label.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], label


def as_numbers(column: pl.Series, rows: pl.Series | None = None, decimal: str = ".") -> pl.Series:
    """A column that must be numeric, as Float64. `rows` numbers its rows in the data set, whose mark is `decimal`."""
    if column.dtype.is_temporal() or column.dtype.is_nested():
        raise Refusal(f"{column.name!r} holds {column.dtype} values where numbers are needed. Derive a number from it.")
    if column.dtype == pl.String and column.is_in(["false", "true"]).all():
        column = column == "true"  # a saved model may have been fitted to it as a number
    numbers = column.cast(pl.Float64, strict=False)
    unreadable = numbers.is_null() & column.is_not_null()
    if unreadable.any():
        wrong_rows = unreadable.arg_true() + 1 if rows is None else rows.filter(unreadable)
        raise not_numeric(column.filter(unreadable), wrong_rows, decimal)
    return numbers.fill_nan(None)


def not_numeric(wrong: pl.Series, rows: pl.Series, decimal: str) -> Refusal:
    """For the cells of a column that are no numbers, and their rows. The remedy is for the first."""
    value = wrong[0]
    has_marks = "," in value and re.fullmatch(r"[-+\d,.]+", value)
    if wrong.head(1).str.contains(DATE_LIKE).item():
        remedy = "If it holds dates, give their format under the data set's `dates`."
    elif has_marks and decimal == ",":
        value = value.translate(str.maketrans(",.", ".,"))  # as the file has it: reading swapped the two marks
        remedy = (
            'Where decimal = ",", a point may mark thousands or decimals. Write each number with a decimal comma and '
            "no mark between thousands; or, if the file's mark is the point, remove that key."
        )
    elif has_marks:
        remedy = "If that is its decimal mark, set `decimal`; marks between thousands must be removed from the file."
    else:
        remedy = "Say what it stands for under the data set's `recode` or `missing`, or exclude such rows with `where`."
    return Refusal(
        f"{wrong.name!r} must be numeric, but row {rows[0]} holds {value!r} ({len(wrong)} such rows). {remedy}"
    )


def folded(text: pl.Series) -> pl.Series:
    """Labels without what a reader overlooks: letter case, width, blanks, a final stop, the form of dash or quote."""
    if (text.str.len_bytes() > text.str.len_chars()).any():
        text = text.str.normalize("NFKC").str.replace_all(r"\p{Cf}", "")  # Cf: characters that have no width
        text = text.str.replace_all(r"[\p{Pd}−]", "-").str.replace_many(["‘", "’", "。"], ["'", "'", "."])
    return text.str.to_lowercase().str.replace_all(r"\s", "").str.strip_suffix(".")


def require_one_spelling(column: pl.Series) -> None:
    """Refuse labels that are the same once `folded`, which would otherwise be two groups."""
    distinct = column.drop_nulls().unique(maintain_order=True)
    spellings = folded(distinct)
    repeated = spellings.filter(spellings.is_duplicated())
    if repeated.is_empty():
        return
    variants = distinct.filter(spellings == repeated[0])
    usual, other, *_ = sorted(variants, key=lambda label: -(column == label).sum())
    raise Refusal(
        f"{column.name!r} holds both {usual!r} and {other!r}, which would count as different values. In the data set, "
        f"write {remedies.recode(column.name, other, usual)}, or give them distinct names there."
    )
