"""The tables of one analysis. Made from a view without data, they are its shells."""

import math

from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.wording import MODEL_NAMES, RATIO, SENTENCES, Shown
from erplan.precision import rounded
from erplan.report.blocks import INDENT, Table
from erplan.report.numbers import NOT_ESTIMABLE, capitalised, fixed, level, number, p_value, short
from erplan.report.view import Entry
from erplan.terms import MEDIAN

_PARAMETERS = {
    terms.ADJUSTED: {},
    terms.LINEAR: {terms.SLOPE: "Slope for each unit"},
    terms.LOG_LINEAR: {terms.SLOPE_PER_DOUBLING: "Slope for each doubling"},
    terms.EMAX: {terms.E0: "E0", terms.MAXIMAL_EFFECT: "Emax", terms.EC50: "EC50"},
    terms.COX: {terms.HAZARD_RATIO: "Hazard ratio for each doubling"},
}
_SOURCES = {terms.BY_PROPORTIONALITY: "By proportionality", terms.SIMULATED: "Simulated"}


def at_exposures(shown: Shown) -> Table | None:
    view = shown.view
    methods = [method for method in view.description.methods if method != terms.COX and shown.curve(method)]
    if not shown.options.at or not methods:
        return None
    exposures = sorted(shown.options.at)
    columns = {shown.exposure: [number(at) for at in exposures]}
    for method in methods:
        entries = [view.one(terms.CURVE, method=method, at=rounded(at)) for at in exposures]
        if method in terms.WITH_MEANS:
            columns[_with_level(shown, MODEL_NAMES[method])] = [shown.writer.with_limits(entry) for entry in entries]
        else:
            columns[MODEL_NAMES[method]] = [shown.writer.number(entry["estimate"]) for entry in entries]
    notes = SENTENCES.paragraphs("curve_notes", shown=shown)
    return Table("curve", "The response at each exposure", list(columns), list(zip(*columns.values())), notes)


def contrasts(shown: Shown) -> Table | None:
    """Every model gives the plan's contrasts. Only the adjusted curve has one by default."""
    view = shown.view
    giving = (*terms.WITH_MEANS, terms.COX) if shown.options.contrasts else (terms.ADJUSTED,)
    entries = []
    for method in view.description.methods:
        if method in giving:
            entries += view.all(terms.RELATIVE_HAZARD if method == terms.COX else terms.CONTRAST, method=method)
    if not entries:
        return None
    rows = []
    for entry in entries:
        writer = RATIO if entry.method == terms.COX else shown.writer
        labels = [MODEL_NAMES[entry.method], marked(shown.pair(entry), entry)]
        rows.append([*labels, writer.with_limits(entry), p_value(entry["p_value"])])
    notes = SENTENCES.paragraphs(
        "contrast_notes",
        shown=shown,
        has_cox=any(entry.method == terms.COX for entry in entries),
        is_any_extrapolated=any(entry["extrapolated"] == 1 for entry in entries),
    )
    headings = ["Model", shown.exposure, _with_level(shown, "Contrast"), "p"]
    return Table("contrasts", "Contrasts of exposures", headings, rows, notes, stubs=2)


def doses(shown: Shown) -> Table | None:
    if not shown.options.dose:
        return None
    view = shown.view
    rows = []
    for dose in shown.doses():
        observed = view.one(terms.DOSE_EXPOSURE, arm=dose)
        predicted = view.one(terms.PREDICTED_EXPOSURE, arm=dose)
        exposure = predicted or observed
        response = view.one(terms.DOSE_RESPONSE, arm=dose)
        difference = view.one(terms.DOSE_DIFFERENCE, arm=dose)
        rows.append(
            [
                marked(dose or "Each dose", response),
                _SOURCES.get(predicted.group, "The trial"),
                number(observed["patients"]) if observed else "",
                f"{number(exposure['median'])} ({number(exposure['p05'])}, {number(exposure['p95'])})",
                shown.writer.with_limits(response) if response else "",
                shown.writer.with_limits(difference) if difference else "",
            ]
        )
    lowest = view.one(terms.DOSE_DIFFERENCE).versus or "the lowest"
    headings = [
        "Dose",
        "Exposures from",
        "Patients",
        f"{shown.exposure}: median\n(5th, 95th centiles)",
        _with_level(shown, "Response"),
        _with_level(shown, f"Difference from {lowest}"),
    ]
    notes = SENTENCES.paragraphs(
        "dose_notes",
        shown=shown,
        adjustment=[view.title(name) for name in view.distinct(terms.DOSE_ADJUSTMENT, "variable") if name],
        reason=view.one(terms.DOSE_RESPONSE).reason,
        is_any_extrapolated=any(entry["extrapolated"] == 1 for entry in view.all(terms.DOSE_RESPONSE)),
    )
    return Table("doses", "Exposure and response by dose", headings, rows, notes, stubs=2)


