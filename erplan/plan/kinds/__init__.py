"""The registry of analysis kinds. A kind's name also finds its package in `analyses` and its section in `report`."""

from erplan.plan.common import Options
from erplan.plan.kinds.adverse_events import AdverseEventsOptions
from erplan.plan.kinds.effect import EffectOptions
from erplan.plan.kinds.exposure_response import ExposureResponseOptions
from erplan.plan.kinds.simulation import SimulationOptions
from erplan.plan.kinds.subgroups import SubgroupsOptions
from erplan.plan.kinds.summary import SummaryOptions

KINDS: dict[str, type[Options]] = {
    "effect": EffectOptions,
    "summary": SummaryOptions,
    "subgroups": SubgroupsOptions,
    "exposure_response": ExposureResponseOptions,
    "adverse_events": AdverseEventsOptions,
    "simulation": SimulationOptions,
}
