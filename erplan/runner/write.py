"""Writes a run's files, and last of all the manifest that lists them."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from erplan import record
from erplan.record import AnalysisRecord, Manifest
from erplan.results import Results, stack, write_csv, write_results
from erplan.runner.check import Checked
from erplan.runner.folder import Folder
from erplan.runner.lock import now
from erplan.runner.output import Output
from erplan.runner.pages import SectionError, write_report


def write_draft(
    folder: Folder,
    checked: Checked,
    results: dict[str, Results],
    software: dict[str, str],
    records: dict[str, AnalysisRecord],
) -> Output:
    """An analysis whose section of the report cannot be written keeps its numbers, and is recorded as failed."""
    draft = folder.draft
    (draft / record.PLAN).write_bytes(checked.source.content)
    if checked.lock:
        (draft / record.LOCK).write_bytes(record.sealed(checked.lock))
    write_results(stack(found.table(name) for name, found in results.items()), draft / record.RESULTS)
    for name, found in results.items():
        (draft / name).mkdir()
        for file, content in found.files.items():
            path = draft / name / file
            write_csv(content, path) if isinstance(content, pl.DataFrame) else path.write_bytes(content)
    while True:
        try:
            output = Output.open(draft, _manifest(checked, folder.path, software, records))
            findings = write_report(output)
            break
        except SectionError as error:
            name, reason = error.args
            if records[name].error:
                raise
            records = records | {name: replace(records[name], error=reason)}
    outputs = {name: record.file_digest(draft / name) for name in folder.drafted()}
    analyses = {name: replace(found, findings=findings[name]) for name, found in records.items()}
    (draft / record.MANIFEST).write_bytes(record.sealed(replace(output.manifest, analyses=analyses, outputs=outputs)))
    return replace(output, manifest=record.opened(Manifest, draft / record.MANIFEST))


def _manifest(checked: Checked, out: Path, software: dict[str, str], records: dict[str, AnalysisRecord]) -> Manifest:
    start, out = checked.source.folder.resolve(), out.resolve()
    return Manifest(
        format=record.FORMAT,
        status="incomplete" if any(analysis.error for analysis in records.values()) else "complete",
        created=now(),
        blinded=checked.blinded,
        seed=checked.plan.study.seed,
        plan_sha256=record.digest(checked.source.content),
        plan_fingerprint=record.digest(checked.plan.meaning()),
        plan_folder=(Path(os.path.relpath(start, out) if start.anchor == out.anchor else start).as_posix(), str(start)),
        versions=software,
        data=checked.origins,
        analyses=records,
        warnings=tuple(f"{name}: {message}" for name, analysis in records.items() for message in analysis.warnings),
    )
