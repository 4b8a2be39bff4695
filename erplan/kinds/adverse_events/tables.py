"""The tables of the report on adverse events."""

from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.reading import SENTENCES, AdverseEvents, in_words
from erplan.kinds.adverse_events.terms import OVERALL, SELECTED, WITHIN
from erplan.report.blocks import Table, shell
from erplan.report.numbers import ESTIMATE_SHELL, estimate, fixed, number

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
_PERFORMANCE_TITLE = "The model against the baselines, on patients outside its choice"


def performance(view: AdverseEvents) -> Table:
    rows = [[name, *_scores(view, method)] for method, name in (_MAIN_METHODS | _CALIBRATIONS).items()]
    choice = view.one(terms.CHOICE)
    chosen = "the Markov table" if choice.level == terms.MARKOV else f"“{in_words(choice.level)}”"
    notes = SENTENCES.paragraphs("performance_notes", confidence=view.confidence, choice=choice, chosen=chosen)
    return Table("performance", _PERFORMANCE_TITLE, _SCORE_COLUMNS, rows, notes)


def performance_shell() -> Table:
    return shell(_PERFORMANCE_TITLE, _SCORE_COLUMNS, list(_MAIN_METHODS.values()), [ESTIMATE_SHELL] * len(_SCORES))


def candidates(view: AdverseEvents) -> Table:
    methods = [name for name in view.distinct(OVERALL.log_loss, "method") if name not in _MAIN_METHODS | _CALIBRATIONS]
    rows = [[in_words(method), *_scores(view, method)] for method in methods]
    note = SENTENCES.text("candidates_note", confidence=view.confidence)
    return Table("candidates", "Each learner and engineering", _SCORE_COLUMNS, rows, [note])


def rises(view: AdverseEvents) -> Table | None:
    rows = []
    for term, name in ((terms.ONSET, "Onset"), (terms.WORSENING, "Worsening")):
        for entry in view.all(term):
            # Within one grade, the Markov table's risks differ only by fold.
            auroc = fixed(entry["auroc"], 2) if entry.method == SELECTED else _NOT_APPLICABLE
            counts = [number(entry["n"]), number(entry["events"])]
            rows.append([name, _MAIN_METHODS[entry.method], *counts, estimate(entry), auroc])
    if not rows:
        return None
    columns = ["", "Model", "Visits", "Cases", "Log loss", "AUROC"]
    note = SENTENCES.text("rises_note", confidence=view.confidence)
    return Table("rises", "Onset and worsening", columns, rows, [note], stubs=2)


def within(view: AdverseEvents) -> Table | None:
    rows = []
    for loss in view.all(WITHIN.log_loss, method=SELECTED):
        place = {"method": SELECTED, "group": loss.group, "variable": loss.variable, "level": loss.level}
        gain = view.one(WITHIN.gain, **place)
        f1 = view.one(WITHIN.weighted_f1, **place)
        label = f"{view.title(loss.variable)} {loss.level}" if loss.variable else loss.group.capitalize()
        rows.append([label, number(loss["n"]), estimate(loss), estimate(gain), estimate(f1)])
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
        rows.append([name, *(estimate(view.one(term, method=SELECTED, level=grade)) for grade in grades)])
    columns = ["Grade", *(f"To {grade}" for grade in grades)]
    return Table("grades", "Transitions, precision and recall", columns, rows, [SENTENCES.text("transitions_note")])


def refits(view: AdverseEvents) -> Table:
    rows = []
    for refit in view.all(terms.REFIT):
        rise = _NOT_APPLICABLE if refit.group == terms.ALL_INPUTS else estimate(refit)
        rows.append([refit.group, fixed(refit["log_loss"], 3), rise, fixed(refit["weighted_f1"], 3)])
    columns = ["Refit", "Log loss", "Rise in log loss", "Weighted F1"]
    note = SENTENCES.text("refits_note", confidence=view.confidence)
    return Table("ablations", "Refits on fewer inputs", columns, rows, [note])


def _scores(view: AdverseEvents, method: str) -> list[str]:
    entries = [view.one(term, method=method) for term in _SCORES]
    return [estimate(entry) if entry else _NOT_APPLICABLE for entry in entries]
