"""Families of hypotheses: which tests they hold, and their adjusted p values."""

from dataclasses import dataclass

import numpy as np

from erplan.errors import Refusal, keyed, nearest
from erplan.plan.multiplicity import Family
from erplan.plan.schema import Plan
from erplan.results import Key, Results
from erplan.trial.context import Hypothesis, Prepared


@dataclass(frozen=True)
class CheckedFamily:
    keys: Family
    members: list[tuple[str, Hypothesis]]


def checked_families(plan: Plan, prepared: dict[str, Prepared]) -> tuple[CheckedFamily, ...]:
    if not plan.multiplicity:
        return ()
    with keyed("analyses"):
        return (CheckedFamily(plan.multiplicity, _family(plan.multiplicity, plan, prepared)),)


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


def adjust_for_multiplicity(families: tuple[CheckedFamily, ...], results: dict[str, Results]) -> None:
    """A hypothesis whose analysis failed stays in the family, as one that cannot be rejected."""
    if not families:
        return
    family = families[0].keys
    found = [
        results[name].values[Key(h.method, h.term, h.arm, h.versus)]["p_value"] if name in results else None
        for name, h in families[0].members
    ]
    from erplan.inference import multiplicity

    adjusted = getattr(multiplicity, family.method)(np.array([1.0 if p is None else p for p in found]))
    for order, ((name, h), p) in enumerate(zip(families[0].members, adjusted), 1):
        if name in results:
            results[name].add(
                h.method,
                h.term,
                arm=h.arm,
                versus=h.versus,
                adjusted_p_value=p,
                rejected=p <= family.alpha,
                testing_order=order,
            )
