"""Writes the report with its figures and RTF tables, and renders a plan as a SAP."""

import base64
from collections.abc import Mapping
from dataclasses import replace

from erplan.graph.identification import Identification
from erplan.kinds.registry import KINDS
from erplan.plan.schema import Plan
from erplan.record import RESULTS, Description, Lock
from erplan.report import diagram, figures, prose, shared_tables
from erplan.report.blocks import Figure, Section, Table
from erplan.report.html import BLINDED, Chapter, Numbered, environment, numbered
from erplan.report.rtf import rtf
from erplan.runner.output import Output
from erplan.version import VERSION


class SectionError(Exception):
    """Its arguments are an analysis's name, and why it could not be reported."""


def write_report(output: Output) -> dict[str, tuple[str, ...]]:
    """Write report.html, and each figure and table as a file in its analysis's folder. Returns the findings."""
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
        environment()
        .get_template("report.html.j2")
        .render(
            plan=output.plan,
            manifest=output.manifest,
            lock=output.lock,
            chapters=chapters,
            overall=[_saved(output, "", block, "") for block in numbered(0, overall)],
            mark=BLINDED * output.manifest.blinded,
        )
    )
    output.report.write_text(page, "utf-8")
    return {chapter.name: tuple(chapter.findings) for chapter in chapters}


def sap_page(plan: Plan, lock: Lock | None, identifications: Mapping[str, Identification]) -> str:
    chapters = []
    for index, (name, options) in enumerate(plan.analyses.items(), 1):
        known = Description(options.methods or options.METHODS, identification=identifications.get(name))
        chapter = _chapter(plan, name, known, frozenset(getattr(options, "model_columns", ())))
        chapters.append(replace(chapter, blocks=numbered(index, KINDS[options.kind].shells(options))))
    return environment().get_template("sap.html.j2").render(plan=plan, lock=lock, chapters=chapters, mark="")


def _results_chapter(output: Output, index: int, name: str) -> Chapter:
    description, view, section = (
        output.manifest.analyses[name].description,
        output.views.get(name),
        _section(output, name),
    )
    chapter = _chapter(output.plan, name, description, frozenset(v.name for v in description.covariates))
    basis = [shared_tables.covariates(view), shared_tables.independencies(view)] if view else []
    population = "; ".join([*(step.label for step in description.flow[1:]), *map(prose.size, description.flow[-1:])])
    blocks = numbered(index, [*section.blocks, *(block.content for block in chapter.basis), *filter(None, basis)])
    blocks, count = [_saved(output, name, block, population) for block in blocks], len(section.blocks)
    return replace(chapter, findings=section.findings, blocks=blocks[:count], basis=blocks[count:])


def _section(output: Output, name: str) -> Section:
    if error := output.manifest.analyses[name].error:
        return Section([f"This analysis failed. {error}"], [])
    view = output.views[name]
    section = KINDS[view.options.kind].section(view)
    broken = sum(test["adjusted_p_value"] < 0.05 for test in view.all("independence"))
    if not broken:
        return section
    caution = f"Caution: the data contradict {broken} of the diagram's implied independencies, so it may lack an edge."
    return replace(section, findings=[*section.findings, caution])


def _chapter(plan: Plan, name: str, known: Description, used: frozenset[str]) -> Chapter:
    options, found = plan.analyses[name], known.identification
    drawn = diagram.layout(plan.dag.graph(), found, used) if plan.dag and found else None
    roles = shared_tables.roles(found, used) if found else None
    method = KINDS[options.kind].method(options, known)
    return Chapter(name, options, (), [], method, found, drawn, [Numbered("", roles)] if roles else [])


def _across_analyses(output: Output) -> list[Table | Figure]:
    blocks: list[Table | Figure] = []
    for kind in dict.fromkeys(view.options.kind for view in output.views.values()):
        if together := KINDS[kind].together:
            blocks += together([view for view in output.views.values() if view.options.kind == kind])
    return blocks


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
