"""Runs the analyses of a checked plan."""

import platform
import sys
import warnings
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

from erplan import r
from erplan.errors import ErplanError, ErplanWarning, Problem, Refusal, RunStopped, recorded_warnings
from erplan.kinds.registry import KINDS
from erplan.parallel import cores
from erplan.parallel.checkpoints import Checkpoints
from erplan.parallel.cluster import Cluster
from erplan.parallel.tasks import TaskScope, within
from erplan.parallel.workers import Processes, Workers
from erplan.plan.names import folder_name
from erplan.record import AnalysisRecord, NotEstimable
from erplan.report.characters import printable
from erplan.results import Results
from erplan.runner.check import Checked
from erplan.runner.draft import Finished, drafted
from erplan.runner.families import adjust_for_multiplicity
from erplan.runner.folder import Folder
from erplan.runner.output import Output
from erplan.runner.resuming import checkpoints_for
from erplan.runner.run_notes import note_run
from erplan.seeds import Seed
from erplan.version import versions


def execute(
    checked: Checked, out: Path, jobs: int | None, scheduler: str | None, progress: bool, is_rerun: bool = False
) -> Output:
    """A rerun only repeats results that were seen before, so it is not noted as an unblinding."""
    if jobs is not None and jobs < 1:
        raise Refusal(f"{jobs} jobs cannot run anything. Give 1 or more, or leave it out to use every core.")
    folder = Folder(out.expanduser())
    with folder.held([folder_name(name) for name in checked.prepared], checked.blinded):
        software = _software(checked)
        # A blinded run keeps no finished tasks, since they hold the numbers that it withholds.
        checkpoints = None if checked.blinded else checkpoints_for(checked, software, folder.unfinished)
        with closing(_workers(jobs, scheduler)) as workers:
            if checked.lock and checked.source.path and not checked.blinded and not is_rerun:
                note_run(checked.source.path, checked.lock, checked.prepared, folder.path.absolute())
            finished, failures = _analyse_all(checked, workers, checkpoints, progress)
        cause = None if checked.blinded else next(iter(failures), None)
        with checked.mask.over_errors() if checked.mask else nullcontext():
            if not finished.results:
                raise _failure_of_all(finished.records, failures) from cause
            adjust_for_multiplicity(checked.families, finished.results)
            draft = drafted(checked, finished, software, folder.path)
        folder.publish(draft.files, keep_tasks=bool(failures))
        output = Output.open(folder.path)
    for message in output.manifest.warnings:
        warnings.warn(message, ErplanWarning, stacklevel=3)
    problems = _problems(output.manifest.analyses)
    if problems:
        raise ErplanError("\n".join([*map(str, problems), f"The other analyses are in {output.report}."])) from cause
    return output


def _workers(jobs: int | None, scheduler: str | None) -> Workers:
    if scheduler:
        return Cluster(scheduler)
    jobs = jobs or cores()
    return Processes(jobs) if jobs > 1 else Workers()


def _analyse_all(
    checked: Checked, workers: Workers, checkpoints: Checkpoints | None, progress: bool
) -> tuple[Finished, list[Exception]]:
    """One analysis's failure must not lose the others."""
    finished = Finished(results={}, records={})
    failures = []
    for name, prepared in checked.prepared.items():
        kind = checked.plan.analyses[name].kind
        seed = Seed(checked.plan.study.seed) / name
        if progress:
            _print_progress(name, kind, 0, 0)
        shows_tasks = progress and not checked.blinded  # even their number may follow from the outcomes
        scope = TaskScope(
            folder_name(name), workers, checkpoints, partial(_print_progress, name) if shows_tasks else None
        )
        warned: list[str] = []
        error = None
        try:
            finished.results[name], warned = _analyse(checked, name, scope, seed)
        except RunStopped:
            raise
        except Exception as failure:
            failures.append(failure)
            error = _explained(failure, checked.blinded)
        reasons = finished.results.get(name, Results()).reasons
        finished.records[name] = AnalysisRecord(
            kind=kind,
            seed=seed.integer,
            description=prepared.description,
            warnings=tuple(dict.fromkeys([*checked.warnings[name], *warned])),
            error=error,
            not_estimable=tuple(NotEstimable(key, reason) for key, reason in reasons.items()),
        )
    return finished, failures


def _analyse(checked: Checked, name: str, scope: TaskScope, seed: Seed) -> tuple[Results, list[str]]:
    """An analysis's results and warnings, from a stopped run if that finished it."""
    key = f"{scope.name}.whole"
    kept = scope.checkpoints.load([key]) if scope.checkpoints else {}
    if key in kept:
        return kept[key]
    options = checked.plan.analyses[name]
    with within(scope), recorded_warnings() as warned:
        results = KINDS[options.kind].analyse(options, checked.prepared[name], seed)
    if scope.checkpoints:
        scope.checkpoints.save(key, (results, warned))
    return results, warned


def _explained(error: Exception, blinded: bool) -> str:
    if isinstance(error, ErplanError):
        return str(error)
    if blinded:  # a library's message may hold anything
        return f"An unexpected {type(error).__name__} stopped it."
    return f"An unexpected {type(error).__name__} stopped it: {error}"


def _problems(records: dict[str, AnalysisRecord]) -> list[Problem]:
    return [Problem(f"analyses.{name}", found.error) for name, found in records.items() if found.error]


def _failure_of_all(records: dict[str, AnalysisRecord], failures: list[Exception]) -> ErplanError:
    if all(isinstance(failure, Refusal) for failure in failures):
        return Refusal(*_problems(records))
    return ErplanError("\n".join(map(str, _problems(records))))


def _software(checked: Checked) -> dict[str, str]:
    found = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}", **versions()}
    from_r = any(origin.kind == "r" or origin.location.lower().endswith(".rds") for origin in checked.origins.values())
    if from_r or any(prepared.needs_r for prepared in checked.prepared.values()):
        found |= r.versions()
    return found


def _print_progress(analysis: str, label: str, done: int, total: int) -> None:
    """A terminal shows each task as it ends, on one line. A log gets a line for each quarter of them."""
    line = printable(f"{analysis}: {label} {done}/{total}" if total else f"{analysis}: {label}")
    if sys.stdout.isatty():
        print(f"\r{line}", end="\n" if done == total else "", flush=True)
    elif done == 0 or 4 * done // total > 4 * (done - 1) // total:
        print(line, flush=True)
