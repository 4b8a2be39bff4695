"""The figures of the published workflow."""

import math
from typing import TYPE_CHECKING

from erplan.kinds.exposure_response.curve_figures import ExposureResponse
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.figures import values
from erplan.report.numbers import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_SPREAD = (
    "Bars hold 95% of the bootstrap samples. They show the spread of the model's explanation, and are not confidence "
    "intervals for the effect."
)
_MOST_POINTS = 400


def blocks(view: ExposureResponse) -> list[Figure]:
    if not view.all("shap"):
        return []
    roles = view.description.identification.roles if view.description.identification else ()
    wanted = {view.options.exposure, *(role.node for role in roles if role.role == "confounder")}
    variables = [name for name in view.distinct("shap", "variable") if name in wanted]
    found = [_dependence(view, variables), _forest(view)]
    if groups := {group: view.all("reliability", group=group) for group in view.distinct("reliability", "group")}:
        found.append(figures.reliability("XGBoost's reliability", groups))
    return found


def _scale(view: ExposureResponse) -> str:
    return "SHAP value" + " (log odds)" * (view.description.outcome_type == "binary")


def _dependence(view: ExposureResponse, variables: list[str]) -> Figure:
    def draw(canvas: "Canvas") -> None:
        patients = view.file("shap.csv", "variable")
        for name, (left, right) in zip(
            variables, canvas.subplots(len(variables), 2, squeeze=False, sharey="row", sharex="row")
        ):
            each = patients.filter(variable=name).drop_nulls(["value", "estimate"]).sort("value")
            each, bins = each.gather_every(len(each) // _MOST_POINTS + 1), view.all("shap", variable=name)
            is_category = math.isnan(bins[0].at)
            x = list(range(len(bins))) if is_category else values(bins, "at")
            left.vlines(
                each["value"], each["spread_lower"], each["spread_upper"], color=figures.colour(5), alpha=0.25, lw=0.7
            )
            left.plot(each["value"], each["estimate"], ".", markersize=2.5)
            right.vlines(x, values(bins, "spread_lower"), values(bins, "spread_upper"), linewidth=1.2)
            right.plot(x, values(bins), "o", markersize=4)
            if not each["truth"].has_nulls():
                left.plot(each["value"], each["truth"], "--", color="black", linewidth=1)
                right.plot(x, values(bins, "truth"), "--", color="black", linewidth=1)
            if is_category:
                right.set_xticks(x, [entry.level for entry in bins])
            left.set(title="By patient", xlabel=view.title(name), ylabel=_scale(view))
            right.set(title="By level" if is_category else "By decile", xlabel=view.title(name))

    truth = " The dashed line is the truth." * bool(view.options.truth)
    return Figure(
        "dependence",
        "SHAP dependence",
        f"{_SPREAD} At most {_MOST_POINTS} patients are drawn.{truth}",
        draw,
        2.4 * len(variables),
    )


def _forest(view: ExposureResponse) -> Figure:
    ends = [
        entry
        for name in view.distinct("shap", "variable")
        for bins in [view.all("shap", variable=name)]
        for entry in bins[:: max(len(bins) - 1, 1)]
    ]

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        labels = [f"{view.title(e.variable)} = {e.level if math.isnan(e.at) else number(e.at)}" for e in ends]
        figures.forest(axes, labels, ends, limits=("spread_lower", "spread_upper"))
        if view.options.truth:
            axes.plot(values(ends, "truth"), range(len(ends)), "x", color="black")
        axes.set_xlabel(_scale(view))

    truth = " Crosses are the truth." * bool(view.options.truth)
    return Figure(
        "shap_forest",
        "SHAP values in each variable's lowest and highest bin",
        _SPREAD + truth,
        draw,
        0.9 + 0.22 * len(ends),
    )
