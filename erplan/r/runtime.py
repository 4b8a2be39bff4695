"""Finds R, and installs a private one from conda-forge."""

import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from erplan.errors import ErplanError, Refusal

PACKAGES = ("python=3.12", "numpy", "rpy2>=3.6", "r-base=4.5", "r-grf=2.6", "r-glmnet", "r-survival")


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


def find() -> Runtime:
    """The user's own R where the `[r]` extra is installed, and otherwise the private one."""
    if importlib.util.find_spec("rpy2"):
        return Runtime(Path(sys.executable), dict(os.environ))
    if not installed():
        raise Refusal("This needs R, which erplan has not set up. Run `erplan setup-r` once (about 370 MB).")
    # When R itself called erplan, these point at the caller's R, whose libraries must not mix with ours.
    foreign = ("R_", "LD_LIBRARY_PATH", "DYLD_", "PYTHON")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    programs = [prefix() / "Library" / "bin", prefix()] if os.name == "nt" else [prefix() / "bin"]
    environment |= {
        "R_HOME": str(prefix() / "lib" / "R"),
        "R_LIBS_USER": "NULL",
        "PATH": os.pathsep.join([*map(str, programs), environment.get("PATH", "")]),
    }
    return Runtime(programs[-1] / ("python.exe" if os.name == "nt" else "python"), environment)


def install(extra: Sequence[str] = ()) -> Path:
    """Install the private R with any extra conda-forge packages, unless it has them all already."""
    from filelock import FileLock

    if os.name != "nt" and " " in str(prefix()):  # R's launcher is a shell script with unquoted paths
        raise Refusal(
            f"R cannot run from {str(prefix())!r}, which has a space. Set ERPLAN_CACHE to a folder without one."
        )
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "r.lock"):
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
    except Exception as error:  # py-rattler's errors share no base class
        raise ErplanError(
            f"R could not be installed from conda-forge: {error}\nCheck the network, then retry."
        ) from None
    draft = _marker().with_suffix(".draft")
    draft.write_text(json.dumps(specifications))
    draft.replace(_marker())
