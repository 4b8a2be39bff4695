"""The fit over deciles of concentration, and the checks of heart rate, hysteresis and linearity."""

import math
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from erplan.kinds.concentration_qt import terms
from erplan.kinds.concentration_qt.options import ConcentrationQtOptions
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.sentences import Sentences
from erplan.report.view import Entry, View
from erplan.results import Term

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

Qt = View[ConcentrationQtOptions]

SENTENCES = Sentences(__file__)
_MOST_POINTS = 2000  # more would only blacken the plot
_HEART_RATE_LIMIT = 10  # beats a minute


def figures_of(view: Qt) -> list[Figure]:
    def figure(name: str, title: str, draw: partial[None], height: float = 3.4) -> Figure:
        caption = SENTENCES.text(f"{name}_caption", options=view.options, quadratic=view.one(terms.QUADRATIC))
        return Figure(name, title, caption, draw, height)

    found = []
    if view.one(terms.FITTED_LINE):
        found.append(figure("deciles", "The fit over deciles of concentration", partial(_draw_deciles, view), 3.8))
        found.append(figure("linearity", "Check of linearity", partial(_draw_linearity, view)))
    found.append(figure("hysteresis", "Check of hysteresis", partial(_draw_hysteresis, view), 4.4))
    if view.one(terms.HEART_RATE_CHANGE):
        found.append(figure("heart_rate", "Check of heart rate", partial(_draw_heart_rate, view), 3.0))
    return found


def _draw_deciles(view: Qt, canvas: "Canvas") -> None:
    axes = canvas.subplots()
    figures.curve(axes, view.all(terms.FITTED_LINE), figures.GREY, "The model")
    deciles = view.all(terms.DECILE)
    figures.points(axes, figures.values(deciles, "concentration"), deciles, "black", "Observed, by decile")
    for index, arm in enumerate(view.description.levels[1:]):
        effect = view.one(terms.PLACEBO_CORRECTED, arm=arm)
        axes.plot(effect.at, effect["estimate"], "D", color=figures.colour(index), label=f"Cmax of {arm}", zorder=3)
    _threshold(axes, terms.THRESHOLD)
    figures.zero_line(axes)
    axes.set(xlabel=_concentration(view), ylabel=_corrected_change(view))
    canvas.legend(loc="outside right upper")


def _draw_linearity(view: Qt, canvas: "Canvas") -> None:
    axes = canvas.subplots()
    rows = view.file(terms.ECGS_FILE, "arm", "time").sort("concentration")
    shown = rows.gather_every(len(rows) // _MOST_POINTS + 1)
    for index, arm in enumerate(view.description.levels[1:]):
        own = shown.filter(arm=arm)
        axes.plot(
            own["concentration"], own["corrected"], ".", markersize=3, alpha=0.5, color=figures.colour(index), label=arm
        )
    line = view.all(terms.FITTED_LINE)
    axes.plot(figures.values(line, "at"), figures.values(line), color="black", linewidth=1.2, label="The model")
    axes.plot(shown["concentration"], shown["smoothed"], "--", color="#b42318", linewidth=1.4, label="Local regression")
    axes.set(xlabel=_concentration(view), ylabel=_corrected_change(view))
    canvas.legend(loc="outside right upper", markerscale=3)


def _draw_hysteresis(view: Qt, canvas: "Canvas") -> None:
    panels = canvas.subplot_mosaic([["concentration", "loop"], ["qtc", "loop"]], width_ratios=[3, 2])
    for index, arm in enumerate(view.description.levels[1:]):
        concentrations = view.all(terms.CONCENTRATION, arm=arm)
        x = figures.values(concentrations, "mean")
        y = figures.values(view.all(terms.QTC_CHANGE, arm=arm))
        colour = figures.colour(index)
        panels["concentration"].plot(_places(concentrations), x, ".-", color=colour, label=arm)
        panels["loop"].plot(x, y, ".", color=colour)
        arrow = {"arrowstyle": "->", "color": colour, "shrinkA": 0, "shrinkB": 0}
        known = [point for point in zip(x, y) if not math.isnan(sum(point))]
        for start, end in pairwise(known):
            panels["loop"].annotate("", end, start, arrowprops=arrow)
    _over_time(panels["qtc"], view, terms.QTC_CHANGE)
    panels["concentration"].sharex(panels["qtc"])
    panels["concentration"].set_ylabel(figures.wrapped(f"Mean {_concentration(view)}", 24))
    panels["concentration"].legend()
    panels["qtc"].set_ylabel(figures.wrapped(_corrected_change(view), 24))
    panels["loop"].set(xlabel=f"Mean {_concentration(view)}", ylabel=_corrected_change(view))


def _draw_heart_rate(view: Qt, canvas: "Canvas") -> None:
    axes = canvas.subplots()
    _over_time(axes, view, terms.HEART_RATE_CHANGE)
    _threshold(axes, _HEART_RATE_LIMIT)
    _threshold(axes, -_HEART_RATE_LIMIT)
    axes.set_ylabel("Placebo-corrected change in\nheart rate (beats a minute)")
    canvas.legend(loc="outside right upper")


def _over_time(axes: "Axes", view: Qt, term: Term) -> None:
    _, *doses = view.description.levels
    for index, arm in enumerate(doses):
        entries = view.all(term, arm=arm)
        places = _places(entries)
        aside = 0.006 * (places[-1] - places[0]) * (index - (len(doses) - 1) / 2)
        x = [place + aside for place in places]
        figures.points(axes, x, entries, figures.colour(index), arm)
        axes.plot(x, figures.values(entries), color=figures.colour(index), linewidth=1)
    if _as_numbers(entries) is None:
        axes.set_xticks(places, [entry.visit for entry in entries], rotation=90)
    figures.zero_line(axes)
    axes.set_xlabel(view.title(view.options.time))


def _places(entries: list[Entry]) -> list[float]:
    """Times that are numbers are drawn to scale, and labels evenly."""
    return _as_numbers(entries) or list(map(float, range(len(entries))))


def _as_numbers(entries: list[Entry]) -> list[float] | None:
    try:
        return [float(entry.visit) for entry in entries]
    except ValueError:
        return None


def _threshold(axes: "Axes", value: float) -> None:
    axes.axhline(value, color=figures.GREY, linewidth=0.8, linestyle="--", zorder=0)


def _concentration(view: Qt) -> str:
    name = view.title(view.options.concentration)
    return f"{name} ({view.options.unit})" if view.options.unit else name


def _corrected_change(view: Qt) -> str:
    return f"Placebo-corrected change in {view.title(view.options.qtc)} (ms)"
