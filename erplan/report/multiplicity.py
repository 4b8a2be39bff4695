"""The plan's families of hypotheses: their tables, their graphs, and their description."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from erplan.plan.multiplicity import Family, Procedure
from erplan.report import figures
from erplan.report.blocks import Figure, Table
from erplan.report.numbers import level, p_value
from erplan.report.view import Entry, View
from erplan.results import Term
from erplan.terms import COMPARED

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

PROCEDURES: dict[Procedure, str] = {
    "fixed_sequence": "a fixed sequence",
    "holm": "Holm's procedure",
    "hochberg": "Hochberg's procedure",
    "dunnett": "Dunnett's single-step test",
    "graph": "a graph of weighted Bonferroni tests (Bretz et al. 2009)",
}


def description(family: Family) -> str:
    return f"The two-sided family-wise error rate is held at {level(family.alpha)} by {PROCEDURES[family.method]}."


def family_blocks(families: Sequence[Family], views: Mapping[str, View[Any]]) -> list[Table | Figure]:
    """For each family that was tested, its table and any graph."""
    blocks: list[Table | Figure] = []
    for number, family in enumerate(families, 1):
        tests = sorted(_tests(views, number), key=lambda test: test[1]["testing_order"])
        if not tests:
            continue
        name = "multiplicity" if len(families) == 1 else f"multiplicity-{number}"
        title = "Tests under the plan's control of multiplicity"
        if len(families) > 1:
            title += f": family {number}"
        columns = ["", "Analysis", "Hypothesis", "p", "Adjusted p", "Null hypothesis"]
        blocks.append(Table(name, title, columns, [_row(*test) for test in tests], _notes(family, tests), stubs=3))
        if family.method == "graph":
            rejected = {int(entry["testing_order"]) for _, entry in tests if entry["rejected"]}
            blocks.append(graph(family, name, rejected))
    return blocks


def graph(family: Family, name: str, rejected: set[int] | None = None) -> Figure:
    """`rejected` numbers hypotheses from 1; there is no such set before the data."""
    legend = "; ".join(f"H{number}, {entry}" for number, entry in enumerate(family.analyses, 1))
    caption = (
        "Each hypothesis has its share of alpha at the start, and each arrow the share that a rejection passes on."
    )
    if rejected is not None:
        caption += " Rejected hypotheses are filled."
    height = 2.2 if len(family.analyses) < 3 else min(3 + 0.25 * len(family.analyses), 8)
    draw = partial(_draw_graph, family, rejected or set())
    return Figure(name, "The graph of the hypotheses", f"{caption} {legend}.", draw, height)


def _tests(views: Mapping[str, View[Any]], family: int) -> list[tuple[View[Any], Entry]]:
    tests = []
    for view in views.values():
        for name in view.table.filter(statistic="family")["term"].unique(maintain_order=True):
            tests += [(view, entry) for entry in view.all(Term(name, COMPARED)) if entry["family"] == family]
    return tests


def _row(view: View[Any], entry: Entry) -> list[str]:
    hypothesis = f"{entry.arm} against {entry.versus}" if entry.arm else entry.term.name
    hypothesis = ", ".join(filter(None, [entry.parameter, entry.visit, hypothesis]))
    p = p_value(entry["p_value"])
    if getattr(view.options, "margin", None) is not None:
        hypothesis += ", non-inferiority"
        p = f"{p_value(entry['p_non_inferiority'])} (one-sided)"
    verdict = "rejected" if entry["rejected"] else "not rejected"
    order = f"H{entry['testing_order']:.0f}"
    return [order, view.options.title or view.name, hypothesis, p, p_value(entry["adjusted_p_value"]), verdict]


def _notes(family: Family, tests: Sequence[tuple[View[Any], Entry]]) -> list[str]:
    notes = [description(family)]
    if any(getattr(view.options, "margin", None) is not None for view, _ in tests):
        notes.append("A one-sided p value enters the procedure doubled.")
    if any(getattr(view.options, "better", None) for view, _ in tests):
        notes.append("Where the plan says which way is better, a difference the other way rejects nothing.")
    return notes


def _draw_graph(family: Family, rejected: set[int], canvas: "Canvas") -> None:
    """The hypotheses lie on an ellipse, clockwise from the upper left. Arrows bend, so that opposite ones part."""
    axes = canvas.subplots()
    count = len(family.analyses)
    first_angle = math.pi if count < 3 else math.pi / 2 + math.pi / count
    angles = [first_angle - 2 * math.pi * index / count for index in range(count)]
    places = [(1.7 * math.cos(angle), math.sin(angle)) for angle in angles]
    for index, (weight, place) in enumerate(zip(family.weights, places), 1):
        fill, ink = (figures.COLOURS[0], "white") if index in rejected else ("white", "black")
        axes.plot(*place, "o", markersize=42, color=fill, markeredgecolor=figures.COLOURS[0])
        axes.text(*place, f"H{index}\n{weight:.3g}", ha="center", va="center", color=ink)
    bend = 0.12
    arrow = {
        "arrowstyle": "-|>",
        "color": "#4a5560",
        "shrinkA": 22,
        "shrinkB": 22,
        "connectionstyle": f"arc3,rad={bend}",
    }
    for (x0, y0), row in zip(places, family.transitions):
        for (x1, y1), share in zip(places, row):
            if share > 0:
                axes.annotate("", (x1, y1), (x0, y0), arrowprops=arrow)
                along = 0.3  # off the middle, where arrows cross
                aside = 2 * along * (1 - along) * bend  # how far a quadratic curve is from its chord there
                x = x0 + along * (x1 - x0) + aside * (y1 - y0)
                y = y0 + along * (y1 - y0) - aside * (x1 - x0)
                axes.text(x, y, f"{share:.3g}", ha="center", va="center", bbox={"fc": "white", "ec": "none", "pad": 1})
    reach = 0.55 if count < 3 else 1.3
    axes.set(xlim=(-2.2, 2.2), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()
