"""What the report shows across analyses: benefit and risk by dose, outcomes along one exposure, and rival metrics."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.curve_figures import draw_curve, label_response
from erplan.kinds.exposure_response.tables import marked
from erplan.kinds.exposure_response.wording import MODEL_NAMES, RATIO, SENTENCES, ExposureResponse, Shown
from erplan.report import figures
from erplan.report.blocks import INDENT, Figure, Span, Table
from erplan.report.numbers import fixed, number, p_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_PANELS_IN_A_ROW = 3
_ROW_HEIGHT = 2.8


def together(views: Sequence[ExposureResponse]) -> list[Table | Figure]:
    analyses = [Shown(view) for view in views]
    blocks: list[Table | Figure] = []
    by_dose = [shown for shown in analyses if shown.view.one(terms.DOSE_RESPONSE).is_estimated]
    for index, outcomes in enumerate(_several_outcomes(by_dose, lambda shown: shown.options.dose), 1):
        blocks += [_benefit_risk_table(outcomes, index), _benefit_risk_figure(outcomes, index)]

    with_a_curve = [shown for shown in analyses if shown.leading_method]
    for index, outcomes in enumerate(_several_outcomes(with_a_curve, lambda shown: shown.options.exposure), 1):
        blocks.append(_curves(f"exposure-{index}", f"Outcomes along {outcomes[0].exposure}", outcomes))

    for index, metrics in enumerate(_rival_metrics(analyses), 1):
        blocks.append(_metrics_table(metrics, index))
        if all(shown.leading_method for shown in metrics):
            blocks.append(_curves(f"metrics-{index}", f"{metrics[0].outcome} by metric of exposure", metrics))
    return blocks


def _grouped(analyses: Iterable[Shown], key: Callable[[Shown], Hashable]) -> list[list[Shown]]:
    groups: dict[Hashable, list[Shown]] = {}
    for shown in analyses:
        groups.setdefault(key(shown), []).append(shown)
    return list(groups.values())


def _first_of_each(analyses: Iterable[Shown], key: Callable[[Shown], Hashable]) -> list[Shown]:
    return [group[0] for group in _grouped(analyses, key)]


def _endpoint(shown: Shown) -> Hashable:
    """The column AVAL of two data sets, or of two parameters, is two endpoints."""
    options = shown.options
    return options.outcome, options.horizon, options.data, options.where


def _several_outcomes(analyses: Sequence[Shown], key: Callable[[Shown], Hashable]) -> list[list[Shown]]:
    """For each value of the key, the first analysis of each endpoint, where there are several. A sensitivity analysis
    of an outcome that is there already adds none.
    """
    main_outcomes = {shown.options.outcome for shown in analyses if shown.options.role != "sensitivity"}
    adding = [s for s in analyses if s.options.role != "sensitivity" or s.options.outcome not in main_outcomes]
    groups = [_first_of_each(group, _endpoint) for group in _grouped(adding, key)]
    return [outcomes for outcomes in groups if len(outcomes) > 1]


def _rival_metrics(analyses: Sequence[Shown]) -> list[list[Shown]]:
    """For each endpoint, the first analysis by each metric of one exposure, where there are several."""
    found = []
    for group in _grouped(analyses, lambda shown: (shown.options.outcome, shown.options.data)):
        first, *others = _first_of_each(group, lambda shown: shown.options.exposure)
        names = first.view.distinct(terms.OTHER_METRIC, "variable")
        rivals = [shown for shown in others if shown.options.exposure in names]
        if rivals:
            found.append([first, *rivals])
    return found


def _doses(outcomes: Sequence[Shown]) -> list[str]:
    """Every dose that any analysis has, each after the one that comes before it there."""
    doses: list[str] = []
    for shown in outcomes:
        place = 0
        for dose in shown.doses():
            if dose not in doses:
                doses.insert(place, dose)
            place = doses.index(dose) + 1
    return doses


def _with_dagger(shown: Shown, text: str) -> str:
    return f"{text} †" if shown.is_contradicted else text


def _response(shown: Shown, among: Sequence[Shown]) -> str:
    """What is tabulated or plotted. Endpoints whose columns have one label are told apart by their analyses."""
    rivals = [other for other in among if other.axis == shown.axis and _endpoint(other) != _endpoint(shown)]
    return _with_dagger(shown, f"{shown.options.title or shown.view.name}. {shown.axis}" if rivals else shown.axis)


def _benefit_risk_table(outcomes: Sequence[Shown], index: int) -> Table:
    doses = _doses(outcomes)
    rows = []
    is_any_extrapolated = False
    for shown in outcomes:
        responses = [shown.view.one(terms.DOSE_RESPONSE, arm=dose) for dose in doses]
        differences = [shown.view.one(terms.DOSE_DIFFERENCE, arm=dose) for dose in doses]
        is_any_extrapolated |= any(entry["extrapolated"] == 1 for entry in responses)
        cells = [marked(shown.writer.with_limits(entry), entry) if entry else "" for entry in responses]
        rows.append([_response(shown, outcomes), *cells])
        cells = [shown.writer.with_limits(entry) if entry else "" for entry in differences]
        if any(cells):
            rows.append([f"{INDENT}Difference from {shown.view.one(terms.DOSE_DIFFERENCE).versus}", *cells])
    notes = SENTENCES.paragraphs("benefit_risk_notes", analyses=outcomes, is_any_extrapolated=is_any_extrapolated)
    spans = [Span(_dose_title(outcomes), len(doses))]
    return Table(f"benefit_risk-{index}", "Benefit and risk by dose", ["Outcome", *doses], rows, notes, spans=spans)


def _benefit_risk_figure(outcomes: Sequence[Shown], index: int) -> Figure:
    doses = _doses(outcomes)

    def draw(canvas: "Canvas") -> None:
        for colour, (axes, shown) in enumerate(zip(figures.panels(canvas, len(outcomes), _PANELS_IN_A_ROW), outcomes)):
            entries = shown.view.all(terms.DOSE_RESPONSE)
            figures.points(axes, [doses.index(entry.arm) for entry in entries], entries, figures.colour(colour))
            for entry in entries:
                if entry["extrapolated"] == 1:
                    axes.plot(doses.index(entry.arm), entry["estimate"], "o", color=figures.colour(colour), mfc="white")
            axes.set_xticks(range(len(doses)), [figures.wrapped(dose, 10) for dose in doses])
            axes.set(xlim=(-0.5, len(doses) - 0.5), xlabel=_dose_title(outcomes))
            label_response(axes.yaxis, shown, _response(shown, outcomes))

    caption = SENTENCES.text("benefit_risk_caption", analyses=outcomes)
    return Figure(f"benefit_risk-{index}", "Benefit and risk by dose", caption, draw, _height(outcomes))


def _dose_title(outcomes: Sequence[Shown]) -> str:
    first = outcomes[0]
    return first.view.description.titles.get(first.options.dose or "", "Dose")


def _curves(name: str, title: str, analyses: Sequence[Shown]) -> Figure:
    return Figure(
        name,
        title,
        SENTENCES.text("curves_caption", analyses=analyses),
        partial(_draw_curves, analyses),
        _height(analyses),
    )


def _draw_curves(analyses: Sequence[Shown], canvas: "Canvas") -> None:
    """A panel for each analysis, on the same axis wherever it is of the same quantity."""
    has_one_exposure = len({shown.options.exposure for shown in analyses}) == 1
    panels = figures.panels(
        canvas, len(analyses), _PANELS_IN_A_ROW, sharex=has_one_exposure, sharey=not has_one_exposure
    )
    for index, (axes, shown) in enumerate(zip(panels, analyses)):
        draw_curve(axes, shown, figures.colour(index))
        label_response(axes.yaxis, shown, _response(shown, analyses))
        axes.set_xlabel(shown.exposure)
        axes.tick_params(labelbottom=True, labelleft=True)


def _height(analyses: Sequence[Shown]) -> float:
    return _ROW_HEIGHT * math.ceil(len(analyses) / _PANELS_IN_A_ROW)


def _metrics_table(metrics: Sequence[Shown], index: int) -> Table:
    """A row that no analysis can fill is left out."""
    by_metric = [_about_a_metric(shown, metrics[0]) for shown in metrics]
    labels = dict.fromkeys(label for cells in by_metric for label in cells)
    rows = [[label, *(cells.get(label, "") for cells in by_metric)] for label in labels]
    headings = ["", *(_with_dagger(shown, shown.exposure) for shown in metrics)]
    notes = SENTENCES.paragraphs("metrics_notes", analyses=metrics)
    return Table(f"metrics-{index}", f"{metrics[0].outcome}: metrics of exposure side by side", headings, rows, notes)


def _about_a_metric(shown: Shown, first: Shown) -> dict[str, str]:
    view = shown.view
    correlation = first.view.one(terms.OTHER_METRIC, variable=shown.options.exposure)["correlation"]
    cells = {
        "Patients": number(view.one(terms.ANALYSED)["patients"]),
        "Correlation": "" if shown is first else fixed(correlation, 2),
    }
    if flat := view.one(terms.FLAT):
        cells["Test of a flat curve, p"] = p_value(flat["p_value"])
    if contrast := view.one(terms.CONTRAST, method=shown.leading_method):
        cells["Contrast"] = shown.pair(contrast)
        cells[f"{INDENT}Difference in {shown.measure}"] = shown.writer.with_limits(contrast)
    if ratio := view.one(terms.HAZARD_RATIO):
        cells["Hazard ratio for each doubling"] = RATIO.with_limits(ratio)
    for fit in view.all(terms.FIT):
        cells[f"AIC: {MODEL_NAMES[fit.method]}"] = fixed(fit["aic"], 1)
    if check := view.one(terms.DOSE_CHECK):
        cells["Agreement with the randomised doses, p"] = p_value(check["p_value"])
    return cells
