"""Hands a summary's rows and options to the scripts in `in_r`, which compute its numbers again."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erplan.kinds.summary.event_options import Events
from erplan.kinds.summary.events import CountedEvents
from erplan.kinds.summary.options import SummaryOptions
from erplan.kinds.summary.prepare import PreparedSummary
from erplan.trial.checked import levels_of
from erplan.trial.recomputation import Recomputed, recomputed_by

_SCRIPTS = [Path(__file__).with_name("in_r") / f"{name}.R" for name in ("variables", "events", "analyse")]


def recompute(options: SummaryOptions, prepared: PreparedSummary) -> Recomputed:
    occasion = np.zeros(len(prepared.arm))
    for number, one in enumerate(prepared.occasions, 1):
        occasion[one.rows.to_numpy()] = number
    data = {
        "arm": _for_r(prepared.arm),
        "occasion": occasion,
        "variables": {f"variable{j}": _for_r(column) for j, column in enumerate(prepared.variables)},
        "shift": None if prepared.shift is None else {column.name: _for_r(column) for column in prepared.shift},
    }
    plan = {
        "parameters": [one.parameter for one in prepared.occasions],
        "visits": [one.visit for one in prepared.occasions],
        "control": options.control_among(prepared.description.levels),
        "confidence": options.confidence,
    }
    patients = {column.name: _for_r(column) for column in prepared.patients}
    events = _events(options.events, prepared.events) if options.events and prepared.events else None
    return recomputed_by(_SCRIPTS, patients=patients, data=data, events=events, plan=plan)


def _events(options: Events, events: CountedEvents) -> dict[str, Any]:
    time = options.time_at_risk
    return {
        "rows": {column.name: _for_r(column) for column in events.rows},
        "overview": {f"line{j}": _for_r(column) for j, column in enumerate(events.overview)},
        "columns": list(options.terms),
        "listed_terms": list(events.listed_terms),
        "has_grades": options.grade is not None,
        "per": time.per if time else None,
        "has_onsets": bool(time and time.onset),
    }


def _for_r(column: pl.Series) -> dict[str, Any]:
    """Categories travel as numbers with their `levels`, which is far quicker than a million texts."""
    if column.dtype == pl.String:
        column = column.cast(pl.Enum(column.drop_nulls().unique(maintain_order=True)))
    levels = levels_of(column) if isinstance(column.dtype, pl.Enum) else None
    return {"name": column.name, "values": column.to_physical().cast(pl.Float64).to_numpy(), "levels": levels}
