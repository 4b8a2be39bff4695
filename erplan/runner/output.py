"""An output folder, opened."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from erplan import record
from erplan.kinds.registry import parse
from erplan.plan.schema import Plan
from erplan.record import Lock, Manifest
from erplan.report.view import View
from erplan.results import read_results
from erplan.runner.format_1 import reported_findings


@dataclass(frozen=True, repr=False)
class Output:
    """What a run wrote. `table` is results.csv; printing it gives the findings and the report's path."""

    folder: Path
    manifest: Manifest
    plan: Plan
    table: pl.DataFrame

    @classmethod
    def open(cls, folder: str | Path, manifest: Manifest | None = None) -> "Output":
        """Open a folder. `manifest` stands in for the one that a folder still being written lacks."""
        folder = Path(folder).absolute()
        manifest = manifest or record.opened(Manifest, folder / record.MANIFEST)
        return cls(folder, manifest, parse((folder / record.PLAN).read_bytes()), read_results(folder / record.RESULTS))

    @property
    def report(self) -> Path:
        return self.folder / record.REPORT

    @property
    def lock(self) -> Lock | None:
        return record.opened(Lock, path) if (path := self.folder / record.LOCK).exists() else None

    @property
    def findings(self) -> dict[str, list[str]]:
        """Each analysis's findings, as plain sentences, in the words that the run was written with."""
        if self.manifest.format == 1:
            return reported_findings(self.report)
        return {name: list(found.findings) for name, found in self.manifest.analyses.items()}

    @cached_property
    def views(self) -> dict[str, View[Any]]:
        """The analyses that finished."""
        return {
            name: View(
                name,
                self.plan.analyses[name],
                found.description,
                self.table.filter(analysis=name),
                self.folder / name,
                {empty.key: empty.reason for empty in found.not_estimable},
            )
            for name, found in self.manifest.analyses.items()
            if not found.error
        }

    def __repr__(self) -> str:
        lines = ["BLINDED DRY RUN: the arms were shuffled, so these findings mean nothing."] * self.manifest.blinded
        for name, findings in self.findings.items():
            lines += [
                name,
                *(textwrap.fill(text, 100, initial_indent="  - ", subsequent_indent="    ") for text in findings),
            ]
        return "\n".join([*lines, "", f"Report: {self.report}"])
