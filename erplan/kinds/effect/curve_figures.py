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
from erplan.report.numbers import level
from erplan.report.time_curves import TimeCurves
from erplan.terms import SURVIVAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def figures_of(part: ShownPart) -> list[Figure]:
    draw = _FIGURES.get(part.specification.endpoint.type)
    return list(draw(part)) if draw else []


def _survival_figures(part: ShownPart) -> Iterator[Figure]:
    caption = (
        f"With pointwise {level(part.view.confidence)} intervals, and a mark where a patient was censored (at most 100 "
        "in an arm). The curves are not adjusted."
    )
    curves = TimeCurves(part.view, part.arms)
    yield Figure("kaplan_meier", "Kaplan-Meier curves", caption, curves.draw_survival, curves.height)
    if any(entry.at > 0 and 0 < entry["estimate"] < 1 for entry in part.view.all(SURVIVAL)):
        caption = (
            "The same curves as log(-log survival) against log time. Under proportional hazards they are parallel."
        )
        yield Figure(
            "proportional_hazards", "Check of proportional hazards", caption, partial(_draw_log_log, curves), 3
        )


def _incidence_figures(part: ShownPart) -> Iterator[Figure]:
    caption = "By the Aalen-Johansen method, with a mark where a patient was censored. The curves are not adjusted."
    curves = TimeCurves(part.view, part.arms)
    yield Figure(
        "cumulative_incidence", "Cumulative incidence", caption, partial(_draw_incidence, curves), curves.height
    )


def _category_figures(part: ShownPart) -> Iterator[Figure]:
    caption = "Each arm's patients by category, from the lowest on the left. Numbers are percentages."
    yield Figure(
        "categories", "The outcome's categories", caption, partial(_draw_bars, part), 1.3 + 0.5 * len(part.arms)
    )


def _draw_incidence(curves: TimeCurves, canvas: "Canvas") -> None:
    axes = curves.axes(canvas)
    for index, arm in enumerate(curves.arms):
        curves.draw_steps(axes, index, curves.view.all(terms.INCIDENCE_CURVE, arm=arm), first_height=0)
    axes.set(ylabel="Cumulative incidence")
    axes.set_ylim(bottom=0)
    axes.legend()


def _draw_log_log(curves: TimeCurves, canvas: "Canvas") -> None:
    axes = canvas.subplots()
    for index, arm in enumerate(curves.arms):
        steps = [entry for entry in curves.survival_steps(arm) if entry.at > 0 and 0 < entry["estimate"] < 1]
        heights = [math.log(-math.log(entry["estimate"])) for entry in steps]
        axes.step(figures.values(steps, "at"), heights, where="post", color=figures.colour(index), label=arm)
    axes.set(xscale="log", xlabel=curves.time_label, ylabel="log(-log survival)")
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
