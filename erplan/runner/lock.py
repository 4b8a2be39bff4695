"""Locks a plan's meaning before unblinding, and records each later amendment."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from erplan import record
from erplan.errors import Problems, Refusal, keyed
from erplan.files import write_file
from erplan.graph.dag import Dag
from erplan.graph.identification import Identification
from erplan.kinds.registry import parse
from erplan.plan.causal import CausalOptions
from erplan.plan.load import Source
from erplan.plan.meaning import changes, fingerprint
from erplan.plan.schema import Plan
from erplan.record import Amendment, Choices, Lock
from erplan.runner import format_1
from erplan.runner.reach import Meaning, reached_analyses, reached_verdicts
from erplan.runner.run_notes import start_notes, unblinding_so_far
from erplan.runner.settings import locked_plan, settled
from erplan.trial.diagram import identification
from erplan.version import VERSION

SUFFIX = ".lock"
_CHANGES_SHOWN = 10


def lock(plan: str | Path) -> Path:
    """Write a lock beside the plan, and return its path. It needs no data."""
    source = Source.of(plan)
    path = _file_of(source)
    parsed, existing = as_locked(source, parse(source.content))
    if existing is None:
        choices = _choices(parsed, {})
        start_notes(path)
        new = Lock(
            format=record.FORMAT,
            locked=record.now(),
            fingerprint=fingerprint(parsed.meaning()),
            original=tuple(parsed.analyses),
            plan=parsed.meaning(),
            choices=choices,
            stated=parsed.stated(),
            unblinding=unblinding_so_far(path),
            erplan=VERSION,
        )
        write_file(lock_path(source), record.sealed(new))
    return lock_path(source)


def amend(plan: str | Path, reason: str) -> Amendment:
    """Record how a locked plan has changed, and why."""
    source = Source.of(plan)
    path = _file_of(source)
    parsed = parse(source.content)
    if not lock_path(source).exists():
        raise Refusal("The plan is not locked, so there is nothing to amend. Run `erplan lock`.")
    if not reason.strip():
        raise Refusal("An amendment needs a reason, which the report will show. Give one.")
    old = opened_lock(lock_path(source))
    amended = settled(parsed, old)
    before = locked_plan(old).meaning()
    after = amended.meaning()
    if not changes(before, after):
        raise Refusal("The plan means what it did when it was locked or last amended, so there is nothing to record.")
    reached = reached_analyses(before, after)
    latest = old.amendments[-1] if old.amendments else old
    amendment = Amendment(
        recorded=record.now(),
        reason=reason.strip().encode(errors="replace").decode(),  # a terminal may send bytes that are not UTF-8
        fingerprint=fingerprint(after),
        changes=tuple(changes(before, after)),
        reaches=reached,
        reaches_verdicts=reached_verdicts(after, reached),
        unblinding=unblinding_so_far(path, latest.unblinding),
        erplan=VERSION,
    )
    new = replace(
        old,
        format=record.FORMAT,
        plan=after,
        stated=amended.stated(),
        choices=_amended_choices(old.choices, amended, before),
        amendments=(*old.amendments, amendment),
    )
    write_file(lock_path(source), record.sealed(new))
    return amendment


def as_locked(source: Source, plan: Plan) -> tuple[Plan, Lock | None]:
    """The plan with every key's value, and its lock if it has one. A plan that differs from its lock is refused."""
    if source.path is None or not lock_path(source).exists():
        return settled(plan), None
    found = opened_lock(lock_path(source))
    plan = settled(plan, found)
    changed = [] if plan.stated() == found.stated else changes(locked_plan(found).meaning(), plan.meaning())
    if changed:
        raise Refusal(
            f"The plan has changed since it was locked: {'; '.join(changed[:_CHANGES_SHOWN])}. Undo that, or record it "
            f'with `erplan amend {source.path} --reason "..."`.'
        )
    return plan, found


def lock_path(source: Source) -> Path:
    return _file_of(source).with_suffix(SUFFIX)


def opened_lock(path: Path) -> Lock:
    found = record.opened(Lock, path)
    return format_1.completed_lock(found) if found.format == 1 else found


def diagram(plan: Plan) -> Dag | None:
    with keyed("dag"):
        return plan.dag.graph() if plan.dag else None


def identifications(plan: Plan, locked: Mapping[str, Choices]) -> dict[str, Identification]:
    """What each causal analysis adjusts for, from the plan alone."""
    dag = diagram(plan)
    problems = Problems()
    found = {}
    for name, options in plan.analyses.items():
        if isinstance(options, CausalOptions):
            with problems.under(f"analyses.{name}"):
                found[name] = identification(plan, dag, options, locked[name].adjustment if name in locked else None)
    problems.refuse()
    return found


def _file_of(source: Source) -> Path:
    if source.path is None:
        raise Refusal("A lock is kept beside the plan's file, and this plan has none. Save it as a TOML file.")
    return source.path


def _choices(plan: Plan, kept: Mapping[str, Choices]) -> dict[str, Choices]:
    found = identifications(plan, kept)
    choices = {}
    for name, options in plan.analyses.items():
        adjustment = found[name].adjustment if name in found else None
        choices[name] = kept.get(name) or Choices(options.methods or options.METHODS, adjustment)
    return choices


def _amended_choices(old: Mapping[str, Choices], plan: Plan, before: Meaning) -> dict[str, Choices]:
    """An analysis keeps its adjustment set unless a change reaches it, and its methods unless the plan changes them."""
    after = plan.meaning()
    reached = reached_analyses({**before, "multiplicity": None}, {**after, "multiplicity": None})
    choices = _choices(plan, {name: kept for name, kept in old.items() if name not in reached})
    for name in choices.keys() & old.keys():
        if all(before["analyses"][name][key] == after["analyses"][name][key] for key in ("kind", "methods")):
            choices[name] = replace(choices[name], methods=old[name].methods)
    return choices
