"""Fits a table to landscape pages, in a font of fixed width. Lengths are in twips, of which an inch has 1,440.

Pages are broken here and not by the word processor, so that each has its titles, headings and notes, and so that the
table of contents can give page numbers before any program has laid the document out.
"""

import itertools
import math
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from erplan.report.alignment import WIDEST_NUMBER, AlignedRow, Cell, aligned_rows
from erplan.report.blocks import Span, Table

PAGE_WIDTH = 13_680  # US Letter less its margins
PAGE_HEIGHT = 9_500  # likewise, less a line and a half in case a word processor wraps more than is reckoned here
LINE = 215
GROUP_GAP = 90  # above each outermost row of a table that nests its rows
LETTERS_PER_INDENT = 2

_FONT_SIZES = (9, 8)  # points
_MARGIN = 1  # letters, on each side of a cell
_NARROWEST_LABEL = 24  # letters, to which a column of longer labels may be squeezed before a table is split
_ROOMY_LABEL = 36  # letters, below which the smaller font is preferred to more wrapping


@dataclass(frozen=True)
class Panel:
    """As many of a table's columns as fit across a page, after its stubs. `widths` are in letters."""

    table: Table
    rows: list[AlignedRow]
    font_size: int
    widths: list[int]

    @property
    def group_gap(self) -> int:
        return GROUP_GAP if any(row.depth for row in self.rows) else 0

    @property
    def heading_height(self) -> int:
        lines = max(map(_lines_in_cell, self.table.columns, self.widths))
        if self.table.spans:
            spans = self.table.spans_of_all_columns
            lines += max(_lines_in_cell(span.heading, sum(self.widths[columns])) for span, columns in covered(spans))
        return (lines + 1) * LINE  # with the space about the rules

    def height(self, row: AlignedRow) -> int:
        first_width, *other_widths = self.widths
        widths = [first_width - LETTERS_PER_INDENT * row.depth, *other_widths]
        texts = [*row.labels, *(cell.text for cell in row.cells)]
        return LINE * max(map(_lines_in_cell, texts, widths))


@dataclass(frozen=True)
class TablePage:
    panel: Panel
    rows: list[AlignedRow]


def letter_width(font_size: int) -> int:
    """Courier's letters are 0.6 of its size wide, and a point is 20 twips."""
    return 12 * font_size


def text_height(paragraphs: Sequence[str], font_size: int) -> int:
    """Of titles or notes, across the page."""
    width = PAGE_WIDTH // letter_width(font_size) - 1
    return LINE * sum(lines_of(paragraph, width) for paragraph in paragraphs)


def lines_of(text: str, width: int) -> int:
    if len(text) <= width and text.isascii() and "\n" not in text:
        return 1
    doubled = "".join("xx" if unicodedata.east_asian_width(letter) in "WF" else letter for letter in text)
    return sum(len(textwrap.wrap(line, max(width, 1))) or 1 for line in doubled.split("\n"))


def covered(spans: Sequence[Span]) -> list[tuple[Span, slice]]:
    """Each span with its columns."""
    ends = itertools.accumulate(span.width for span in spans)
    return [(span, slice(end - span.width, end)) for span, end in zip(spans, ends)]


def table_pages(table: Table, room: int) -> list[TablePage]:
    """`room` is the height that titles and notes leave. A table that is too wide goes on after its last row."""
    return [TablePage(panel, rows) for panel in _panels(table) for rows in _paged(panel, room - panel.heading_height)]


def _panels(table: Table) -> Iterator[Panel]:
    rows = aligned_rows(table)
    wanted = _widths_of_contents(table, rows)
    larger, smaller = _FONT_SIZES
    fits_larger = sum(_least_widths(table, wanted, _ROOMY_LABEL)) <= PAGE_WIDTH // letter_width(larger)
    font_size = larger if fits_larger else smaller
    letters = PAGE_WIDTH // letter_width(font_size)
    least = _least_widths(table, wanted, _NARROWEST_LABEL)
    stubs = range(table.stubs)
    for columns in _side_by_side(table, least, letters - sum(least[: table.stubs])):
        kept = [*stubs, *columns]
        part = replace(table, columns=[table.columns[j] for j in kept], spans=_spans_over(table, columns))
        own_rows = [replace(row, cells=[row.cells[j - table.stubs] for j in columns]) for row in rows]
        widths = _widened(part, [least[j] for j in kept], [wanted[j] for j in kept], letters)
        yield Panel(part, own_rows, font_size, widths)


