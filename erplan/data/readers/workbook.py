"""A sheet of an Excel or OpenDocument workbook. Every cell is read as text, since a column may mix types."""

import re
from typing import Any

import polars as pl

from erplan.data.readers.header import below_header
from erplan.data.readers.raw import Raw
from erplan.errors import Problem, Refusal, listed
from erplan.plan.data_set import DataSet

# fastexcel's names for the errors of a formula, and how a spreadsheet shows them.
_ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
    "Value": "#VALUE!",
}


def read(content: bytes, options: DataSet) -> Raw:
    import fastexcel

    book = fastexcel.read_excel(content)
    name = options.sheet or book.sheet_names[0]
    if name not in book.sheet_names or (options.sheet is None and len(book.sheet_names) > 1):
        raise Refusal(Problem("sheet", f"The workbook has the sheets {listed(book.sheet_names)}. Set `sheet` to one."))

    def sheet_as(cell_type: Any) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=options.skip_rows, dtypes=cell_type)

    shown = _text_with_errors(sheet_as("string"))
    cells = [_with_every_digit(text, numbers) for text, numbers in zip(shown, sheet_as("float").to_polars())]
    if options.decimal == ",":
        # A numeric cell has no decimal mark of its own, so it gets the plan's. Read as true or false, text is null.
        cells = [
            text.str.replace(".", ",", literal=True).zip_with(as_truth.is_not_null(), text)
            for text, as_truth in zip(cells, sheet_as("boolean").to_polars())
        ]
    return below_header(pl.DataFrame(cells))


def _text_with_errors(sheet: Any) -> list[pl.Series]:
    """An error cell shows its error, as it does in the spreadsheet. fastexcel alone would leave it empty."""
    batch, unread = sheet.to_arrow_with_errors()
    cells = pl.DataFrame(batch).get_columns()
    errors_by_column: dict[int, dict[int, str]] = {}
    for cell in unread.errors if unread else ():
        row, column = cell.offset_position
        error = re.search(r"Error\((\w+)\)", cell.detail)
        errors_by_column.setdefault(column, {})[row] = _ERRORS.get(error[1] if error else "", "#ERROR!")
    for column, errors in errors_by_column.items():
        cells[column] = cells[column].scatter(list(errors), list(errors.values()))
    return cells


def _with_every_digit(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Read as text, a number is cut to nine decimals."""
    was_cut = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(was_cut, text)
