"""The tables of the report on adverse events."""

from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.reading import SENTENCES, AdverseEvents, drivers, event_name, in_words
from erplan.kinds.adverse_events.terms import OVERALL, SELECTED, WITHIN
from erplan.report.blocks import INDENT, Table, shell
from erplan.report.numbers import NOT_ESTIMABLE, fixed, level, number
from erplan.report.view import Entry

_NOT_APPLICABLE = "–"
_MAIN_METHODS = {SELECTED: "Selected model", terms.MARKOV: "Markov table", terms.CARRY_FORWARD: "Carry forward"}
_CALIBRATIONS = {terms.UNCALIBRATED: "Selected, never calibrated", terms.ISOTONIC: "Selected, always calibrated"}
_SCORES = {
    OVERALL.log_loss: "Log loss",
    OVERALL.ranked_probability_score: "Ranked probability score",
    OVERALL.weighted_f1: "Weighted F1",
    OVERALL.macro_f1: "Macro F1",
}
_SCORE_COLUMNS = ("Model", *_SCORES.values())
_ALERT_SCORES = {
    terms.SENSITIVITY: "Sensitivity, %",
    terms.POSITIVE_PREDICTIVE_VALUE: "True alerts, %",
    terms.FALSE_ALERTS: "False alerts",
    terms.NET_BENEFIT: "Net benefit",
    terms.NET_BENEFIT_GAIN: "Gain over Markov",
}
_ALERT_COLUMNS = ("Threshold", *_ALERT_SCORES.values())
_ALERTS_TITLE = "Alerts at thresholds of predicted risk"
_PERFORMANCE_TITLE = "The model against the baselines, on patients outside its choice"


def performance(view: AdverseEvents) -> Table:
    rows = [[name, *_scores(view, method)] for method, name in (_MAIN_METHODS | _CALIBRATIONS).items()]
    choice = view.one(terms.CHOICE)
    chosen = "the Markov table" if choice.level == terms.MARKOV else f"“{in_words(choice.level)}”"
    notes = SENTENCES.paragraphs("performance_notes", options=view.options, choice=choice, chosen=chosen)
    return Table("performance", _PERFORMANCE_TITLE, _SCORE_COLUMNS, rows, notes)


def performance_shell() -> Table:
    return shell(
        _PERFORMANCE_TITLE, _SCORE_COLUMNS, list(_MAIN_METHODS.values()), ["x.xxx (x.xxx to x.xxx)"] * len(_SCORES)
    )


def candidates(view: AdverseEvents) -> Table:
    methods = [name for name in view.distinct(OVERALL.log_loss, "method") if name not in _MAIN_METHODS | _CALIBRATIONS]
    rows = [[in_words(method), *_scores(view, method)] for method in methods]
    note = SENTENCES.text("candidates_note", confidence=view.confidence)
    return Table("candidates", "Each learner and engineering", _SCORE_COLUMNS, rows, [note])


def rises(view: AdverseEvents) -> Table | None:
    rows = []
    for term, name in ((terms.ONSET, "Onset"), (terms.WORSENING, "Worsening")):
        for entry in view.all(term):
            if entry.reason:
                continue
            # Within one grade, the Markov table's risks differ only by fold.
            auroc = fixed(entry["auroc"], 2) if entry.method == SELECTED else _NOT_APPLICABLE
            counts = [number(entry["n"]), number(entry["events"])]
            rows.append([name, _MAIN_METHODS[entry.method], *counts, _interval(entry), auroc])
    if not rows:
        return None
    columns = ["", "Model", "Visits", "Cases", "Log loss", "AUROC"]
    note = SENTENCES.text("rises_note", confidence=view.confidence, reason=view.one(terms.WORSENING).reason)
    return Table("rises", "Onset and worsening", columns, rows, [note], stubs=2)


