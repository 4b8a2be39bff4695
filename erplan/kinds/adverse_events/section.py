"""The report on adverse events: its findings, and the order of its tables and figures."""

from collections.abc import Iterator

from erplan.kinds.adverse_events import figures, tables, terms
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.reading import (
    SENTENCES,
    AdverseEvents,
    beats_markov,
    covariates_help,
    in_words,
    ranked_covariates,
)
from erplan.kinds.adverse_events.terms import CARRY_FORWARD, MARKOV, OVERALL, SELECTED, WITHIN
from erplan.record import Description
from erplan.report.blocks import Section, Table

_MOST_DRIVERS = 3
_LEAST_SHARE_OF_LEADER = 0.3


def section(view: AdverseEvents) -> Section:
    blocks = [
        tables.performance(view),
        tables.rises(view),
        tables.within(view),
        tables.transitions(view),
        figures.reliability(view),
        figures.predictive_check(view),
    ]
    if beats_markov(view):
        blocks += [figures.importance(view), figures.dependence(view), figures.one_patient(view)]
    blocks += [tables.refits(view), tables.candidates(view)]
    findings = [*_accuracy(view), *_drivers(view), *_rises(view), *_held_out(view)]
    return Section(findings, [block for block in blocks if block])


def method(options: AdverseEventsOptions, known: Description) -> list[str]:
    learners = [in_words(name) for name in options.learners]
    engineerings = [in_words(name) for name in options.engineerings]
    return SENTENCES.paragraphs("method", options=options, learners=learners, engineerings=engineerings)


def shells(options: AdverseEventsOptions) -> list[Table]:
    return [tables.performance_shell()]


def _accuracy(view: AdverseEvents) -> Iterator[str]:
    yield SENTENCES.text(
        "verdict",
        options=view.options,
        gain=view.one(OVERALL.gain, method=SELECTED),
        selected=view.one(OVERALL.log_loss, method=SELECTED),
        markov=view.one(OVERALL.log_loss, method=MARKOV),
    )
    yield SENTENCES.text(
        "f1",
        selected=view.one(OVERALL.weighted_f1, method=SELECTED),
        carried=view.one(OVERALL.weighted_f1, method=CARRY_FORWARD),
    )


def _drivers(view: AdverseEvents) -> Iterator[str]:
    if covariates_help(view):
        leading = [view.one(terms.IMPORTANCE, variable=name) for name in ranked_covariates(view)[:_MOST_DRIVERS]]
        least = _LEAST_SHARE_OF_LEADER * leading[0]["estimate"]
        names = [view.title(entry.variable) for entry in leading if entry["estimate"] >= least]
        yield SENTENCES.text("drivers", names=names)
    elif view.options.all_covariates:
        yield SENTENCES.text("no_drivers")


def _rises(view: AdverseEvents) -> Iterator[str]:
    if not beats_markov(view):
        return
    onset = view.one(terms.ONSET, method=SELECTED)
    if onset["events"] > 0:
        lowest = view.description.levels[0]
        yield SENTENCES.text("onset", options=view.options, found=onset, gain=view.one(terms.ONSET_GAIN), lowest=lowest)
    worsening = view.one(terms.WORSENING, method=SELECTED)
    if worsening["events"] > 0:
        yield SENTENCES.text("worsening", found=worsening, gain=view.one(terms.WORSENING_GAIN))


def _held_out(view: AdverseEvents) -> Iterator[str]:
    for cohort in (terms.EXTERNAL, terms.FOLLOW_UP):
        gain = view.one(WITHIN.gain, group=cohort)
        if gain:
            visits = view.one(WITHIN.log_loss, method=SELECTED, group=cohort)["n"]
            yield SENTENCES.text("held_out", is_external=cohort == terms.EXTERNAL, visits=visits, gain=gain)
