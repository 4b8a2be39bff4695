"""The effect within a plan's subgroups: its finding, its table and its forest plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from erplan.report import figures
from erplan.report.blocks import INDENT, Figure, Table
from erplan.report.comparisons import Writer
from erplan.report.numbers import counted, level, number, p_equals, p_value
from erplan.report.view import Entry, View
from erplan.terms import INTERACTION, PATIENTS, SUBGROUP_EFFECT, SUBGROUP_MISSING

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


@dataclass(frozen=True)
class ForestRow:
    """A heading has no `entry`. `counts` are the arm's and control's."""

    label: str
    entry: Entry | None = None
    counts: tuple[str, str] = ("", "")
    interaction: str = ""


def interaction_findings(view: View[Any]) -> list[str]:
    tests = [test for test in view.all(INTERACTION) if test["df"] > 0]
    if not tests:
        return []
    has_several_arms = len(view.description.levels) > 2
    low = []
    for test in tests:
        if test["p_value"] < 0.05:
            name = f"{view.title(test.variable)} for {test.arm}" if has_several_arms else view.title(test.variable)
            low.append(f"{name} ({p_equals(test['p_value'])})")
    if len(tests) == 1:
        (test,) = tests
        return [f"The test of interaction with {view.title(test.variable)} gave {p_equals(test['p_value'])}."]
    outcome = f"these had p < 0.05: {'; '.join(low)}" if low else "none had p < 0.05"
    return [f"Of {len(tests)} tests of interaction with subgroups, {outcome}."]


def subgroup_blocks(
    view: View[Any], writer: Writer, overall: Sequence[Entry], suffix: str = ""
) -> list[Table | Figure]:
    """A table and a forest plot for each arm against control. `overall` has each one's effect in all patients.

    `suffix` tells apart the files of several parameters or visits.
    """
    blocks: list[Table | Figure] = []
    for index, whole in enumerate(overall if view.options.subgroups else (), 1):
        rows = _rows(view, whole)
        name = f"subgroups{suffix}" if len(overall) == 1 else f"subgroups{suffix}-{index}"
        title = f"The effect in subgroups: {whole.arm} against {whole.versus}"
        has_events = not math.isnan(view.one(PATIENTS)["events"])
        counts = "events/n" if has_events else "n"
        estimate = f"{writer.heading} ({level(view.confidence)} CI)"
        columns = ["Subgroup", f"{whole.arm}, {counts}", f"{whole.versus}, {counts}", estimate, "Interaction p"]
        cells = [
            [row.label, *row.counts, writer.with_limits(row.entry) if row.entry else "", row.interaction]
            for row in rows
        ]
        blocks.append(Table(name, title, columns, cells, _notes(view, whole.arm)))
        caption = f"With {level(view.confidence)} intervals, not adjusted for multiplicity. Counts are {counts}."
        blocks.append(Figure(name, title, caption, partial(_draw, rows, writer, whole), 1.2 + 0.22 * len(rows)))
    return blocks


def _rows(view: View[Any], whole: Entry) -> list[ForestRow]:
    arm, control = (view.one(PATIENTS, arm=name) for name in (whole.arm, whole.versus))
    counts = (_counts(arm["events"], arm["n"]), _counts(control["events"], control["n"]))
    rows = [ForestRow("All patients", whole, counts)]
    for name in view.options.subgroups:
        test = view.one(INTERACTION, arm=whole.arm, variable=name)
        rows.append(ForestRow(view.title(name), interaction=p_value(test["p_value"])))
        for entry in view.all(SUBGROUP_EFFECT, arm=whole.arm, variable=name):
            counts = (_counts(entry["events_arm"], entry["n_arm"]), _counts(entry["events_versus"], entry["n_versus"]))
            rows.append(ForestRow(INDENT + (entry.level or "Each level"), entry, counts))
    return rows


def _counts(events: float, n: float) -> str:
    return number(n) if math.isnan(events) else f"{number(events)}/{number(n)}"


def _notes(view: View[Any], arm: str) -> list[str]:
    notes = []
    for entry in view.all(SUBGROUP_MISSING):
        if entry.variable:
            notes.append(f"{view.title(entry.variable)} is missing for {counted(entry['n'], 'patient')}.")
    for entry in view.all(SUBGROUP_EFFECT, arm=arm):
        if entry.reason:
            notes.append(f"NE, not estimable, where {view.title(entry.variable)} is {entry.level}: {entry.reason}.")
    return notes


def _draw(rows: Sequence[ForestRow], writer: Writer, whole: Entry, canvas: "Canvas") -> None:
    counts, plot, estimates = canvas.subplots(1, 3, sharey=True, width_ratios=[2.2, 3, 2.5])
    is_percent = writer.quantity.form == "percent"
    for y, row in enumerate(rows):
        for x, text in zip((0.25, 0.75), row.counts):
            counts.text(x, y, text, ha="center", va="center")
        estimates.text(1, y, row.interaction, ha="right", va="center")
        if row.entry:
            estimates.text(0.36, y, writer.with_limits(row.entry), ha="center", va="center")
            value, lower, upper = (
                row.entry[key] * (100 if is_percent else 1) for key in ("estimate", "lower", "upper")
            )
            plot.plot([lower, upper], [y, y], color=figures.COLOURS[0], linewidth=1.2)
            plot.plot(value, y, "D" if y == 0 else "s", color=figures.COLOURS[0], markersize=4.5)
    plot.axvline(writer.quantity.null, color=figures.GREY, linewidth=0.8, zorder=0)
    plot.set_xlabel(writer.heading)
    if writer.quantity.form == "ratio":
        figures.ratio_axis(plot)
    heading: dict[str, Any] = {"va": "bottom", "weight": "bold", "size": 8}
    counts.text(0.25, -0.7, figures.wrapped(whole.arm, 12), ha="center", **heading)
    counts.text(0.75, -0.7, figures.wrapped(whole.versus, 12), ha="center", **heading)
    estimates.text(0.36, -0.7, f"Estimate ({level(whole.confidence)} CI)", ha="center", **heading)
    estimates.text(1, -0.7, "Interaction\np", ha="right", **heading)
    figures.row_labels(counts, [row.label for row in rows])
    for label in counts.get_yticklabels():
        label.set(ha="left")
    counts.tick_params(axis="y", pad=5 * min(max(len(row.label) for row in rows), 48) + 4)
    for axes in (counts, estimates):
        axes.set(frame_on=False, xticks=[], xlim=(0, 1))
    for axes in (plot, estimates):
        axes.tick_params(axis="y", length=0)
    plot.spines["left"].set_visible(False)
