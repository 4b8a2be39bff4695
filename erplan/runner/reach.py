"""Which analyses a change of the plan bears on. Plans are given as plain values, as `Plan.meaning` makes them."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from erplan.plan.meaning import evenly_spaced
from erplan.plan.names import declared_name

Meaning = Mapping[str, Any]

_BY_COLUMN = ("derive", "labels")  # of a data set; an entry matters only to analyses that use its column


def reached_analyses(before: Meaning, after: Meaning) -> tuple[str, ...]:
    """The analyses that were added, removed or changed, and those that rest on something that changed."""
    old = footings(evenly_spaced(before))
    new = footings(evenly_spaced(after))
    return tuple(name for name in {**old, **new} if old.get(name) != new.get(name))


def reached_verdicts(plan: Meaning, reached: Collection[str]) -> tuple[str, ...]:
    """The other analyses whose adjusted p values depend on those: the rest of a family, or of a fixed sequence."""
    dependent = []
    for family, members in _families(plan):
        positions = [position for position, name in enumerate(members) if name in reached]
        if positions:
            dependent += members[positions[0] :] if family["method"] == "fixed_sequence" else members
    return tuple(name for name in dict.fromkeys(dependent) if name not in reached)


def footings(plan: Meaning) -> dict[str, dict[str, Any]]:
    """For each analysis, every part of the plan that it rests on, under its key."""
    families = _families(plan)
    study = {f"study.{key}": value for key, value in plan["study"].items() if key not in ("id", "title")}
    found = {}
    for name, analysis in plan["analyses"].items():
        parts = study | {f"analyses.{name}": analysis}
        if analysis.get("population"):
            parts[f"populations.{analysis['population']}"] = plan["populations"].get(analysis["population"])
        if "adjust" in analysis:  # it is causal
            parts["dag"] = plan["dag"]
        parts |= _without_unused_columns(_data_sets(plan, analysis), parts)
        own_families = [(family, members) for family, members in families if name in members]
        if own_families:
            parts["multiplicity"] = own_families
        found[name] = parts
    return found


def _families(plan: Meaning) -> list[tuple[Meaning, list[str]]]:
    """Each family of hypotheses, with the analyses that its entries stand for, in testing order."""
    listed = plan["multiplicity"] or []
    return [
        (family, [name for entry in family["analyses"] for name in plan["analyses"] if _names(entry, name)])
        for family in (listed if isinstance(listed, list) else [listed])
    ]


def _names(entry: str, analysis: str) -> bool:
    """Whether an entry of a family, `"name"` or `"name: arm"`, takes in an analysis."""
    entry = entry.strip()
    for name in (analysis, declared_name(analysis)):
        if entry.startswith(name) and entry.removeprefix(name).lstrip()[:1] in ("", ":"):
            return True
    return False


def _data_sets(plan: Meaning, analysis: Meaning) -> dict[str, Meaning]:
    """Those that an analysis names anywhere, the study's subjects, and all that those join."""
    if "data" not in analysis:
        return {}
    waiting = [*_named_data(analysis), plan["study"].get("subjects")]
    if analysis["data"] is None:
        waiting += plan["data"]
    found = {}
    while waiting:
        name = waiting.pop()
        if name in plan["data"] and f"data.{name}" not in found:
            found[f"data.{name}"] = plan["data"][name]
            waiting += _named_data(plan["data"][name].get("join"))
    return found


def _named_data(keys: Any) -> Iterator[str]:
    if isinstance(keys, list):
        for item in keys:
            yield from _named_data(item)
    elif isinstance(keys, Mapping):
        if isinstance(keys.get("data"), str):
            yield keys["data"]
        yield from _named_data(list(keys.values()))


def _without_unused_columns(data_sets: dict[str, Meaning], other_parts: Meaning) -> dict[str, Any]:
    """A column that was derived for a later analysis does not amend the earlier ones.

    A column counts as used if its name occurs anywhere in the other parts, in any letter case, or in the expression of
    one that is used. That errs toward marking too much.
    """
    parts = {}
    unused: dict[tuple[str, str], str] = {}
    for path, data_set in data_sets.items():
        for key, value in data_set.items():
            if key in _BY_COLUMN:
                unused |= {(f"{path}.{key}", column): entry for column, entry in value.items()}
            else:
                parts[f"{path}.{key}"] = value
    while True:
        text = json.dumps([list(other_parts.values()), list(parts.values())], ensure_ascii=False).casefold()
        used = [(path, column) for path, column in unused if _as_in_json(column).casefold() in text]
        if not used:
            return parts
        parts |= {f"{path}.{column}": unused.pop((path, column)) for path, column in used}


def _as_in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
