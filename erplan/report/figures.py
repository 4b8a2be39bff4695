"""The look of every figure, and the marks that several sections draw."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from erplan.report.blocks import Figure
from erplan.report.characters import printable
from erplan.report.numbers import level as written_level
from erplan.report.view import Entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# After Okabe and Ito, so that readers with colour blindness can tell them apart.
COLOURS = ("#0b5c8e", "#d55e00", "#009e73", "#b5679b", "#e69f00", "#56b4e9", "#555555", "#8c6d31")
GREY = "#8a949e"
WIDTH = 8.4  # inches
DOTS_PER_INCH = 160  # 9-point text is then sharp in print

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,  # a label with $ stays text
    "svg.fonttype": "none",
    "svg.hashsalt": "erplan",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "xtick.color": "#4a5560",
    "ytick.color": "#4a5560",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Picture:
    """A figure for a browser, and for a word processor."""

    svg: bytes
    png: bytes


def drawn(figure: Figure) -> Picture:
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure as Canvas

    with (
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # of glyphs that this machine's fonts lack: the reader's browser draws the text
        canvas = Canvas(figsize=(WIDTH, figure.height), dpi=DOTS_PER_INCH, layout="constrained")
        figure.draw(canvas)
        png = io.BytesIO()
        FigureCanvasAgg(canvas).print_png(png, metadata={"Software": None})  # `savefig` would draw everything twice
        canvas.set_layout_engine("none")  # it is laid out now, which is most of the work
        svg = io.BytesIO()
        FigureCanvasSVG(canvas).print_svg(svg, metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    return Picture(printable(svg.getvalue().decode()).encode(), png.getvalue())


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def panels(canvas: "Canvas", count: int, columns: int = 3, **shared: Any) -> list["Axes"]:
    columns = min(columns, count)
    grid = list(canvas.subplots(math.ceil(count / columns), columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def values(entries: Sequence[Entry], statistic: str = "estimate") -> list[float]:
    return [entry.at if statistic == "at" else entry[statistic] for entry in entries]


def zero_line(axes: "Axes", level: float = 0.0) -> None:
    axes.axhline(level, color=GREY, linewidth=0.8, zorder=0)


def points(axes: "Axes", x: Sequence[float], entries: Sequence[Entry], color: str, label: str | None = None) -> None:
    """Estimates, each with its interval."""
    axes.vlines(x, values(entries, "lower"), values(entries, "upper"), color=color, linewidth=1.2)
    axes.plot(x, values(entries), "o", color=color, markersize=4, label=label)


def curve(axes: "Axes", entries: Sequence[Entry], color: str, label: str | None = None, **line: Any) -> None:
    """Estimates along `at`, in a ribbon of their intervals."""
    at = values(entries, "at")
    axes.fill_between(at, values(entries, "lower"), values(entries, "upper"), color=color, alpha=0.18, linewidth=0)
    axes.plot(at, values(entries), color=color, label=label, **line)


def forest(
    axes: "Axes",
    labels: Sequence[str],
    entries: Sequence[Entry],
    null: float | None = 0.0,
    limits: tuple[str, str] = ("lower", "upper"),
) -> None:
    rows = range(len(labels))
    axes.hlines(rows, values(entries, limits[0]), values(entries, limits[1]), color=COLOURS[0], linewidth=1.2)
    axes.plot(values(entries), rows, "s", color=COLOURS[0], markersize=4.5)
    if null is not None:
        axes.axvline(null, color=GREY, linewidth=0.8, zorder=0)
    row_labels(axes, labels)


def reliability(title: str, groups: Mapping[str, Sequence[Entry]], confidence: float = 0.95) -> Figure:
    def draw(canvas: "Canvas") -> None:
        for axes, (name, bins) in zip(panels(canvas, len(groups), 4), groups.items()):
            predicted = values(bins, "predicted")
            axes.fill_between(
                predicted, values(bins, "limit_lower"), values(bins, "limit_upper"), color=GREY, alpha=0.25, lw=0
            )
            axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
            axes.plot(predicted, values(bins, "observed"), "o", markersize=4)
            axes.set(title=name[0].upper() + name[1:], xlabel="Predicted", ylabel="Observed", aspect="equal")

    caption = (
        f"Each point is a tenth of the predictions. If they are right, {written_level(confidence)} of points fall "
        "within the grey binomial limits."
    )
    return Figure("reliability", title, caption, draw, 2.8 * math.ceil(len(groups) / 4))


def ratio_axis(axes: "Axes") -> None:
    """A logarithmic x axis with plain numbers."""
    low = min(axes.dataLim.minposx, 1)
    high = max(axes.dataLim.x1, 1)
    axes.set_xscale("log")
    if high > 60 * low:
        ticks = [0.01, 0.1, 1, 10, 100]
    elif high > 4 * low:
        ticks = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20]
    else:
        ticks = [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2]
    ticks = [tick for tick in ticks if low / 1.2 <= tick <= high * 1.2]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()


def row_labels(axes: "Axes", labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [label if len(label) <= 48 else f"{label[:47]}…" for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_long_words=False, max_lines=4, placeholder="…")
