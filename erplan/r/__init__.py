"""Real R, driven by rpy2 in a worker process."""

from erplan.r.client import RObject, call, keep, stop, versions
from erplan.r.runtime import install

__all__ = ["RObject", "call", "install", "keep", "stop", "versions"]
