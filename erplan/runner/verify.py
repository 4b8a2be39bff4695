"""Checks an output folder against its manifest."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from erplan import record
from erplan.errors import Refusal
from erplan.plan.load import Source, located
from erplan.record import Lock, Manifest
from erplan.runner import lock, run_notes
from erplan.runner.check import Checked, check
from erplan.runner.compare import different_results
from erplan.runner.execute import execute
from erplan.runner.folder import EARLIER, UNFINISHED
from erplan.runner.output import Output

_RERUN_TOLERANCE = 1e-9  # another machine's arithmetic may differ in the last of the 12 digits that are kept
_LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


def verify(
    folder: str | Path, *, rerun: bool = False, inputs: str | Path | None = None, data: Mapping[str, Any] | None = None
) -> list[str]:
    """What is wrong with an output folder; nothing if it, its data files, its plan and its lock are as they were.

    `inputs` is the folder that the plan's paths start from, if it has moved. `rerun` also runs the plan copy again,
    for which `data` supplies any frames that the run was given in memory.
    """
    folder = Path(folder).resolve()
    if not folder.is_dir():
        raise Refusal(f"There is no folder {str(folder)!r}. Name one that `erplan run` wrote.")
    try:
        manifest = record.opened(Manifest, folder / record.MANIFEST)
    except Refusal as refusal:
        return [str(refusal)]
    start = Path(inputs).resolve() if inputs else _plan_folder(folder, manifest)
    outputs = {folder / name: digest for name, digest in manifest.outputs.items()}
    data_files = {located(start, name).resolve(): digest for name, digest in _data_files(manifest).items()}
    plan = _source_plan(folder, manifest, start)

    faults = _changed_files(outputs | data_files)
    faults += _added_files(folder, {*outputs, *data_files, *_kept_with(plan)})
    faults += [f"The analysis {name!r} failed in this run." for name, found in manifest.analyses.items() if found.error]
    if rerun and not faults:
        faults += _rerun(folder, manifest, start, data)
    if plan and not _is_superseded(folder):
        faults += _changed_plan(plan, manifest) + _changed_lock(plan.with_suffix(lock.SUFFIX), folder, manifest)
    return faults


def _is_superseded(folder: Path) -> bool:
    """A later run has taken its place, so the plan is known to have moved on."""
    return folder.parent.name == EARLIER


def _data_files(manifest: Manifest) -> dict[str, str]:
    return {origin.location: origin.sha256 for origin in manifest.data.values() if origin.kind == "file"}


def _plan_folder(folder: Path, manifest: Manifest) -> Path:
    """Where the plan lay from the output folder, if the two were moved together; otherwise where it was."""
    relative, absolute = manifest.plan_folder
    written_to = folder.parent.parent if _is_superseded(folder) else folder
    beside = (written_to / relative).resolve()
    signs = [name for name in _data_files(manifest) if not located(Path(), name).is_absolute()]
    signs = signs or [manifest.plan_file or record.PLAN]
    return beside if any(located(beside, name).exists() for name in signs) else Path(absolute)


def _source_plan(folder: Path, manifest: Manifest, start: Path) -> Path | None:
    """Where the plan's own file should be. Format 1 did not name it, but a plan or a lock there may match its copy."""
    if manifest.format > 1:
        if manifest.plan_file is None:
            return None
        places = [start / manifest.plan_file, Path(manifest.plan_folder[1], manifest.plan_file)]
        return next((path for path in places if path.exists()), places[0])
    copy = _locked_at(folder / record.LOCK)
    for path in sorted(start.glob("*.toml")):
        has_its_lock = copy is not None and _locked_at(path.with_suffix(lock.SUFFIX)) == copy
        if has_its_lock or (path.is_file() and record.file_digest(path) == manifest.plan_sha256):
            return path
    return None


def _locked_at(path: Path) -> tuple[str, str] | None:
    """When a lock was made and of what, which no amendment alters."""
    try:
        found = record.opened(Lock, path)
    except Refusal:
        return None
    return found.locked, found.fingerprint


