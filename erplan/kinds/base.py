"""What a kind of analysis provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl

from erplan.data.catalog import Catalog
from erplan.plan.common import Options
from erplan.record import Description
from erplan.report.blocks import Figure, Section, Table
from erplan.report.view import View
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.context import Context, Prepared
from erplan.trial.recomputation import Recomputed

KindOptions = TypeVar("KindOptions", bound=Options)
KindPrepared = TypeVar("KindPrepared", bound=Prepared)


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[KindOptions, KindPrepared]):
    """Each kind's `kind.py` makes one of these. Importing that file must load no model library, so that checking a
    plan stays quick: `analyse` and `score` import theirs when they are called.
    """

    options: type[KindOptions]
    """The plan's keys."""
    prepare: Callable[[KindOptions, Context], KindPrepared]
    """Checks the data, and fits nothing."""
    analyse: Callable[[KindOptions, KindPrepared, Seed], Results]
    """Fits the models."""
    section: Callable[[View[KindOptions]], Section]
    """The findings, tables and figures, from the output folder alone."""
    method: Callable[[KindOptions, Description], list[str]]
    """The method in words, as far as it is known. It needs no data."""
    shells: Callable[[KindOptions, Description], list[Table]]
    """The tables, empty. It needs no data, and is given the labels and levels that the plan states."""
    together: Callable[[Sequence[View[KindOptions]]], Sequence[Table | Figure]] | None = None
    """What the report shows of all this kind's analyses side by side."""
    score: Callable[[KindOptions, Catalog, Path], pl.DataFrame] | None = None
    """Applies a saved model to new patients."""
    recompute: Callable[[KindOptions, KindPrepared], Recomputed] | None = None
    """Computes the numbers again in R. A confirmatory kind has this."""
