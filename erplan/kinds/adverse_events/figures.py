"""The figures of how well the model predicts."""

import math
from typing import TYPE_CHECKING, Any

from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.reading import SENTENCES, AdverseEvents, event_name
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.figures import values

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_PANELS_ACROSS = 4
_POLICIES: dict[str, dict[str, Any]] = {
    terms.SELECTED: {"label": "Selected model", "color": figures.colour(0), "linewidth": 1.8},
    terms.MARKOV: {"label": "Markov table", "color": figures.colour(1), "linewidth": 1.2},
    terms.ALWAYS_ALERT: {"label": "Always alert", "color": "black", "linewidth": 1, "linestyle": "--"},
}


def reliability(view: AdverseEvents) -> Figure:
    grades = view.description.levels
    bins = {f"Grade {grade}": view.all(terms.RELIABILITY, method=terms.SELECTED, group=grade) for grade in grades}
    return figures.reliability("The selected model's reliability", bins)


def predictive_check(view: AdverseEvents) -> Figure:
    grades = view.description.levels

    def draw(canvas: "Canvas") -> None:
        for axes, grade in zip(figures.panels(canvas, len(grades), _PANELS_ACROSS, sharey=True), grades):
            periods = view.all(terms.PREDICTIVE_CHECK, level=grade)
            days = values(periods, "at")
            axes.fill_between(days, values(periods, "limit_lower"), values(periods, "limit_upper"), alpha=0.25, lw=0)
            axes.plot(days, values(periods, "observed"), "o-", color="black", markersize=3, linewidth=1)
            axes.set(title=f"Grade {grade}", xlabel="Days on treatment")
        canvas.axes[0].set_ylabel("Share of next visits")

    height = 2.5 * math.ceil(len(grades) / _PANELS_ACROSS)
    caption = SENTENCES.text("predictive_check_caption")
    return Figure("predictive_check", "Visual predictive check", caption, draw, height)


def decision_curves(view: AdverseEvents) -> Figure | None:
    events = view.distinct(terms.DECISION_CURVE, "group")
    if not events:
        return None

    def draw(canvas: "Canvas") -> None:
        for axes, event in zip(figures.panels(canvas, len(events)), events):
            for method, line in _POLICIES.items():
                curve = view.all(terms.DECISION_CURVE, method=method, group=event)
                axes.plot([100 * point.at for point in curve], [100 * point["estimate"] for point in curve], **line)
            figures.zero_line(axes)
            top = max(axes.dataLim.y1, 1)  # always alerting plunges, and would flatten the other lines
            axes.set(title=event_name(view, event), xlabel="Threshold of risk, %", ylim=(-0.2 * top, 1.1 * top))
        canvas.axes[0].set_ylabel("Net benefit per 100 visits")
        canvas.axes[-1].legend(loc="upper right")

    return Figure("decision_curves", "Decision curves", SENTENCES.text("decision_curves_caption"), draw, 2.9)
