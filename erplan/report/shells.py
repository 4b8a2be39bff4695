"""Table shells: the very tables of the report, made from a view without data, with x for each digit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from erplan.plan.common import Options
from erplan.plan.schema import Plan
from erplan.record import Description, Variable
from erplan.report.blocks import Table
from erplan.report.view import Entry, View, ViewOptions
from erplan.results import Term, stack

_COUNTS = ("population", "patients", "n", "events", "competing", "df", "missing", "evaluated")
_SAMPLES = dict.fromkeys(_COUNTS, 88.0) | {"percent": 88.8, "se": 0.88, "time_at_risk": 88.8}


class EmptyView(View[ViewOptions]):
    """Has one entry for whatever is asked of it, with a value of the usual size for each statistic."""

    @classmethod
    def of(cls, options: ViewOptions, known: Description) -> "EmptyView[ViewOptions]":
        return cls("", options, known, stack([]), Path())

    def all(self, term: Term | str, **labels: Any) -> list[Entry]:
        assert isinstance(term, Term)
        statistics = {
            name: _SAMPLES.get(name, 88 if name.startswith(("n_", "events_")) else 0.888) for name in term.statistics
        }
        return [Entry(term, **labels, statistics=statistics, confidence=self.confidence)]

    def within(self, **labels: str) -> "EmptyView[ViewOptions]":
        return self


def as_planned(plan: Plan, options: Options) -> Description:
    """What the plan alone says of an analysis's columns: their labels, which are categories, and the arms."""
    name = getattr(options, "data", None) or plan.study.subjects
    titles: dict[str, str] = {}
    levels: dict[str, tuple[str, ...]] = {}
    for data in (plan.data[own] for own in (plan.study.subjects, name) if own in plan.data):
        titles |= data.labels
        levels |= dict.fromkeys(data.categorical, ("Each category",)) | data.levels
    arms = next((levels[column] for column in options.unblinding_columns[:1] if column in levels), ())
    categories = tuple(Variable(column, own, missing=0) for column, own in levels.items())
    return Description((), covariates=categories, levels=arms if len(arms) > 1 else (), titles=titles)


def as_shell(table: Table) -> Table:
    """Labels keep their digits, as in `Week 24`. Numbers lose them, and so does the N under each arm."""
    columns = [_without_n(column) for column in table.columns]
    spans = [replace(span, heading=_without_n(span.heading)) for span in table.spans]
    rows = [[*row[: table.stubs], *_masked(row[table.stubs :])] for row in table.rows]
    return replace(table, columns=columns, rows=rows, spans=spans)


def _without_n(heading: str) -> str:
    return re.sub(r"(?<=N=)[\d,]+", "xx", heading)


def _masked(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"\d", "x", cell) for cell in cells]
