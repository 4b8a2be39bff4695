"""Gives columns their types, so that the same data give the same frame whichever format held them."""

import re

import polars as pl

from erplan.errors import Problems, Refusal, listed, nearest
from erplan.plan.data_set import DataSet

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$|^(?i)[+-]?inf(inity)?$"
# What was surely meant as a number, whether or not it can be read as one: 1,5 and 1 200 and 12% and <0.5.
NUMBER_LIKE = NUMBER + r"|^[+−-]?\d[\d,.'\s]*%?$"
WITH_UNIT = r"^[$€£]?\s*[+−-]?\d[\d,.]*\s*([^\d\s].*)?$"  # 71.5 kg, and $12
# 3/2/2025, 2025.02.03, 03FEB2025 and Feb 3, 2025, with or without a time.
DATE_LIKE = r"^(\d{1,4}[./-]\d\d?[./-]|\d\d?[. -]*\pL{3,9}[., -]*|\pL{3,9}\.? \d\d?, ?)\d{2,4}\b"
_CODE = r"^(?:0[0-9]|[0-9]{16,}$)"  # digits that a number would lose: a leading zero, or more than a double holds
_ISO_DATE = r"^\d{4}-\d\d-\d\d$"
_ISO_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?$"


def tidy(frame: pl.DataFrame, typed: bool, options: DataSet, subject: str | None) -> pl.DataFrame:
    """Columns of Int64, Float64, Boolean, Date, Datetime or trimmed String, with null for every missing value.

    A frame that is not `typed` holds text that is trimmed already.
    """
    problems = Problems()
    for key, names in (("recode", options.recode), ("dates", options.dates)):
        for name in set(names) - set(frame.columns):
            problems.add(key, f"{name!r} is not a column. {nearest(name, frame.columns)}")

    def tidied(column: pl.Series) -> pl.Series:
        name, column, is_text = column.name, plain(column) if typed else _without(column, options.missing), not typed
        if name in options.recode:
            is_text |= column.dtype != pl.String
            column = trimmed(labels(column).replace(options.recode[name]))
        if name in options.dates and not column.dtype.is_temporal():
            with problems.under(f"dates.{name}"):
                return plain(_dates(labels(column), options.dates[name]))
        elif is_text and column.dtype == pl.String:
            column = _inferred(column, options.decimal, identifier=name == subject)
            return column if column.dtype == pl.String else plain(column)
        return column

    columns = [tidied(column) for column in frame]
    problems.refuse()
    return pl.DataFrame(columns)


def plain(column: pl.Series) -> pl.Series:
    """One type for each sort of value. Whole numbers are integers, and a length of time is in days."""
    if isinstance(column.dtype, pl.Duration):
        column = column.dt.total_microseconds() / 86_400e6
    if column.dtype.is_float() or column.dtype.is_decimal():
        column = column.cast(pl.Float64).fill_nan(None)
        whole = (column == column.round()) & (column.abs() < 2**53)
        return column.cast(pl.Int64) if whole.all() else column
    if column.dtype.is_integer() or column.null_count() == len(column):
        return column.cast(pl.Int64) if column.dtype != pl.String else column
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.replace_time_zone(None).dt.cast_time_unit("us")
        return column.dt.date() if (column == column.dt.truncate("1d")).all() else column
    if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        return trimmed(column.cast(pl.String))
    return column


def trimmed(text: pl.Series) -> pl.Series:
    """Without padding, with null for blank, and with one spelling for each accented letter."""
    text = text.str.strip_chars()
    sizes = text.str.len_bytes()
    if sizes.sum() > text.str.len_chars().sum():  # normalising is slow, and ASCII needs none
        text = text.str.normalize("NFC")
    return text.set(sizes == 0, None) if sizes.min() == 0 else text


