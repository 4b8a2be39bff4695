"""The figures of the published workflow."""

import math
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.wording import SENTENCES, ExposureResponse
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.figures import values
from erplan.report.numbers import number
from erplan.report.view import Entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MOST_POINTS = 400


def figures_of(view: ExposureResponse) -> list[Figure]:
    if not view.all(terms.SHAP):
        return []
    found = [_dependence(view), _forest(view)]
    groups = {group: view.all(terms.RELIABILITY, group=group) for group in view.distinct(terms.RELIABILITY, "group")}
    if groups:
        found.append(figures.reliability("XGBoost's reliability", groups, view.confidence))
    return found


def _dependence(view: ExposureResponse) -> Figure:
    """For the exposure and its confounders."""
    roles = view.description.identification.roles if view.description.identification else ()
    wanted = {view.options.exposure, *(role.node for role in roles if role.role == "confounder")}
    variables = [name for name in view.distinct(terms.SHAP, "variable") if name in wanted]
    caption = SENTENCES.text(
        "dependence_caption", confidence=view.confidence, most=_MOST_POINTS, has_truth=view.options.truth
    )
    draw = partial(_draw_dependence, view, variables)
    return Figure("dependence", "SHAP dependence", caption, draw, 2.4 * len(variables))


def _draw_dependence(view: ExposureResponse, variables: list[str], canvas: "Canvas") -> None:
    patients = view.file("shap.csv", "variable")
    panels = canvas.subplots(len(variables), 2, squeeze=False, sharey="row", sharex="row")
    for name, (left, right) in zip(variables, panels):
        _draw_patients(left, patients.filter(variable=name).drop_nulls(["value", "estimate"]).sort("value"))
        _draw_bins(right, view.all(terms.SHAP, variable=name))
        left.set(xlabel=view.title(name), ylabel=_scale(view))
        right.set(xlabel=view.title(name))


def _draw_patients(axes: "Axes", patients: pl.DataFrame) -> None:
    some = patients.gather_every(len(patients) // _MOST_POINTS + 1)
    axes.vlines(some["value"], some["spread_lower"], some["spread_upper"], color=figures.colour(5), alpha=0.25, lw=0.7)
    axes.plot(some["value"], some["estimate"], ".", markersize=2.5)
    if not some["truth"].has_nulls():
        axes.plot(some["value"], some["truth"], "--", color="black", linewidth=1)
    axes.set_title("By patient")


def _draw_bins(axes: "Axes", bins: list[Entry]) -> None:
    is_category = math.isnan(bins[0].at)
    x = list(range(len(bins))) if is_category else values(bins, "at")
    axes.vlines(x, values(bins, "spread_lower"), values(bins, "spread_upper"), linewidth=1.2)
    axes.plot(x, values(bins), "o", markersize=4)
    axes.plot(x, values(bins, "truth"), "--", color="black", linewidth=1)
    if is_category:
        axes.set_xticks(x, [entry.level for entry in bins])
    axes.set_title("By level" if is_category else "By decile")


def _forest(view: ExposureResponse) -> Figure:
    ends = []
    for name in view.distinct(terms.SHAP, "variable"):
        lowest, *others = view.all(terms.SHAP, variable=name)
        ends += [lowest, *others[-1:]]

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        labels = [f"{view.title(end.variable)} = {end.level if math.isnan(end.at) else number(end.at)}" for end in ends]
        figures.forest(axes, labels, ends, limits=("spread_lower", "spread_upper"))
        axes.plot(values(ends, "truth"), range(len(ends)), "x", color="black")
        axes.set_xlabel(_scale(view))

    title = "SHAP values in each variable's lowest and highest bin"
    caption = SENTENCES.text("shap_forest_caption", confidence=view.confidence, has_truth=view.options.truth)
    return Figure("shap_forest", title, caption, draw, 0.9 + 0.22 * len(ends))


def _scale(view: ExposureResponse) -> str:
    return "SHAP value (log odds)" if view.description.outcome_type == "binary" else "SHAP value"
