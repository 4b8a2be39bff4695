"""What the R package calls. Only lists, text, numbers and float arrays cross: reticulate corrupts richer types."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

import erplan
from erplan.data.r_frames import DESCRIBE, from_r, to_r
from erplan.data.readers import Raw
from erplan.errors import ErplanError, NotIdentifiableError, Refusal, recorded_warnings

Described = list[dict[str, Any]]
DESCRIBE_PATH = str(DESCRIBE)


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A function's value, or its error's classes and message; and its warnings. R turns those into conditions."""
    with recorded_warnings() as warned:
        try:
            outcome = {"value": _FUNCTIONS[name](**arguments)}
        except (ErplanError, OSError) as error:
            kinds = {
                "erplan_not_identifiable": NotIdentifiableError,
                "erplan_refusal": Refusal,
                "erplan_error": Exception,
            }
            outcome = {
                "error": str(error),
                "classes": [name for name, kind in kinds.items() if isinstance(error, kind)],
            }
    return outcome | {"warnings": warned}


def _frames(data: dict[str, Described] | None) -> dict[str, Raw]:
    return {name: Raw(*from_r(described)) for name, described in (data or {}).items()}


def _check(plan: Any, data: Any = None, only: Any = None) -> str:
    return str(erplan.check(plan, data=_frames(data), only=only or ()))


def _run(
    plan: Any, out: str, data: Any = None, only: Any = None, jobs: float | None = None, **settings: Any
) -> dict[str, Any]:
    output = erplan.run(
        plan, out, data=_frames(data), only=only or (), jobs=None if jobs is None else int(jobs), **settings
    )
    analyses = {
        name: {"kind": found.kind, "method": found.description.methods[0], "findings": output.findings[name]}
        for name, found in output.manifest.analyses.items()
    }
    return {
        "table": to_r(output.table),
        "analyses": analyses,
        "text": str(output),
        "folder": str(output.folder),
        "report": str(output.report),
    }


def _fit(
    x: Described, y: np.ndarray, treatment: np.ndarray, propensity: Any, seed: float, **settings: Any
) -> dict[str, Any]:
    if "grid_sample" in settings:
        settings["grid_sample"] = int(settings["grid_sample"])
    model = erplan.DeepRAB(random_state=int(seed), **settings).fit(from_r(x)[0], y, treatment, propensity)
    model.save(saved := io.BytesIO())
    return {"model": bytearray(saved.getvalue()), "importance": model.feature_importances_}


def _predict(model: bytearray, x: Described) -> np.ndarray:
    return erplan.DeepRAB.load(io.BytesIO(model)).predict(from_r(x)[0])


def _cross_predict(
    x: Described, y: np.ndarray, treatment: np.ndarray, propensity: Any, seed: float, **settings: Any
) -> np.ndarray:
    from erplan.learners.folds import assign_folds

    folds, predicted = assign_folds(5, np.random.default_rng(int(seed)), treatment), np.empty(len(y))
    x = [
        about | {"kind": "factor"} if about["kind"] == "text" else about for about in x
    ]  # every fold knows every level
    for held in (folds == fold for fold in range(5)):
        seen, unseen = ([about | {"values": about["values"][rows]} for about in x] for rows in (~held, held))
        chance = propensity[~held] if np.size(propensity) > 1 else propensity
        predicted[held] = _predict(_fit(seen, y[~held], treatment[~held], chance, seed, **settings)["model"], unseen)
    return predicted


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
    "fit": _fit,
    "predict": _predict,
    "cross_predict": _cross_predict,
    "adjustment_sets": _adjustment_sets,
    "features": _features,
    "round_trip": lambda frame: to_r(from_r(frame)[0]),
}
