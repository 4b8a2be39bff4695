"""Reads a file as it stands. Text files come back as text: `columns.py` decides what is a number."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from erplan import r
from erplan.data.columns import trimmed
from erplan.data.r_frames import DESCRIBE, from_r
from erplan.errors import Problem, Refusal, RError, listed, nearest
from erplan.plan.data_set import DataSet

MOST_COLUMNS = 20_000
_EMPTY = Problem("path", "The file is empty. Check the path and `skip_rows`.")


@dataclass(frozen=True)
class Raw:
    """`typed` is false where the format cannot tell text from numbers."""

    frame: pl.DataFrame
    labels: dict[str, str] = field(default_factory=dict)
    typed: bool = True


def read(content: bytes, suffix: str, options: DataSet) -> Raw:
    reader = _READERS.get(suffix)
    if reader is None:
        raise Refusal(Problem("path", f"erplan reads no {suffix!r} files. {nearest(suffix, _READERS)}"))
    try:
        return reader(
            content, options.model_copy(update={"separator": options.separator or _SEPARATORS.get(suffix, ",")})
        )
    except Refusal:
        raise
    except (UnicodeError, LookupError) as error:
        if isinstance(error, KeyError | IndexError):
            raise Refusal(
                Problem("path", f"The file lacks {error}, so it is no {suffix} file. Export it again.")
            ) from None
        raise Refusal(
            Problem(
                "encoding",
                f'The file is not {options.encoding or "UTF-8"} text ({error}). Set `encoding`: "cp1252" for Excel\'s '
                'and SAS\'s files on Windows, "utf-16" for "Unicode text".',
            )
        ) from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise Refusal(Problem("path", f"This cannot be read as a {suffix} file: {error}. Export it again.")) from None


def _delimited(content: bytes, options: DataSet) -> Raw:
    import pyarrow
    from pyarrow import csv as arrow

    separator = options.separator or ","
    text = content.decode(options.encoding or "utf-8").removeprefix("\ufeff")
    if "\0" in text:
        raise UnicodeError("it holds zero bytes")
    above = re.match(rf"(?:[^\r\n]*(?:\r\n|\r|\n)){{0,{options.skip_rows}}}(?:[ \t,;]*[\r\n])*", text)
    text = text[above.end() if above else 0 :]
    if separator == " ":
        text = re.sub(r"(?m)^ | (?=\r?$)", "", re.sub(r"[ \t]+", " ", text))
    header = next(csv.reader(io.StringIO(text[:5_000_000], newline=""), delimiter=separator), [])
    if not header:
        raise Refusal(_EMPTY)
    if len(header) > MOST_COLUMNS:
        raise Refusal(
            Problem("path", f"The file has more than {MOST_COLUMNS:,} columns. Keep those that the plan uses.")
        )
    if other := [mark for mark in ",;\t|" if mark != separator and "".join(header).count(mark) >= len(header) > 0]:
        decimal = ', and decimal = "," if numbers are written 1,5' if other[0] == ";" else ""
        raise Refusal(
            Problem(
                "separator",
                f"The first line, {separator.join(header)!r:.60}, is not split by {separator!r}. Set separator = "
                f"{json.dumps(other[0])}{decimal}; or, if that line is a title, set `skip_rows`.",
            )
        )
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        if row.text.strip(f" \t\x1a{separator}"):
            ragged.append(row)
        return "skip"

    names = [str(index) for index in range(len(header))]
    table = arrow.read_csv(
        io.BytesIO(text.encode() + b"\n"),
        arrow.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        arrow.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=judge),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
    )
    if ragged:
        row = ragged[0]
        raise Refusal(
            Problem(
                "path",
                f"Line {row.number + options.skip_rows} has {row.actual_columns} fields where the header, "
                f"{separator.join(header)!r:.60}, has {row.expected_columns}: {row.text!r:.80}. If a title stands "
                "above the header, set `skip_rows`; if fields are split otherwise, set `separator`; or else mend "
                "that line.",
            )
        )
    return _below_header(pl.DataFrame(table))


def _below_header(cells: pl.DataFrame) -> Raw:
    cells = pl.DataFrame([trimmed(column) for column in cells])
    cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    cells = cells.select(column for column in cells if column.null_count() < len(column))
    if cells.is_empty():
        raise Refusal(_EMPTY)
    names = list(cells.row(0))
    if len(names) > 1:
        names[0] = names[0] or "row_name"  # as R's write.csv and pandas leave it
    if None in names:
        raise Refusal(
            Problem(
                "skip_rows",
                f"Column {names.index(None) + 1} has no name in the first line ({listed(filter(None, names), 3)}). If "
                "that line is a title, set `skip_rows` to the number of lines above the header; or else name the "
                "column.",
            )
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Refusal(
            Problem("path", f"The header has {listed(repeated)} twice, so the plan could mean either. Rename one.")
        )
    body = cells[1:].rename(dict(zip(cells.columns, names)))
    if body.filter(pl.all_horizontal(body[name] == name for name in names)).height:
        raise Refusal(Problem("path", "The header comes again among the rows, as in joined files. Remove the repeats."))
    return Raw(body, typed=False)


def _workbook(content: bytes, options: DataSet) -> Raw:
    import fastexcel

    book = fastexcel.read_excel(content)
    sheet = options.sheet or book.sheet_names[0]
    if sheet not in book.sheet_names or (options.sheet is None and len(book.sheet_names) > 1):
        raise Refusal(Problem("sheet", f"The workbook has the sheets {listed(book.sheet_names)}. Set `sheet` to one."))
    text, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=options.skip_rows, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    # Read as text, a number is cut to nine decimals. Its cell then gets all its digits back.
    cells = (
        exact.cast(pl.String).zip_with((shown.cast(pl.Float64, strict=False) != exact).fill_null(False), shown)
        for shown, exact in zip(text, numbers)
    )
    return _below_header(pl.DataFrame(cells))


def _sas(reader: str) -> Callable[[bytes, DataSet], Raw]:
    def read_sas(content: bytes, options: DataSet) -> Raw:
        import pyreadstat

        frame, about = getattr(pyreadstat, reader)(
            io.BytesIO(content), output_format="polars", encoding=options.encoding
        )
        return Raw(frame, {name: text for name, text in about.column_names_to_labels.items() if text})

    return read_sas


def _dataset_json(content: bytes, options: DataSet) -> Raw:
    document = json.loads(content.decode(options.encoding or "utf-8-sig"))
    described, rows = document["columns"], document["rows"]
    if len(rows) != document["records"] or any(len(row) != len(described) for row in rows):
        raise ValueError(f"it does not hold the {document['records']} complete rows that it declares")
    columns = []
    for index, about in enumerate(described):
        values = [None if row[index] == "" else row[index] for row in rows]
        if about["dataType"] in ("integer", "float", "double", "decimal"):
            column = pl.Series([value if value is None else float(value) for value in values], dtype=pl.Float64)
        else:
            column = pl.Series(values, dtype=pl.Boolean if about["dataType"] == "boolean" else pl.String)
        if about.get("targetDataType") == "integer" and about["dataType"] in ("date", "datetime"):
            column = column.str.to_date() if about["dataType"] == "date" else column.str.to_datetime()
        columns.append(column.alias(about["name"]))
    return Raw(pl.DataFrame(columns), {about["name"]: about["label"] for about in described if about.get("label")})


def _from_r(source: str, **arguments: Any) -> Raw:
    try:
        return Raw(*from_r(r.call(DESCRIBE.read_text(), frame=r.keep(source, **arguments))))
    except RError as error:
        raise Refusal(f"{error}. Name a data frame that R can load.") from None


def read_package_data(name: str) -> Raw:
    """A data set of an R package, named `package::data`."""
    package, data = name.split("::")
    return _from_r("function(package, data) getExportedValue(package, data)", package=package, data=data)


_SEPARATORS = {".tsv": "\t"}
_READERS: dict[str, Callable[[bytes, DataSet], Raw]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".tab"], _delimited),
    **dict.fromkeys([".xlsx", ".xls", ".xlsm", ".ods"], _workbook),
    ".parquet": lambda content, _: Raw(pl.read_parquet(content)),
    ".xpt": _sas("read_xport"),
    ".sas7bdat": _sas("read_sas7bdat"),
    ".json": _dataset_json,
    ".rds": lambda content, _: _from_r(
        "function(content) { f <- tempfile(); on.exit(unlink(f)); writeBin(content, f); readRDS(f) }", content=content
    ),
}
