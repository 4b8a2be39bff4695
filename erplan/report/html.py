"""What an HTML page is made of: chapters of numbered blocks."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from erplan.graph.identification import Identification
from erplan.plan.common import Options
from erplan.report import diagram, prose, shared_tables
from erplan.report.blocks import Figure, Table
from erplan.version import VERSION

GENERATOR = 'name="generator" content="erplan'
BLINDED = "BLINDED DRY RUN: arms shuffled"


@dataclass(frozen=True)
class Numbered:
    """A block as the page shows it: a paragraph, a table, or a figure with its picture."""

    number: str
    content: Table | Figure | str
    picture: str = ""


@dataclass(frozen=True)
class Chapter:
    name: str
    options: Options
    findings: Iterable[str]
    blocks: list[Numbered]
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


def environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    made = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    helpers: dict[str, Any] = {"prose": prose, "procedures": shared_tables.PROCEDURES, "version": VERSION}
    made.globals |= helpers
    return made
