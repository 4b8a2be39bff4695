"""An output folder, opened."""

import textwrap
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from erplan import record
from erplan.kinds.registry import KINDS, parse
from erplan.plan.schema import Plan
from erplan.record import Lock, Manifest
from erplan.report.blocks import Section
from erplan.report.view import View
from erplan.results import read_results


@dataclass(frozen=True, repr=False)
class Output:
    """What a run wrote. `table` is results.csv; printing it gives the findings and the report's path."""

    folder: Path
    manifest: Manifest
    plan: Plan
    table: pl.DataFrame
    _findings: dict[str, list[str]] = field(default_factory=dict)  # of the sections that have been made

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
        """Each analysis's findings, as plain sentences."""
        return {name: list(self._findings.get(name) or self.section(name).findings) for name in self.manifest.analyses}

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

    def section(self, name: str) -> Section:
        section = self._section(name)
        self._findings[name] = list(section.findings)
        return section

    def _section(self, name: str) -> Section:
        if error := self.manifest.analyses[name].error:
            return Section([f"This analysis failed. {error}"], [])
        view = self.views[name]
        section = KINDS[view.options.kind].section(view)
        broken = sum(test["adjusted_p_value"] < 0.05 for test in view.all("independence"))
        caution = (
            f"Caution: the data contradict {broken} of the diagram's implied independencies, so it may lack an edge."
        )
        return Section([*section.findings, *[caution] * bool(broken)], section.blocks)

    def __repr__(self) -> str:
        lines = ["BLINDED DRY RUN: the arms were shuffled, so these findings mean nothing."] * self.manifest.blinded
        for name, findings in self.findings.items():
            lines += [
                name,
                *(textwrap.fill(text, 100, initial_indent="  - ", subsequent_indent="    ") for text in findings),
            ]
        return "\n".join([*lines, "", f"Report: {self.report}"])
