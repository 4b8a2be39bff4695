"""Makes the report with its figures and RTF tables, and renders a plan as a SAP."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace

from erplan import record
from erplan.errors import ErplanError
from erplan.graph.identification import Identification
from erplan.kinds.registry import KINDS
from erplan.plan.names import folder_name
from erplan.plan.schema import Plan
from erplan.record import Description, Lock
from erplan.report import diagram, figures, prose, shared_tables
from erplan.report.blocks import Figure, Section, Table
from erplan.report.html import BLINDED, Chapter, Numbered, numbered, page
from erplan.report.multiplicity import family_blocks
from erplan.report.prose import SENTENCES
from erplan.report.rtf import rtf
from erplan.runner.output import Output
from erplan.terms import INDEPENDENCE
from erplan.version import VERSION

_SIGNIFICANT = 0.05


class SectionError(ErplanError):
    """An analysis has its numbers, but could not be reported."""

    def __init__(self, analysis: str, cause: Exception) -> None:
        super().__init__(f"Its numbers were computed, but its section of the report could not be made: {cause!r}")
        self.analysis = analysis


@dataclass(frozen=True)
class Report:
    """`files` are report.html, and each table and figure, by their paths in the output folder."""

    files: dict[str, bytes]
    findings: dict[str, tuple[str, ...]]


def report_of(output: Output) -> Report:
    """A blinded run's report has table shells where another has results."""
    files = _BlockFiles(output)
    chapters = []
    for index, name in enumerate(output.manifest.analyses, 1):
        try:
            chapters.append(_results_chapter(output, index, name, files))
        except Exception as error:
            raise SectionError(name, error) from error
    overall = [files.add(block) for block in numbered(0, _across_analyses(output))]
    report = page(
        "report.html.j2",
        plan=output.plan,
        manifest=output.manifest,
        lock=output.lock,
        chapters=chapters,
        overall=overall,
        mark=files.mark,
    )
    findings = {chapter.name: tuple(chapter.findings) for chapter in chapters}
    return Report(files.contents | {record.REPORT: report}, findings)


def sap_page(plan: Plan, lock: Lock | None, identifications: Mapping[str, Identification]) -> bytes:
    chapters = []
    for index, (name, options) in enumerate(plan.analyses.items(), 1):
        methods = lock.choices[name].methods if lock else options.methods or options.METHODS
        chapter = _chapter(plan, name, Description(methods, identification=identifications.get(name)))
        chapters.append(replace(chapter, blocks=numbered(index, KINDS[options.kind].shells(options))))
    return page("sap.html.j2", plan=plan, lock=lock, chapters=chapters, mark="")


class _BlockFiles:
    """Collects a file for each table and figure."""

    def __init__(self, output: Output) -> None:
        self.contents: dict[str, bytes] = {}
        self.mark = BLINDED if output.manifest.blinded else ""
        self._output = output

    def add(self, block: Numbered, analysis: str = "", population: str = "") -> Numbered:
        """Returns the block as the page shows it, which for a figure is with its picture."""
        folder = f"{folder_name(analysis)}/" if analysis else ""
        if isinstance(block.content, Table):
            study = f"Study {self._output.plan.study.id}"
            source = SENTENCES.text("source", analysis=analysis, version=VERSION, created=self._output.manifest.created)
            table = rtf(block.content, block.number, study, population, source, self.mark)
            self.contents[f"{folder}{block.content.name}.rtf"] = table
        elif isinstance(block.content, Figure):
            picture = figures.svg(block.content, self.mark)
            self.contents[f"{folder}{block.content.name}.svg"] = picture
            return replace(block, picture=base64.b64encode(picture).decode())
        return block


def _results_chapter(output: Output, index: int, name: str, files: _BlockFiles) -> Chapter:
    description = output.manifest.analyses[name].description
    chapter = _chapter(output.plan, name, description)
    section = _section(output, name)
    basis = [block.content for block in chapter.basis]
    if name in output.views and not output.manifest.blinded:
        view = output.views[name]
        basis += filter(None, [shared_tables.covariates(view), shared_tables.independencies(view)])
    population = prose.population(description.flow)
    blocks = [files.add(block, name, population) for block in numbered(index, [*section.blocks, *basis])]
    count = len(section.blocks)
    return replace(chapter, findings=section.findings, blocks=blocks[:count], basis=blocks[count:])


def _section(output: Output, name: str) -> Section:
    options = output.plan.analyses[name]
    error = output.manifest.analyses[name].error
    if error:
        return Section([SENTENCES.text("failed", error=error)], [])
    if output.manifest.blinded:
        shells = [replace(shell, name=f"shell-{k}") for k, shell in enumerate(KINDS[options.kind].shells(options), 1)]
        return Section([SENTENCES.text("ran_blinded")], shells)
    view = output.views[name]
    section = KINDS[options.kind].section(view)
    broken = sum(test["adjusted_p_value"] < _SIGNIFICANT for test in view.all(INDEPENDENCE))
    if not broken:
        return section
    return replace(section, findings=[*section.findings, SENTENCES.text("contradicted_diagram", count=broken)])


def _chapter(plan: Plan, name: str, known: Description) -> Chapter:
    """A chapter without results: the method, and the diagram with what is adjusted for."""
    options = plan.analyses[name]
    found = known.identification
    if known.flow:  # the data have been seen, and may have made a covariate needless
        used = frozenset(variable.name for variable in known.covariates)
    else:
        used = frozenset(getattr(options, "model_columns", ()))
    roles = shared_tables.roles(found, used) if found else None
    return Chapter(
        name=name,
        options=options,
        method=KINDS[options.kind].method(options, known),
        identification=found,
        layout=diagram.layout(plan.dag.graph(), found, used) if plan.dag and found else None,
        basis=[Numbered("", roles)] if roles else [],
    )


def _across_analyses(output: Output) -> list[Table | Figure]:
    """The tests under control of multiplicity, and what each kind shows of its analyses side by side."""
    if output.manifest.blinded:
        return []
    blocks = family_blocks(output.plan.multiplicity, output.views)
    for kind in dict.fromkeys(view.options.kind for view in output.views.values()):
        together = KINDS[kind].together
        if together:
            blocks += together([view for view in output.views.values() if view.options.kind == kind])
    return blocks
