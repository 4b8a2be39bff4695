"""Everything that can be known before a fit: the plan, the diagram, the data, and what will be adjusted for."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erplan.analyses.base import Context, Hypothesis, Prepared
from erplan.data.catalog import Catalog
from erplan.errors import Problems, Refusal, keyed, nearest, recorded_warnings
from erplan.plan.load import Source, parse
from erplan.plan.schema import Family, Plan
from erplan.r import runtime
from erplan.record import Lock, Origin
from erplan.report.prose import checked_analysis
from erplan.run.lock import current_lock, diagram


@dataclass(frozen=True)
class Checked:
    """A plan that is ready to run. Printing it shows what each analysis will use, and why."""

    source: Source
    plan: Plan
    lock: Lock | None
    blinded: bool
    origins: dict[str, Origin]
    prepared: dict[str, Prepared]
    family: tuple[tuple[str, Hypothesis], ...]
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
            prepared[name] = importlib.import_module(f"erplan.analyses.{options.kind}.prepare").prepare(
                options, context
            )
            if prepared[name].needs_r:
                with keyed("methods"):
                    runtime.find()
    family: list[tuple[str, Hypothesis]] = []
    if parsed.multiplicity and not problems.failed:
        with problems.under("multiplicity.analyses"):
            family = _family(parsed.multiplicity, parsed, prepared)
    problems.refuse()
    return Checked(source, parsed, lock, blinded, catalog.origins, prepared, tuple(family), warned)


def _family(family: Family, plan: Plan, prepared: dict[str, Prepared]) -> list[tuple[str, Hypothesis]]:
    """The hypotheses in testing order; none unless all their analyses are being run."""
    found: list[tuple[str, Hypothesis]] = []
    for entry in family.analyses:
        name, _, arm = (part.strip() for part in entry.partition(":"))
        if name not in plan.analyses:
            raise Refusal(f"{name!r} is not an analysis. {nearest(name, plan.analyses)}")
        if name not in prepared:
            return []
        offered = prepared[name].hypotheses
        chosen = [hypothesis for hypothesis in offered if not arm or hypothesis.arm == arm]
        if not chosen:
            arms = [hypothesis.arm for hypothesis in offered if hypothesis.arm]
            raise Refusal(f"{entry!r} tests no hypothesis. {nearest(arm, arms) if arms else 'Remove it.'}")
        if len(chosen) > 1 and family.method == "fixed_sequence":
            ordered = ", ".join(f'"{name}: {hypothesis.arm}"' for hypothesis in chosen)
            raise Refusal(
                f"{name!r} compares several arms, and a sequence needs their order. List them, as in {ordered}."
            )
        found += [(name, hypothesis) for hypothesis in chosen]
    if len(set(found)) < len(found):
        raise Refusal("One hypothesis is listed twice. List each once.")
    return found
