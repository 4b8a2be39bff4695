"""The figures of one analysis: its curve, the alternatives to it, Kaplan-Meier curves, and the covariates' effects."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.wording import MODEL_NAMES, SENTENCES, Shown
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.figures import values
from erplan.report.time_curves import TimeCurves
from erplan.report.view import Entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure as Canvas

_LETTERS_ON_AN_AXIS = 38


def headline(shown: Shown) -> Figure | None:
    if not shown.leading_method:
        return None
    doses = sorted(shown.view.all(terms.DOSE_EXPOSURE), key=lambda entry: entry["median"])
    has_band = shown.leading_method == terms.ADJUSTED
    caption = SENTENCES.text("curve_caption", shown=shown, has_band=has_band, has_doses=bool(doses))
    draw = partial(_draw_headline, shown, doses)
    return Figure("curve", "The exposure-response curve", caption, draw, 3.6 + 0.25 * len(doses))


def comparisons(shown: Shown) -> Figure | None:
    view = shown.view
    others = [method for method in view.description.methods if method != shown.leading_method]
    panels = {
        "Other models": {MODEL_NAMES[method]: shown.curve(method) for method in others},
        "Other covariates and patients": {
            "Unadjusted": view.all(terms.UNADJUSTED_CURVE),
            "Without placebo": view.all(terms.CURVE_WITHOUT_PLACEBO),
        },
    }
    panels = {title: curves for title, curves in panels.items() if any(curves.values())}
    if not panels:
        return None

    def draw(canvas: "Canvas") -> None:
        colours = map(figures.colour, itertools.count(1))
        for axes, (title, curves) in zip(figures.panels(canvas, len(panels), sharey=True), panels.items()):
            draw_curve(axes, shown, figures.colour(0), MODEL_NAMES[shown.leading_method])
            for name, entries in curves.items():
                if entries:
                    _draw_line(axes, entries, color=next(colours), label=name)
            axes.set(title=title, xlabel=shown.exposure)
            axes.legend()
        label_response(canvas.axes[0].yaxis, shown, shown.axis)

    return Figure("comparisons", "The curve beside its alternatives", SENTENCES.text("comparisons_caption"), draw)


def kaplan_meier(shown: Shown) -> Figure | None:
    landmark = shown.view.one(terms.LANDMARK)
    if not landmark:
        return None
    curves = TimeCurves(shown.view, shown.view.distinct(terms.QUARTILE, "arm"), start=landmark.at)
    draw = partial(curves.draw_survival, with_limits=False)
    caption = SENTENCES.text("kaplan_meier_caption", shown=shown)
    return Figure("kaplan_meier", f"Kaplan-Meier curves by quartile of {shown.exposure}", caption, draw, curves.height)


def covariate_forest(shown: Shown) -> Figure | None:
    differences = shown.view.all(terms.COVARIATE_EFFECT)
    ratios = shown.view.all(terms.COVARIATE_HAZARD_RATIO)
    panels = [entries for entries in (differences, ratios) if any(entry.is_estimated for entry in entries)]
    if not panels:
        return None
    labels = [shown.covariate_change(entry) for entry in panels[0]]

    def draw(canvas: "Canvas") -> None:
        for axes, entries in zip(figures.panels(canvas, len(panels), sharey=True), panels):
            if entries is ratios:
                figures.forest(axes, labels, entries, null=1)
                figures.ratio_axis(axes)
                axes.set_xlabel("Hazard ratio")
            else:
                figures.forest(axes, labels, entries)
                unit = "percentage points" if shown.is_risk else shown.options.outcome.unit
                label_response(axes.xaxis, shown, ", ".join(filter(None, [f"Difference in {shown.measure}", unit])))

    caption = SENTENCES.text("covariates_note")
    return Figure("covariate_forest", "The covariates' effects", caption, draw, 1.0 + 0.25 * len(labels))


def draw_curve(axes: "Axes", shown: Shown, colour: str, label: str | None = None) -> None:
    """Placebo is a point of its own: no curve is drawn across the gap to the least exposure."""
    entries = shown.curve(shown.leading_method)
    dosed = _dosed(entries)
    if len(dosed) > 1:
        figures.curve(axes, dosed, colour, label, linewidth=2)
        entries = [entry for entry in entries if entry.at == 0]
        label = None
    figures.points(axes, values(entries, "at"), entries, colour, label)


def label_response(axis: "Axis", shown: Shown, text: str) -> None:
    """Risks are percentages."""
    lines = text.replace(": ", ":\n").splitlines() if len(text) > _LETTERS_ON_AN_AXIS else [text]
    axis.set_label_text("\n".join(figures.wrapped(line, _LETTERS_ON_AN_AXIS) for line in lines))
    if shown.is_risk:
        axis.set_major_formatter(lambda risk, _: f"{100 * risk:.4g}")


def _draw_headline(shown: Shown, doses: Sequence[Entry], canvas: "Canvas") -> None:
    if doses:
        axes, strip = canvas.subplots(2, sharex=True, height_ratios=[12, len(doses)])
        _draw_doses(strip, doses)
    else:
        axes = canvas.subplots()
    draw_curve(axes, shown, figures.colour(0), MODEL_NAMES[shown.leading_method])
    dosed = _dosed(shown.curve(terms.ADJUSTED))
    for limit, label in (("band_lower", "Simultaneous band"), ("band_upper", None)) if dosed else ():
        axes.plot(values(dosed, "at"), values(dosed, limit), ":", color=figures.colour(0), linewidth=1, label=label)
    if shown.options.truth:
        _draw_line(axes, shown.curve(terms.TRUTH), color="black", linestyle="--", label="Truth")
    observed = shown.view.all(terms.QUANTILE)
    figures.points(axes, values(observed, "at"), observed, figures.GREY, "Observed")
    for index, (low, high) in enumerate(shown.thin_stretches()):
        axes.axvspan(low, high, color=figures.colour(4), alpha=0.12, lw=0, label=None if index else "Extrapolated")
    label_response(axes.yaxis, shown, shown.axis)
    canvas.axes[-1].set_xlabel(shown.exposure)
    canvas.legend(loc="outside right upper")


def _draw_doses(strip: "Axes", doses: Sequence[Entry]) -> None:
    rows = range(len(doses))
    strip.hlines(rows, values(doses, "p05"), values(doses, "p95"), color=figures.colour(2), linewidth=1)
    strip.hlines(rows, values(doses, "p25"), values(doses, "p75"), color=figures.colour(2), linewidth=5)
    strip.plot(values(doses, "median"), rows, "|", color="black")
    figures.row_labels(strip, [entry.arm for entry in doses])
    strip.set_ylabel("Dose")


def _dosed(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.at > 0]


def _draw_line(axes: "Axes", entries: list[Entry], **style: Any) -> None:
    axes.plot(values(_dosed(entries), "at"), values(_dosed(entries)), linewidth=1.3, **style)
    at_zero = [entry for entry in entries if entry.at == 0]
    axes.plot(values(at_zero, "at"), values(at_zero), "_", color=style["color"], markersize=9)
