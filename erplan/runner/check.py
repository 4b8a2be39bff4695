"""Everything that can be known before a fit: the plan, the diagram, the data, and what will be adjusted for."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erplan.data.catalog import Catalog
from erplan.errors import Problems, keyed, nearest, recorded_warnings
from erplan.graph.dag import Dag
from erplan.kinds.registry import KINDS, parse
from erplan.plan.load import Source
from erplan.plan.schema import Plan
from erplan.r import runtime
from erplan.record import Lock, Origin
from erplan.report import prose
from erplan.report.characters import printable
from erplan.runner.blind.mask import Mask
from erplan.runner.families import CheckedFamily, checked_families
from erplan.runner.lock import as_locked, diagram, lock_path
from erplan.runner.settings import settled
from erplan.trial.context import Context, Prepared


@dataclass(frozen=True, repr=False)
class Checked:
    """A plan that is ready to run. Printing it shows what each analysis will use, and why.

    It has a `mask` if it is blinded, and then nothing that comes from the data may be shown but through that.
    """

    source: Source
    plan: Plan
    lock: Lock | None
    lock_content: bytes | None
    mask: Mask | None
    origins: dict[str, Origin]
    prepared: dict[str, Prepared]
    families: tuple[CheckedFamily, ...]
    warnings: dict[str, list[str]]

    @property
    def blinded(self) -> bool:
        return self.mask is not None

    def __repr__(self) -> str:
        parts = []
        for name, ready in self.prepared.items():
            options = self.plan.analyses[name]
            if self.mask:
                parts.append(prose.checked_analysis(name, options, self.mask.description(ready.description), []))
            else:
                parts.append(prose.checked_analysis(name, options, ready.description, self.warnings[name]))
        verdict = prose.SENTENCES.text("ready_to_run", locked=self.lock is not None, blinded=self.blinded)
        return printable("\n\n".join([*parts, verdict]))


def check(
    plan: str | Path | Mapping[str, Any] | Source,
    *,
    data: Mapping[str, Any] | None = None,
    only: str | Iterable[str] = (),
    blinded: bool = False,
) -> Checked:
    """Check a plan against its data, and raise one `Refusal` with every problem. Nothing is fitted.

    `blinded` shuffles the arms, and withholds every count and value that comes from the data.
    """
    source = plan if isinstance(plan, Source) else Source.of(plan)
    problems = Problems()
    parsed, lock = _plan_and_lock(source, problems)
    lock_content = lock_path(source).read_bytes() if lock else None
    dag = None
    with problems.under(""):
        dag = diagram(parsed)
    wanted = _wanted(parsed, [only] if isinstance(only, str) else list(only), problems)

    data_problems = Problems()
    catalog = Catalog(parsed, source.folder, data or {}, data_problems, blinded)
    mask = Mask(parsed, catalog.shuffle) if catalog.shuffle else None
    families: tuple[CheckedFamily, ...] = ()
    with problems.under(""), mask.over_errors() if mask else nullcontext():
        prepared, warned = _prepared(wanted, catalog, dag, lock, data_problems)
        if not problems.failed and not data_problems.failed:
            with data_problems.under("multiplicity"):
                families = checked_families(parsed, prepared)
        data_problems.refuse()
    problems.refuse()
    return Checked(source, parsed, lock, lock_content, mask, catalog.origins, prepared, families, warned)


def _plan_and_lock(source: Source, problems: Problems) -> tuple[Plan, Lock | None]:
    """Where the plan is faulty or differs from its lock, what is sound of it is still checked."""
    parsed = parse(source.content, problems)
    if not problems.failed:
        with problems.under(""):
            return as_locked(source, parsed)
    return settled(parsed), None


def _wanted(plan: Plan, only: list[str], problems: Problems) -> list[str]:
    """The analyses to run, in the plan's order. A name stands for all that `for_each` makes of it."""
    for name in only:
        if not plan.expanded(name) and not problems.failed:  # a faulty analysis is missing from the plan too
            problems.add("only", f"{name!r} is not an analysis. {nearest(name, plan.analyses)}")
    named = {analysis for name in only for analysis in plan.expanded(name)}
    return [name for name in plan.analyses if name in named or not only]


def _prepared(
    names: list[str], catalog: Catalog, dag: Dag | None, lock: Lock | None, problems: Problems
) -> tuple[dict[str, Prepared], dict[str, list[str]]]:
    """Each sound analysis with its data, and its warnings."""
    if catalog.shuffle and catalog.plan.study.subjects:
        with problems.under("study.subjects"):  # shuffled first, so that the other data sets follow it
            catalog.table(catalog.plan.study.subjects)
    prepared = {}
    warned = {}
    for name in names:
        options = catalog.plan.analyses[name]
        with problems.under(f"analyses.{name}"), recorded_warnings() as warned[name]:
            context = Context(catalog.plan, catalog, dag, lock.choices[name] if lock else None)
            prepared[name] = KINDS[options.kind].prepare(options, context)
            if prepared[name].needs_r:
                with keyed("methods"):
                    runtime.find()
    return prepared, warned
