"""Real R, driven by rpy2 in a worker process."""

from erplan.r.client import RObject, call, keep

__all__ = ["RObject", "call", "keep"]
