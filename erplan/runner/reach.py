"""Which analyses a change of the plan bears on. Plans are given as plain values, as `Plan.meaning` makes them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from erplan.plan.meaning import evenly_spaced
from erplan.plan.names import declared_name

Meaning = Mapping[str, Any]

_BY_COLUMN = ("derive", "labels")  # of a data set; an entry matters only to analyses that use its column


def reached_analyses(before: Meaning, after: Meaning) -> tuple[str, ...]:
    """The analyses that were added, removed or changed, and those that rest on something that changed."""
    before, after = evenly_spaced(before), evenly_spaced(after)
    names = {**before["analyses"], **after["analyses"]}
    return tuple(name for name in names if footing(before, name) != footing(after, name))


def footing(plan: Meaning, name: str) -> dict[str, Any]:
    """Every part of the plan that an analysis's numbers or verdicts rest on, under its key."""
    if name not in plan["analyses"]:
        return {}
    analysis = plan["analyses"][name]
    parts = {f"analyses.{name}": analysis}
    parts |= {f"study.{key}": value for key, value in plan["study"].items() if key not in ("id", "title")}
    if analysis.get("population"):
        parts[f"populations.{analysis['population']}"] = plan["populations"].get(analysis["population"])
    if "adjust" in analysis:  # it is causal
        parts["dag"] = plan["dag"]
    families = _families(plan, name)
    if families:
        parts["multiplicity"] = families
    data_sets = _data_sets(plan, analysis)
    return parts | _without_unused_columns(data_sets, parts)


def _families(plan: Meaning, name: str) -> list[tuple[Any, list[str]]]:
    """The families of hypotheses that an analysis is in, each with the analyses that its entries stand for."""
    listed = plan["multiplicity"] or []
    found = []
    for family in listed if isinstance(listed, list) else [listed]:
        members = [other for entry in family["analyses"] for other in plan["analyses"] if _names(entry, other)]
        if name in members:
            found.append((family, members))
    return found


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
