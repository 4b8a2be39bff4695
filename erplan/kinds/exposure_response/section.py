"""The report on exposure-response."""

from dataclasses import replace

from erplan.kinds.exposure_response import curve_figures, shap_figures, tables, terms
from erplan.kinds.exposure_response.findings import findings
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.exposure_response.wording import SENTENCES, ExposureResponse, Shown
from erplan.record import Description
from erplan.report.blocks import Figure, Section, Table
from erplan.report.shells import EmptyView, as_shell

_TABLES = (
    tables.at_exposures,
    tables.contrasts,
    tables.doses,
    tables.dose_check,
    tables.quartiles,
    tables.models,
    tables.covariate_effects,
    tables.observed,
)
_FIGURE_ABOVE = {
    tables.quartiles: curve_figures.kaplan_meier,
    tables.models: curve_figures.comparisons,
    tables.covariate_effects: curve_figures.covariate_forest,
}


def section(view: ExposureResponse) -> Section:
    shown = Shown(view)
    blocks: list[Table | Figure | None] = [curve_figures.headline(shown)]
    for make in _TABLES:
        if make in _FIGURE_ABOVE:
            blocks.append(_FIGURE_ABOVE[make](shown))
        blocks.append(make(shown))
    return Section(findings(shown), [*filter(None, blocks), *shap_figures.figures_of(view)])


def method(options: ExposureResponseOptions, known: Description) -> list[str]:
    return SENTENCES.paragraphs("method", options=options, methods=_that_apply(options, known.methods))


def shells(options: ExposureResponseOptions, planned: Description) -> list[Table]:
    methods = _that_apply(options, options.methods or options.METHODS)
    known = replace(planned, methods=methods, outcome_type=options.outcome.stated_type or "continuous")
    shown = Shown(EmptyView.of(options, known))
    return [as_shell(table) for table in filter(None, (make(shown) for make in _TABLES))]


def _that_apply(options: ExposureResponseOptions, methods: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(method for method in methods if options.outcome.time or method != terms.COX)
