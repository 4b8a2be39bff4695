"""What all of a summary's tables share: their columns, and how a count is written."""

from collections.abc import Sequence
from typing import Any

from erplan.kinds.summary.options import SummaryOptions
from erplan.kinds.summary.terms import SUMMARY
from erplan.report.blocks import INDENT, Span, arm_heading
from erplan.report.numbers import number
from erplan.report.sentences import Sentences
from erplan.report.shells import EmptyView
from erplan.report.view import Entry, View

Summary = View[SummaryOptions]

SENTENCES = Sentences(__file__)
TOTAL = ""  # as an `arm`


def is_shell(view: View[Any]) -> bool:
    return isinstance(view, EmptyView)


def arms_and_total(view: Summary) -> list[str]:
    return [*view.description.levels, TOTAL]


def arms_or_total(view: Summary) -> list[str]:
    """For a table that has several columns for each arm, and no room for the total."""
    return list(view.description.levels) or [TOTAL]


def population(view: Summary, arm: str) -> Entry:
    return view.one(SUMMARY, arm=arm, variable="")


def heading(view: Summary, arm: str) -> str:
    return arm_heading(arm or "Total", number(population(view, arm)["n"]))


def arm_spans(view: Summary, width: int) -> list[Span]:
    return [Span(heading(view, arm), width) for arm in arms_or_total(view)]


def row(depth: int, label: str, cells: Sequence[str]) -> list[str]:
    return [INDENT * depth + label, *cells]


def heading_row(depth: int, label: str, width: int) -> list[str]:
    return row(depth, label, [""] * width)
