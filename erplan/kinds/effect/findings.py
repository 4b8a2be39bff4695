"""What an analysis found, in sentences."""

import math
from collections.abc import Iterator, Sequence

from erplan.kinds.effect import terms
from erplan.kinds.effect.parts import Effect, ShownPart
from erplan.report.comparisons import Verdict, comparison_finding
from erplan.report.naming import outcome_name
from erplan.report.numbers import capitalised
from erplan.report.sentences import Sentences
from erplan.report.subgroups import interaction_findings
from erplan.terms import MEDIAN

SENTENCES = Sentences(__file__)


def findings(view: Effect, parts: Sequence[ShownPart]) -> list[str]:
    """Of several visits, the last of each parameter has findings, and so has any that is in a family of hypotheses."""
    last_visits = {part.parameter: part.visit for part in parts}
    found: list[str] = []
    for part in parts:
        verdicts = [_verdict(part, arm) for arm in part.others]
        if last_visits[part.parameter] == part.visit or any(verdict.is_in_a_family for verdict in verdicts):
            subject = ", ".join(filter(None, [capitalised(outcome_name(view)), part.label]))
            for verdict in verdicts:
                found.append(_comparison(part, subject, verdict))
                found += _what_is_not_estimable(part, verdict.test.arm)
            found += _context(part)
    return found + SENTENCES.paragraphs("confounding", specification=parts[0].specification)


def _verdict(part: ShownPart, arm: str) -> Verdict:
    primary = part.specification.primary
    return Verdict(part.contrast(part.first_method, primary, arm), primary, part.view.options)


def _comparison(part: ShownPart, subject: str, verdict: Verdict) -> str:
    quantity = part.specification.estimated
    estimate = part.contrast(part.first_method, quantity, verdict.test.arm)
    adjusted = part.first_method == terms.ADJUSTED and part.is_adjusted
    return comparison_finding(subject, verdict, estimate, part.writer(part.first_method, quantity), adjusted)


def _what_is_not_estimable(part: ShownPart, arm: str) -> Iterator[str]:
    """The first method's other measures that have no estimate, and the first test that has one in spite of that."""
    specification = part.specification
    by_reason: dict[str, list[str]] = {}
    is_anything_missing = False
    for quantity in specification.contrasts(part.first_method):
        entry = part.contrast(part.first_method, quantity, arm)
        is_anything_missing |= bool(entry.reason)
        if quantity.form != "test" and math.isnan(entry["estimate"]) and quantity != specification.estimated:
            by_reason.setdefault(entry.reason, []).append(quantity.name)
    for reason, names in by_reason.items():
        yield SENTENCES.text("not_estimable", arm=arm, names=names, reason=reason)
    if not is_anything_missing or specification.primary.form == "test":
        return
    for method in reversed(specification.methods) if terms.EXACT in specification.methods else specification.methods:
        for quantity in specification.contrasts(method):
            test = part.contrast(method, quantity, arm)
            if quantity.form == "test" and not math.isnan(test["p_value"]):
                yield SENTENCES.text("standing_test", quantity=quantity, test=test)
                return


def _context(part: ShownPart) -> list[str]:
    view = part.view
    method = part.first_method
    observed = SENTENCES.paragraphs(
        "observed",
        type=part.specification.endpoint.type,
        options=view.options,
        patients=[part.patients(arm) for arm in part.arms],
        medians=view.all(MEDIAN),
    )
    checks = SENTENCES.paragraphs(
        "checks",
        trend=view.one(terms.TREND, method=method),
        hazards=view.one(terms.PROPORTIONAL_HAZARDS, method=method),
        odds=view.one(terms.PROPORTIONAL_ODDS, method=method),
    )
    return [*observed, *checks, *interaction_findings(view)]
