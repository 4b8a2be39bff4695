"""What an HTML page is made of: chapters of numbered blocks."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from erplan.graph.identification import Identification
from erplan.plan.common import Options
from erplan.plan.names import folder_name
from erplan.report import diagram, multiplicity, prose
from erplan.report.alignment import aligned_rows
from erplan.report.characters import printable
from erplan.report.exhibits import Exhibit
from erplan.version import VERSION

GENERATOR = 'name="generator" content="erplan'
BLINDED = "BLINDED DRY RUN: arms shuffled"


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """One analysis's part of a page. `basis` holds the tables that back its method, which have no number or file."""

    name: str
    options: Options
    findings: Sequence[str] = ()
    blocks: Sequence[Exhibit | str] = ()
    method: list[str]
    identification: Identification | None
    layout: diagram.DiagramLayout | None
    basis: list[Exhibit]


def page(template: str, **values: Any) -> bytes:
    """A whole page. Whatever a value holds is shown as text."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    helpers: dict[str, Any] = {"prose": prose, "multiplicity": multiplicity, "version": VERSION}
    environment.globals |= helpers
    environment.filters |= {"anchor": folder_name, "aligned_rows": aligned_rows, "base64": _base64}
    return printable(environment.get_template(template).render(values)).encode()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
