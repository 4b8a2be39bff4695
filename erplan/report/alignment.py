"""Lines up a table's numbers on their decimal points, by padding them with spaces for a font of fixed width.

Browsers have no decimal tab, and Word and LibreOffice put theirs at different places in a cell such as `6 (7.0%)`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from erplan.report.blocks import INDENT, Table

WIDEST_NUMBER = 44  # characters; a longer cell is a sentence, and may wrap

_WHOLE = r"-?(?:[\dx]+(?:,[\dx]{3})*|NE|NR)"  # a shell has x for each digit
_UP_TO_THE_POINT = re.compile(rf"[(<>]?{_WHOLE}(?!\w)")
_COUNT_AND_SHARE = re.compile(rf"({_WHOLE}) (\({_WHOLE})([^\s,]*\))")


@dataclass(frozen=True)
class Cell:
    """A column's aligned cells are all of one length. The others hold words, and are centred."""

    text: str
    is_aligned: bool


@dataclass(frozen=True)
class AlignedRow:
    labels: Sequence[str]
    cells: Sequence[Cell]
    depth: int
    has_nested_rows: bool


def aligned_rows(table: Table) -> list[AlignedRow]:
    columns = [_aligned([row[j] for row in table.rows]) for j in range(table.stubs, len(table.columns))]
    depths = [len(row[0]) - len(row[0].lstrip(INDENT)) for row in table.rows]
    next_depths = [*depths[1:], 0]
    rows = []
    for i, row in enumerate(table.rows):
        labels = [label.lstrip(INDENT) for label in row[: table.stubs]]
        rows.append(AlignedRow(labels, [column[i] for column in columns], depths[i], next_depths[i] > depths[i]))
    return rows


def _aligned(column: Sequence[str]) -> list[Cell]:
    """The first number of each cell ends its whole part at one place."""
    points = {}
    for text in set(column):
        start = _UP_TO_THE_POINT.match(text)
        if start and len(text) <= WIDEST_NUMBER:
            points[text] = start.end()
    spaced = _with_brackets_aligned(list(points))
    point = max(points.values(), default=0)
    padded = {text: " " * (point - own_point) + spaced[text] for text, own_point in points.items()}
    width = max(map(len, padded.values()), default=0)
    cells = {text: Cell(text, False) for text in set(column)}
    cells |= {text: Cell(written.ljust(width), True) for text, written in padded.items()}
    return [cells[text] for text in column]


def _with_brackets_aligned(texts: Sequence[str]) -> dict[str, str]:
    """Among counts, such as `6 (7.0%)` and `22 (26.2%)`, the numbers in brackets line up too."""
    counts = list(filter(None, map(_COUNT_AND_SHARE.fullmatch, texts)))
    width = max((len(parts[2]) for parts in counts), default=0)
    spaced = {text: text for text in texts}
    for parts in counts:
        count, whole_part, rest = parts.groups()
        spaced[parts.string] = f"{count} {whole_part.rjust(width)}{rest}"
    return spaced
