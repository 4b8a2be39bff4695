"""erplan runs clinical analysis plans. Each name here is imported when it is first used, so that starting is quick."""

import importlib
from typing import Any

from erplan.errors import ErplanError, ErplanWarning, NotIdentifiableError, Refusal, RError
from erplan.run import run  # takes the place of the subpackage as `erplan.run`
from erplan.version import VERSION as __version__

_LAZY = {
    "check": "run.check",
    "lock": "run.lock",
    "amend": "run.lock",
    "render_sap": "run.sap",
    "score": "run.score",
    "verify": "run.verify",
    "compare": "run.verify",
    "Output": "report.output",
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
