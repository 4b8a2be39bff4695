"""Tables and figures as RTF, laid out for a submission: landscape, with titles, headings and notes on every page.

rtflite, the best-kept library, does not serve. As of 2.6 it passes braces and backslashes through, so that a label is
read as markup; it garbles characters beyond U+FFFF; and it has no table of contents and no alignment of decimals.
"""

import itertools
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from erplan.report import figures, paging
from erplan.report.alignment import AlignedRow
from erplan.report.blocks import Figure, Table
from erplan.report.characters import printable
from erplan.report.exhibits import Exhibit
from erplan.report.paging import LINE, PAGE_HEIGHT, PAGE_WIDTH, Panel, TablePage

_TITLE_SIZE = 9  # points
_NOTE_SIZE = 8
_TWIPS_PER_INCH = 1440
_RULE = r"\brdrs\brdrw10"
_PARAGRAPH = rf"\pard\plain\sl-{LINE}\slmult0"  # lines of an exact height, whichever font stands in for Courier New
_NEW_PAGE = r"\pagebb"
_NEEDS_ESCAPE = re.compile(r"[^ -~]|[\\{}]")


@dataclass(frozen=True)
class Pages:
    """An exhibit, as the markup of each of its pages less that of their start."""

    exhibit: Exhibit
    markup: list[str]

    @classmethod
    def of(cls, exhibit: Exhibit, source: str) -> "Pages":
        """Notes that would take more than a third of each page are given once, after the last row."""
        notes = [*exhibit.notes, source]
        notes_repeat = paging.text_height(notes, _NOTE_SIZE) <= PAGE_HEIGHT // 3
        notes_on_every_page = notes if notes_repeat else ["The notes follow the last row.", source]
        titles = [exhibit.label, *exhibit.titles, exhibit.population]
        room = (
            PAGE_HEIGHT - paging.text_height(titles, _TITLE_SIZE) - paging.text_height(notes_on_every_page, _NOTE_SIZE)
        )
        room = max(room - LINE, PAGE_HEIGHT // 3)
        if isinstance(exhibit.content, Table):
            bodies = [_table(page) for page in paging.table_pages(exhibit.content, room)]
        else:
            assert exhibit.picture
            bodies = [_picture(exhibit.content, exhibit.picture.png, room)]
        markup = [body + _notes(notes_on_every_page) for body in bodies]
        if not notes_repeat:
            markup.append(_notes(notes))
        return cls(exhibit, [_titles(exhibit, is_first=not k) + page for k, page in enumerate(markup)])


def escaped(text: str) -> str:
    """Everything but plain ASCII becomes a Unicode escape, so no text can be read as markup."""
    return _NEEDS_ESCAPE.sub(_escape, text)


def one_exhibit(pages: Pages, study: str, mark: str) -> bytes:
    return _file(pages.markup, study, mark)


def all_exhibits(exhibits: Sequence[Pages], study: str, title: Sequence[str], mark: str) -> bytes:
    """One document. Its table of contents is written out, and is also a field that a word processor can update."""
    return _file([_contents(exhibits, title), *(page for pages in exhibits for page in pages.markup)], study, mark)


def _file(pages: Sequence[str], study: str, mark: str) -> bytes:
    page_number = f"Page {_field('PAGE', '1')} of {_field('NUMPAGES', '1')}"
    tabs = rf"\tqc\tx{PAGE_WIDTH // 2}\tqr\tx{PAGE_WIDTH}"
    lines = [
        r"{\rtf1\ansi\ansicpg1252\deff0\uc1{\fonttbl{\f0\fmodern\fprq1\fcharset0 Courier New;}}",
        r"{\stylesheet{\s0\fs18 Normal;}{\s1\sbasedon0\outlinelevel0\qc\b heading 1;}{\s2\sbasedon0 toc 1;}}",
        r"\paperw15840\paperh12240\landscape\margl1080\margr1080\margt1350\margb1050\headery800",
        rf"{{\header\pard\plain\fs18{tabs} {escaped(study)}\tab{{\b {escaped(mark)}}}\tab {page_number}\par}}",
        *(_PARAGRAPH + (_NEW_PAGE if k else "") + page for k, page in enumerate(pages)),
        "}",
    ]
    return "\n".join(lines).encode("ascii")


def _escape(found: re.Match[str]) -> str:
    character = printable(found[0])
    if character in " \t\n":
        return " "
    content = character.encode("utf-16-le")
    return "".join(rf"\u{unit}\'3f" for unit in struct.unpack(f"<{len(content) // 2}h", content))


def _field(instruction: str, result: str) -> str:
    return rf"{{\field{{\*\fldinst {instruction}}}{{\fldrslt {result}}}}}"


def _lines(lines: Sequence[str]) -> str:
    return r"\line ".join(map(escaped, lines))


def _contents(exhibits: Sequence[Pages], title: Sequence[str]) -> str:
    """Each entry links to its exhibit, and has the page on which that starts."""
    indent = (max((len(pages.exhibit.label) for pages in exhibits), default=0) + 2) * paging.letter_width(_TITLE_SIZE)
    indent = min(indent, PAGE_WIDTH // 3)
    right_margin = 8 * paging.letter_width(_TITLE_SIZE)
    letters = (PAGE_WIDTH - indent - right_margin) // paging.letter_width(_TITLE_SIZE)
    titles = [pages.exhibit.title_on_one_line for pages in exhibits]
    heading = [*title, "Tables and figures"]

    breaks = []  # the entries that start a page of the contents
    used = paging.text_height(heading, _TITLE_SIZE) + LINE
    for k, text in enumerate(titles):
        height = paging.lines_of(text, letters) * LINE + paging.GROUP_GAP
        if used + height > PAGE_HEIGHT:
            breaks.append(k)
            used = 0
        used += height

    first_pages = itertools.accumulate((len(pages.markup) for pages in exhibits), initial=len(breaks) + 2)
    layout = rf"\s2\sb{paging.GROUP_GAP}\li{indent}\fi-{indent}\ri{right_margin}\tx{indent}\tqr\tldot\tx{PAGE_WIDTH}"
    entries = []
    for k, (pages, text, first_page) in enumerate(zip(exhibits, titles, first_pages)):
        anchor = pages.exhibit.anchor
        page = _field(rf"PAGEREF {anchor} \\h", str(first_page))
        link = _field(rf'HYPERLINK \\l "{anchor}"', rf"{escaped(pages.exhibit.label)}\tab {escaped(text)}")
        start = _PARAGRAPH + (_NEW_PAGE if k in breaks else "")
        entries.append(rf"{start}{layout}\fs{2 * _TITLE_SIZE} {link}\tab {page}\par")
    contents = _field(r'TOC \\o "1-1" \\h', "\n".join(entries))
    return rf"\qc\sa{LINE}\b\fs{2 * _TITLE_SIZE} {_lines(heading)}\par" + _PARAGRAPH + contents + _PARAGRAPH + r"\par"


def _titles(exhibit: Exhibit, is_first: bool) -> str:
    """Only an exhibit's first page has a heading in the word processor's sense, and so an entry in the contents."""
    size = rf"\fs{2 * _TITLE_SIZE}"
    if is_first:
        bookmark = rf"{{\*\bkmkstart {exhibit.anchor}}}{{\*\bkmkend {exhibit.anchor}}}"
        heading = rf"\s1\outlinelevel0\qc\b{size} {bookmark}{_lines([exhibit.label, *exhibit.titles])}\par"
    else:
        heading = rf"\qc\b{size} {_lines([f'{exhibit.label} (continued)', *exhibit.titles])}\par"
    return heading + "\n" + rf"{_PARAGRAPH}\qc\sa{LINE // 2}{size} {escaped(exhibit.population)}\par" + "\n"


def _notes(notes: Sequence[str]) -> str:
    gaps = [LINE // 2, *[0] * len(notes)]
    return "".join(rf"{_PARAGRAPH}\sb{gap}\fs{2 * _NOTE_SIZE} {escaped(note)}\par" for gap, note in zip(gaps, notes))


def _picture(figure: Figure, png: bytes, room: int) -> str:
    """At its own size, or smaller if the page has no room for that."""
    twips_per_inch = min(_TWIPS_PER_INCH, room / figure.height)
    pixels = rf"\picw{round(figures.WIDTH * figures.DOTS_PER_INCH)}\pich{round(figure.height * figures.DOTS_PER_INCH)}"
    size = rf"\picwgoal{int(figures.WIDTH * twips_per_inch)}\pichgoal{int(figure.height * twips_per_inch)}"
    content = png.hex("\n", -64)
    return rf"\pard\plain\qc{{\pict\pngblip{pixels}{size} {content}}}\par" + "\n"


def _table(page: TablePage) -> str:
    panel = page.panel
    gap = panel.group_gap
    rows = [_body_row(panel, row, gap, is_last=k == len(page.rows)) for k, row in enumerate(page.rows, 1)]
    return "".join([*_heading_rows(panel), *rows])


def _heading_rows(panel: Panel) -> list[str]:
    table = panel.table
    edges = _edges(panel)
    above, below = rf"\clbrdrt{_RULE}", rf"\clbrdrb{_RULE}"

    def heading(text: str, side: str) -> str:
        return _cell(panel, rf"\sb40\sa40{side}\b", _lines(text.split("\n")))

    rows = []
    if table.spans:
        spans = paging.covered(table.spans_of_all_columns)
        underlined = rf"\qc\brdrb{_RULE}"  # the paragraph and not the cell, so that the rules of two spans do not join
        layout = [rf"\clvertalb{above}\cellx{edges[own.stop - 1]}" for _, own in spans]
        cells = [heading(span.heading, underlined if span.heading else "") for span, _ in spans]
        rows.append(_row(panel, [r"\trhdr", *layout], cells))
    layout = [rf"\clvertalb{'' if table.spans else above}{below}\cellx{edge}" for edge in edges]
    cells = [heading(text, r"\ql" if j < table.stubs else r"\qc") for j, text in enumerate(table.columns)]
    return [*rows, _row(panel, [r"\trhdr", *layout], cells)]


def _body_row(panel: Panel, row: AlignedRow, gap: int, is_last: bool) -> str:
    letter = paging.letter_width(panel.font_size)
    space = "" if row.depth else rf"\sb{gap}"
    first, *others = row.labels
    cells = [_cell(panel, rf"{space}\li{row.depth * paging.LETTERS_PER_INDENT * letter}", escaped(first))]
    cells += [_cell(panel, space, escaped(label)) for label in others]
    for cell, width in zip(row.cells, panel.widths[panel.table.stubs :]):
        if cell.is_aligned:
            to_centre = (width - 2 - len(cell.text)) * letter // 2
            padding = (len(cell.text) - len(cell.text.lstrip())) * letter
            cells.append(_cell(panel, rf"{space}\li{max(to_centre + padding, 0)}", escaped(cell.text.strip())))
        else:
            cells.append(_cell(panel, rf"{space}\qc", escaped(cell.text)))
    border = rf"\clbrdrb{_RULE}" if is_last else ""
    return _row(panel, [rf"{border}\cellx{edge}" for edge in _edges(panel)], cells)


def _edges(panel: Panel) -> list[int]:
    return [letters * paging.letter_width(panel.font_size) for letters in itertools.accumulate(panel.widths)]


def _cell(panel: Panel, layout: str, content: str) -> str:
    return rf"{_PARAGRAPH}\intbl{layout}\fs{2 * panel.font_size} {content}\cell"


def _row(panel: Panel, layout: Sequence[str], cells: Sequence[str]) -> str:
    """A cell's margins are less than the letter that `paging` allows, so that a slightly wider font still fits."""
    margin = paging.letter_width(panel.font_size) * 2 // 3
    return "".join([rf"\trowd\trgaph{margin}\trkeep", *layout, *cells, "\\row\n"])
