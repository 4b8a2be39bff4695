"""Tables and figures as they are filed: with the plan's own number, title, population and footnotes."""

import itertools
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from erplan.plan.common import Options
from erplan.report import figures
from erplan.report.blocks import Figure, Table


@dataclass(frozen=True)
class Exhibit:
    """A table, or a figure with its picture. `anchor` is its place in a page, and `analysis` the one it belongs to."""

    content: Table | Figure
    number: str = ""
    anchor: str = ""
    analysis: str = ""
    planned_title: str | None = None
    population: str = ""
    footnotes: Sequence[str] = ()
    picture: figures.Picture | None = None

    @property
    def label(self) -> str:
        return f"{'Table' if isinstance(self.content, Table) else 'Figure'} {self.number}"

    @property
    def titles(self) -> list[str]:
        """The plan's title for the analysis, and under it the exhibit's own where that says more."""
        own = self.content.title
        if not self.planned_title or own.startswith(self.planned_title):
            return [own]
        return [self.planned_title, own]

    @property
    def title_on_one_line(self) -> str:
        *earlier, last = self.titles
        sentences = [title if title.endswith((".", "?", "!")) else f"{title}." for title in earlier]
        return " ".join([*sentences, last])

    @property
    def notes(self) -> list[str]:
        own = self.content.notes if isinstance(self.content, Table) else [self.content.caption]
        return [note for note in (*self.footnotes, *own) if note]


def exhibits(
    blocks: Iterable[Table | Figure | str],
    chapter: str,
    analysis: str = "",
    options: Options | None = None,
    population: str = "",
) -> list[Exhibit | str]:
    """Numbers a chapter's tables, and its figures apart from them, and draws the figures. Paragraphs stay text."""
    planned_number = options.number if options else None
    numbers = {kind: _numbers(chapter, planned_number) for kind in (Table, Figure)}
    found: list[Exhibit | str] = []
    for place, block in enumerate(blocks, 1):
        if isinstance(block, str):
            found.append(block)
            continue
        exhibit = Exhibit(
            content=block,
            number=next(numbers[type(block)]),
            anchor=f"exhibit_{chapter}_{place}",
            analysis=analysis,
            planned_title=options.title if options else None,
            population=population,
            footnotes=options.footnotes if options else (),
            picture=figures.drawn(block) if isinstance(block, Figure) else None,
        )
        found.append(exhibit)
    return found


def _numbers(chapter: str, planned: str | None) -> Iterator[str]:
    """The plan's 14.2 goes on as 14.2a, 14.2b, because 14.2.1 may be another analysis's. Without one: 3.1, 3.2."""
    if planned is None:
        yield from (f"{chapter}.{count}" for count in itertools.count(1))
    for length in itertools.count():
        for letters in itertools.product(string.ascii_lowercase, repeat=length):
            yield f"{planned}{''.join(letters)}"
