"""What the R package calls. Only lists, text, numbers and float arrays cross: reticulate corrupts richer types."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import erplan
from erplan import r
from erplan.data.r_frames import DESCRIBE, from_r, to_r
from erplan.data.readers import Raw
from erplan.errors import ErplanError, NotIdentifiableError, Refusal, recorded_warnings
from erplan.runner.output import Output
from erplan.runner.starters import write_starter

Described = list[dict[str, Any]]
DESCRIBE_PATH = str(DESCRIBE)


_CONDITION_CLASSES = {
    "erplan_not_identifiable": NotIdentifiableError,
    "erplan_refusal": Refusal,
    "erplan_error": Exception,
}
_FOLDS = 5


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A function's value, or its error's classes and message; and its warnings. R turns those into conditions."""
    with recorded_warnings() as warned:
        try:
            outcome = {"value": _FUNCTIONS[name](**arguments)}
        except (ErplanError, OSError) as error:
            classes = [own for own, kind in _CONDITION_CLASSES.items() if isinstance(error, kind)]
            outcome = {"error": str(error), "classes": classes}
    return outcome | {"warnings": warned}


def _frames(data: dict[str, Described] | None) -> dict[str, Raw]:
    return {name: Raw(*from_r(described)) for name, described in (data or {}).items()}


# The commands


def _init(kind: str, out: str) -> str:
    write_starter(kind, Path(out))
    return out


def _check(plan: Any, data: Any, only: Any, blinded: bool) -> str:
    return str(erplan.check(plan, data=_frames(data), only=only or (), blinded=blinded))


def _run(plan: Any, out: str, data: Any, only: Any, jobs: float | None, **settings: Any) -> dict[str, Any]:
    workers = None if jobs is None else int(jobs)
    return _results(erplan.run(plan, out, data=_frames(data), only=only or (), jobs=workers, **settings))


def _results(output: Output) -> dict[str, Any]:
    findings = output.findings
    analyses = {
        name: {"kind": found.kind, "method": found.description.methods[0], "findings": findings[name]}
        for name, found in output.manifest.analyses.items()
    }
    return {
        "table": to_r(output.table),
        "analyses": analyses,
        "text": str(output),
        "folder": str(output.folder),
        "report": str(output.report),
    }


def _tables(folder: str) -> list[dict[str, Any]]:
    return [
        {
            "analysis": name,
            "title": table.title,
            "columns": table.whole_headings,
            "stubs": table.stubs,
            "notes": list(table.notes),
            "cells": [cell for row in table.rows for cell in row],
        }
        for name, tables in Output.open(folder).tables.items()
        for table in tables
    ]


def _verify(
    folder: str, rerun: bool, inputs: str | None, against_r: bool, out: str | None, data: Any
) -> dict[str, Any]:
    frames = _frames(data)
    faults = erplan.verify(folder, rerun=rerun, inputs=inputs, data=frames)
    if not against_r:
        return {"faults": faults}
    from erplan.runner.against_r import filed_verification

    verification, summary, faults = filed_verification(Path(folder), faults, Path(out) if out else None, frames, inputs)
    return {"faults": faults, "summary": summary, "table": to_r(verification.table) if verification else None}


def _score(folder: str, analysis: str, frames: Any, paths: dict[str, str] | None) -> Described:
    return to_r(erplan.score(folder, analysis, {**_frames(frames), **(paths or {})}))


def _schema() -> str:
    from erplan.runner.json_schema import json_schema

    return json_schema()


# The estimators


def _fit(
    x: Described, y: np.ndarray, treatment: np.ndarray, propensity: Any, seed: float, **settings: Any
) -> dict[str, Any]:
    if "grid_sample" in settings:
        settings["grid_sample"] = int(settings["grid_sample"])
    model = erplan.DeepRAB(random_state=int(seed), **settings).fit(from_r(x)[0], y, treatment, propensity)
    saved = io.BytesIO()
    model.save(saved)
    return {"model": bytearray(saved.getvalue()), "importance": model.feature_importances_}


def _predict(model: bytearray, x: Described) -> np.ndarray:
    return erplan.DeepRAB.load(io.BytesIO(model)).predict(from_r(x)[0])


def _cross_predict(
    x: Described, y: np.ndarray, treatment: np.ndarray, propensity: Any, seed: float, **settings: Any
) -> np.ndarray:
    from erplan.learners.folds import assign_folds

    folds = assign_folds(_FOLDS, np.random.default_rng(int(seed)), treatment)
    # As a factor, a column of text keeps all its levels in every fold.
    x = [about | {"kind": "factor"} if about["kind"] == "text" else about for about in x]
    predicted = np.empty(len(y))
    for fold in range(_FOLDS):
        held = folds == fold
        chance = propensity[~held] if np.size(propensity) > 1 else propensity
        fitted = _fit(_rows_of(x, ~held), y[~held], treatment[~held], chance, seed, **settings)
        predicted[held] = _predict(fitted["model"], _rows_of(x, held))
    return predicted


def _rows_of(x: Described, rows: np.ndarray) -> Described:
    return [about | {"values": about["values"][rows]} for about in x]


def _adjustment_sets(diagram: str, exposure: str | None, outcome: str | None, optimal: bool) -> list[list[str]]:
    dag = erplan.Dag.from_dagitty(diagram)
    ends = [[exposure] if exposure else dag.marked("exposure"), [outcome] if outcome else dag.marked("outcome")]
    if any(len(end) != 1 or not isinstance(end[0], str) for end in ends):
        raise Refusal("Name one exposure and one outcome, or mark one of each in the diagram.")
    (exposure,), (outcome,) = ends
    found = (
        [dag.optimal_adjustment_set(exposure, outcome)] if optimal else dag.minimal_adjustment_sets(exposure, outcome)
    )
    if found == [None]:
        raise Refusal('No set is best for every distribution that fits this diagram. Choose among type = "minimal".')
    return [sorted(members) for members in found]


def _features(visits: Described, subject: str, keys: dict[str, Any], tables: dict[str, Described] | None) -> Described:
    frames: dict[str, pl.DataFrame] = {name: raw.frame for name, raw in _frames(tables).items()}
    keys = keys | {name: keys[name] | {"data": frame} for name, frame in frames.items()}
    return to_r(erplan.longitudinal_features(from_r(visits)[0], subject, **keys))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "check": _check,
    "run": _run,
    "init": _init,
    "open": lambda folder: _results(Output.open(folder)),
    "tables": _tables,
    "lock": lambda plan: str(erplan.lock(plan)),
    "amend": lambda plan, reason: list(erplan.amend(plan, reason).changes),
    "sap": lambda plan, out: str(erplan.render_sap(plan, out)),
    "verify": _verify,
    "compare": lambda first, second, tolerance: erplan.compare(first, second, tolerance),
    "score": _score,
    "schema": _schema,
    "setup_r": lambda extra, verification: r.set_up(extra or (), verification),
    "fit": _fit,
    "predict": _predict,
    "cross_predict": _cross_predict,
    "adjustment_sets": _adjustment_sets,
    "features": _features,
    "round_trip": lambda frame: to_r(from_r(frame)[0]),
}
