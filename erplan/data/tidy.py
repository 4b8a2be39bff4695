"""Gives columns their types, so that the same data give the same frame whichever format held them."""

import polars as pl

from erplan.data import columns
from erplan.data.readers import Raw
from erplan.errors import Problem, Problems, Refusal, listed
from erplan.plan.data_set import DataSet

_DIGITS_OF_A_DOUBLE = 15
_THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"
_FEWEST_POINTS = 3
_SPREADSHEET_ERROR = r"^#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|DATA!|ERROR!|#{2,})$"


def tidy(raw: Raw, options: DataSet, subject: str | None) -> pl.DataFrame:
    """Columns of `columns.plain` types, recoded, with null for every missing value.

    `options` and `subject` must spell each column as the frame does.
    """
    problems = Problems()
    tidied = []
    for column in raw.frame:
        with problems.under(""):
            tidied.append(_tidied(column, raw.typed, options, is_subject=column.name == subject))
    problems.refuse()
    return pl.DataFrame(tidied)


def _tidied(column: pl.Series, typed: bool, options: DataSet, is_subject: bool) -> pl.Series:
    name = column.name
    column = columns.plain(column) if typed else _without_missing_codes(column, options.missing, options.decimal)
    is_written_out = not typed  # whether its text may stand for numbers, truth values or dates
    decimal = options.decimal
    if name in options.recode:
        if column.dtype != pl.String:
            is_written_out = True
            decimal = "."
        column = recoded(column, options.recode[name], decimal)
    if name in options.dates and not column.dtype.is_temporal():
        return columns.plain(_dates(columns.labels(column), options.dates[name]))
    if not is_written_out:
        return column
    column = _inferred(column, decimal, is_subject)
    if column.dtype != pl.String:
        return columns.plain(column)
    _refuse_error_cells(column)
    return column


