"""Writes the report with its figures and RTF tables, and renders a plan as a SAP."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2

from erplan.graph.identification import Identification
from erplan.plan.common import Options
from erplan.plan.schema import Plan
from erplan.record import RESULTS, Description, Lock
from erplan.report import diagram, figures, prose, sections, shared_tables
from erplan.report.blocks import Figure, Table
from erplan.report.output import Output
from erplan.report.rtf import rtf
from erplan.version import VERSION

GENERATOR = 'name="generator" content="erplan'
BLINDED = "BLINDED DRY RUN: arms shuffled"


class SectionError(Exception):
    """Its arguments are an analysis's name, and why it could not be reported."""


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


def write_report(output: Output) -> None:
    """Write report.html, and each figure and table as a file in its analysis's folder."""
    chapters = []
    for index, name in enumerate(output.manifest.analyses, 1):
        try:
            chapters.append(_results_chapter(output, index, name))
        except OSError:
            raise
        except Exception as error:
            raise SectionError(
                name, f"Its numbers are in {RESULTS}, but its section could not be written: {error!r}"
            ) from error
    overall = [
        *filter(
            None,
            [
                shared_tables.multiplicity(output.plan.multiplicity, output.table, output.views),
                *_across_analyses(output),
            ],
        )
    ]
    page = (
        _environment()
        .get_template("report.html.j2")
        .render(
            plan=output.plan,
            manifest=output.manifest,
            lock=output.lock,
            chapters=chapters,
            overall=[_saved(output, "", block, "") for block in _numbered(0, overall)],
            mark=BLINDED * output.manifest.blinded,
        )
    )
    output.report.write_text(page, "utf-8")


def sap_page(plan: Plan, lock: Lock | None, identifications: Mapping[str, Identification]) -> str:
    chapters = []
    for index, (name, options) in enumerate(plan.analyses.items(), 1):
        known = Description(options.methods or options.METHODS, identification=identifications.get(name))
        chapter = _chapter(plan, name, known, frozenset(getattr(options, "model_columns", ())))
        chapters.append(replace(chapter, blocks=_numbered(index, sections.of_kind(options.kind).shells(options))))
    return _environment().get_template("sap.html.j2").render(plan=plan, lock=lock, chapters=chapters, mark="")


def _results_chapter(output: Output, index: int, name: str) -> Chapter:
    description, view, section = (
        output.manifest.analyses[name].description,
        output.views.get(name),
        output.section(name),
    )
    chapter = _chapter(output.plan, name, description, frozenset(v.name for v in description.covariates))
    basis = [shared_tables.covariates(view), shared_tables.independencies(view)] if view else []
    population = "; ".join([*(step.label for step in description.flow[1:]), *map(prose.size, description.flow[-1:])])
    blocks = _numbered(index, [*section.blocks, *(block.content for block in chapter.basis), *filter(None, basis)])
    blocks, count = [_saved(output, name, block, population) for block in blocks], len(section.blocks)
    return replace(chapter, findings=section.findings, blocks=blocks[:count], basis=blocks[count:])


def _chapter(plan: Plan, name: str, known: Description, used: frozenset[str]) -> Chapter:
    options, found = plan.analyses[name], known.identification
    drawn = diagram.layout(plan.dag.graph(), found, used) if plan.dag and found else None
    roles = shared_tables.roles(found, used) if found else None
    method = sections.of_kind(options.kind).method(options, known)
    return Chapter(name, options, (), [], method, found, drawn, [Numbered("", roles)] if roles else [])


def _across_analyses(output: Output) -> list[Table | Figure]:
    blocks = []
    for kind in dict.fromkeys(view.options.kind for view in output.views.values()):
        if together := getattr(sections.of_kind(kind), "together", None):
            blocks += together([view for view in output.views.values() if view.options.kind == kind])
    return blocks


def _numbered(chapter: int, blocks: Iterable[Table | Figure | str]) -> list[Numbered]:
    counts: dict[type, int] = {}
    numbered = []
    for block in blocks:
        counts[type(block)] = counts.get(type(block), 0) + 1
        numbered.append(Numbered(f"{chapter}.{counts[type(block)]}", block))
    return numbered


def _saved(output: Output, analysis: str, block: Numbered, population: str) -> Numbered:
    folder, mark = output.folder / analysis, BLINDED * output.manifest.blinded
    folder.mkdir(exist_ok=True)
    if isinstance(block.content, Table):
        source = (
            f"Source: {RESULTS}{f', analysis {analysis}' * bool(analysis)}. erplan {VERSION}, "
            f"{output.manifest.created}."
        )
        content = rtf(block.content, block.number, f"Study {output.plan.study.id}", population, source, mark)
        (folder / f"{block.content.name}.rtf").write_bytes(content)
    elif isinstance(block.content, Figure):
        content = figures.svg(block.content, mark)
        (folder / f"{block.content.name}.svg").write_bytes(content)
        return replace(block, picture=base64.b64encode(content).decode())
    return block


def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    helpers: dict[str, Any] = {"prose": prose, "procedures": shared_tables.PROCEDURES, "version": VERSION}
    environment.globals |= helpers
    return environment
