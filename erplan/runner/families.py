"""Families of hypotheses: which tests they hold, and their adjusted p values."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from erplan.errors import Refusal, keyed, nearest
from erplan.plan.multiplicity import Family
from erplan.plan.schema import Plan
from erplan.precision import rounded
from erplan.results import Key, Results
from erplan.trial.context import Hypothesis, Prepared


@dataclass(frozen=True)
class Member:
    analysis: str
    hypothesis: Hypothesis


@dataclass(frozen=True)
class CheckedFamily:
    """`number` is its place among the plan's families, from 1. `members` are in testing order."""

    number: int
    keys: Family
    members: tuple[Member, ...]


def checked_families(plan: Plan, prepared: Mapping[str, Prepared]) -> tuple[CheckedFamily, ...]:
    """The families all of whose analyses are being run."""
    families = []
    with keyed("analyses"):
        for number, family in enumerate(plan.multiplicity, 1):
            names = [name for entry in family.analyses for name in _parsed(entry, plan)[0]]
            if set(names) <= set(prepared):
                families.append(CheckedFamily(number, family, _members(family, plan, prepared)))
        members = [member for family in families for member in family.members]
        for member in members:
            if members.count(member) > 1:
                raise Refusal(f"{_entry_for(member)!r} is listed twice. List each hypothesis once, in one family.")
    return tuple(families)


def adjust_for_multiplicity(families: tuple[CheckedFamily, ...], results: Mapping[str, Results]) -> None:
    """A hypothesis that failed, or is not estimable, stays in its family as one that cannot be rejected."""
    for family in families:
        p = np.array([_p_value(member, results) for member in family.members])
        for order, (member, adjusted) in enumerate(zip(family.members, _adjusted(family, p, results)), 1):
            if member.analysis in results:
                statistics = {
                    "adjusted_p_value": adjusted,
                    "rejected": rounded(adjusted) <= family.keys.alpha,
                    "testing_order": order,
                    "family": family.number,
                }
                results[member.analysis].add_at(member.hypothesis.key, member.hypothesis.term, statistics)


def _parsed(entry: str, plan: Plan) -> tuple[tuple[str, ...], str]:
    """The analyses that an entry names, and the labels after their name. A name from `for_each` may hold a colon."""
    parts = entry.split(":")
    for length in range(len(parts), 0, -1):
        names = plan.expanded(":".join(parts[:length]).strip())
        if names:
            return names, ":".join(parts[length:]).strip()
    raise Refusal(f"{parts[0].strip()!r} is not an analysis. {nearest(parts[0].strip(), plan.analyses)}")


def _members(family: Family, plan: Plan, prepared: Mapping[str, Prepared]) -> tuple[Member, ...]:
    members = []
    for entry in family.analyses:
        names, narrowing = _parsed(entry, plan)
        offered = [Member(name, one) for name in names for one in prepared[name].hypotheses]
        chosen = [member for member in offered if _is_meant(member.hypothesis, narrowing)]
        if not chosen:
            known = [label for member in offered for label in member.hypothesis.labels]
            raise Refusal(f"{entry!r} tests no hypothesis. {nearest(narrowing, known) if known else 'Remove it.'}")
        if len(chosen) > 1 and family.method in ("fixed_sequence", "graph"):
            each = ", ".join(f'"{_entry_for(member)}"' for member in chosen[:6])
            raise Refusal(
                f"{entry!r} compares several arms, visits or parameters, and this procedure needs their order. List "
                f"them, as in {each}."
            )
        members += chosen
    if family.method == "dunnett":
        _require_one_model(members)
    return tuple(members)


def _is_meant(hypothesis: Hypothesis, narrowing: str) -> bool:
    """Whether the text is some of the hypothesis's labels, joined by colons. A label may hold a colon itself."""
    if not narrowing:
        return True
    for label in hypothesis.labels:
        rest = narrowing.removeprefix(label).strip()
        if narrowing.startswith(label) and rest[:1] in ("", ":") and _is_meant(hypothesis, rest[1:].strip()):
            return True
    return False


def _entry_for(member: Member) -> str:
    return ": ".join([member.analysis, *member.hypothesis.labels])


def _require_one_model(members: list[Member]) -> None:
    models = {(member.analysis, member.hypothesis.parameter, member.hypothesis.visit) for member in members}
    if len(models) > 1 or not all(member.hypothesis.has_correlations for member in members):
        raise Refusal(
            "Dunnett's test compares several arms with control in one regression model. List one analysis whose "
            'primary term is an estimate from such a model, or choose method = "holm".'
        )


def _statistics(member: Member, results: Mapping[str, Results]) -> dict[str, float]:
    row = results[member.analysis].values[member.hypothesis.key] if member.analysis in results else {}
    return {name: value for name, value in row.items() if value is not None}


def _p_value(member: Member, results: Mapping[str, Results]) -> float:
    """On the two-sided scale of alpha. Where the plan says which way is better, a harm is no evidence for the arm."""
    statistics = _statistics(member, results)
    if "p_non_inferiority" in statistics:
        return min(2 * statistics["p_non_inferiority"], 1)
    better = member.hypothesis.better
    if better is not None and statistics.get("sign") != (1 if better == "higher" else -1):
        return 1.0
    return statistics.get("p_value", 1.0)


def _adjusted(family: CheckedFamily, p: np.ndarray, results: Mapping[str, Results]) -> np.ndarray:
    from erplan.inference import multiplicity

    keys = family.keys
    match keys.method:
        case "fixed_sequence":
            return multiplicity.fixed_sequence(p)
        case "holm":
            return multiplicity.holm(p)
        case "hochberg":
            return multiplicity.hochberg(p)
        case "graph":
            return multiplicity.graphical(p, np.array(keys.weights), np.array(keys.transitions))
        case "dunnett":
            df = np.array([_statistics(member, results).get("df", math.inf) for member in family.members])
            return multiplicity.dunnett(p, _correlations(family, results), df)
        case _:
            assert_never(keys.method)


def key_between(first: Hypothesis, second: Hypothesis, known: Container[Key]) -> Key:
    """The contrast of two hypotheses' arms with each other, whichever way round it is written. For one hypothesis
    twice, it is that hypothesis's own.
    """
    if first == second:
        return first.key
    one_way = first.key._replace(versus=second.arm)
    return one_way if one_way in known else second.key._replace(versus=first.arm)


def _correlations(family: CheckedFamily, results: Mapping[str, Results]) -> np.ndarray:
    """Of the arms' contrasts with control, from their variances v_j and v_k and the variance v_jk of arm j against arm
    k: (v_j + v_k - v_jk) / (2 sqrt(v_j v_k)). One that is not estimable counts as independent, which is the safe side.
    """
    rows = results.get(family.members[0].analysis, Results()).values
    hypotheses = [member.hypothesis for member in family.members]
    keys = [[key_between(first, second, rows) for second in hypotheses] for first in hypotheses]
    between = np.array([[rows.get(key, {}).get("se") for key in row] for row in keys], float) ** 2
    own = between.diagonal()
    correlation = np.nan_to_num((own[:, None] + own - between) / (2 * np.sqrt(np.outer(own, own))))
    np.fill_diagonal(correlation, 1)
    return correlation
