"""erplan runs clinical analysis plans. Each name here is imported when it is first used, so that starting is quick."""

import importlib
from typing import Any

from erplan.errors import ErplanError, ErplanWarning, NotIdentifiableError, Refusal, RError
from erplan.runner import run
from erplan.version import VERSION as __version__

_LAZY = {
    "check": "runner.check",
    "lock": "runner.lock",
    "amend": "runner.lock",
    "render_sap": "runner.sap",
    "score": "runner.score",
    "verify": "runner.verify",
    "verify_against_r": "runner.against_r",
    "compare": "runner.compare",
    "Output": "runner.output",
    "Dag": "graph.dag",
    "DeepRAB": "learners.deeprab.estimator",
    "CausalForest": "learners.forests",
    "longitudinal_features": "features.frame",
}
__all__ = ["ErplanError", "ErplanWarning", "NotIdentifiableError", "RError", "Refusal", "__version__", "run"]
__all__ += list(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'erplan' has no attribute {name!r}")
    return getattr(importlib.import_module(f"erplan.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
