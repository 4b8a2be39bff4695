"""A table as RTF, laid out for a submission: landscape, with its heading and source on every page."""

import struct
from collections.abc import Sequence

from erplan.report.blocks import Table

_WIDTH = 12_960  # twips between one-inch margins on landscape Letter
_RULE = r"\brdrs\brdrw10"


def escaped(text: str) -> str:
    """Everything but plain ASCII becomes a Unicode escape, so no text can be read as markup."""
    units = struct.unpack(f"<{len(content := text.encode('utf-16-le')) // 2}h", content)
    return "".join(chr(unit) if 32 <= unit < 127 and chr(unit) not in "\\{}" else rf"\u{unit}\'3f" for unit in units)


def rtf(table: Table, number: str, study: str, population: str, source: str, mark: str = "") -> bytes:
    longest = [max(len(row[j]) for row in table.rows or [table.columns]) for j in range(len(table.columns))]
    weights = [
        min(max(cell, len(head) * 0.55, *map(len, head.split()), 5), 55) + 2
        for cell, head in zip(longest, table.columns)
    ]
    edges = [round(_WIDTH * sum(weights[: j + 1]) / sum(weights)) for j in range(len(weights))]

    def row(cells: Sequence[str], header: bool = False, last: bool = False) -> str:
        borders = rf"\clbrdrt{_RULE}\clvertalb" * header + rf"\clbrdrb{_RULE}" * (header or last)
        layout = "".join(rf"{borders}\cellx{edge}" for edge in edges)
        aligned = [r"\ql" if j < table.stubs else r"\qc" for j in range(len(cells))]
        text = "".join(
            rf"\pard\intbl\sb25\sa25{side}{{\b{header:d} {escaped(cell)}}}\cell" for side, cell in zip(aligned, cells)
        )
        return r"\trowd\trgaph70\trkeep" + r"\trhdr" * header + layout + text + r"\row"

    pages = r"Page {\field{\*\fldinst PAGE}{\fldrslt 1}} of {\field{\*\fldinst NUMPAGES}{\fldrslt 1}}"
    titles = "".join(rf"\pard\qc{{\b {escaped(line)}}}\par" for line in (mark, f"Table {number}", table.title) if line)
    lines = [
        r"{\rtf1\ansi\deff0\uc1{\fonttbl{\f0\froman Times New Roman;}}",
        r"\paperw15840\paperh12240\landscape\margl1440\margr1440\margt1440\margb1080",
        rf"{{\header\pard\fs18\tqr\tx{_WIDTH} {escaped(study)}\tab {pages}\par{titles}\pard\qc\sa120 {escaped(population)}\par}}",
        rf"{{\footer\pard\fs16 {escaped(source)}\par}}\fs18",
        row(table.columns, header=True),
        *(row(cells, last=index == len(table.rows)) for index, cells in enumerate(table.rows, 1)),
        *(rf"\pard\sb40\fs16 {escaped(note)}\par" for note in table.notes or [""]),
        "}",
    ]
    return "\n".join(lines).encode("ascii")