def alerts(view: AdverseEvents) -> Table | None:
    rows = []
    for event in view.distinct(terms.SENSITIVITY, "group"):
        thresholds = view.all(terms.SENSITIVITY, method=SELECTED, group=event)
        rows.append([event_name(view, event), *[""] * len(_ALERT_SCORES)])
        for t in sorted(entry.at for entry in thresholds):
            scores = [view.one(term, method=SELECTED, group=event, at=t) for term in _ALERT_SCORES]
            rows.append([INDENT + level(t), *(_interval(score, 1, scale=100) for score in scores)])
    if not rows:
        return None
    visits = view.one(terms.FALSE_ALERTS)["n"]
    cases = [entry["n"] for entry in view.all(terms.SENSITIVITY, method=SELECTED, at=view.one(terms.SENSITIVITY).at)]
    notes = SENTENCES.paragraphs(
        "alerts_notes", options=view.options, visits=visits, cases=cases, highest=view.description.levels[-1]
    )
    return Table("alerts", _ALERTS_TITLE, _ALERT_COLUMNS, rows, notes)


def alerts_shell(options: AdverseEventsOptions) -> Table:
    thresholds = [level(t) for t in sorted(options.thresholds)]
    return shell(_ALERTS_TITLE, _ALERT_COLUMNS, thresholds, ["x.x (x.x to x.x)"] * len(_ALERT_SCORES))


def directions(view: AdverseEvents) -> Table | None:
    rows = []
    for name in drivers(view):
        rows.append([view.title(name), _interval(view.one(terms.RELIANCE, variable=name)), "", ""])
        for entry in view.all(terms.SHAP_BY_LEVEL, variable=name):
            rows.append([INDENT + entry.level, "", number(entry["n"]), fixed(entry["estimate"], 3)])
    if not rows:
        return None
    columns = ["Covariate", "Rise in log loss", "Visits", "Mean SHAP value"]
    note = SENTENCES.text("directions_note", confidence=view.confidence)
    return Table("directions", "The drivers, and their directions", columns, rows, [note])


def within(view: AdverseEvents) -> Table | None:
    rows = []
    for loss in view.all(WITHIN.log_loss, method=SELECTED):
        place = {"method": SELECTED, "group": loss.group, "variable": loss.variable, "level": loss.level}
        gain = view.one(WITHIN.gain, **place)
        f1 = view.one(WITHIN.weighted_f1, **place)
        label = f"{view.title(loss.variable)} {loss.level}" if loss.variable else loss.group.capitalize()
        rows.append([label, number(loss["n"]), _interval(loss), _interval(gain), _interval(f1)])
    if not rows:
        return None
    columns = ["Visits of", "Visits", "Log loss", "Gain over Markov", "Weighted F1"]
    note = SENTENCES.text("by_patient", confidence=view.confidence)
    return Table("validation", "The selected model in subgroups and held-out data", columns, rows, [note])


def transitions(view: AdverseEvents) -> Table:
    grades = view.description.levels
    rows = []
    for current in view.distinct(terms.TRANSITIONS, "group"):
        counts = [number(entry["n"]) for entry in view.all(terms.TRANSITIONS, group=current)]
        rows.append([f"From {current}", *counts])
    for term, name in ((terms.PRECISION, "Precision"), (terms.RECALL, "Recall")):
        rows.append([name, *(_interval(view.one(term, method=SELECTED, level=grade)) for grade in grades)])
    columns = ["Grade", *(f"To {grade}" for grade in grades)]
    return Table("grades", "Transitions, precision and recall", columns, rows, [SENTENCES.text("transitions_note")])


def refits(view: AdverseEvents) -> Table:
    rows = []
    for refit in view.all(terms.REFIT):
        rise = _NOT_APPLICABLE if refit.group == terms.ALL_INPUTS else _interval(refit)
        rows.append([refit.group, fixed(refit["log_loss"], 3), rise, fixed(refit["weighted_f1"], 3)])
    columns = ["Refit", "Log loss", "Rise in log loss", "Weighted F1"]
    note = SENTENCES.text("refits_note", confidence=view.confidence)
    return Table("ablations", "Refits on fewer inputs", columns, rows, [note])


def _scores(view: AdverseEvents, method: str) -> list[str]:
    entries = [view.one(term, method=method) for term in _SCORES]
    return [_interval(entry) if entry else _NOT_APPLICABLE for entry in entries]


def _interval(entry: Entry, decimals: int = 3, scale: int = 1) -> str:
    """To a fixed number of decimals, so that a column has one precision."""
    if entry.reason:
        return NOT_ESTIMABLE
    value, lower, upper = (fixed(scale * entry[statistic], decimals) for statistic in ("estimate", "lower", "upper"))
    return f"{value} ({lower} to {upper})"
