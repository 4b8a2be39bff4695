"""The figures of the report on adverse events."""

import math
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.reading import (
    SENTENCES,
    AdverseEvents,
    covariates_help,
    input_name,
    ranked_covariates,
    ranked_inputs,
)
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.figures import values

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_PANELS_ACROSS = 4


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


def importance(view: AdverseEvents) -> Figure:
    """Figure 2 of Amato et al. (2024)."""
    names = ranked_inputs(view)[:12]

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        left = np.zeros(len(names))
        for grade in view.description.levels:
            widths = [view.one(terms.IMPORTANCE_BY_GRADE, variable=name, level=grade)["estimate"] for name in names]
            axes.barh(range(len(names)), widths, 0.65, left=left, label=f"Grade {grade}")
            left = left + widths
        figures.row_labels(axes, [input_name(view, name) for name in names])
        axes.set_xlabel("Mean absolute SHAP value")
        axes.legend(loc="lower right")

    height = 1 + 0.22 * len(names)
    return Figure("importance", "What the model relies on", SENTENCES.text("importance_caption"), draw, height)


def dependence(view: AdverseEvents) -> Figure | None:
    """Figure 4 of Amato et al. (2024)."""
    if not covariates_help(view):
        return None
    names = ranked_covariates(view)[:3]
    highest = view.description.levels[-1]

    def draw(canvas: "Canvas") -> None:
        shap = _shap(view).filter("sampled")
        for axes, name in zip(figures.panels(canvas, len(names), sharey=True), names):
            own = shap.filter(variable=name)
            axes.plot(own["value"], own[f"shap_{highest}"], ".", markersize=3, alpha=0.6)
            figures.zero_line(axes)
            axes.set_xlabel(view.title(name))
            levels = _levels(view, name)
            if levels:
                axes.set_xticks(range(len(levels)), levels)
        canvas.axes[0].set_ylabel(f"SHAP value for grade {highest}")

    caption = SENTENCES.text("dependence_caption")
    return Figure("dependence", "How the leading covariates move the risk", caption, draw, 2.7)


def one_patient(view: AdverseEvents) -> Figure:
    grades = view.description.levels

    def draw(canvas: "Canvas") -> None:
        shap = _shap(view).filter("shown")
        patient = shap["subject"][0]
        visits = view.file("predictions.csv", "grade", "next_grade", "time").filter(subject=patient)
        top, middle, bottom = canvas.subplots(3, sharex=True, height_ratios=[1, 2, 2])

        came = [grades.index(grade) for grade in visits["next_grade"]]
        top.plot(visits["days"], came, "o-", color="black", markersize=4, linewidth=1)
        top.set_yticks(range(len(grades)), grades)
        top.set(title=f"Patient {patient}", ylabel="Grade to come")

        probabilities = [visits[f"p_{grade}"] for grade in grades]
        middle.stackplot(visits["days"], *probabilities, labels=[f"Grade {grade}" for grade in grades], alpha=0.75)
        middle.set(ylabel="Predicted probability", ylim=(0, 1))

        for index, name in enumerate(ranked_inputs(view)[:4], start=len(grades)):  # in colours that no grade has
            own = shap.filter(variable=name)
            line = {"markersize": 3, "linewidth": 1, "color": figures.colour(index), "label": input_name(view, name)}
            bottom.plot(own["days"], own[f"shap_{grades[-1]}"], "o-", **line)
        figures.zero_line(bottom)
        bottom.set(xlabel="Days on treatment at the visit", ylabel=f"SHAP, grade {grades[-1]}")
        for axes in (middle, bottom):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return Figure("patient", "One patient's risk and its drivers", SENTENCES.text("patient_caption"), draw, 5)


def _shap(view: AdverseEvents) -> pl.DataFrame:
    return view.file("shap.csv", "variable", "next_grade")


def _levels(view: AdverseEvents, name: str) -> tuple[str, ...]:
    """Of a categorical covariate; otherwise none."""
    return next((covariate.levels for covariate in view.description.covariates if covariate.name == name), ())