def _without_missing_codes(text: pl.Series, codes: tuple[str, ...], decimal: str) -> pl.Series:
    """A code that is a number counts however it is written: -99.0 as well as -99."""
    is_code = pl.repeat(False, len(text), eager=True)
    for code in codes:  # for so few, this is twice as fast as is_in
        is_code = is_code | (text == code)
    numeric_codes = pl.Series(codes, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if len(numeric_codes):
        as_number = text.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
        is_code = is_code | as_number.is_in(numeric_codes.implode())
    return text.set(is_code.fill_null(False), None) if is_code.any() else text


def recoded(column: pl.Series, recode: dict[str, str], decimal: str) -> pl.Series:
    """A number in a plan has a decimal point, and gets the mark of the cells among which it will stand.

    A whole number is also found where it is written as 99.0, as pandas does in a column with missing values.
    """
    new = pl.Series(list(recode.values()), dtype=pl.String)
    new = new.str.replace(".", decimal, literal=True).zip_with(new.str.contains(columns.NUMBER), new)
    labels = columns.labels(column)
    whole = labels.str.replace(rf"^(-?\d+)[{decimal}]0+$", "$1")
    is_found_as_whole = whole.is_in(list(recode)) & ~labels.is_in(list(recode))
    labels = whole.zip_with(is_found_as_whole.fill_null(False), labels)
    return columns.trimmed(labels.replace(list(recode), new))


def _inferred(text: pl.Series, decimal: str, is_subject: bool) -> pl.Series:
    """Numbers, truth values or dates, if every cell is one; otherwise text."""
    if text.null_count() == len(text):
        return text
    with_points = _marks_swapped(text) if decimal == "," else text
    numbers = _all_as_numbers(with_points)
    if numbers is not None:
        if not is_subject and decimal == ".":
            _refuse_points_between_thousands(text, numbers)
        merges_patients = is_subject and not _reads_back(numbers, with_points)
        return with_points if _loses_digits(with_points) or merges_patients else numbers
    first = text.drop_nulls().head(1)
    if first[0].lower() in ("true", "false"):
        lower = text.str.to_lowercase()
        if lower.is_in(["true", "false"]).all():
            return lower == "true"
    if first.str.contains(columns.ISO_MOMENT).all():
        moments = columns.iso_moments(text)
        has_time = text.str.len_bytes() > len("2025-01-31")
        if moments.null_count() == text.null_count() and (has_time.all() or not has_time.any()):
            return moments
    return text if is_subject else with_points


def _all_as_numbers(text: pl.Series) -> pl.Series | None:
    for part in (text.head(100), text):  # most columns of text show it at once
        numbers = part.cast(pl.Float64, strict=False)
        if numbers.null_count() > part.null_count():
            return None
    return numbers


def _loses_digits(text: pl.Series) -> bool:
    """Whether some number is a code, with a leading zero or more digits than a double holds."""
    sizes = text.str.len_bytes()
    with_zero = text.filter(text.str.starts_with("0") & (sizes > 1))
    long = text.filter(sizes > _DIGITS_OF_A_DOUBLE)
    return with_zero.str.contains("^0[0-9]").any() or long.str.contains("^[0-9]+$").any()


def _marks_swapped(text: pl.Series) -> pl.Series:
    """1,5 becomes 1.5. And 1.926 becomes 1,926, which is no number: its point may mark thousands."""
    swapped = text.str.replace_many([",", "."], [".", ","])
    is_number = swapped.str.contains(columns.NUMBER_LIKE) & ~text.str.contains(columns.DATE_LIKE)
    return swapped.zip_with(is_number.fill_null(False), text)


def _refuse_points_between_thousands(text: pl.Series, numbers: pl.Series) -> None:
    """As in 950 beside 1.707: each point has three digits after it, and most other numbers are in the hundreds."""
    for part in (text.head(100), text):  # most columns of decimals show it at once
        has_point = part.str.contains(".", literal=True)
        pointed = part.filter(has_point)
        if not pointed.str.contains(_THOUSANDS).all():
            return
    if len(pointed) < _FEWEST_POINTS:
        return
    others = numbers.filter(~has_point).abs()
    if (others < 1000).all() and (others >= 100).sum() > len(others) / 2:
        message = (
            f"{text.name!r} holds {pointed[0]} beside numbers in the hundreds, so its points seem to mark thousands. "
            'Remove them from the file; or, if the plan does not use that column, write decimal = ",".'
        )
        raise Refusal(Problem("decimal", message))


def _reads_back(numbers: pl.Series, text: pl.Series) -> bool:
    """Whether each number is written in its one plain way. As identifiers, 1.10 and 1.1 are two patients."""
    return bool((columns.labels(columns.plain(numbers)) == text).all())


def _refuse_error_cells(text: pl.Series) -> None:
    """A failed formula is no missing value: its patient may well have a result."""
    if not text.str.starts_with("#").any():
        return
    rows = text.str.contains(_SPREADSHEET_ERROR).arg_true()
    if len(rows):
        error = text[rows[0]]
        message = (
            f"Row {rows[0] + 1} of {text.name!r} holds the spreadsheet error {error} ({len(rows)} such rows). Mend the "
            f'formula; or, if the value really is unknown, write missing = ["NA", ".", "{error}"].'
        )
        raise Refusal(Problem("path", message))


def _dates(text: pl.Series, form: str) -> pl.Series:
    key = f"dates.{text.name}"
    try:
        moments = text.str.to_datetime(form, strict=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise Refusal(Problem(key, f"{form!r} is no date format ({reason}). Write one like '%d/%m/%Y'.")) from None
    # A two-digit year read by %Y lands in the first century.
    unread = (moments.dt.year() < 1000).fill_null(True)
    wrong = text.filter(text.is_not_null() & unread).unique(maintain_order=True)
    if len(wrong):
        raise Refusal(Problem(key, f"{listed(wrong, 3)} does not fit {form!r}. Correct one or the other."))
    return moments
