"""Checks an output folder against its manifest, and compares two runs."""

import tempfile
from pathlib import Path

import polars as pl

from erplan import record
from erplan.errors import Refusal
from erplan.plan.load import Source, located
from erplan.record import Manifest
from erplan.results import KEYS
from erplan.runner.lock import changes
from erplan.runner.output import Output


def verify(folder: str | Path, *, rerun: bool = False, inputs: str | Path | None = None) -> list[str]:
    """What is wrong with an output folder; nothing if it and its data files are as they were.

    `inputs` is the folder that the plan's paths start from, if it has moved. `rerun` also runs the plan copy again.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise Refusal(f"There is no folder {str(folder)!r}. Name one that `erplan run` wrote.")
    try:
        manifest = record.opened(Manifest, folder / record.MANIFEST)
    except Refusal as refusal:
        return [str(refusal)]
    files = {origin.location: origin.sha256 for origin in manifest.data.values() if origin.kind == "file"}
    beside, original = folder / manifest.plan_folder[0], Path(manifest.plan_folder[1])
    start = Path(inputs) if inputs else beside if any(located(beside, name).exists() for name in files) else original
    expected = {folder / name: digest for name, digest in manifest.outputs.items()}
    expected |= {located(start, name).resolve(): digest for name, digest in files.items()}
    faults = [
        f"{path} {'has changed' if path.is_file() else 'is missing'}."
        for path, digest in expected.items()
        if not path.is_file() or record.file_digest(path) != digest
    ]
    faults += [f"The analysis {name!r} failed in this run." for name, found in manifest.analyses.items() if found.error]
    return _rerun(folder, manifest, start) if rerun and not faults else faults


def compare(first: str | Path, second: str | Path, tolerance: float = 0.0) -> list[str]:
    """What differs between two runs: plan, data, software, and each result beyond a relative `tolerance`."""
    a, b = Output.open(first), Output.open(second)

    def setting(output: Output) -> dict[str, object]:
        found = output.manifest
        data = {name: origin.sha256[:16] for name, origin in found.data.items()}
        return {"plan": output.plan.meaning(), "data": data, "versions": found.versions, "blinded": found.blinded}

    return [*changes(setting(a), setting(b)), *_different_results(a, b, tolerance)]


def _different_results(a: Output, b: Output, tolerance: float) -> list[str]:
    left, right = (output.table.with_columns(present=True) for output in (a, b))
    both = left.join(right, on=KEYS, how="full", coalesce=True, nulls_equal=True, maintain_order="left_right")
    old, new = pl.col("value"), pl.col("value_right")
    same = old.eq_missing(new) | old.is_close(new, rel_tol=tolerance, abs_tol=tolerance * 1e-3).fill_null(False)
    lines = []
    for row in both.filter(~same | pl.col("present").ne_missing(pl.col("present_right"))).iter_rows(named=True):
        values = (row[f"value{side}"] if row[f"present{side}"] else "absent" for side in ("", "_right"))
        lines.append(
            f"{' / '.join(str(row[key]) for key in KEYS if row[key] is not None)}: {' -> '.join(map(str, values))}"
        )
    return lines


def _rerun(folder: Path, manifest: Manifest, start: Path) -> list[str]:
    from erplan.runner.check import check
    from erplan.runner.execute import execute

    if given := [name for name, origin in manifest.data.items() if origin.kind == "memory"]:
        raise Refusal(f"The data set {given[0]!r} came from memory. Run the plan again with it, and use `compare`.")
    source = Source((folder / record.PLAN).read_bytes(), start, folder / record.PLAN)
    with tempfile.TemporaryDirectory() as scratch:
        checked = check(source, only=manifest.analyses, blinded=manifest.blinded)
        again = execute(checked, Path(scratch) / "out", None, None, False)
        changed = [
            f"The data set {name!r} has changed."
            for name in manifest.data
            if checked.origins[name] != manifest.data[name]
        ]
        return changed + [f"On a rerun, {line}" for line in _different_results(Output.open(folder), again, 1e-9)]
