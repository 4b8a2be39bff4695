"""What an analysis found, in sentences."""

from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.quantities import DIFFERENCE_IN_MEANS
from erplan.kinds.repeated_measures.shown import NAMES, SENTENCES, ShownParameter
from erplan.report.comparisons import Verdict, comparison_finding
from erplan.report.subgroups import interaction_findings


def findings(part: ShownParameter) -> list[str]:
    view = part.view
    first, *other_methods = part.methods
    subject = SENTENCES.text("subject", part=part, **NAMES)
    found = []
    for arm in part.others:
        verdict = _verdict(part, first, arm)
        found.append(comparison_finding(subject, verdict, verdict.test, part.writer, bool(view.description.covariates)))
        verdicts = [_verdict(part, method, arm) for method in other_methods]
        found += SENTENCES.paragraphs("other_methods", part=part, first=verdict, verdicts=verdicts, **NAMES)
        for point in view.all(terms.TIPPING_POINT, arm=arm):
            found += SENTENCES.paragraphs("tipping_point", part=part, point=point, **NAMES)
        for difference in view.all(terms.RESPONDER_DIFFERENCE, arm=arm):
            risks = [view.one(terms.RESPONDERS, method=difference.method, arm=name) for name in (arm, part.control)]
            found += SENTENCES.paragraphs("responders", difference=difference, risks=risks, **NAMES)
    observed = [view.one(terms.SUMMARY, arm=arm, visit=part.primary_visit) for arm in part.arms]
    found += SENTENCES.paragraphs("missing", part=part, observed=observed)
    return [*found, *_covariance(part), *interaction_findings(view)]


def _verdict(part: ShownParameter, method: str, arm: str) -> Verdict:
    return Verdict(part.primary(method, arm), DIFFERENCE_IN_MEANS, part.options)


def _covariance(part: ShownParameter) -> list[str]:
    """The first method's structure; and that of any other method, or of any subgroup, where it is not the same."""
    if len(part.visits) == 1:
        return []
    first = part.structures(part.methods[0])
    found = SENTENCES.paragraphs("covariance", tried=first, where="", **NAMES)
    elsewhere = {f"by {NAMES['methods'][method].lower()}": part.structures(method) for method in part.methods[1:]}
    for entry in part.view.all(terms.STRUCTURE):
        if entry.variable:
            elsewhere.setdefault(f"where {part.view.title(entry.variable)} is {entry.level}", []).append(entry)
    for where, tried in elsewhere.items():
        if [(one.group, one["used"]) for one in tried] != [(one.group, one["used"]) for one in first]:
            found += SENTENCES.paragraphs("covariance", tried=tried, where=where, **NAMES)
    return found
