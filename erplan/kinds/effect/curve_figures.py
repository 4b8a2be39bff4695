"""The figures of an outcome: Kaplan-Meier and cumulative-incidence curves, the log-log plot, and stacked bars."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from erplan.kinds.effect import terms
from erplan.kinds.effect.parts import ShownPart
from erplan.record import OutcomeType
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.numbers import level, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas


def figures_of(part: ShownPart) -> list[Figure]:
    draw = _FIGURES.get(part.specification.endpoint.type)
    return list(draw(part)) if draw else []


def _survival_figures(part: ShownPart) -> Iterator[Figure]:
    caption = (
        f"With pointwise {level(part.view.confidence)} intervals, and a mark where a patient was censored (at most 100 "
        "in an arm). The curves are not adjusted."
    )
    yield Figure("kaplan_meier", "Kaplan-Meier curves", caption, partial(_draw_survival, part), _height(part))
    if any(entry.at > 0 and 0 < entry["estimate"] < 1 for entry in part.view.all(terms.SURVIVAL)):
        caption = (
            "The same curves as log(-log survival) against log time. Under proportional hazards they are parallel."
        )
        yield Figure("proportional_hazards", "Check of proportional hazards", caption, partial(_draw_log_log, part), 3)


def _incidence_figures(part: ShownPart) -> Iterator[Figure]:
    caption = "By the Aalen-Johansen method, with a mark where a patient was censored. The curves are not adjusted."
    yield Figure("cumulative_incidence", "Cumulative incidence", caption, partial(_draw_incidence, part), _height(part))


def _category_figures(part: ShownPart) -> Iterator[Figure]:
    caption = "Each arm's patients by category, from the lowest on the left. Numbers are percentages."
    yield Figure(
        "categories", "The outcome's categories", caption, partial(_draw_bars, part), 1.3 + 0.5 * len(part.arms)
    )


def _height(part: ShownPart) -> float:
    return 3.9 + 0.22 * len(part.arms)


def _draw_survival(part: ShownPart, canvas: "Canvas") -> None:
    axes = _time_axes(part, canvas)
    for index, arm in enumerate(part.arms):
        steps = [entry for entry in part.view.all(terms.SURVIVAL, arm=arm) if entry.is_estimated]
        steps.sort(key=lambda entry: entry.at)
        times = figures.values(steps, "at")
        _draw_steps(axes, part, index, [0, *times], [1, *figures.values(steps)])
        if steps:
            last = part.view.one(terms.FOLLOW_UP, arm=arm)["max"]
            lower, upper = (figures.values([*steps, steps[-1]], limit) for limit in ("lower", "upper"))
            axes.fill_between([*times, last], lower, upper, step="post", color=figures.colour(index), alpha=0.13, lw=0)
    axes.set(ylim=(0, 1.02), ylabel="Share without the event")
    axes.legend()


def _draw_incidence(part: ShownPart, canvas: "Canvas") -> None:
    axes = _time_axes(part, canvas)
    for index, arm in enumerate(part.arms):
        steps = part.view.all(terms.INCIDENCE_CURVE, arm=arm)
        _draw_steps(axes, part, index, [0, *figures.values(steps, "at")], [0, *figures.values(steps)])
    axes.set(ylabel="Cumulative incidence")
    axes.set_ylim(bottom=0)
    axes.legend()


def _draw_steps(axes: "Axes", part: ShownPart, index: int, times: list[float], heights: list[float]) -> None:
    arm = part.arms[index]
    colour = figures.colour(index)
    last = part.view.one(terms.FOLLOW_UP, arm=arm)["max"]
    axes.step([*times, last], [*heights, heights[-1]], where="post", color=colour, label=arm)
    censored = part.view.all(terms.CENSORED, arm=arm)
    axes.plot(figures.values(censored, "at"), figures.values(censored), "|", color=colour, markersize=6)


def _time_axes(part: ShownPart, canvas: "Canvas") -> "Axes":
    """Axes for curves, above the numbers at risk."""
    axes, at_risk = canvas.subplots(2, sharex=True, height_ratios=[13, len(part.arms)])
    for index, arm in enumerate(part.arms):
        for entry in part.view.all(terms.AT_RISK, arm=arm):
            at_risk.text(entry.at, index, number(entry["n"]), ha="center", va="center", color=figures.colour(index))
    axes.set_xticks(figures.values(part.view.all(terms.AT_RISK, arm=part.control), "at"))
    axes.set_xlabel(_time_label(part))
    axes.tick_params(labelbottom=True)
    figures.row_labels(at_risk, part.arms)
    at_risk.set(title="At risk", frame_on=False)
    at_risk.xaxis.set_visible(False)
    return axes


def _time_label(part: ShownPart) -> str:
    unit = part.view.options.outcome.unit
    return f"Time ({unit})" if unit else part.view.title(part.view.options.outcome.time)


def _draw_log_log(part: ShownPart, canvas: "Canvas") -> None:
    axes = canvas.subplots()
    for index, arm in enumerate(part.arms):
        steps = [
            entry for entry in part.view.all(terms.SURVIVAL, arm=arm) if entry.at > 0 and 0 < entry["estimate"] < 1
        ]
        steps.sort(key=lambda entry: entry.at)
        heights = [math.log(-math.log(entry["estimate"])) for entry in steps]
        axes.step(figures.values(steps, "at"), heights, where="post", color=figures.colour(index), label=arm)
    axes.set(xscale="log", xlabel=_time_label(part), ylabel="log(-log survival)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.legend()


def _draw_bars(part: ShownPart, canvas: "Canvas") -> None:
    from matplotlib import colormaps

    axes = canvas.subplots()
    categories = part.view.distinct(terms.SUMMARY, "level", variable="")
    left = np.zeros(len(part.arms))
    for category, shade in zip(categories, np.linspace(0.12, 0.92, len(categories))):
        entries = [part.view.one(terms.SUMMARY, arm=arm, variable="", level=category) for arm in part.arms]
        widths = np.nan_to_num(figures.values(entries, "percent"))
        bars = axes.barh(
            range(len(widths)), widths, left=left, color=colormaps["Blues"](shade), ec="white", label=category
        )
        labels = [f"{width:.0f}" if width >= 3 else "" for width in widths]
        axes.bar_label(bars, labels, label_type="center", color="white" if shade > 0.55 else "black")
        left += widths
    figures.row_labels(axes, part.arms)
    axes.set(xlim=(0, 100), xlabel="Patients, %")
    canvas.legend(loc="outside upper center", ncols=min(len(categories), 7))


_FIGURES: dict[OutcomeType, Callable[[ShownPart], Iterator[Figure]]] = {
    "time_to_event": _survival_figures,
    "competing_risks": _incidence_figures,
    "ordinal": _category_figures,
}
