"""The report on adverse events: its findings, and the order of its tables and figures."""

from collections.abc import Iterator

from erplan.kinds.adverse_events import figures, shap_figures, tables, terms
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.reading import (
    SENTENCES,
    AdverseEvents,
    beats_markov,
    covariates_help,
    drivers,
    gain_in,
    in_words,
)
from erplan.kinds.adverse_events.terms import CARRY_FORWARD, MARKOV, OVERALL, SELECTED, WITHIN
from erplan.record import Description
from erplan.report.blocks import Section, Table
from erplan.report.view import Entry
from erplan.results import Term


def section(view: AdverseEvents) -> Section:
    blocks = [
        tables.performance(view),
        tables.rises(view),
        tables.alerts(view),
        figures.decision_curves(view),
        tables.within(view),
        tables.transitions(view),
        figures.reliability(view),
        figures.predictive_check(view),
    ]
    if beats_markov(view):
        blocks += [
            shap_figures.importance(view),
            shap_figures.contributions(view),
            shap_figures.dependence(view),
            tables.directions(view),
            shap_figures.one_patient(view),
        ]
    blocks += [tables.refits(view), tables.candidates(view)]
    findings = [_verdict(view), *_drivers(view), *_rises(view), *_alerts(view), *_held_out(view), _f1(view)]
    return Section(findings, [block for block in blocks if block])


def method(options: AdverseEventsOptions, known: Description) -> list[str]:
    learners = [in_words(name) for name in options.learners]
    engineerings = [in_words(name) for name in options.engineerings]
    return SENTENCES.paragraphs("method", options=options, learners=learners, engineerings=engineerings)


def shells(options: AdverseEventsOptions, planned: Description) -> list[Table]:
    return [tables.performance_shell(), tables.alerts_shell(options)]


def _verdict(view: AdverseEvents) -> str:
    return SENTENCES.text(
        "verdict",
        options=view.options,
        column_label=view.description.titles.get(view.options.grade),
        gain=gain_in(view, terms.DEVELOPMENT),
        is_better=beats_markov(view),
        selected=view.one(OVERALL.log_loss, method=SELECTED),
        markov=view.one(OVERALL.log_loss, method=MARKOV),
    )


def _f1(view: AdverseEvents) -> str:
    return SENTENCES.text(
        "f1",
        selected=view.one(OVERALL.weighted_f1, method=SELECTED),
        carried=view.one(OVERALL.weighted_f1, method=CARRY_FORWARD),
    )


def _drivers(view: AdverseEvents) -> Iterator[str]:
    if not drivers(view):
        if view.options.all_covariates:
            yield SENTENCES.text("no_drivers", covariates_help=covariates_help(view))
        return
    directed = []
    undirected = []
    for name in drivers(view):
        direction = view.one(terms.DIRECTION, variable=name)
        if not direction or direction.group == terms.UNCLEAR:
            undirected.append(view.title(name))
        else:
            lowest = min(view.all(terms.SHAP_BY_LEVEL, variable=name), key=lambda level: level["estimate"])
            words = SENTENCES.text(
                "raising_values", name=view.title(name), direction=direction, other_level=lowest.level
            )
            directed.append(words)
    names = [view.title(name) for name in drivers(view)]
    yield SENTENCES.text("drivers", names=names, directed=directed, undirected=undirected)


def _alerts(view: AdverseEvents) -> Iterator[str]:
    def at_first_threshold(term: Term, method: str = SELECTED) -> Entry:
        return view.one(term, method=method, group=terms.RISE)

    if at_first_threshold(terms.SENSITIVITY)["n"] > 0:
        yield SENTENCES.text(
            "alerts",
            options=view.options,
            sensitivity=at_first_threshold(terms.SENSITIVITY),
            false_alerts=at_first_threshold(terms.FALSE_ALERTS),
            benefit=at_first_threshold(terms.NET_BENEFIT),
            markov=at_first_threshold(terms.NET_BENEFIT, MARKOV),
            always=at_first_threshold(terms.NET_BENEFIT, terms.ALWAYS_ALERT),
        )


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
        gain = gain_in(view, cohort)
        if gain:
            visits = view.one(WITHIN.log_loss, method=SELECTED, group=cohort)["n"]
            yield SENTENCES.text(
                "held_out",
                options=view.options,
                is_external=cohort == terms.EXTERNAL,
                visits=visits,
                gain=gain,
                is_better=beats_markov(view, cohort),
            )
