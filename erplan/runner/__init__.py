"""The order of work, and the record of it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from erplan.runner.output import Output


def run(
    plan: str | Path | Mapping[str, Any],
    out: str | Path = "out",
    *,
    data: Mapping[str, Any] | None = None,
    only: str | Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    blinded: bool = False,
    progress: bool = False,
) -> "Output":
    """Run a plan (a TOML file, or the same as a dictionary), and write its results, report and manifest to `out`.

    `data` supplies polars or pandas frames by data set name. `only` names the analyses to run. Tasks go to `jobs`
    processes (one for each core by default) or to a Dask `scheduler`. `blinded` shuffles the arms and withholds
    every result, to show only whether the plan runs.

    Raises `Refusal` before anything is fitted if the plan or data are at fault. If some analyses fail, the others are
    written and `ErplanError` is raised.
    """
    from erplan.runner.check import check
    from erplan.runner.execute import execute

    return execute(check(plan, data=data, only=only, blinded=blinded), Path(out), jobs, scheduler, progress)
