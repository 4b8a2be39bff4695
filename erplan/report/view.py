"""One analysis's part of an output folder, as its report section reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl

from erplan.plan.common import Options
from erplan.record import Description
from erplan.results import read_csv

Kind = TypeVar("Kind", bound=Options)


@dataclass(frozen=True)
class Entry:
    """The rows of results.csv that differ only in their statistic. A label that does not apply is empty."""

    method: str = ""
    term: str = ""
    arm: str = ""
    versus: str = ""
    group: str = ""
    variable: str = ""
    level: str = ""
    at: float = float("nan")
    statistics: Mapping[str, float] | None = None

    def __getitem__(self, statistic: str) -> float:
        """NaN where there is no such value."""
        return (self.statistics or {}).get(statistic, float("nan"))

    def __bool__(self) -> bool:
        return self.statistics is not None


@dataclass(frozen=True)
class View(Generic[Kind]):
    name: str
    options: Kind
    description: Description
    table: pl.DataFrame
    folder: Path

    def all(self, term: str, **keys: str) -> list[Entry]:
        """A term's entries that have these keys, in the order of results.csv."""
        return [e for e in self._terms.get(term, ()) if all(getattr(e, key) == value for key, value in keys.items())]

    def one(self, term: str, **keys: str) -> Entry:
        """The first such entry, or one that is false and holds no values."""
        return next(iter(self.all(term, **keys)), Entry())

    def distinct(self, term: str, key: str, **keys: str) -> list[str]:
        return list(dict.fromkeys(getattr(entry, key) for entry in self.all(term, **keys)))

    def file(self, name: str, *text_columns: str) -> pl.DataFrame:
        return read_csv(self.folder / name, dict.fromkeys(("subject", *text_columns), pl.String))

    def title(self, column: str | None) -> str:
        """A column's label, where it has one."""
        return self.description.titles.get(column or "", column or "")

    @property
    def first_method(self) -> str:
        return self.description.methods[0]

    @cached_property
    def _terms(self) -> dict[str, list[Entry]]:
        grouped: dict[tuple[Any, ...], dict[str, float]] = {}
        for _, *keys, statistic, value in self.table.iter_rows():
            grouped.setdefault(tuple(keys), {})[statistic] = float("nan") if value is None else value
        terms: dict[str, list[Entry]] = {}
        for (*labels, at), statistics in grouped.items():
            fields: list[Any] = [label or "" for label in labels] + [float("nan") if at is None else at, statistics]
            terms.setdefault(labels[1], []).append(Entry(*fields))
        return terms
