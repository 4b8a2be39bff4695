"""When two plans mean the same. These functions take a plan's keys as plain values, as TOML or JSON gives them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from erplan.record import digest

# The keys that hold an expression or a diagram's edges, or a table or list of them.
_EXPRESSIONS = {
    "where",
    "event",
    "competing",
    "responder",
    "external",
    "follow_up",
    "edges",
    "derive",
    "populations",
    "overview",
    "time_at_risk",
}
# The keys whose entries the user names. An analysis may well be called "where".
_NAMED_BY_USER = {"analyses", "data", "labels", "recode", "dates"}
# The keys that say what an analysis measures, in one kind or another.
_OUTCOMES = ("outcome", "variables", "events", "shift", "grade", "qtc")
_ONLY_WORDING = ("label", "unit", "node")
# Quoted text, a quoted name, a name or number, an operator of comparison, or any other character but a space.
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|[\w.]+|[<>=!]+|\S""")


def fingerprint(keys: Mapping[str, Any]) -> str:
    return digest(evenly_spaced(keys))


def evenly_spaced(keys: Any) -> Any:
    """The same keys, with one space between the parts of each expression. Text within quotes stays as it is."""
    if isinstance(keys, list):
        return [evenly_spaced(item) for item in keys]
    if not isinstance(keys, Mapping):
        return keys
    spaced = {}
    for key, value in keys.items():
        if key in _EXPRESSIONS:
            spaced[key] = _spaced_expressions(value)
        elif key == "dagitty" and isinstance(value, str):  # the end of a line ends a comment, so lines stay lines
            spaced[key] = _spaced_expressions([line for line in value.splitlines() if line.strip()])
        elif key in _NAMED_BY_USER and isinstance(value, Mapping):
            spaced[key] = {name: evenly_spaced(entry) for name, entry in value.items()}
        else:
            spaced[key] = evenly_spaced(value)
    return spaced


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Each difference in meaning between two plans, in words."""
    return list(_changes(before, after, evenly_spaced(before), evenly_spaced(after), ()))


def have_one_outcome(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two analyses measure the same thing."""
    return _outcome(first) == _outcome(second)


def _spaced_expressions(value: Any) -> Any:
    if isinstance(value, str):
        return " ".join(_TOKEN.findall(value))
    if isinstance(value, list):
        return [_spaced_expressions(item) for item in value]
    if isinstance(value, Mapping):
        return {name: _spaced_expressions(item) for name, item in value.items()}
    return value


def _changes(before: Any, after: Any, old_meaning: Any, new_meaning: Any, path: tuple[str, ...]) -> Iterator[str]:
    """The meanings say whether something changed, and the values as they were written say how."""
    if old_meaning == new_meaning:
        return
    key = ".".join(path)
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield from _changes(
                before.get(name), after.get(name), old_meaning.get(name), new_meaning.get(name), (*path, name)
            )
    elif before is None and isinstance(after, Mapping):
        yield f"{key} was added"
    elif after is None and isinstance(before, Mapping):
        yield f"{key} was removed"
    else:
        yield f"{key} changed from {_written(before)} to {_written(after)}"


def _written(value: Any) -> str:
    return "nothing" if value is None else repr(value)


def _outcome(analysis: Mapping[str, Any]) -> dict[str, Any]:
    """Its keys in full: a column's name stands for `{ column = name }`, and a single value for a list of one."""
    outcome = {key: analysis[key] for key in _OUTCOMES if analysis.get(key)}
    if isinstance(outcome.get("outcome"), str):
        outcome["outcome"] = {"column": outcome["outcome"]}
    if isinstance(outcome.get("outcome"), Mapping):
        outcome["outcome"] = {key: value for key, value in outcome["outcome"].items() if key not in _ONLY_WORDING}
    if isinstance(outcome.get("variables"), str):
        outcome["variables"] = [outcome["variables"]]
    return dict(evenly_spaced(outcome))
