"""Runs the analyses of a checked plan."""

import platform
import secrets
import sys
import warnings
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from erplan import r, record
from erplan.errors import ErplanError, ErplanWarning, Problem, Refusal, recorded_warnings
from erplan.kinds.registry import KINDS
from erplan.parallel import cores
from erplan.parallel.checkpoints import Checkpoints
from erplan.parallel.tasks import Scope, within
from erplan.parallel.workers import Cluster, Processes, Workers
from erplan.r.runtime import cache_folder
from erplan.record import AnalysisRecord, NotEstimable
from erplan.results import Results
from erplan.runner.check import Checked
from erplan.runner.families import adjust_for_multiplicity
from erplan.runner.folder import Folder
from erplan.runner.output import Output
from erplan.runner.write import write_draft
from erplan.seeds import Seed
from erplan.version import versions


def execute(checked: Checked, out: Path, jobs: int | None, scheduler: str | None, progress: bool) -> Output:
    if jobs is not None and jobs < 1:
        raise Refusal(f"{jobs} jobs cannot run anything. Give 1 or more, or leave it out to use every core.")
    folder, jobs = Folder(out.expanduser()), jobs or cores()
    results: dict[str, Results] = {}
    records: dict[str, AnalysisRecord] = {}
    failures: dict[str, Exception] = {}
    with folder.held(list(checked.prepared)):
        software = _software(checked)
        checkpoints = Checkpoints(folder.unfinished, _secret(checked, software))
        with closing(Cluster(scheduler) if scheduler else Processes(jobs) if jobs > 1 else Workers()) as workers:
            for name, prepared in checked.prepared.items():
                seed, warned = Seed(checked.plan.study.seed) / name, list[str]()
                try:
                    scope = Scope(name, workers, checkpoints, _print_progress if progress else None)
                    results[name], warned = _analyse(checked, scope, seed)
                except Exception as error:  # one failure must not lose the other analyses
                    failures[name] = error
                records[name] = AnalysisRecord(
                    checked.plan.analyses[name].kind,
                    seed.integer,
                    prepared.description,
                    tuple(dict.fromkeys([*checked.warnings[name], *warned])),
                    _explained(failures[name]) if name in failures else None,
                    tuple(NotEstimable(*item) for item in results.get(name, Results()).reasons.items()),
                )
        cause = next(iter(failures.values()), None)
        if not results:
            refused = all(isinstance(error, Refusal) for error in failures.values())
            raise (
                Refusal(*_problems(records)) if refused else ErplanError("\n".join(map(str, _problems(records))))
            ) from cause
        adjust_for_multiplicity(checked.families, results)
        drafted = write_draft(folder, checked, results, software, records)
        folder.publish(keep_tasks=bool(failures))
    output = replace(drafted, folder=folder.path.absolute())
    for message in output.manifest.warnings:
        warnings.warn(message, ErplanWarning, stacklevel=3)
    if problems := _problems(output.manifest.analyses):
        raise ErplanError("\n".join([*map(str, problems), f"The other analyses are in {output.report}."])) from cause
    return output


def _problems(records: dict[str, AnalysisRecord]) -> list[Problem]:
    return [Problem(f"analyses.{name}", found.error) for name, found in records.items() if found.error]


def _analyse(checked: Checked, scope: Scope, seed: Seed) -> tuple[Results, list[str]]:
    assert scope.checkpoints
    if finished := scope.checkpoints.load([scope.name]):
        return finished[scope.name]
    options = checked.plan.analyses[scope.name]
    if scope.progress:
        scope.progress(f"{scope.name}: {options.kind}", 0, 0)
    with within(scope), recorded_warnings() as warned:
        results = KINDS[options.kind].analyse(options, checked.prepared[scope.name], seed)
    scope.checkpoints.save(scope.name, (results, warned))
    return results, warned


def _explained(error: Exception) -> str:
    return str(error) if isinstance(error, ErplanError) else f"An unexpected {type(error).__name__} stopped it: {error}"


def _software(checked: Checked) -> dict[str, str]:
    found = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}", **versions()}
    from_r = any(origin.kind == "r" or origin.location.lower().endswith(".rds") for origin in checked.origins.values())
    if from_r or any(prepared.needs_r for prepared in checked.prepared.values()):
        found |= r.versions()
    return found


def _secret(checked: Checked, software: dict[str, str]) -> bytes:
    key = cache_folder() / "checkpoint.key"
    try:
        key.parent.mkdir(parents=True, exist_ok=True)
        key.touch(0o600)
        if not key.read_bytes():
            key.write_bytes(secrets.token_bytes(32))
        private = key.read_bytes()
    except OSError:  # with a read-only home folder a run still works, but cannot resume
        private = secrets.token_bytes(32)
    given = [str(checked.origins), [str(prepared.description) for prepared in checked.prepared.values()]]
    return private + record.digest([checked.plan.meaning(), checked.blinded, software, given]).encode()


def _print_progress(label: str, done: int, total: int) -> None:
    count = f" {done}/{total}" if total else ""
    if sys.stdout.isatty():
        print(f"\r{label}{count}", end="\n" if done == total else "", flush=True)
    elif done == 0 or 4 * done // total > 4 * (done - 1) // total:
        print(f"{label}{count}", flush=True)
