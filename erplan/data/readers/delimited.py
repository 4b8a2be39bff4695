"""CSV and its kin. Every cell is read as text."""

import csv
import io
import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from erplan.data.readers import header as headers
from erplan.data.readers.raw import Raw
from erplan.errors import Problem, Refusal
from erplan.plan.data_set import DataSet

_SEPARATORS = ",;\t|"
_LINE_END = r"\r\n|\r|\n"
_EXCELS_HINT = "sep=."
_LINES_TO_SNIFF = 5
_CHARACTERS_TO_SNIFF = 10_000  # the sniffer's time grows with the square of this
_LONGEST_HEADER = 5_000_000
_BLOCK = 1 << 24  # bytes, which must hold any one row


def read(content: bytes, options: DataSet) -> Raw:
    text = content.decode(options.encoding or "utf-8").removeprefix("\ufeff")
    if "\0" in text:
        raise UnicodeError("it holds zero bytes")
    title = rf"(?:[^\r\n]*(?:{_LINE_END})){{0,{options.skip_rows}}}"
    title_and_blanks = re.match(rf"{title}(?:{_EXCELS_HINT}[\r\n])?(?:[ \t,;]*[\r\n])*", text)
    assert title_and_blanks
    header_line = 1 + _line_breaks(title_and_blanks[0])
    text = text[title_and_blanks.end() :]
    separator = options.separator or _sniffed(text)
    if separator == " ":
        text = re.sub(r"(?m)^ | (?=\r?$)", "", re.sub(r"[ \t]+", " ", text))

    header = _header(text, separator)
    cells, ragged = _cells(_as_utf_8(text, content, separator), separator, len(header))
    if '"' in text and (ragged or _has_line_breaks(cells, text)):
        _refuse_swallowed_rows(text, separator, len(header), header_line)
    if ragged:
        row = ragged[0]
        line = header_line + _line_breaks(text[: _start_of_line(text, row.text)])
        message = (
            f"Line {line} has {row.actual_columns} fields where the header, {separator.join(header)!r:.60}, has "
            f"{row.expected_columns}: {row.text!r:.80}. If a title stands above the header, set `skip_rows`; if fields "
            "are split otherwise, set `separator`; if the file is cut short, export it again; or else mend that line."
        )
        raise Refusal(Problem("path", message))
    return headers.below_header(cells)


def _sniffed(text: str) -> str:
    first_lines = re.split(_LINE_END, text[:_CHARACTERS_TO_SNIFF])[:_LINES_TO_SNIFF]
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # where two fit every line, the comma is more likely part of a cell
    with suppress(csv.Error):  # one column, or lines that are refused later
        return sniffer.sniff("\n".join(filter(str.strip, first_lines)), _SEPARATORS).delimiter
    return max(_SEPARATORS, key=first_lines[0].count)


def _header(text: str, separator: str) -> list[str]:
    header = next(csv.reader(io.StringIO(text[:_LONGEST_HEADER], newline=""), delimiter=separator), [])
    if not header:
        raise Refusal(headers.EMPTY_FILE)
    headers.require_few_enough(len(header))
    for mark in _SEPARATORS.replace(separator, ""):
        if "".join(header).count(mark) >= len(header):
            message = (
                f"The first line, {separator.join(header)!r:.60}, is not split by {separator!r}. Set separator = "
                f"{json.dumps(mark)}; or, if that line is a title, set `skip_rows`."
            )
            raise Refusal(Problem("separator", message))
    return header


def _as_utf_8(text: str, content: bytes, separator: str) -> bytes:
    """Ending in a line break, so that a quote left open holds one even in the last row.

    Most files are that already, and a large one is then spared a copy.
    """
    is_unchanged = separator != " " and len(text) == len(content) and text.isascii()
    return content if is_unchanged and content.endswith(b"\n") else f"{text}\n".encode()


def _cells(content: bytes, separator: str, width: int) -> tuple[pl.DataFrame, list[Any]]:
    """The rows that have `width` fields, and pyarrow's account of those that do not. polars would pad a short row."""
    import pyarrow
    from pyarrow import csv as arrow

    ragged = []

    def note(row: Any) -> str:
        if row.text.strip(f" \t\x1a{separator}"):  # \x1a ends a file in DOS
            ragged.append(row)
        return "skip"

    names = [str(index) for index in range(width)]
    blocks = arrow.open_csv(
        pyarrow.BufferReader(content),
        arrow.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
        arrow.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=note),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string()), check_utf8=False),
    )
    frames = map(pl.DataFrame, blocks)
    if len(content) > _BLOCK:  # stripping copies a block out of pyarrow's buffers, so no large file is held twice
        frames = map(_stripped, frames)
    return pl.concat([pl.DataFrame(schema=dict.fromkeys(names, pl.String)), *frames]), ragged


def _stripped(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(pl.all().str.strip_chars(" "))


def _has_line_breaks(cells: pl.DataFrame, text: str) -> bool:
    """Where there are as many rows as lines, only the last row can hold one."""
    lines = _line_breaks(text) if text.endswith(("\r", "\n")) else _line_breaks(text) + 1
    suspects = cells.tail(1) if len(cells) == lines else cells
    return any(column.str.contains_any(["\n", "\r"]).any() for column in suspects)


def _refuse_swallowed_rows(text: str, separator: str, width: int, header_line: int) -> None:
    """A quoted cell may span lines, as a comment does. It may not stay open, or hold what would be whole rows."""
    mark = re.escape(separator)
    quoted_cell = re.compile(rf'(?<![^\r\n{mark}])"((?:[^"]++|"")*+)(" *(?![^\r\n{mark}]))?"?')
    column = 0
    position = 0
    for cell in quoted_cell.finditer(text):
        *earlier_lines, on_this_line = re.split(_LINE_END, text[position : cell.start()])
        column = on_this_line.count(separator) + (0 if earlier_lines else column)
        position = cell.end()
        lines = re.split(_LINE_END, cell[1])
        if cell[2] is None and (len(lines) > 1 or position == len(text)):
            fault = "is not closed where its cell ends"
        elif len(lines) > 1 and _are_rows(lines, separator, column, width):
            fault = f"is closed only {len(lines) - 1} line(s) later"
        else:
            continue
        line = header_line + _line_breaks(text[: cell.start()])
        message = (
            f"Line {line} has a quote that {fault}, so one cell would swallow the rows after it: {cell[0]!r:.60}. "
            'Remove the stray quote, or double it ("") within a quoted cell. If that really is one cell, remove its '
            "line breaks."
        )
        raise Refusal(Problem("path", message))


def _are_rows(lines: list[str], separator: str, column: int, width: int) -> bool:
    """Whether a cell's lines have the fields to finish its own row, to fill whole rows, and to begin another."""
    first, *middle, last = lines
    finishes_its_row = first.count(separator) >= width - 1 - column
    fills_rows = all(line.count(separator) >= width - 1 for line in middle if line.strip())
    begins_a_row = bool(last) and last.count(separator) >= column
    return finishes_its_row and fills_rows and begins_a_row


def _start_of_line(text: str, line: str) -> int:
    found = re.search(rf"(?<![^\r\n]){re.escape(line)}(?![^\r\n])", text)
    return found.start() if found else 0


def _line_breaks(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns
