"""Stands between a blinded run and everything that it writes or says."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from erplan.data.blinding import Shuffle
from erplan.errors import ErplanError, Problem, Refusal, RunStopped
from erplan.plan.schema import Plan
from erplan.record import AnalysisRecord, Description, Manifest, Origin
from erplan.results import stack
from erplan.runner.blind.messages import masked_message, plan_texts
from erplan.runner.blind.rows import allocation, masked_rows


@dataclass(frozen=True)
class Mask:
    """Each method makes its answer anew from what is safe, so that a field added elsewhere is withheld by default."""

    plan: Plan
    shuffle: Shuffle

    def description(self, description: Description) -> Description:
        """What a SAP would say. The identification comes from the diagram, and never sees data."""
        return Description(description.methods, identification=description.identification)

    def manifest(self, real: Manifest) -> Manifest:
        analyses = {
            name: AnalysisRecord(
                kind=found.kind,
                seed=found.seed,
                description=self.description(found.description),
                error=self.message(found.error) if found.error else None,
            )
            for name, found in real.analyses.items()
        }
        data = {name: Origin(found.kind, found.location, found.sha256, None) for name, found in real.data.items()}
        return replace(real, blinded=True, analyses=analyses, data=data, warnings=(), outputs={})

    def table(self, real: pl.DataFrame, manifest: Manifest) -> pl.DataFrame:
        parts = []
        for name, found in manifest.analyses.items():
            options = self.plan.analyses[name]
            patients = allocation(self.plan, options, self.shuffle)
            parts.append(masked_rows(real.filter(analysis=name), options, found.description.levels, patients))
        return stack(parts)

    def message(self, text: str) -> str:
        return masked_message(text, plan_texts(self.plan) | self.shuffle.names)

    @contextmanager
    def over_errors(self) -> Iterator[None]:
        """Silence the block's warnings, and mask the message of any error, leaving out the error that caused it."""
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except Refusal as refusal:
            raise type(refusal)(*(Problem(p.key, self.message(p.message)) for p in refusal.problems)) from None
        except RunStopped:  # about the machine, and not the data
            raise
        except ErplanError as error:
            raise type(error)(self.message(str(error))) from None
        except Exception as error:
            raise ErplanError(f"An unexpected {type(error).__name__} stopped the blinded run.") from None
