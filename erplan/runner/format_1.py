"""What erplan 0.1.0 left unsaid in the folders and locks that it wrote."""

import html
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from erplan.errors import Refusal
from erplan.plan.meaning import have_one_outcome
from erplan.record import Amendment, Lock
from erplan.runner.reach import footings
from erplan.runner.settings import confounded_analyses, restored

# The markup that 0.1.0 put around each analysis's findings. It escaped all text, so no user's words can look like this.
_FINDINGS = re.compile(r'<div class="(?:finding|alert)">\s*<h3><a href="#analysis-([^"]+)">.*?</h3>(.*?)</div>', re.S)
_SENTENCE = re.compile(r"<p>(.*?)</p>", re.S)
_INNER_SECTIONS = ("join", "estimand", "intercurrent_events", "outcome", "events", "dosing", "episodes")


def reported_findings(report: Path) -> dict[str, list[str]]:
    """A format 1 manifest holds no findings, so they are read from the report that was written with it."""
    try:
        page = report.read_text("utf-8")
    except (FileNotFoundError, UnicodeError):
        raise Refusal(f"{report} is missing or damaged, and it holds this run's findings. Restore it.") from None
    return {
        name: [html.unescape(sentence) for sentence in _SENTENCE.findall(paragraphs)]
        for name, paragraphs in _FINDINGS.findall(page)
    }


def completed_lock(lock: Lock) -> Lock:
    """A format 1 lock holds only the keys that differ from 0.1.0's defaults. This gives it what format 2 has."""
    plan = with_its_defaults(lock.plan)
    analyses = lock.plan["analyses"]
    stated = {name: _without_borrowed_estimand(name, analyses) for name in analyses}
    amendments = tuple(replace(amendment, reaches=_reached(amendment, plan)) for amendment in lock.amendments)
    return replace(lock, plan=plan, stated=lock.plan | {"analyses": stated}, amendments=amendments)


def with_its_defaults(stated: Mapping[str, Any]) -> dict[str, Any]:
    """A plan's keys as plain values, with 0.1.0's default for each that is left out."""
    plan = _defaults()["plan"] | dict(stated)
    for section in ("study", "dag", "multiplicity"):
        plan[section] = _section(section, plan[section])
    plan["data"] = {name: _section("data", keys) for name, keys in plan["data"].items()}
    confounded = confounded_analyses(restored(stated))
    plan["analyses"] = {name: _analysis(keys, name in confounded) for name, keys in plan["analyses"].items()}
    return dict(plan)


@cache
def _defaults() -> dict[str, Any]:
    """By section, or by kind of analysis. The file describes a release that is past, so it never changes."""
    return dict(json.loads(Path(__file__).with_name("format_1_defaults.json").read_bytes()))


def _section(name: str, keys: Any) -> Any:
    if isinstance(keys, list):
        return [_section(name, item) for item in keys]
    if not isinstance(keys, Mapping):
        return keys
    inner = {key: _section(key, value) for key, value in keys.items() if key in _INNER_SECTIONS}
    return _defaults()[name] | dict(keys) | inner


def _analysis(stated: Mapping[str, Any], confounded: bool) -> dict[str, Any]:
    """Beside its defaults, what 0.1.0 took an empty key to mean."""
    keys: dict[str, Any] = _defaults()["analysis"] | _section(stated["kind"], stated)
    usual_purpose = "secondary" if keys["kind"] in ("effect", "summary") else "exploratory"
    implied = {"purpose": "sensitivity" if keys["varies"] else usual_purpose}
    if keys["kind"] == "effect":
        outcome = keys["outcome"]
        by_hazard = outcome["time"] and not (confounded and keys["horizon"])
        implied["primary_term"] = "hazard_ratio" if by_hazard else "difference"
        if outcome["event"] and not outcome["time"] and not confounded:
            implied["variance"] = "ye"
    return keys | {key: value for key, value in implied.items() if keys[key] is None}


def _without_borrowed_estimand(name: str, analyses: Mapping[str, Any]) -> dict[str, Any]:
    """0.1.0 passed an estimand on to an analysis of another outcome. That was its default, and no key of the plan."""
    keys = dict(analyses[name])
    ancestor = keys
    while "varies" in ancestor:
        ancestor = analyses[ancestor["varies"]]
        if ancestor.get("estimand") == keys.get("estimand") and not have_one_outcome(ancestor, keys):
            return {key: value for key, value in keys.items() if key != "estimand"}
    return keys


def _reached(amendment: Amendment, plan: Mapping[str, Any]) -> tuple[str, ...]:
    """0.1.0 recorded changes only in words, which start with the key: `data.adsl.where changed from ...`."""
    changed = [re.split(" (?:changed from|was added|was removed)", change)[0] for change in amendment.changes]

    def overlap(first: str, second: str) -> bool:
        return f"{first}.".startswith(f"{second}.") or f"{second}.".startswith(f"{first}.")

    return tuple(
        name for name, parts in footings(plan).items() if any(overlap(key, part) for key in changed for part in parts)
    )
