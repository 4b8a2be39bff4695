"""What an HTML page is made of: chapters of numbered blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from erplan.graph.identification import Identification
from erplan.plan.common import Options
from erplan.plan.names import folder_name
from erplan.report import diagram, multiplicity, prose
from erplan.report.blocks import Figure, Table
from erplan.report.characters import printable
from erplan.version import VERSION

GENERATOR = 'name="generator" content="erplan'
BLINDED = "BLINDED DRY RUN: arms shuffled"


@dataclass(frozen=True)
class Numbered:
    """A block as the page shows it: a paragraph, a table, or a figure with its picture."""

    number: str
    content: Table | Figure | str
    picture: str = ""


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """One analysis's part of a page. `basis` holds the tables that back its method."""

    name: str
    options: Options
    findings: Sequence[str] = ()
    blocks: Sequence[Numbered] = ()
    method: list[str]
    identification: Identification | None
    layout: diagram.Layout | None
    basis: list[Numbered]


def numbered(chapter: int, blocks: Iterable[Table | Figure | str]) -> list[Numbered]:
    counts: dict[type, int] = {}
    found = []
    for block in blocks:
        counts[type(block)] = counts.get(type(block), 0) + 1
        found.append(Numbered(f"{chapter}.{counts[type(block)]}", block))
    return found


def page(template: str, **values: Any) -> bytes:
    """A whole page. Whatever a value holds is shown as text."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    helpers: dict[str, Any] = {"prose": prose, "multiplicity": multiplicity, "version": VERSION}
    environment.globals |= helpers
    environment.filters["anchor"] = folder_name
    return printable(environment.get_template(template).render(values)).encode()
