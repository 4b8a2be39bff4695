"""Figures of exposure-response curves."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.figures import values
from erplan.report.numbers import number
from erplan.report.view import Entry, View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

ExposureResponse = View[ExposureResponseOptions]
NAMES = {"adjusted": "Adjusted", "xgboost_shap": "XGBoost", "linear": "linear", "emax": "Emax"}
_LEAST_SUPPORT = 0.5


def response(view: ExposureResponse) -> str:
    outcome = view.title(view.description.outcome)
    if view.options.horizon:
        return f"the risk of {view.options.outcome.event} by {outcome} {number(view.options.horizon)}"
    return f"the {'probability of' if view.description.outcome_type == 'binary' else 'mean'} {outcome}"


def by_dose(view: ExposureResponse, term: str) -> list[Entry]:
    return sorted(view.all(term), key=lambda entry: view.one("dose_exposure", arm=entry.arm)["median"])


def extrapolated(view: ExposureResponse) -> list[tuple[float, float]]:
    """The stretches of exposure that fewer than half of the patients could plausibly have."""
    runs = itertools.groupby(view.all("overlap"), lambda entry: entry["supported_share"] < _LEAST_SUPPORT)
    return [(entries[0].at, entries[-1].at) for thin, run in runs if thin and len(entries := list(run)) > 1]


def headline(view: ExposureResponse) -> Figure:
    doses = by_dose(view, "dose_exposure")
    has_band = "adjusted" in view.description.methods

    def draw(canvas: "Canvas") -> None:
        axes, *below = canvas.subplots(
            1 + bool(doses), sharex=True, squeeze=False, height_ratios=[12, len(doses)][: 1 + bool(doses)]
        ).flat
        method = "adjusted" if has_band else view.first_method
        _with_intervals(axes, _curve(view, method), figures.colour(0), NAMES[method])
        for index, limit in enumerate(("band_lower", "band_upper") * has_band):
            dosed = _dosed(_curve(view, method))
            axes.plot(
                values(dosed, "at"),
                values(dosed, limit),
                ":",
                color=figures.colour(0),
                lw=1,
                label=None if index else "Simultaneous band",
            )
        _line(axes, _curve(view, "truth"), color="black", linestyle="--", label="Truth")
        observed = view.all("quantile")
        figures.points(axes, values(observed, "at"), observed, figures.GREY, "Observed")
        for index, (low, high) in enumerate(extrapolated(view)):
            axes.axvspan(
                low, high, color=figures.colour(4), alpha=0.12, linewidth=0, label=None if index else "Extrapolated"
            )
        axes.set_ylabel(_axis(view))
        for strip in below:
            for start, end, width in (("p05", "p95", 1), ("p25", "p75", 5)):
                strip.hlines(
                    range(len(doses)),
                    values(doses, start),
                    values(doses, end),
                    color=figures.colour(2),
                    linewidth=width,
                )
            strip.plot(values(doses, "median"), range(len(doses)), "|", color="black")
            figures.row_labels(strip, [f"Dose {entry.arm}" for entry in doses])
        [axes, *below][-1].set_xlabel(view.title(view.options.exposure))
        canvas.legend(loc="outside right upper")

    caption = (
        "The ribbon holds pointwise 95% intervals. "
        + "The whole curve lies between the dotted lines with 95% confidence. " * has_band
    )
    caption += (
        "Observed points are not adjusted."
        + " Bars show each dose's 5th, 25th, 50th, 75th and 95th centiles of exposure." * bool(doses)
    )
    return Figure("curve", "The exposure-response curve", caption, draw, 3.6 + 0.25 * len(doses))


def comparisons(view: ExposureResponse) -> Figure | None:
    others = {NAMES[name]: _curve(view, name) for name in view.description.methods if name != "adjusted"}
    variants = {"Unadjusted": view.all("unadjusted_curve"), "Without placebo": view.all("curve_without_placebo")}
    groups = {"Other models": others, "Other covariates and patients": variants}
    shown = {title: group for title, group in groups.items() if any(group.values())}

    def draw(canvas: "Canvas") -> None:
        colours = map(figures.colour, itertools.count(1))
        for axes, (title, group) in zip(figures.panels(canvas, len(shown), sharey=True), shown.items()):
            _with_intervals(axes, _curve(view, "adjusted"), figures.colour(0), "Adjusted")
            for name, entries in group.items():
                _line(axes, entries, color=next(colours), label=name[0].upper() + name[1:])
            axes.set(title=title, xlabel=view.title(view.options.exposure))
            axes.legend()
        canvas.axes[0].set_ylabel(_axis(view))

    caption = (
        "A gap between the adjusted and unadjusted curves is confounding. The fit without placebo is for dosed "
        "patients alone."
    )
    return Figure("comparisons", "The curve beside its alternatives", caption, draw) if shown else None


def together(views: Sequence[ExposureResponse]) -> list[Figure]:
    """Analyses of one exposure, such as efficacy and safety, on one axis."""
    found = []
    for index, exposure in enumerate(dict.fromkeys(view.options.exposure for view in views), 1):
        alike = [view for view in views if view.options.exposure == exposure and _leading(view)]
        alike = list({view.options.outcome: view for view in reversed(alike)}.values())[
            ::-1
        ]  # the first for each outcome
        if len(alike) > 1:
            caption = "Each analysis's curve, for its own patients, with pointwise 95% intervals."
            title = f"Outcomes along {alike[0].title(exposure)}"
            found.append(Figure(f"exposure-{index}", title, caption, partial(_draw_together, alike)))
    return found


def _draw_together(views: Sequence[ExposureResponse], canvas: "Canvas") -> None:
    """Risks share a scale; a continuous outcome gets one of its own."""
    first, scales = canvas.subplots(), dict[str, "Axes"]()
    for index, view in enumerate(views):
        scale = _axis(view) if view.description.outcome_type == "continuous" else "Probability"
        if scale not in scales:
            scales[scale] = first.twinx() if scales else first
            scales[scale].set_ylabel(scale)
            if len(scales) > 1:
                scales[scale].spines.right.set(visible=True, position=("outward", 50 * (len(scales) - 2)))
        _with_intervals(scales[scale], _leading(view), figures.colour(index), view.options.title or view.name)
    first.set_xlabel(views[0].title(views[0].options.exposure))
    canvas.legend(loc="outside upper left", ncols=2)


def _axis(view: ExposureResponse) -> str:
    text = response(view).removeprefix("the ")
    return text[0].upper() + text[1:45]


def _curve(view: ExposureResponse, method: str) -> list[Entry]:
    return view.all("plotted_curve" if view.options.at else "curve", method=method)


def _leading(view: ExposureResponse) -> list[Entry]:
    return _curve(view, "adjusted") or _curve(view, view.first_method)


def _dosed(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.at > 0]


def _with_intervals(axes: "Axes", entries: list[Entry], colour: str, label: str) -> None:
    """Placebo is a point of its own: no curve is drawn across the gap to the least exposure."""
    if len(dosed := _dosed(entries)) > 1:
        figures.curve(axes, dosed, colour, label, linewidth=2)
    if apart := [entry for entry in entries if entry.at == 0 or len(dosed) == 1]:
        figures.points(axes, values(apart, "at"), apart, colour, label if len(dosed) <= 1 else None)


def _line(axes: "Axes", entries: list[Entry], **style: str) -> None:
    if entries:
        axes.plot(values(entries, "at"), values(entries), linewidth=1.3, **style)  # type: ignore[arg-type]
