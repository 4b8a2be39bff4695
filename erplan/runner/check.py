"""Everything that can be known before a fit: the plan, the diagram, the data, and what will be adjusted for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erplan.data.catalog import Catalog
from erplan.errors import Problems, keyed, nearest, recorded_warnings
from erplan.kinds.registry import KINDS, parse
from erplan.plan.load import Source
from erplan.plan.schema import Plan
from erplan.r import runtime
from erplan.record import Lock, Origin
from erplan.report.prose import checked_analysis
from erplan.runner.families import CheckedFamily, checked_families
from erplan.runner.lock import current_lock, diagram
from erplan.trial.context import Context, Prepared


@dataclass(frozen=True)
class Checked:
    """A plan that is ready to run. Printing it shows what each analysis will use, and why."""

    source: Source
    plan: Plan
    lock: Lock | None
    blinded: bool
    origins: dict[str, Origin]
    prepared: dict[str, Prepared]
    families: tuple[CheckedFamily, ...]
    warnings: dict[str, list[str]]

    def __str__(self) -> str:
        parts = [
            checked_analysis(name, self.plan.analyses[name], ready.description, self.warnings[name])
            for name, ready in self.prepared.items()
        ]
        return "\n\n".join([*parts, "The plan is ready to run." + " It matches its lock." * bool(self.lock)])


def check(
    plan: str | Path | Mapping[str, Any] | Source,
    *,
    data: Mapping[str, Any] | None = None,
    only: str | Iterable[str] = (),
    blinded: bool = False,
) -> Checked:
    """Check a plan against its data, and raise one `Refusal` with every problem. Nothing is fitted."""
    source, problems = plan if isinstance(plan, Source) else Source.of(plan), Problems()
    parsed, lock, dag = parse(source.content, problems), None, None
    if not problems.failed:
        with problems.under(""):
            lock = current_lock(source, parsed)
    with problems.under(""):
        dag = diagram(parsed)
    wanted = [only] if isinstance(only, str) else list(only)
    for name in set(wanted) - set(parsed.analyses) if not problems.failed else ():
        problems.add("only", f"{name!r} is not an analysis. {nearest(name, parsed.analyses)}")

    catalog = Catalog(parsed, source.folder, data or {}, problems, blinded)
    prepared, warned = {}, {}
    for name, options in parsed.analyses.items():
        if wanted and name not in wanted:
            continue
        with problems.under(f"analyses.{name}"), recorded_warnings() as warned[name]:
            context = Context(parsed, catalog, dag, lock.choices[name] if lock else None)
            prepared[name] = KINDS[options.kind].prepare(options, context)
            if prepared[name].needs_r:
                with keyed("methods"):
                    runtime.find()
    families: tuple[CheckedFamily, ...] = ()
    if not problems.failed:
        with problems.under("multiplicity"):
            families = checked_families(parsed, prepared)
    problems.refuse()
    return Checked(source, parsed, lock, blinded, catalog.origins, prepared, families, warned)