def labels(column: pl.Series) -> pl.Series:
    """A column's values as the text that names them: whole numbers as `2`, never `2.0`."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise Refusal(f"{column.name!r} holds {column.dtype} values. Give it one number or label in each row.")
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def levels(column: pl.Series) -> list[str]:
    """The distinct labels, with numbers in their natural order (`2 mg` before `10 mg`)."""

    def natural(text: str) -> tuple[object, ...]:
        parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", text.casefold())
        return [float(part) if index % 2 else part for index, part in enumerate(parts)], text

    return sorted(labels(column).drop_nulls().unique(), key=natural)


def as_numbers(column: pl.Series, rows: pl.Series | None = None) -> pl.Series:
    """A column that must be numeric, as Float64. `rows` numbers its rows in the data set."""
    if column.dtype.is_temporal() or column.dtype.is_nested():
        raise Refusal(f"{column.name!r} holds {column.dtype} values where numbers are needed. Derive a number from it.")
    numbers = column.cast(pl.Float64, strict=False)
    wrong = (numbers.is_null() & column.is_not_null()).arg_true()
    if len(wrong):
        value, row = column[wrong[0]], wrong[0] + 1 if rows is None else rows[wrong[0]]
        remedy = "Say what it stands for under the data set's `recode` or `missing`, or exclude such rows with `where`."
        if column.gather(wrong[0]).str.contains(DATE_LIKE).item():
            remedy = "If it holds dates, give their format under the data set's `dates`."
        elif "," in value and re.fullmatch(r"[-+\d,.]+", value):
            remedy = (
                "If that is its decimal mark, set `decimal`; marks between thousands must be removed from the file."
            )
        raise Refusal(
            f"{column.name!r} must be numeric, but row {row} holds {value!r} ({len(wrong)} such rows). {remedy}"
        )
    return numbers.fill_nan(None)


def require_one_spelling(column: pl.Series) -> None:
    """Refuse labels that differ only in letter case or spacing, which would otherwise be two groups."""
    distinct = column.drop_nulls().unique(maintain_order=True)
    folded = distinct.str.to_lowercase().str.replace_all(r"\s+", " ")
    if folded.is_duplicated().any():
        first, second = distinct.filter(folded == folded.filter(folded.is_duplicated())[0])[:2]
        raise Refusal(
            f"{column.name!r} holds both {first!r} and {second!r}, which would count as different values. In the data "
            f'set, write recode = {{ "{column.name}" = {{ "{second}" = "{first}" }} }}, or give them distinct names '
            "there."
        )


def _without(column: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Null for each missing code. A number is one however it is written: -99.0 as well as -99."""
    codes = [float(code) for code in missing if re.match(NUMBER.replace("(?i)", ""), code)]
    hit = column.is_in(missing)
    if codes:
        hit = hit | column.cast(pl.Float64, strict=False).is_in(codes)
    return column.set(hit.fill_null(False), None) if hit.any() else column


def _inferred(column: pl.Series, decimal: str, identifier: bool) -> pl.Series:
    first = column.drop_nulls().head(1)
    if first.is_empty():
        return column
    written = column
    if decimal == ",":  # a point may then mark thousands, so it must not read as a decimal mark
        swapped = column.str.replace_many([",", "."], [".", ","])
        written = swapped.zip_with(column.str.contains(NUMBER_LIKE).fill_null(False), column)
    numbers = written.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        if (identifier and (labels(plain(numbers)) != written).any()) or written.str.contains(_CODE).any():
            return written
        return numbers
    if first[0].lower() in ("true", "false") and column.str.to_lowercase().is_in(["true", "false"]).all():
        return column.str.to_lowercase() == "true"
    for pattern, form in ((_ISO_DATE, "%Y-%m-%d"), (_ISO_TIME, "%Y-%m-%d %H:%M:%S%.f")):
        if first.str.contains(pattern).all():
            moments = column.str.replace("T", " ").str.to_datetime(form, strict=False)
            if moments.null_count() == column.null_count():
                return moments
    return written if not identifier else column


def _dates(column: pl.Series, form: str) -> pl.Series:
    try:
        moments = column.str.to_datetime(form, strict=False)
    except pl.exceptions.PolarsError as error:
        raise Refusal(
            f"{form!r} is no date format ({str(error).splitlines()[0]}). Write one like '%d/%m/%Y'."
        ) from None
    # A two-digit year read by %Y lands in the first century.
    wrong = column.filter(column.is_not_null() & (moments.dt.year() < 1000).fill_null(True))
    if len(wrong):
        raise Refusal(
            f"{listed(wrong.unique(maintain_order=True), 3)} does not fit {form!r}. Correct one or the other."
        )
    return moments
