"""Makes the report, the document of all tables and figures, and a file for each; and renders a plan as a SAP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from erplan import record
from erplan.errors import ErplanError
from erplan.graph.identification import Identification
from erplan.kinds.registry import KINDS
from erplan.plan.names import folder_name
from erplan.plan.schema import Plan
from erplan.record import Description, Lock
from erplan.report import diagram, multiplicity, prose, rtf, shared_tables
from erplan.report.blocks import Figure, Section, Table
from erplan.report.exhibits import Exhibit, exhibits
from erplan.report.html import BLINDED, Chapter, page
from erplan.report.prose import SENTENCES
from erplan.report.shells import as_planned
from erplan.runner.output import Output
from erplan.version import VERSION

_ACROSS = "A"  # in place of a chapter's number, for what belongs to no one analysis


class SectionError(ErplanError):
    """An analysis has its numbers, but could not be reported."""

    def __init__(self, analysis: str, cause: Exception) -> None:
        super().__init__(f"Its numbers were computed, but its section of the report could not be made: {cause!r}")
        self.analysis = analysis


@dataclass(frozen=True)
class Report:
    """`files` are report.html, tables.rtf, and each table and figure, by their paths in the output folder."""

    files: dict[str, bytes]
    findings: dict[str, tuple[str, ...]]


def report_of(output: Output) -> Report:
    """A blinded run's report has table shells where another has results."""
    files = _ExhibitFiles(output)
    chapters = []
    for index, name in enumerate(output.manifest.analyses, 1):
        try:
            chapters.append(_results_chapter(output, index, name))
            files.add(chapters[-1].blocks)
        except Exception as error:
            raise SectionError(name, error) from error
    chapters = _with_contradictions(output, chapters)
    overall = exhibits(_across_analyses(output), _ACROSS)
    files.add(overall)
    report = page(
        "report.html.j2",
        plan=output.plan,
        manifest=output.manifest,
        lock=output.lock,
        chapters=chapters,
        overall=overall,
        mark=files.mark,
        conventions=_conventions(chapters),
        document=record.DOCUMENT,
    )
    findings = {chapter.name: tuple(chapter.findings) for chapter in chapters}
    return Report(files.contents | {record.DOCUMENT: files.document(), record.REPORT: report}, findings)


def sap_page(plan: Plan, lock: Lock | None, identifications: Mapping[str, Identification]) -> bytes:
    chapters = []
    for index, (name, options) in enumerate(plan.analyses.items(), 1):
        methods = lock.choices[name].methods if lock else options.methods or options.METHODS
        chapter = _chapter(plan, name, Description(methods, identification=identifications.get(name)))
        shells = exhibits(_shells(plan, name), str(index), name, options, prose.population(plan, options, ()))
        chapters.append(replace(chapter, blocks=shells))
    graphs = [multiplicity.graph(family, "graph") for family in plan.multiplicity if family.method == "graph"]
    return page("sap.html.j2", plan=plan, lock=lock, chapters=chapters, graphs=exhibits(graphs, _ACROSS), mark="")


class _ExhibitFiles:
    """Collects a file for each table and figure, and their pages for the one document."""

    def __init__(self, output: Output) -> None:
        self.contents: dict[str, bytes] = {}
        self.mark = BLINDED if output.manifest.blinded else ""
        self._output = output
        self._study = f"Study {output.plan.study.id}"
        self._pages: list[rtf.Pages] = []

    def add(self, blocks: Sequence[Exhibit | str]) -> None:
        manifest = self._output.manifest
        for exhibit in blocks:
            if isinstance(exhibit, str):
                continue
            source = SENTENCES.text(
                "source", analysis=exhibit.analysis, version=VERSION, created=manifest.created, blinded=manifest.blinded
            )
            pages = rtf.Pages.of(exhibit, source)
            self._pages.append(pages)
            folder = f"{folder_name(exhibit.analysis)}/" if exhibit.analysis else ""
            if exhibit.picture:
                self.contents[f"{folder}{exhibit.content.name}.svg"] = exhibit.picture.svg
            else:
                self.contents[f"{folder}{exhibit.content.name}.rtf"] = rtf.one_exhibit(pages, self._study, self.mark)

    def document(self) -> bytes:
        """It says what it lacks, since it may be passed on without the report."""
        plan = self._output.plan
        lacking = [name for name in plan.analyses if name not in self._output.views]
        title = SENTENCES.paragraphs("document_title", title=plan.study.title or self._study, lacking=lacking)
        return rtf.all_exhibits(self._pages, self._study, title, self.mark)


def _results_chapter(output: Output, index: int, name: str) -> Chapter:
    description = output.manifest.analyses[name].description
    chapter = _chapter(output.plan, name, description)
    section = _section(output, name)
    basis = list(chapter.basis)
    if name in output.views and not output.manifest.blinded:
        view = output.views[name]
        covariates = shared_tables.covariates(view) if hasattr(view.options, "covariates") else None
        diagnostics = [covariates, shared_tables.independencies(view)]
        basis += [Exhibit(table) for table in diagnostics if table]
    population = prose.population(output.plan, chapter.options, description.flow)
    blocks = exhibits(section.blocks, str(index), name, chapter.options, population)
    return replace(chapter, findings=section.findings, blocks=blocks, basis=basis)


def _section(output: Output, name: str) -> Section:
    error = output.manifest.analyses[name].error
    if error:
        return Section([SENTENCES.text("failed", error=error)], [])
    if output.manifest.blinded:
        shells = [replace(shell, name=f"shell-{k}") for k, shell in enumerate(_shells(output.plan, name), 1)]
        return Section([SENTENCES.text("ran_blinded")], shells)
    return KINDS[output.plan.analyses[name].kind].section(output.views[name])


def _shells(plan: Plan, name: str) -> list[Table]:
    options = plan.analyses[name]
    return KINDS[options.kind].shells(options, as_planned(plan, options))


def _with_contradictions(output: Output, chapters: Sequence[Chapter]) -> list[Chapter]:
    """What the data deny of the diagram is said once, by the first analysis that finds any of it."""
    views = {} if output.manifest.blinded else output.views
    first = next((name for name, view in views.items() if shared_tables.contradictions([view])), None)
    if first is None:
        return list(chapters)
    caution = shared_tables.contradiction_finding(views.values())
    return [
        replace(chapter, findings=[*chapter.findings, caution]) if chapter.name == first else chapter
        for chapter in chapters
    ]


def _conventions(chapters: Sequence[Chapter]) -> str:
    levels: dict[float, list[str]] = {}
    for chapter in chapters:
        levels.setdefault(getattr(chapter.options, "confidence", 0.95), []).append(chapter.name)
    return SENTENCES.text("conventions", levels=levels)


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
        basis=[Exhibit(roles)] if roles else [],
    )


def _across_analyses(output: Output) -> list[Table | Figure]:
    """The tests under control of multiplicity, and what each kind shows of its analyses side by side."""
    if output.manifest.blinded:
        return []
    blocks = multiplicity.family_blocks(output.plan.multiplicity, output.views)
    for kind in dict.fromkeys(view.options.kind for view in output.views.values()):
        together = KINDS[kind].together
        if together:
            blocks += together([view for view in output.views.values() if view.options.kind == kind])
    return blocks
