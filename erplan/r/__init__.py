"""Real R, driven by rpy2 in a worker process."""

from erplan.r.client import RObject, call, keep, stop, versions
from erplan.r.packages import VERIFICATION_PACKAGES, missing_packages, require_verification_packages, set_up
from erplan.r.runtime import install

__all__ = [
    "VERIFICATION_PACKAGES",
    "RObject",
    "call",
    "install",
    "keep",
    "missing_packages",
    "require_verification_packages",
    "set_up",
    "stop",
    "versions",
]
