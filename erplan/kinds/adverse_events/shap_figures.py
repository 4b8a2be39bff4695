"""The figures of what the model relies on."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from erplan.features.columns import RECENT_DOSE
from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.reading import SENTENCES, AdverseEvents, covariates_help, input_name, ranked_inputs
from erplan.report import figures
from erplan.report.blocks import Figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_LOW_TO_HIGH = ("#0b5c8e", "#5aa5d6", "#c9b8c4", "#f0955a", "#c2330a")
_MILD_TO_SEVERE = ("#0b5c8e", "#e69f00", "#b3200a")
_LEADING_INPUTS = ("#222222", "#009e73", "#b5679b", "#56b4e9")
_SWARM_BINS = 80
_MOST_NAMED_LEVELS = 3


def importance(view: AdverseEvents) -> Figure:
    """Figure 2 of Amato et al. (2024)."""
    names = ranked_inputs(view)[:12]

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        left = np.zeros(len(names))
        for grade, colour in _grade_colours(view).items():
            widths = [view.one(terms.IMPORTANCE_BY_GRADE, variable=name, level=grade)["estimate"] for name in names]
            axes.barh(range(len(names)), widths, 0.65, left=left, color=colour, label=f"Grade {grade}")
            left = left + widths
        figures.row_labels(axes, [input_name(view, name) for name in names])
        axes.set_xlabel("Mean absolute SHAP value")
        axes.legend(loc="lower right")

    height = 1 + 0.22 * len(names)
    return Figure("importance", "What the model relies on", SENTENCES.text("importance_caption"), draw, height)


def contributions(view: AdverseEvents) -> Figure:
    """Figure 3 of Amato et al. (2024): the eight inputs that matter most for the highest grade."""
    highest = view.description.levels[-1]
    names = ranked_inputs(view, highest)[:8]

    def draw(canvas: "Canvas") -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import ListedColormap

        axes = canvas.subplots()
        shap = _shap(view).filter("sampled", pl.col("variable").is_in(names)).rename({f"shap_{highest}": "x"})
        points = shap.select("x", y=_swarm_height(names), shade=_shade().over("variable"))
        colours = {None: figures.GREY} | dict(enumerate(_LOW_TO_HIGH))
        for shade, colour in colours.items():
            own = points.filter(pl.col("shade").eq_missing(shade))
            marker = "x" if shade is None else "o"
            axes.plot(own["x"], own["y"], marker, markersize=2.6, markeredgewidth=0.5, color=colour)
        axes.axvline(0, color=figures.GREY, linewidth=0.8, zorder=0)
        figures.row_labels(axes, [_with_levels(view, name) for name in names])
        axes.set_xlabel(f"SHAP value: change in the probability of grade {highest}")
        scale = canvas.colorbar(ScalarMappable(cmap=ListedColormap(_LOW_TO_HIGH)), ax=axes, aspect=35, pad=0.02)
        scale.set_ticks([0.1, 0.9], labels=["Low", "High"])
        scale.set_label("The input's value (a cross where missing)")

    title = f"What raises and lowers the probability of grade {highest}"
    return Figure("contributions", title, SENTENCES.text("contributions_caption"), draw, 1.4 + 0.36 * len(names))


def dependence(view: AdverseEvents) -> Figure | None:
    """Figure 4 of Amato et al. (2024): the leading covariates if they help, and the recent dose."""
    names = [entry.variable for entry in view.all(terms.RELIANCE)] if covariates_help(view) else []
    if view.options.dosing:
        names.append(RECENT_DOSE)
    if not names:
        return None
    grades = view.description.levels

    def draw(canvas: "Canvas") -> None:
        shap = _shap(view).filter("sampled")
        for axes, name in zip(figures.panels(canvas, len(names), len(names), sharey=True), names):
            own = shap.filter(variable=name).select("value", "next_grade", y=f"shap_{grades[-1]}")
            levels = _levels(view, name)
            if levels:  # spread each level's points, which would otherwise hide one another
                own = own.with_columns(pl.col("value") + np.linspace(-0.2, 0.2, len(own)))
                axes.set_xticks(range(len(levels)), levels, rotation=0 if len(levels) <= _MOST_NAMED_LEVELS else 90)
            for grade, colour in _grade_colours(view).items():
                points = own.filter(next_grade=grade)
                axes.plot(points["value"], points["y"], ".", markersize=4.5, alpha=0.7, color=colour, label=grade)
            figures.zero_line(axes)
            axes.set_xlabel(input_name(view, name))
        canvas.axes[0].set_ylabel(f"SHAP value for grade {grades[-1]}")
        canvas.axes[-1].legend(title="Next grade", loc="upper left", bbox_to_anchor=(1, 1), markerscale=2)

    return Figure("dependence", "How the leading inputs move the risk", SENTENCES.text("dependence_caption"), draw, 2.8)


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
        labels = [f"Grade {grade}" for grade in grades]
        middle.stackplot(
            visits["days"], *probabilities, labels=labels, colors=list(_grade_colours(view).values()), alpha=0.75
        )
        middle.set(ylabel="Predicted probability", ylim=(0, 1))

        for name, colour in zip(ranked_inputs(view), _LEADING_INPUTS):
            own = shap.filter(variable=name)
            line = {"markersize": 3, "linewidth": 1, "color": colour, "label": input_name(view, name)}
            bottom.plot(own["days"], own[f"shap_{grades[-1]}"], "o-", **line)
        figures.zero_line(bottom)
        bottom.set(xlabel="Days on treatment at the visit", ylabel=f"SHAP, grade {grades[-1]}")
        for axes in (middle, bottom):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return Figure("patient", "One patient's risk and its drivers", SENTENCES.text("patient_caption"), draw, 5)


def _shap(view: AdverseEvents) -> pl.DataFrame:
    return view.file("shap.csv", "variable", "next_grade")


def _grade_colours(view: AdverseEvents) -> dict[str, str]:
    from matplotlib.colors import LinearSegmentedColormap, to_hex

    grades = view.description.levels
    scale = LinearSegmentedColormap.from_list("grades", _MILD_TO_SEVERE, len(grades))
    return {grade: to_hex(scale(index)) for index, grade in enumerate(grades)}


def _levels(view: AdverseEvents, name: str) -> tuple[str, ...]:
    """Of a categorical covariate; otherwise none."""
    return next((covariate.levels for covariate in view.description.covariates if covariate.name == name), ())


def _with_levels(view: AdverseEvents, name: str) -> str:
    levels = _levels(view, name)
    if 0 < len(levels) <= _MOST_NAMED_LEVELS:
        return f"{input_name(view, name)} ({', '.join(levels)})"
    return input_name(view, name)


def _swarm_height(names: list[str]) -> pl.Expr:
    """An input's row, and a point's place within it. Points with nearly one x spread as widely as they crowd."""
    x = pl.col("x")
    column = (_SWARM_BINS * (x - x.min()) / (x.max() - x.min())).round()
    crowd = pl.len().over("variable", column)
    place = pl.int_range(pl.len()).over("variable", column)
    half_width = (0.035 * crowd).clip(upper_bound=0.4)
    return pl.col("variable").replace_strict(names, range(len(names))) + half_width * ((2 * place + 1) / crowd - 1)


def _shade() -> pl.Expr:
    """Each value's place in `_LOW_TO_HIGH`: by its rank among the distinct values, so that outliers dim nothing."""
    rank = pl.col("value").rank("dense") - 1
    return ((len(_LOW_TO_HIGH) - 1) * rank / rank.max()).fill_nan(0.5 * len(_LOW_TO_HIGH)).round()
