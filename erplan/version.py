"""Which software produced a number."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path

VERSION = "0.2.0"
_NUMERICAL = ("numpy", "scipy", "polars", "networkx", "scikit-learn", "statsmodels", "torch", "optuna", "shap")


@functools.cache
def versions() -> dict[str, str]:
    """erplan, a hash of its source, and each library that a result can depend on."""
    source = hashlib.sha256()
    package = Path(__file__).parent
    for path in sorted([*package.rglob("*.py"), *package.rglob("*.R")]):
        source.update(path.read_text("utf-8").encode())
    found = {"erplan": VERSION, "erplan source": source.hexdigest()[:16]}
    for name in (*_NUMERICAL, "xgboost", "xgboost-cpu"):
        for distribution in metadata.distributions(name=name):
            found[name] = distribution.version
    return found
