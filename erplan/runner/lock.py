"""Locks a plan's meaning before unblinding, and records each later amendment."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from erplan import record
from erplan.errors import Problems, Refusal, keyed
from erplan.graph.dag import Dag
from erplan.graph.identification import Identification
from erplan.kinds.registry import parse
from erplan.plan.causal import CausalOptions
from erplan.plan.load import Source
from erplan.plan.schema import Plan
from erplan.record import Amendment, Choices, Lock
from erplan.trial.diagram import identification


def lock(plan: str | Path) -> Path:
    """Write a lock beside the plan, and return its path. It needs no data."""
    source = Source.of(plan)
    parsed = parse(source.content)
    if current_lock(source, parsed) is None:
        meaning = parsed.meaning()
        choices = _choices(parsed, {})
        _write(source, Lock(record.FORMAT, now(), record.digest(meaning), tuple(parsed.analyses), meaning, choices))
    return lock_path(source)


def amend(plan: str | Path, reason: str) -> Amendment:
    """Record how a locked plan has changed, and why."""
    source = Source.of(plan)
    parsed = parse(source.content)
    if not lock_path(source).exists():
        raise Refusal("The plan is not locked, so there is nothing to amend. Run `erplan lock`.")
    if not reason.strip():
        raise Refusal("An amendment needs a reason, which the report will show. Give one.")
    before, meaning = record.opened(Lock, lock_path(source)), parsed.meaning()
    changed = tuple(changes(before.plan, meaning))
    if not changed:
        raise Refusal("The plan means what it did when it was locked or last amended, so there is nothing to record.")
    amendment = Amendment(now(), reason.strip(), record.digest(meaning), changed)
    # An analysis keeps what was chosen for it, unless something that the choice rests on has changed.
    settled = all(before.plan.get(key) == meaning.get(key) for key in ("dag", "data", "populations"))
    same = {name for name, keys in before.plan["analyses"].items() if settled and meaning["analyses"].get(name) == keys}
    choices = _choices(parsed, {name: before.choices[name] for name in same})
    _write(source, replace(before, plan=meaning, choices=choices, amendments=(*before.amendments, amendment)))
    return amendment


def current_lock(source: Source, plan: Plan) -> Lock | None:
    """The plan's lock, if it has one. A plan that differs from its lock is refused."""
    if source.path is None or not lock_path(source).exists():
        return None
    found = record.opened(Lock, lock_path(source))
    if changed := list(changes(found.plan, plan.meaning())):
        raise Refusal(
            f"The plan has changed since it was locked: {'; '.join(changed[:10])}. Undo that, or record it with "
            f'`erplan amend {source.path} --reason "..."`.'
        )
    return found


def lock_path(source: Source) -> Path:
    assert source.path
    return source.path.with_suffix(".lock")


def changes(before: Any, after: Any, key: str = "") -> Iterator[str]:
    """Each difference between two plans' meanings, in words."""
    if isinstance(before, dict) and isinstance(after, dict):
        for name in {**before, **after}:
            yield from changes(before.get(name), after.get(name), f"{key}.{name}".lstrip("."))
    elif before != after:
        if isinstance(before or after, dict) and None in (before, after):
            yield f"{key} was {'added' if before is None else 'removed'}"
        else:
            old, new = ("the default" if value is None else repr(value) for value in (before, after))
            yield f"{key} changed from {old} to {new}"


def diagram(plan: Plan) -> Dag | None:
    with keyed("dag"):
        return plan.dag.graph() if plan.dag else None


def identifications(plan: Plan, locked: Mapping[str, Choices]) -> dict[str, Identification]:
    """What each causal analysis adjusts for, from the plan alone."""
    dag, problems, found = diagram(plan), Problems(), {}
    for name, options in plan.analyses.items():
        if isinstance(options, CausalOptions):
            with problems.under(f"analyses.{name}"):
                found[name] = identification(plan, dag, options, locked[name].adjustment if name in locked else None)
    problems.refuse()
    return found


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _choices(plan: Plan, kept: Mapping[str, Choices]) -> dict[str, Choices]:
    found = identifications(plan, kept)
    return {
        name: kept.get(name)
        or Choices(options.methods or options.METHODS, found[name].adjustment if name in found else None)
        for name, options in plan.analyses.items()
    }


def _write(source: Source, content: Lock) -> None:
    draft = lock_path(source).with_suffix(".lock-draft")
    draft.write_bytes(record.sealed(content))
    draft.replace(lock_path(source))
