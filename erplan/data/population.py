"""An analysis's patients, and their rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from erplan.data.catalog import Catalog
from erplan.data.table import DataTable
from erplan.errors import Refusal, keyed, nearest
from erplan.plan.common import DataOptions


@dataclass(frozen=True)
class Population:
    rows: DataTable

    def everyone(self, arm: str | None, covariates: Sequence[str]) -> DataTable:
        return self.rows


def without_a_row(table: DataTable) -> pl.Series:
    return pl.repeat(False, len(table), eager=True)


def population_of(catalog: Catalog, options: DataOptions) -> Population:
    return Population(population(catalog, options))


def population(catalog: Catalog, options: DataOptions) -> DataTable:
    """An analysis's data set, after its population and its own filter."""
    with keyed("data"):
        table = catalog.table(options.data)
    if (name := options.population) is not None:
        with keyed("population"):
            if name not in catalog.plan.populations:
                raise Refusal(f"{name!r} is not in [populations]. {nearest(name, catalog.plan.populations)}")
            table = table.filter(catalog.plan.populations[name], f"Population {name}")
    with keyed("where"):
        return table.filter(options.where) if options.where else table
