"""Refuses a row that is about the other rows (a total, a mean, a footnote), which would count as one more patient."""

import polars as pl

from erplan import precision
from erplan.data.table import DataTable
from erplan.errors import Refusal

_SUMMARY = (
    r"(?i-u)^[-*= ]*((grand|sub|overall|column)[ -]?)?"
    r"(totale?s?|totaal|gesamt|sum(s|me)?|means?|averages?|avg|median|overall|all( patients| subjects)?)"
    r"([-*. ]*$| *[(:=])"
)
_SUBTOTAL = r"(?i-u)(^| )(sub-?)?total( |$)"  # as Excel's Subtotal command writes: "Placebo Total"
_LAST_ROWS = 5  # as many lines as a block of summaries has: n, mean, SD, minimum, maximum
_FEWEST_SUMMED = 5  # among fewer rows, one may well equal the sum of the others by chance


def refuse_total_rows(table: DataTable, is_from_sheet: bool) -> None:
    """Every data set is judged by its patients' names. One that was typed or pasted is also judged by its last rows."""
    if len(table) < 2:
        return
    row = _row_of_no_patient(table, is_from_sheet)
    if row is None and is_from_sheet:
        row = _last_row_of_no_data(table)
    if row is not None:
        cells = ", ".join("" if value is None else str(value) for value in table.frame.row(row))
        raise Refusal(
            f"Row {table.rows[row]} ({cells:.80}) looks like a total or a note, and would count as a patient. Remove "
            "it from the file, or exclude it with the data set's `where`. If it is a true row, rename that cell "
            "with `recode`, or list its column's values under `levels`."
        )


def _row_of_no_patient(table: DataTable, is_from_sheet: bool) -> int | None:
    if not table.subject or table.column(table.subject).dtype != pl.String or _is_listed(table, table.subject):
        return None
    names = table.column(table.subject)
    first = 0 if is_from_sheet else max(len(names) - _LAST_ROWS, 0)  # only a sheet has subtotals among its rows
    is_summary = names[first:].str.contains(f"{_SUMMARY}|{_SUBTOTAL}")
    if is_summary.any():
        return first + is_summary.arg_true()[0]
    # In any language: every patient has a number, but the last rows have none.
    if names.tail(_LAST_ROWS).str.contains("[0-9]").all():
        return None
    unnumbered = (~names.str.contains("[0-9]")).arg_true()
    if len(unnumbered) <= len(names) / _FEWEST_SUMMED and unnumbered[0] >= len(names) - _LAST_ROWS:
        return unnumbered[0]
    return None


def _last_row_of_no_data(table: DataTable) -> int | None:
    frame = table.frame
    for row in range(max(len(frame) - _LAST_ROWS, 1), len(frame)):
        filled = [column for column in frame if column[row] is not None]
        if not filled or _is_listed(table, filled[0].name):
            continue
        if filled[0].dtype == pl.String and _is_summary_or_note(filled[0], row, is_alone=len(filled) == 1):
            return row
    if frame[-1, 0] is None and _last_row_is_the_sum(frame):
        return len(frame) - 1
    return None


def _is_listed(table: DataTable, name: str) -> bool:
    """Whether the plan vouches for a column's values."""
    order = table.orders.get(table.own_name(name))
    return order is not None and order.source == "plan"


def _is_summary_or_note(column: pl.Series, row: int, is_alone: bool) -> bool:
    """For a row's first filled cell. A label that other rows have too, such as the parameter "Total", is data."""
    cell = column.gather(row)
    if cell.str.contains(_SUMMARY).item():
        return (column == cell.item()).sum() == 1
    if is_alone and len(column) > _FEWEST_SUMMED and " " in cell.item():  # a sentence, in a column of single words
        return not column.head(row).str.contains(" ", literal=True).any()
    return False


def _last_row_is_the_sum(frame: pl.DataFrame) -> bool:
    """A totals row without a label."""
    totalled = [column for column in frame if column.dtype.is_numeric() and column[-1] is not None]
    for column in totalled:
        above = column.head(-1)
        if (above != 0).sum() >= _FEWEST_SUMMED and column[-1] != 0 and precision.agree(float(above.sum()), column[-1]):
            return True
    return False