def _kept_with(plan: Path | None) -> list[Path]:
    return [plan, plan.with_suffix(lock.SUFFIX), plan.with_suffix(run_notes.SUFFIX)] if plan else []


def _changed_files(expected: Mapping[Path, str]) -> list[str]:
    faults = []
    for path, digest in expected.items():
        if not path.is_file():
            faults.append(f"{path} is missing.")
        elif record.file_digest(path) != digest:
            faults.append(f"{path} has changed.")
    return faults


def _added_files(folder: Path, expected: set[Path]) -> list[str]:
    """Running the folder's own copy of a locked plan leaves a note beside it, which is no fault."""
    expected = {*expected, folder / record.MANIFEST, (folder / record.PLAN).with_suffix(run_notes.SUFFIX)}
    faults = []
    for path in sorted(folder.rglob("*")):
        of_another_run = path.relative_to(folder).parts[0] in (EARLIER, UNFINISHED)
        is_file = path.is_symlink() or not path.is_dir()
        if is_file and not of_another_run and path not in expected and path.name not in _LEFT_BY_FILE_MANAGERS:
            faults.append(f"{path} was added: this run did not write it.")
    return faults


def _changed_plan(plan: Path, manifest: Manifest) -> list[str]:
    """A folder may be filed without its plan, of which it has a copy."""
    if plan.is_file() and record.file_digest(plan) != manifest.plan_sha256:
        return [f"The plan {plan} has changed since this run. The run's own copy is {record.PLAN} in its folder."]
    return []


def _changed_lock(path: Path, folder: Path, manifest: Manifest) -> list[str]:
    if record.LOCK not in manifest.outputs:
        return []
    if not path.is_file():
        plan_is_there = path.with_name(manifest.plan_file or f"{path.stem}.toml").is_file()
        return [f"The lock {path} is missing, and this run had one."] if plan_is_there else []
    if record.file_digest(path) == manifest.outputs[record.LOCK]:
        return []
    if _locked_at(path) is not None and _locked_at(path) == _locked_at(folder / record.LOCK):
        return [f"The lock {path} has changed since this run: the plan was amended."]
    return [f"The lock {path} has changed since this run: it was edited or replaced."]


def checked_again(
    folder: Path, *, data: Mapping[str, Any] | None = None, inputs: str | Path | None = None
) -> tuple[Checked, list[str]]:
    """A run's copy of its plan, checked against the data as they are now; and which of those have changed."""
    folder = folder.resolve()
    manifest = record.opened(Manifest, folder / record.MANIFEST)
    for name, origin in manifest.data.items():
        if origin.kind == "memory" and name not in (data or {}):
            raise Refusal(f"The data set {name!r} came from memory. Pass it again as `data`, from Python or R.")
    start = Path(inputs).resolve() if inputs else _plan_folder(folder, manifest)
    source = Source((folder / record.PLAN).read_bytes(), start, folder / record.PLAN)
    checked = check(source, data=data, only=manifest.analyses, blinded=manifest.blinded)
    changed = [
        f"The data set {name!r} has changed."
        for name, origin in manifest.data.items()
        if name in checked.origins and checked.origins[name].sha256 != origin.sha256
    ]
    return checked, changed


def _rerun(folder: Path, manifest: Manifest, start: Path, data: Mapping[str, Any] | None) -> list[str]:
    if manifest.blinded and manifest.format == 1:
        raise Refusal("erplan 0.1.0 blinded this run in a way that could show real results, so it is not repeated.")
    checked, faults = checked_again(folder, data=data, inputs=start)
    with tempfile.TemporaryDirectory() as scratch:
        again = execute(checked, Path(scratch) / "out", jobs=None, scheduler=None, progress=False, is_rerun=True)
    differences = different_results(Output.open(folder).table, again.table, _RERUN_TOLERANCE)
    return faults + [f"On a rerun, {line}" for line in differences]
