"""The value of every key of a plan: as the plan states it, as its lock recorded it, or as erplan implies it."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from erplan.errors import Refusal
from erplan.kinds.registry import KINDS
from erplan.plan.causal import CausalOptions
from erplan.plan.common import DataOptions
from erplan.plan.completion import completed, with_defaults
from erplan.plan.load import restored_plan
from erplan.plan.meaning import have_one_outcome
from erplan.plan.schema import Plan
from erplan.record import Lock
from erplan.trial.diagram import identification

Implied = dict[str, dict[str, Any]]  # by analysis, then by key


def settled(plan: Plan, lock: Lock | None = None) -> Plan:
    """The plan with a value for each key that it leaves out: the lock's if it has one, and otherwise today's."""
    implied = _implied(plan)
    if lock:
        plan = completed(plan, _still_holding(lock, plan, implied), lock.stated)
    analyses = {}
    for name, options in plan.analyses.items():
        empty = {key: value for key, value in implied[name].items() if getattr(options, key) is None}
        analyses[name] = with_defaults(options, empty)
    return with_defaults(plan, {"analyses": analyses})


def locked_plan(lock: Lock) -> Plan:
    """The plan as it was last locked or amended.

    It is read by today's erplan, as the plan that it will be compared with is. So a key that erplan has gained since
    has its default in both, and is no change.
    """
    return settled(restored(lock.stated), lock)


def restored(stated: Mapping[str, Any]) -> Plan:
    return restored_plan(stated, {name: kind.options for name, kind in KINDS.items()})


def confounded_analyses(plan: Plan) -> set[str]:
    """Those whose treatment the diagram shows to be confounded. Faults and warnings are left for `check` to give."""
    confounded: set[str] = set()
    if plan.dag is None:
        return confounded
    with suppress(Refusal), warnings.catch_warnings(action="ignore"):
        dag = plan.dag.graph()
        for name, options in plan.analyses.items():
            with suppress(Refusal):
                if isinstance(options, CausalOptions) and identification(plan, dag, options).confounded:
                    confounded.add(name)
    return confounded


def _implied(plan: Plan) -> Implied:
    """What today's erplan takes each analysis's empty keys to mean."""
    confounded = confounded_analyses(plan)
    stated = plan.stated()["analyses"]
    implied = {}
    for name, options in plan.analyses.items():
        varies_one_outcome = options.varies in stated and have_one_outcome(stated[name], stated[options.varies])
        values = {"purpose": "sensitivity" if varies_one_outcome else options.DEFAULT_PURPOSE}
        if isinstance(options, DataOptions) and len(plan.data) == 1:
            values["data"] = next(iter(plan.data))
        with suppress(Refusal):  # `prepare` will say what is wrong, under its key
            values |= options.implied(name in confounded)
        implied[name] = values
    return implied


def _still_holding(lock: Lock, plan: Plan, implied: Implied) -> dict[str, Any]:
    """The lock's values, less those that followed from something that has changed since.

    The variance that a binary outcome implied, for one, must not be held against an outcome that is now a time.
    """
    if plan.stated() == lock.stated:
        return lock.plan
    implied_before = _implied(restored(lock.stated))
    analyses = {}
    for name, recorded in lock.plan["analyses"].items():
        if name in plan.analyses and plan.analyses[name].kind == recorded["kind"]:
            before, now = implied_before[name], implied[name]
            outdated = {key for key in {*before, *now} if before.get(key) != now.get(key)}
            analyses[name] = {key: value for key, value in recorded.items() if key not in outdated}
    return lock.plan | {"analyses": analyses}
