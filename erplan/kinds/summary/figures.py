"""A summary's figures: means over the visits, and risks of events beside their differences from control."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from erplan.kinds.summary import cells
from erplan.kinds.summary.cells import SENTENCES, Summary
from erplan.kinds.summary.event_tables import ShownEvents, ShownLine
from erplan.kinds.summary.variable_tables import described, numeric_variables, visits_by_parameter
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.numbers import level

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

MOST_PARAMETERS = 40  # that get a figure, since each takes a fifth of a second to draw
_MOST_PANELS = 3
_MOST_TICKS = 16
_LETTERS_ACROSS = 110  # of a figure
_MOST_TERMS = 25  # as many as a page has room for
_MARKERS = "os^DvP<>"  # so that arms differ in black and white too


def means_figures(view: Summary) -> list[Figure | str]:
    """One for each parameter that has several visits."""
    names = numeric_variables(view)[:_MOST_PANELS]
    plotted = [(parameter, visits) for parameter, visits in visits_by_parameter(view).items() if len(visits) > 1]
    if not names or not plotted:
        return []
    caption = SENTENCES.text("means_caption")
    found: list[Figure | str] = []
    for count, (parameter, visits) in enumerate(plotted[:MOST_PARAMETERS], 1):
        title = f"Means by visit: {parameter}" if parameter else "Means by visit"
        draw = partial(_draw_means, view, names, parameter, visits)
        name = f"means-{count}" if len(plotted) > 1 else "means"
        found.append(Figure(name, title, caption, draw, 1.3 + 1.7 * len(names)))
    if len(plotted) > MOST_PARAMETERS:
        found.append(SENTENCES.text("parameters_without_a_figure", most=MOST_PARAMETERS))
    return found


def differences_figures(events: ShownEvents) -> list[Figure]:
    """Of the commonest terms, or of the overview if there are none; the greatest excess over control comes first."""
    if not events.control or not events.any_event.entry(cells.TOTAL)["n"]:
        return []

    def greatest_excess(line: ShownLine) -> float:
        excesses = [line.difference(arm)["estimate"] for arm in events.compared_arms]
        return max((excess for excess in excesses if not math.isnan(excess)), default=0)

    commonest = sorted(events.terms, key=lambda line: -line.entry(cells.TOTAL)["n"])[:_MOST_TERMS]
    lines = sorted(commonest, key=greatest_excess, reverse=True) or [events.any_event, *events.overview][:_MOST_TERMS]
    caption = SENTENCES.text("differences_caption", shown=len(commonest), terms=len(events.terms))
    height = 1.3 + len(lines) * min(0.09 + 0.06 * len(events.compared_arms), 0.35)
    title = f"Risks of events, and their differences from {events.control}"
    return [Figure("risk-differences", title, caption, partial(_draw_differences, events, lines), height)]


def _look(index: int) -> dict[str, Any]:
    return {"color": figures.colour(index), "marker": _MARKERS[index % len(_MARKERS)], "markersize": 3.5}


def _legend(canvas: "Canvas", axes: "Axes", arms: Sequence[str]) -> None:
    """By their lines, since matplotlib would leave out an arm whose name starts with an underscore."""
    side_by_side = max(_LETTERS_ACROSS // (max(map(len, arms)) + 8), 1)
    canvas.legend(axes.get_lines()[: len(arms)], arms, loc="outside upper center", ncols=side_by_side)


def _draw_means(view: Summary, names: Sequence[str], parameter: str, visits: Sequence[str], canvas: "Canvas") -> None:
    arms = cells.arms_or_total(view)
    panels = figures.panels(canvas, len(names), columns=1, sharex=True)
    for axes, name in zip(panels, names):
        for index, arm in enumerate(arms):
            entries = [described(view, name, arm, parameter, visit) for visit in visits]
            aside = 0.3 * ((index + 0.5) / len(arms) - 0.5)
            x = [place + aside for place in range(len(visits))]
            lower = [entry["mean"] - entry["se"] for entry in entries]
            upper = [entry["mean"] + entry["se"] for entry in entries]
            axes.plot(x, figures.values(entries, "mean"), linewidth=1.2, **_look(index))
            axes.vlines(x, lower, upper, color=figures.colour(index), linewidth=1)
        axes.set_ylabel(figures.wrapped(view.title(name), 24))
        axes.locator_params(axis="y", nbins=4)
        least, greatest = axes.get_ylim()
        if least < 0 < greatest:
            figures.zero_line(axes)
    ticks = range(0, len(visits), math.ceil(len(visits) / _MOST_TICKS))
    width = max(_LETTERS_ACROSS // len(ticks), 6)
    panels[-1].set_xticks(ticks, [figures.wrapped(visits[tick], width) for tick in ticks])
    if view.description.levels:
        _legend(canvas, panels[0], arms)


def _draw_differences(events: ShownEvents, lines: Sequence[ShownLine], canvas: "Canvas") -> None:
    arms = events.view.description.levels
    compared = events.compared_arms
    risks, differences = canvas.subplots(1, 2, sharey=True, width_ratios=[2, 3])
    for index, arm in enumerate(arms):
        percentages = [line.entry(arm)["percent"] for line in lines]
        risks.plot(percentages, range(len(lines)), linestyle="none", clip_on=False, **_look(index))
        if arm in compared:
            aside = 0.7 * ((compared.index(arm) + 0.5) / len(compared) - 0.5)
            y = [place + aside for place in range(len(lines))]
            entries = [line.difference(arm) for line in lines]
            estimate, lower, upper = ([100 * entry[key] for entry in entries] for key in ("estimate", "lower", "upper"))
            differences.hlines(y, lower, upper, color=figures.colour(index), linewidth=1)
            differences.plot(estimate, y, linestyle="none", **_look(index))
    figures.row_labels(risks, [line.label for line in lines])
    risks.set_xlabel("Patients, %")
    risks.set_xlim(left=0)
    risks.grid(axis="y", color="#eceff2")
    differences.axvline(0, color=figures.GREY, linewidth=0.8, zorder=0)
    differences.set_xlabel(f"Difference, percentage points ({level(events.view.confidence)} CI)")
    differences.tick_params(axis="y", length=0)
    differences.spines["left"].set_visible(False)
    _legend(canvas, risks, arms)
