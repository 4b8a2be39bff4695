"""What a report section is made of. All text here is plain text: HTML and RTF each escape it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

INDENT = "\u2003"


@dataclass(frozen=True)
class Span:
    """A heading over `width` neighbouring columns."""

    heading: str
    width: int


@dataclass(frozen=True)
class Table:
    """`name` names its RTF file. The first `stubs` columns hold labels, and the rest numbers, which will be aligned.

    A heading may have several lines. `spans` cover the columns after the stubs, from left to right; one with no
    heading leaves its columns bare. Each `INDENT` before a row's first label nests it under the row above.
    """

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    stubs: int = 1
    spans: Sequence[Span] = ()

    @property
    def spans_of_all_columns(self) -> list[Span]:
        """With a bare span for each stub, and for each column that `spans` leave over."""
        left_over = len(self.columns) - self.stubs - sum(span.width for span in self.spans)
        return [*[Span("", 1)] * self.stubs, *self.spans, *[Span("", 1)] * left_over]

    @property
    def whole_headings(self) -> list[str]:
        """Each column's heading on one line, after that of the span over it."""
        above = [span.heading for span in self.spans_of_all_columns for _ in range(span.width)]
        joined = [f"{span}: {column}" if span else column for span, column in zip(above, self.columns, strict=True)]
        return [heading.replace("\n", " ") for heading in joined]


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


def arm_heading(arm: str, patients: str) -> str:
    """An arm, with the size of its population under it."""
    return f"{arm}\n(N={patients})"


def shell(title: str, columns: Sequence[str], stubs: Sequence[str], cells: Sequence[str]) -> Table:
    """A table as it will look, with x for each digit."""
    return Table("shell", title, columns, [[stub, *cells] for stub in stubs])
