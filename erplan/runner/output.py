"""An output folder, opened."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from erplan import record
from erplan.kinds.registry import KINDS, parse
from erplan.plan.completion import completed
from erplan.plan.names import folder_name
from erplan.plan.schema import Plan
from erplan.record import Lock, Manifest
from erplan.report import prose
from erplan.report.blocks import Table
from erplan.report.characters import printable
from erplan.report.view import View
from erplan.results import read_results
from erplan.runner import format_1
from erplan.runner.lock import opened_lock
from erplan.runner.settings import settled

_SCREEN_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Output:
    """What a run wrote. `table` is results.csv; printing it gives the findings and the report's path."""

    folder: Path
    manifest: Manifest
    table: pl.DataFrame

    @classmethod
    def open(cls, folder: str | Path) -> "Output":
        folder = Path(folder).absolute()
        return cls(folder, record.opened(Manifest, folder / record.MANIFEST), read_results(folder / record.RESULTS))

    @property
    def report(self) -> Path:
        return self.folder / record.REPORT

    @cached_property
    def plan(self) -> Plan:
        """The plan as it was run, with the defaults of that day."""
        plan = parse((self.folder / record.PLAN).read_bytes())
        if self.manifest.format == 1:
            return settled(completed(plan, format_1.with_its_defaults(plan.stated()), {}))
        return completed(plan, self.manifest.plan, {})

    @cached_property
    def lock(self) -> Lock | None:
        path = self.folder / record.LOCK
        return opened_lock(path) if path.exists() else None

    @property
    def findings(self) -> dict[str, list[str]]:
        """Each analysis's findings, as plain sentences, in the words that the run was written with."""
        if self.manifest.format == 1:
            return format_1.reported_findings(self.report)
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
                self.folder / folder_name(name),
                {empty.key: empty.reason for empty in found.not_estimable},
            )
            for name, found in self.manifest.analyses.items()
            if not found.error
        }

    @property
    def tables(self) -> dict[str, list[Table]]:
        """Each analysis's tables, as today's erplan lays them out. A blinded run has none, and nor has format 1."""
        if self.manifest.blinded or self.manifest.format < record.FORMAT:
            return {}
        sections = {name: KINDS[view.options.kind].section(view) for name, view in self.views.items()}
        return {name: [block for block in own.blocks if isinstance(block, Table)] for name, own in sections.items()}

    def __repr__(self) -> str:
        lines = [prose.SENTENCES.text("blinded_run", format=self.manifest.format)] if self.manifest.blinded else []
        for name, findings in self.findings.items():
            lines.append(name)
            for finding in findings:
                lines.append(textwrap.fill(finding, _SCREEN_WIDTH, initial_indent="  - ", subsequent_indent="    "))
        return printable("\n".join([*lines, "", f"Report: {self.report}"]))