def dose_check(shown: Shown) -> Table | None:
    view = shown.view
    rows = []
    for observed in view.all(terms.OBSERVED_DIFFERENCE) if shown.options.dose else ():
        predicted = view.one(terms.PREDICTED_DIFFERENCE, arm=observed.arm)
        pair = f"{observed.arm or 'Each dose'} against {observed.versus or 'the lowest'}"
        discrepancy = view.one(terms.DISCREPANCY, arm=observed.arm)
        cells = [shown.writer.with_limits(entry) for entry in (observed, discrepancy)]
        rows.append([pair, shown.writer.number(predicted["estimate"]), *cells, ""])
    if not rows:
        return None
    rows.append(["Test of agreement", "", "", "", p_value(view.one(terms.DOSE_CHECK)["p_value"])])
    headings = [
        "Doses",
        "Predicted",
        _with_level(shown, "Observed"),
        _with_level(shown, "Observed less predicted"),
        "p",
    ]
    notes = SENTENCES.paragraphs("dose_check_notes", shown=shown)
    return Table("dose_check", "The curve against the randomised doses", headings, rows, notes)


def models(shown: Shown) -> Table | None:
    view = shown.view
    methods = [method for method in view.description.methods if method in _PARAMETERS]
    if methods in ([], [terms.ADJUSTED]):
        return None
    rows = []
    for method in methods:
        fit = view.one(terms.FIT, method=method)
        rows.append([MODEL_NAMES[method], "", "", "" if method == terms.COX else fixed(fit["aic"], 1)])
        for term, name in _PARAMETERS[method].items():
            entry = view.one(term, method=method)
            p = p_value(entry["p_value"]) if "p_value" in term.statistics else ""
            written = RATIO.with_limits(entry) if method == terms.COX else _to_three_digits(entry)
            rows.append([INDENT + name, written, p, ""])
    analysed = view.one(terms.ANALYSED)
    is_quasi_likelihood = bool(shown.options.horizon) or analysed["n"] > analysed["patients"] >= 1
    notes = SENTENCES.paragraphs("model_notes", shown=shown, is_quasi_likelihood=is_quasi_likelihood)
    return Table("models", "The models", ["Model", _with_level(shown, "Estimate"), "p", "AIC"], rows, notes)


def covariate_effects(shown: Shown) -> Table | None:
    """With a column for the curve, and one for the Cox model."""
    view = shown.view
    methods = set(view.description.methods)
    columns = {}
    if methods.intersection(terms.WITH_MEANS):
        columns["Difference in the response"] = (shown.writer, view.all(terms.COVARIATE_EFFECT))
    if terms.COX in methods:
        columns["Hazard ratio"] = (RATIO, view.all(terms.COVARIATE_HAZARD_RATIO))
    columns = {heading: (writer, entries) for heading, (writer, entries) in columns.items() if entries}
    if not columns:
        return None
    _, first = next(iter(columns.values()))
    cells = [[writer.with_limits(entry) for entry in entries] for writer, entries in columns.values()]
    rows = [[shown.covariate_change(entry), *own] for entry, *own in zip(first, *cells)]
    headings = ["Covariate", *(_with_level(shown, heading) for heading in columns)]
    notes = [SENTENCES.text("covariates_note")]
    if shown.options.horizon or not shown.options.outcome.time:
        notes.insert(0, SENTENCES.text("what_is_given", shown=shown))
    return Table("covariate_effects", "The covariates' effects", headings, rows, notes)


def observed(shown: Shown) -> Table | None:
    entries = shown.view.all(terms.QUANTILE)
    if not entries or (shown.options.outcome.time and not shown.options.horizon):
        return None
    headings = ["Group", shown.exposure, "Patients", "Observations", _with_level(shown, "Response")]
    rows = [
        [
            capitalised(entry.group) or "Each quantile",
            _range(entry),
            number(entry["patients"]),
            number(entry["n"]),
            shown.writer.with_limits(entry),
        ]
        for entry in entries
    ]
    if not any(entry["n"] > entry["patients"] >= 1 for entry in entries):
        headings, *rows = ([*row[:3], row[4]] for row in (headings, *rows))
    notes = SENTENCES.paragraphs("observed_notes", shown=shown)
    return Table("observed", "The observed response by quantile of exposure", headings, rows, notes)


def quartiles(shown: Shown) -> Table | None:
    if not shown.options.outcome.time:
        return None
    rows = []
    for entry in shown.view.all(terms.QUARTILE):
        median = shown.view.one(MEDIAN, arm=entry.arm)
        estimate, lower, upper = ("NR" if math.isnan(median[s]) else short(median[s]) for s in MEDIAN.statistics)
        counts = [number(entry["n"]), number(entry["events"])]
        rows.append([entry.arm or "Each quartile", _range(entry), *counts, f"{estimate} ({lower}, {upper})"])
    headings = ["Group", shown.exposure, "Patients", "Events", _with_level(shown, "Median time")]
    notes = SENTENCES.paragraphs("quartile_notes")
    return Table("quartiles", "The time to the event by quartile of exposure", headings, rows, notes)


def marked(label: str, entry: Entry) -> str:
    return f"{label}*" if entry["extrapolated"] == 1 else label


def _with_level(shown: Shown, heading: str) -> str:
    return f"{heading}\n({level(shown.view.confidence)} CI)"


def _to_three_digits(entry: Entry) -> str:
    if not entry.is_estimated:
        return NOT_ESTIMABLE
    estimate, lower, upper = (number(entry[statistic]) for statistic in ("estimate", "lower", "upper"))
    return f"{estimate} ({lower}, {upper})"


def _range(entry: Entry) -> str:
    least = number(entry["exposure_min"])
    most = number(entry["exposure_max"])
    return least if entry["exposure_max"] == 0 else f"{least} to {most}"
