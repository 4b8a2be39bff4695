"""One analysis's part of an output folder, as its report section reads it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl

from erplan.plan.common import Options
from erplan.record import Description
from erplan.results import Key, Term, read_csv

ViewOptions = TypeVar("ViewOptions", bound=Options)


@dataclass(frozen=True)
class Entry:
    """The rows of results.csv that differ only in their statistic. A label that does not apply is empty.

    `reason` says why the quantity is not estimable, where that is so.
    """

    term: Term
    method: str = ""
    arm: str = ""
    versus: str = ""
    group: str = ""
    variable: str = ""
    level: str = ""
    at: float = math.nan
    parameter: str = ""
    visit: str = ""
    statistics: Mapping[str, float] | None = None
    reason: str = ""
    confidence: float = 0.95

    def __getitem__(self, statistic: str) -> float:
        """NaN where there is no value. A statistic that the term does not declare raises."""
        self.term.require(statistic)
        return (self.statistics or {}).get(statistic, math.nan)

    @property
    def is_estimated(self) -> bool:
        return not math.isnan(self["estimate"])

    def __bool__(self) -> bool:
        return self.statistics is not None


@dataclass(frozen=True)
class View(Generic[ViewOptions]):
    name: str
    options: ViewOptions
    description: Description
    table: pl.DataFrame
    folder: Path
    reasons: Mapping[Key, str] = field(default_factory=dict)
    _indexes: dict[tuple[Term, tuple[str, ...]], dict[tuple[str | float, ...], list[Entry]]] = field(
        default_factory=dict, init=False
    )

    def all(self, term: Term, **labels: str | float) -> list[Entry]:
        """A term's entries that have these labels, in the order of results.csv."""
        names = tuple(labels)
        if (term, names) not in self._indexes:  # a large table asks thousands of times by the same labels
            index = self._indexes[term, names] = {}
            for entry in self.all(term) if names else self._entries(term):
                index.setdefault(tuple(getattr(entry, name) for name in names), []).append(entry)
        return list(self._indexes[term, names].get(tuple(labels.values()), ()))

    def one(self, term: Term, **labels: str | float) -> Entry:
        """The first such entry, or one that is false and holds no values."""
        return next(iter(self.all(term, **labels)), Entry(term))

    def distinct(self, term: Term, label: str, **labels: str | float) -> list[str]:
        return list(dict.fromkeys(getattr(entry, label) for entry in self.all(term, **labels)))

    def within(self, **labels: str) -> "View[ViewOptions]":
        """The rows that have these labels, such as one parameter's at one visit."""
        table = self.table.filter(pl.col(name).fill_null("") == label for name, label in labels.items())
        reasons = {
            key: reason
            for key, reason in self.reasons.items()
            if all((getattr(key, name) or "") == label for name, label in labels.items())
        }
        return View(self.name, self.options, self.description, table, self.folder, reasons)

    def file(self, name: str, *text_columns: str) -> pl.DataFrame:
        return read_csv(self.folder / name, dict.fromkeys(("subject", *text_columns), pl.String))

    def title(self, column: str | None) -> str:
        """A column's label, where it has one."""
        return self.description.titles.get(column or "", column or "")

    @property
    def confidence(self) -> float:
        return getattr(self.options, "confidence", 0.95)

    @property
    def first_method(self) -> str:
        return self.description.methods[0]

    def _entries(self, term: Term) -> list[Entry]:
        entries = []
        for key, statistics in self._statistics.get(term.name, {}).items():
            labels = {name: label for name, label in key._asdict().items() if label is not None and name != "term"}
            entries.append(
                Entry(
                    term, **labels, statistics=statistics, reason=self.reasons.get(key, ""), confidence=self.confidence
                )
            )
        return entries

    @cached_property
    def _statistics(self) -> dict[str, dict[Key, dict[str, float]]]:
        """By term, then by key, then by statistic."""
        terms: dict[str, dict[Key, dict[str, float]]] = {}
        for *labels, statistic, value in self.table.select(*Key._fields, "statistic", "value").iter_rows():
            key = Key(*labels)
            terms.setdefault(key.term, {}).setdefault(key, {})[statistic] = math.nan if value is None else value
        return terms
