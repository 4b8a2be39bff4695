"""Means over time, residual checks, and the tipping-point map."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.shown import NAMES, SENTENCES, ShownParameter
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.numbers import number, p_value
from erplan.terms import MEAN

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MOST_POINTS = 600  # of a panel; more would only blacken it
_EXTREMES = 25  # at each end, which are always drawn
_MOST_LABELLED = 13  # deltas along an axis of the map
_HOLDS = "#cfe3f1"
_FAILS = "#fbe0cc"


def means_over_time(part: ShownParameter) -> Figure:
    caption = SENTENCES.text("means_caption", part=part, **NAMES)
    return Figure(
        "means", f"{part.outcome}: means over time", caption, partial(_draw_means, part), 3.6 + 0.2 * len(part.arms)
    )


def residual_checks(part: ShownParameter) -> Figure:
    rows = part.view.file(terms.RESIDUALS_FILE, "arm", "visit", "parameter")
    rows = rows.filter(pl.col("parameter").fill_null("") == part.parameter).sort("scaled")
    evenly = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS)).round().astype(int)
    ends = np.arange(min(len(rows), _EXTREMES))
    shown = rows[np.unique(np.concatenate([evenly, ends, len(rows) - 1 - ends]))]
    caption = SENTENCES.text("residuals_caption", counts=part.view.one(terms.RESIDUALS), shown=len(shown))
    return Figure(
        "residuals", f"{part.outcome}: the MMRM's residuals", caption, partial(_draw_residuals, part, shown), 2.9
    )


def tipping_maps(part: ShownParameter) -> list[Figure]:
    found = []
    for method in part.options.imputing_methods:
        for place, arm in enumerate(part.view.distinct(terms.TIPPING_MAP, "arm", method=method), 1):
            title = f"{part.outcome}: tipping points for {arm}, {NAMES['methods'][method].lower()}"
            caption = SENTENCES.text("map_caption", part=part)
            found.append(
                Figure(f"tipping-{method}-{place}", title, caption, partial(_draw_map, part, method, arm), 4.4)
            )
    return found


def _draw_means(part: ShownParameter, canvas: "Canvas") -> None:
    axes, counts = canvas.subplots(2, sharex=True, height_ratios=[3, 0.2 * len(part.arms) + 0.1])
    places = np.arange(len(part.visits))
    for index, arm in enumerate(part.arms):
        entries = [part.view.one(MEAN, method=part.methods[0], arm=arm, visit=visit) for visit in part.visits]
        x = places + 0.25 * (index - (len(part.arms) - 1) / 2) / len(part.arms)
        figures.points(axes, list(x), entries, figures.colour(index), arm)
        axes.plot(x, figures.values(entries), color=figures.colour(index), linewidth=1)
        for place, visit in zip(places, part.visits):
            observed = number(part.view.one(terms.SUMMARY, arm=arm, visit=visit)["n"])
            counts.text(place, index, observed, ha="center", va="center", color=figures.colour(index))
    axes.set(ylabel=figures.wrapped(f"LS mean of {part.outcome_axis}", 45), xlim=(-0.5, len(places) - 0.5))
    axes.legend()
    _visit_ticks(part, axes)
    axes.tick_params(axis="x", labelbottom=True)
    figures.row_labels(counts, part.arms)
    counts.set(frame_on=False, title="Patients observed")
    counts.tick_params(axis="x", bottom=False, labelbottom=False)


def _visit_ticks(part: ShownParameter, axes: "Axes", most_upright: int = 12) -> None:
    is_crowded = len(part.visits) > most_upright and max(map(len, part.visits)) > 2
    labels = [figures.wrapped(visit, 12) for visit in part.visits]
    axes.set_xticks(range(len(labels)), labels, rotation=90 if is_crowded else 0)
    axes.set_xlabel(part.view.title(part.options.visit))


def _draw_residuals(part: ShownParameter, rows: pl.DataFrame, canvas: "Canvas") -> None:
    against_normal, against_fitted, by_visit = canvas.subplots(1, 3, sharey=True)
    for index, arm in enumerate(part.arms):
        own = rows.filter(arm=arm)
        dots = {"marker": ".", "linestyle": "", "markersize": 3, "alpha": 0.6, "color": figures.colour(index)}
        place = own["visit"].replace_strict(part.visits, range(len(part.visits)), return_dtype=pl.Float64)
        against_normal.plot(own["normal_score"], own["scaled"], label=arm, **dots)
        against_fitted.plot(own["fitted"], own["scaled"], **dots)
        by_visit.plot(place + 0.6 * (index - (len(part.arms) - 1) / 2) / len(part.arms), own["scaled"], **dots)
    against_normal.axline((0, 0), slope=1, color=figures.GREY, linewidth=0.8)
    against_normal.set(xlabel="Normal quantile", ylabel="Scaled residual")
    against_normal.legend(markerscale=3, handletextpad=0, loc="upper left")
    against_fitted.set_xlabel("Fitted value")
    _visit_ticks(part, by_visit, most_upright=3)
    for axes in (against_fitted, by_visit):
        figures.zero_line(axes)


def _draw_map(part: ShownParameter, method: str, arm: str, canvas: "Canvas") -> None:
    from matplotlib.colors import ListedColormap

    axes = canvas.subplots()
    cells = part.view.all(terms.TIPPING_MAP, method=method, arm=arm)
    x = list(dict.fromkeys(cell.at for cell in cells))
    y = list(dict.fromkeys(float(cell.level) for cell in cells))
    holds = np.reshape(figures.values(cells, "holds"), (len(y), len(x)))
    axes.pcolormesh(
        _edges(x), _edges(y), holds, cmap=ListedColormap([_FAILS, _HOLDS]), vmin=0, vmax=1, ec="white", lw=0.5
    )
    if max(len(x), len(y)) <= _MOST_LABELLED:
        statistic = "p_value" if part.options.margin is None else "p_non_inferiority"
        for cell in cells:
            axes.text(
                cell.at, float(cell.level), p_value(cell[statistic]), ha="center", va="center", size=7, in_layout=False
            )
        axes.set_xticks(x, [f"{delta:g}" for delta in x])
        axes.set_yticks(y, [f"{delta:g}" for delta in y])
    boundary = part.view.all(terms.TIPPING_BOUNDARY, method=method, arm=arm)
    axes.plot(figures.values(boundary), figures.values(boundary, "at"), ".-", color=figures.COLOURS[1], linewidth=1.2)
    axes.set(xlabel=f"Delta in {arm}", ylabel=f"Delta in {part.control}")
    axes.set(xlim=_edges(x)[[0, -1]], ylim=_edges(y)[[0, -1]])


def _edges(centres: list[float]) -> np.ndarray:
    """Of cells that meet halfway between their centres."""
    if len(centres) == 1:
        return centres[0] + np.array([-0.5, 0.5])
    extended = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (extended[1:] + extended[:-1]) / 2