def _spans_over(table: Table, columns: Sequence[int]) -> list[Span]:
    """Each span, cut down to those of its columns that a panel has."""
    if not table.spans:
        return []
    spans = []
    for span, own in covered(table.spans_of_all_columns):
        width = sum(own.start <= j < own.stop for j in columns)
        if width:
            spans.append(Span(span.heading, width))
    return spans


def _widths_of_contents(table: Table, rows: Sequence[AlignedRow]) -> list[int]:
    """The width in which none of a column's cells would wrap."""
    widths = [0] * len(table.columns)
    for row in rows:
        lengths = [*map(len, row.labels), *(len(cell.text) for cell in row.cells)]
        lengths[0] += LETTERS_PER_INDENT * row.depth
        widths = list(map(max, widths, lengths))
    return [width + 2 * _MARGIN for width in widths]


def _least_widths(table: Table, wanted: Sequence[int], label_width: int) -> list[int]:
    """Labels may wrap, and headings may between their words. Numbers may not."""
    widths = []
    for span, columns in covered(table.spans_of_all_columns):
        share_of_span = math.ceil(_longest_word(span.heading) / span.width)
        for j in range(columns.start, columns.stop):
            most = label_width if j < table.stubs else WIDEST_NUMBER
            widths.append(max(min(wanted[j], most + 2 * _MARGIN), _longest_word(table.columns[j]), share_of_span))
    return widths


def _longest_word(heading: str) -> int:
    return min(max(map(len, heading.split()), default=0), _NARROWEST_LABEL) + 2 * _MARGIN


def _side_by_side(table: Table, widths: Sequence[int], letters: int) -> list[list[int]]:
    """The columns of each panel. Those under one span stay together, if they fit on a page by themselves."""
    panels: list[list[int]] = [[]]
    for _, columns in covered(table.spans_of_all_columns)[table.stubs :]:
        together = list(range(columns.start, columns.stop))
        groups = [together] if sum(widths[columns]) <= letters else [[j] for j in together]
        for group in groups:
            if panels[-1] and sum(widths[j] for j in (*panels[-1], *group)) > letters:
                panels.append([])
            panels[-1] += group
    return panels


def _widened(table: Table, least: Sequence[int], wanted: Sequence[int], letters: int) -> list[int]:
    """Spare room goes first to the columns whose cells would wrap, and then evenly to the numbers."""
    widths = list(least)
    for j in sorted(range(len(widths)), key=lambda j: wanted[j]):
        widths[j] += max(min(wanted[j] - widths[j], letters - sum(widths)), 0)
    sharing = range(table.stubs, len(widths)) or range(len(widths))
    while sum(widths) < letters:
        widths[min(sharing, key=lambda j: widths[j])] += 1
    return widths


def _lines_in_cell(text: str, width: int) -> int:
    return lines_of(text, width - 2 * _MARGIN)


def _paged(panel: Panel, room: int) -> Iterator[list[AlignedRow]]:
    """A short group of rows is not split. A long one is, and the next page starts by saying what it continues."""
    rows = panel.rows
    gap = panel.group_gap
    heights = [panel.height(row) + (0 if row.depth else gap) for row in rows]
    page: list[AlignedRow] = []
    used = 0
    above: list[AlignedRow] = []  # the rows under which this one is nested
    for i, row in enumerate(rows):
        above = [outer for outer in above if outer.depth < row.depth]
        has_own_rows = len(page) > len(above)
        if has_own_rows and used + _height_kept_together(rows, heights, i, room // 3) > room:
            yield page
            page = [_continued(outer) for outer in above]
            used = gap + sum(map(panel.height, page))
        page.append(row)
        used += heights[i]
        above.append(row)
    yield page


def _height_kept_together(rows: Sequence[AlignedRow], heights: Sequence[int], first: int, most: int) -> int:
    """Of a row with all that are nested under it; or, if that is more than `most`, with just the start of them."""
    height = heights[first]
    for i in range(first + 1, len(rows)):
        if rows[i].depth <= rows[first].depth:
            break
        height += heights[i]
        if height > most:
            return heights[first] + _height_kept_together(rows, heights, first + 1, most)
    return height


def _continued(row: AlignedRow) -> AlignedRow:
    first, *others = row.labels
    return replace(row, labels=[f"{first} (continued)", *others], cells=[Cell("", False)] * len(row.cells))
