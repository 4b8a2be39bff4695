"""What a report section is made of. All text here is plain text: HTML and RTF each escape it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

INDENT = "\u2003"


@dataclass(frozen=True)
class Table:
    """`name` names its RTF file. The first `stubs` columns hold labels, and the rest numbers."""

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    stubs: int = 1


@dataclass(frozen=True)
class Figure:
    """`name` names its SVG file. `draw` is called only when the report is written; `height` is in inches."""

    name: str
    title: str
    caption: str
    draw: Callable[["Canvas"], None]
    height: float = 3.4


@dataclass(frozen=True)
class Section:
    findings: Sequence[str]
    blocks: Sequence[Table | Figure | str]


def shell(title: str, columns: Sequence[str], stubs: Sequence[str], cells: Sequence[str]) -> Table:
    """A table as it will look, with x for each digit."""
    return Table("shell", title, columns, [[stub, *cells] for stub in stubs])
