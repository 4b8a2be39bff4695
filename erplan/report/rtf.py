"""A table as RTF, laid out for a submission: landscape, with its titles, headings, notes and source on every page."""

import itertools
import re
import struct
from collections.abc import Iterator, Sequence

from erplan.report.blocks import INDENT, Table
from erplan.report.characters import printable

_WIDTH = 12_960  # twips between one-inch margins on landscape Letter
_TWIPS_PER_LETTER = 115  # of 9-point capitals, at most
_LINES_PER_PAGE = 32
_RULE = r"\brdrs\brdrw10"


def escaped(text: str) -> str:
    """Everything but plain ASCII becomes a Unicode escape, so no text can be read as markup."""
    content = re.sub(r"[\t\n]", " ", printable(text)).encode("utf-16-le")
    units = struct.unpack(f"<{len(content) // 2}h", content)
    return "".join(chr(unit) if 32 <= unit < 127 and chr(unit) not in "\\{}" else rf"\u{unit}\'3f" for unit in units)


def rtf(table: Table, number: str, study: str, population: str, source: str, mark: str = "") -> bytes:
    """Pages are broken here, because LibreOffice does not repeat an RTF table's headings."""
    longest = [max(len(row[j]) for row in table.rows or [table.columns]) for j in range(len(table.columns))]
    weights = [
        min(max(cell, len(head) // 2, *map(len, head.split()), 5), 55) + 2 for cell, head in zip(longest, table.columns)
    ]
    widths = [_WIDTH * weight // sum(weights) for weight in weights]

    def row(cells: Sequence[str], header: bool = False, last: bool = False) -> str:
        borders = rf"\clbrdrt{_RULE}\clvertalb" * header + rf"\clbrdrb{_RULE}" * (header or last)
        layout = "".join(rf"{borders}\cellx{sum(widths[: j + 1])}" for j in range(len(widths)))
        sides = [r"\ql" if j < table.stubs else r"\qc" for j in range(len(cells))]
        text = "".join(
            rf"\pard\intbl\sb20\sa20{side}{{\b{header:d} {escaped(cell)}}}\cell" for side, cell in zip(sides, cells)
        )
        return r"\trowd\trgaph70\trkeep" + r"\trhdr" * header + layout + text + r"\row"

    titles = r"\line ".join(rf"{{\b {escaped(line)}}}" for line in (f"Table {number}", table.title))
    notes = [rf"\pard\sb40{{\fs16 {escaped(note)}}}\par" for note in (*table.notes, source)]
    room = max(_LINES_PER_PAGE - 4 - sum(1 + len(note) // 190 for note in (*table.notes, population)), 5)
    pages = r"Page {\field{\*\fldinst PAGE}{\fldrslt 1}} of {\field{\*\fldinst NUMPAGES}{\fldrslt 1}}"
    lines = [
        r"{\rtf1\ansi\deff0\uc1{\fonttbl{\f0\froman Times New Roman;}}",
        r"\paperw15840\paperh12240\landscape\margl1440\margr1440\margt1200\margb1080",
        rf"{{\header\pard\fs18\tqc\tx{_WIDTH // 2}\tqr\tx{_WIDTH} "
        rf"{escaped(study)}\tab{{\b {escaped(mark)}}}\tab {pages}\par}}\fs18",
    ]
    for page, rows in enumerate(_paged(table.rows, widths, room)):
        lines.append(r"\pard\qc\sa120" + r"\pagebb" * bool(page) + rf" {titles}\line {escaped(population)}\par")
        lines += [
            row(table.columns, header=True),
            *(row(cells, last=k == len(rows)) for k, cells in enumerate(rows, 1)),
            *notes,
        ]
    return "\n".join([*lines, "}"]).encode("ascii")


def _paged(rows: Sequence[Sequence[str]], widths: list[int], room: int) -> Iterator[list[Sequence[str]]]:
    """A row takes the indented ones below it to its page, as far as a third of a page."""
    heights = [1 + max(len(cell) * _TWIPS_PER_LETTER // width for cell, width in zip(cells, widths)) for cells in rows]
    indented = [cells[0].startswith(INDENT) for cells in rows]
    page, used = list[Sequence[str]](), 0
    for k, cells in enumerate(rows):
        below = 0 if indented[k] else sum(itertools.takewhile(bool, indented[k + 1 : k + room // 3]))
        if page and used + sum(heights[k : k + 1 + below]) > room:
            yield page
            page, used = [], 0
        page.append(cells)
        used += heights[k]
    yield page
