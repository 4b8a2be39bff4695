"""The kinds of analysis, by the name that a plan gives them. That is also the name of each one's package."""

from typing import Any

from erplan.errors import Problems
from erplan.kinds.adverse_events.kind import KIND as ADVERSE_EVENTS
from erplan.kinds.base import Kind
from erplan.kinds.concentration_qt.kind import KIND as CONCENTRATION_QT
from erplan.kinds.effect.kind import KIND as EFFECT
from erplan.kinds.exposure_response.kind import KIND as EXPOSURE_RESPONSE
from erplan.kinds.repeated_measures.kind import KIND as REPEATED_MEASURES
from erplan.kinds.simulation.kind import KIND as SIMULATION
from erplan.kinds.subgroups.kind import KIND as SUBGROUPS
from erplan.kinds.summary.kind import KIND as SUMMARY
from erplan.plan.load import read_plan
from erplan.plan.schema import Plan

KINDS: dict[str, Kind[Any, Any]] = {
    "effect": EFFECT,
    "repeated_measures": REPEATED_MEASURES,
    "summary": SUMMARY,
    "subgroups": SUBGROUPS,
    "exposure_response": EXPOSURE_RESPONSE,
    "concentration_qt": CONCENTRATION_QT,
    "adverse_events": ADVERSE_EVENTS,
    "simulation": SIMULATION,
}


def parse(content: bytes, problems: Problems | None = None) -> Plan:
    """A plan's bytes as a `Plan`, whose analyses are of these kinds."""
    return read_plan(content, {name: kind.options for name, kind in KINDS.items()}, problems)
