"""Makes every file of a run in memory, and last of all the manifest that lists them."""

import io
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import polars as pl

from erplan import record
from erplan.files import written
from erplan.plan.meaning import fingerprint
from erplan.plan.names import folder_name
from erplan.record import AnalysisRecord, Manifest
from erplan.results import Results, read_results, stack, write_csv, write_results
from erplan.runner.check import Checked
from erplan.runner.output import Output
from erplan.runner.pages import SectionError, report_of


@dataclass(frozen=True)
class Finished:
    """Every analysis has a record, and those that did not fail have results."""

    results: dict[str, Results]
    records: dict[str, AnalysisRecord]


@dataclass(frozen=True)
class Draft:
    """`files` has the content of each file, by its path in the output folder."""

    files: dict[str, bytes]
    manifest: Manifest


def drafted(checked: Checked, finished: Finished, software: dict[str, str], out: Path) -> Draft:
    """A blinded run makes the real files too, to show that it can. It then discards them, and makes masked ones."""
    table = stack(results.table(name) for name, results in finished.results.items())
    files = _plan_files(checked) | _own_files(finished.results)
    real = _with_report(files, table, _manifest(checked, out, software, finished.records))
    if checked.mask is None:
        return real
    masked_table = checked.mask.table(table, real.manifest)
    return _with_report(_plan_files(checked), masked_table, checked.mask.manifest(real.manifest))


def _plan_files(checked: Checked) -> dict[str, bytes]:
    files = {record.PLAN: checked.source.content}
    if checked.lock_content:
        files[record.LOCK] = checked.lock_content
    return files


def _own_files(results: Mapping[str, Results]) -> dict[str, bytes]:
    files = {}
    for name, found in results.items():
        for file, content in found.files.items():
            as_bytes = written(write_csv, content) if isinstance(content, pl.DataFrame) else content
            files[f"{folder_name(name)}/{file}"] = as_bytes
    return files


def _with_report(files: dict[str, bytes], table: pl.DataFrame, manifest: Manifest) -> Draft:
    """An analysis whose section of the report cannot be made keeps its numbers, and is recorded as failed."""
    files = files | {record.RESULTS: written(write_results, table)}
    folder = _folder_in_memory(files)
    table = read_results(folder / record.RESULTS)  # the report shows what the file holds, and nothing else
    while True:
        try:
            report = report_of(Output(folder, manifest, table))
            break
        except SectionError as error:
            if manifest.analyses[error.analysis].error:
                raise
            failed = replace(manifest.analyses[error.analysis], error=str(error))
            manifest = replace(manifest, status="incomplete", analyses=manifest.analyses | {error.analysis: failed})
    files |= report.files
    manifest = replace(
        manifest,
        analyses={name: replace(found, findings=report.findings[name]) for name, found in manifest.analyses.items()},
        outputs={name: record.digest(files[name]) for name in sorted(files)},
    )
    return Draft(files | {record.MANIFEST: record.sealed(manifest)}, manifest)


def _folder_in_memory(files: Mapping[str, bytes]) -> Path:
    """Sections read their files by path, and the paths within a zip archive can be read as any others."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return cast(Path, zipfile.Path(archive))


def _manifest(checked: Checked, out: Path, software: dict[str, str], records: dict[str, AnalysisRecord]) -> Manifest:
    start = checked.source.folder.resolve()
    on_one_drive = start.anchor == out.resolve().anchor
    from_output = Path(os.path.relpath(start, out.resolve())) if on_one_drive else start
    meaning = checked.plan.meaning()
    return Manifest(
        format=record.FORMAT,
        status="incomplete" if any(analysis.error for analysis in records.values()) else "complete",
        created=record.now(),
        blinded=False,
        seed=checked.plan.study.seed,
        plan_sha256=record.digest(checked.source.content),
        plan_fingerprint=fingerprint(meaning),
        plan_folder=(from_output.as_posix(), str(start)),
        versions=software,
        data=checked.origins,
        analyses=records,
        warnings=tuple(f"{name}: {message}" for name, analysis in records.items() for message in analysis.warnings),
        plan_file=checked.source.path.name if checked.source.path else None,
        plan=meaning,
    )
