"""What an analysis is given in order to check its data, and what it hands on to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from erplan.data.catalog import Catalog
from erplan.errors import Problem, Refusal
from erplan.graph.dag import Dag
from erplan.plan.common import Options
from erplan.plan.schema import Plan
from erplan.record import Choices, Description, Variable
from erplan.results import Key, Term


@dataclass(frozen=True)
class Context:
    plan: Plan
    catalog: Catalog
    dag: Dag | None
    locked: Choices | None = None

    def methods(self, options: Options, unfit: Mapping[str, str] | None = None) -> tuple[str, ...]:
        """The methods to run. `unfit` gives the reason for each that does not apply to these data."""
        unfit = unfit or {}
        if named := [method for method in options.methods or () if method in unfit]:
            raise Refusal(*(Problem("methods", f"{method!r} {unfit[method]}. Remove it.") for method in named))
        wanted = options.methods or (self.locked.methods if self.locked else options.METHODS)
        return tuple(method for method in wanted if method not in unfit)


@dataclass(frozen=True)
class Hypothesis:
    """The rows of results.csv whose p value a multiplicity procedure takes.

    `better` is the side of the term that favours the arm. `has_correlations` says that the term is given
    for every pair of arms from one model, from which Dunnett's test takes its correlations.
    """

    method: str
    term: Term
    arm: str | None = None
    versus: str | None = None
    parameter: str | None = None
    visit: str | None = None
    better: Literal["higher", "lower"] | None = None
    has_correlations: bool = False

    @property
    def key(self) -> Key:
        return Key(self.method, self.term.name, self.arm, self.versus, parameter=self.parameter, visit=self.visit)

    @property
    def labels(self) -> tuple[str, ...]:
        """What a plan can name it by."""
        return tuple(label for label in (self.arm, self.parameter, self.visit) if label is not None)


@dataclass(frozen=True, kw_only=True)
class Prepared:
    description: Description
    needs_r: bool = False
    hypotheses: tuple[Hypothesis, ...] = field(default=())


def variables(covariates: pl.DataFrame) -> tuple[Variable, ...]:
    return tuple(
        Variable(
            column.name,
            tuple(column.dtype.categories) if isinstance(column.dtype, pl.Enum) else (),
            column.null_count(),
        )
        for column in covariates
    )
