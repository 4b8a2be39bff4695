"""The R packages that erplan needs, and whether R has them."""

from collections.abc import Iterable, Sequence

from erplan.errors import Refusal
from erplan.r import runtime
from erplan.r.client import call

# What `verify --against-r` recomputes with, by their names in R. conda-forge's are "r-" and the name in lower case.
VERIFICATION_PACKAGES = ("emmeans", "MASS", "cmprsk", "mmrm", "lmerTest", "pbkrtest", "sandwich", "mvtnorm")


def missing_packages(names: Iterable[str]) -> list[str]:
    """Those that the R which erplan uses does not have."""
    return list(call("function(names) Filter(function(p) !nzchar(system.file(package = p)), names)", names=list(names)))


def require_verification_packages() -> None:
    if runtime.uses_own_r():
        _require_in_own_r(VERIFICATION_PACKAGES)
        return
    missing = missing_packages(VERIFICATION_PACKAGES) if runtime.installed() else VERIFICATION_PACKAGES
    if missing:
        raise Refusal(
            f"Verifying against R needs the R packages {', '.join(missing)}. Run `erplan setup-r --verification` once."
        )


def set_up(extra: Sequence[str] = (), verification: bool = False) -> str:
    """Install the private R, or check the user's own where erplan uses that. Returns the folder that R is in."""
    for_verification = VERIFICATION_PACKAGES if verification else ()
    if not runtime.uses_own_r():
        return str(runtime.install([*extra, *(f"r-{name.lower()}" for name in for_verification)]))
    if extra:
        raise Refusal("erplan uses your own R, since rpy2 is installed. Add packages to it with install.packages().")
    _require_in_own_r([*runtime.R_PACKAGES, *for_verification])
    (home,) = call("function() R.home()")
    return str(home)


def _require_in_own_r(names: Iterable[str]) -> None:
    missing = ", ".join(f'"{name}"' for name in missing_packages(names))
    if missing:
        raise Refusal(
            f"erplan uses your own R, since rpy2 is installed, and that R lacks packages. In R, run: "
            f"install.packages(c({missing}))"
        )
