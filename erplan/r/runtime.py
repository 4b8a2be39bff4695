"""Finds R, and installs a private one from conda-forge."""

import errno
import importlib.util
import json
import os
import platform
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from erplan.errors import CannotWrite, ErplanError, Refusal
from erplan.files import write_file, writing

PACKAGES = ("python=3.12", "numpy", "rpy2>=3.6", "r-base=4.5", "r-grf=2.6", "r-glmnet", "r-survival")
R_PACKAGES = ("grf", "glmnet", "survival")  # those of them that erplan calls, by their names in R

_NONE_FOR_WINDOWS = "erplan cannot install its private R on Windows, because conda-forge has no rpy2 for Windows."
_OWN_R = """Use your own R instead:
  1. Install R from CRAN, and put it on the PATH or set R_HOME.
  2. In R, run: install.packages(c("grf", "glmnet", "survival"))
  3. Beside erplan, run: pip install "rpy2>=3.6"
erplan uses that R whenever rpy2 is installed, and `erplan setup-r` then checks it."""


@dataclass(frozen=True)
class Runtime:
    """A Python that has rpy2, and the environment in which it finds R."""

    python: Path
    environment: dict[str, str]


def cache_folder() -> Path:
    return Path(os.environ.get("ERPLAN_CACHE") or user_cache_path("erplan")).absolute()


def prefix() -> Path:
    return cache_folder() / "r"


def installed() -> list[str]:
    """The package specifications of the private R; none unless its installation finished."""
    return json.loads(_marker().read_text()) if _marker().exists() else []


def uses_own_r() -> bool:
    return importlib.util.find_spec("rpy2") is not None


def find() -> Runtime:
    """The user's own R where the `[r]` extra is installed, and otherwise the private one."""
    if uses_own_r():
        return Runtime(Path(sys.executable), dict(os.environ))
    if platform.system() == "Windows":
        raise Refusal(f"This needs R. {_NONE_FOR_WINDOWS} {_OWN_R}")
    if not installed():
        raise Refusal("This needs R, which erplan has not set up. Run `erplan setup-r` once (about 370 MB).")
    # When R itself called erplan, these point at the caller's R, whose libraries must not mix with ours.
    foreign = ("R_", "LD_LIBRARY_PATH", "DYLD_", "PYTHON")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    programs = prefix() / "bin"
    environment |= {
        "R_HOME": str(prefix() / "lib" / "R"),
        "R_LIBS_USER": "NULL",
        "PATH": os.pathsep.join([str(programs), environment.get("PATH", "")]),
    }
    return Runtime(programs / "python", environment)


def install(extra: Sequence[str] = ()) -> Path:
    """Install the private R with any extra conda-forge packages, unless it has them all already."""
    from filelock import FileLock

    if platform.system() == "Windows":
        raise Refusal(f"{_NONE_FOR_WINDOWS} {_OWN_R}")
    if " " in str(prefix()):  # R's launcher is a shell script with unquoted paths
        raise Refusal(
            f"R cannot run from {str(prefix())!r}, which has a space. Set ERPLAN_CACHE to a folder without one."
        )
    with writing(cache_folder()):
        cache_folder().mkdir(parents=True, exist_ok=True)
        only_installer = FileLock(cache_folder() / "r.lock").acquire()
    with only_installer:
        present = installed()
        wanted = sorted({*PACKAGES, *extra, *present})
        if wanted != present:
            _install(wanted)
    return prefix()


def _marker() -> Path:
    return prefix() / "erplan.json"


def _install(specifications: list[str]) -> None:
    import asyncio

    import rattler
    from rattler.exceptions import InvalidMatchSpecError, SolverError

    async def solve_and_link() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specifications, virtual_packages=machine)
        # A conda environment cannot be moved into place, so the marker, written last, is what makes it exist.
        if not installed():
            shutil.rmtree(prefix(), ignore_errors=True)
        _marker().unlink(missing_ok=True)
        await rattler.install(records, prefix(), show_progress=sys.stderr.isatty())

    try:
        asyncio.run(solve_and_link())
    except (SolverError, InvalidMatchSpecError) as error:
        raise Refusal(
            f"conda-forge does not have every package that is needed for {platform.system()} on {platform.machine()}. "
            f"{str(error).strip()}\nIf you named that package with --with, correct its name. {_OWN_R}"
        ) from None
    except Exception as error:  # py-rattler's errors share no base class
        raise _failure(error) from None
    write_file(_marker(), json.dumps(specifications).encode())


def _failure(error: Exception) -> ErplanError:
    """py-rattler gives the system's error only as text."""
    if os.strerror(errno.ENOSPC) in str(error):
        return CannotWrite(
            f"R could not be installed in {prefix()}: {error}\nMake room, or set ERPLAN_CACHE to another folder."
        )
    return ErplanError(
        f"R could not be installed from conda-forge into {prefix()}: {error}\nCheck the network, and that the disk has "
        "room, then retry."
    )
