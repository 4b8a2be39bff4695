"""The tables, each with a column for each arm: by visit, by method, of responders, and of dropout."""

from collections.abc import Iterator, Sequence

from erplan.kinds.repeated_measures import quantities, terms
from erplan.kinds.repeated_measures.shown import NAMES, SENTENCES, ShownParameter
from erplan.report.blocks import INDENT, Table, arm_heading
from erplan.report.comparisons import Writer
from erplan.report.numbers import NOT_ESTIMABLE, capitalised, count_with_percent, fixed, level, number, p_value
from erplan.report.view import Entry
from erplan.terms import DIFFERENCE, MEAN

Row = tuple[str, Sequence[str]]  # a label, and the cells of the last arms


def by_visit(part: ShownParameter) -> Table:
    """Of the first method."""
    title = part.options.title or f"{part.outcome}, by visit"
    if part.options.title and part.parameter:
        title += f": {part.parameter}"
    method = part.methods[0]
    notes = SENTENCES.paragraphs("by_visit_notes", part=part, method=method, covariates=_covariates(part), **NAMES)
    return _table(part, "by-visit", title, list(_visit_rows(part, method)), [*notes, *_reasons(part, [method])])


def by_method(part: ShownParameter) -> Table:
    rows: list[Row] = []
    for method in part.methods:
        rows.append((quantities.METHOD_NAMES[method], []))
        rows.append((f"{INDENT}Patients analysed", [number(part.patients(arm, method)["n"]) for arm in part.arms]))
        rows += _estimate_rows(part, method, part.primary_visit)
        tipped = part.options.tipped_arms(part.others) if method != terms.MMRM else []
        if tipped:
            points = [part.view.one(terms.TIPPING_POINT, method=method, arm=arm) for arm in part.others]
            cells = [part.writer.number(point["estimate"]) if point.arm in tipped else "" for point in points]
            rows.append((f"{INDENT}Tipping point", cells))
    notes = SENTENCES.paragraphs("by_method_notes", part=part, errors=part.view.all(terms.MONTE_CARLO_ERROR), **NAMES)
    title = f"{part.outcome} at {part.visit_name(part.primary_visit)}, by each method"
    return _table(part, "by-method", title, rows, [*notes, *_reasons(part, part.methods, part.primary_visit)])


def of_responders(part: ShownParameter) -> Table:
    view = part.view
    interval = f"{level(view.confidence)} CI"
    rows: list[Row] = []
    for method in part.options.imputing_methods:
        rows.append((quantities.METHOD_NAMES[method], []))
        for quantity in (quantities.RESPONDERS, quantities.RESPONDER_DIFFERENCE, quantities.RESPONDER_ODDS_RATIO):
            writer = Writer.of(quantity, ())
            arms = part.arms if quantity == quantities.RESPONDERS else part.others
            entries = [view.one(quantity.term, method=method, arm=arm) for arm in arms]
            rows.append((f"{INDENT}{writer.heading} ({interval})", [writer.with_limits(entry) for entry in entries]))
            if quantity != quantities.RESPONDERS:
                rows.append((f"{INDENT}p", [p_value(entry["p_value"]) for entry in entries]))
    reasons = [reason for key, reason in view.reasons.items() if key.term.startswith("responder")]
    notes = SENTENCES.paragraphs("responder_notes", part=part) + _explained(reasons)
    return _table(
        part, "responders", f"{part.outcome}: responders at {part.visit_name(part.primary_visit)}", rows, notes
    )


def of_dropout(part: ShownParameter) -> Table:
    view = part.view

    def counts(label: str, entries: Sequence[Entry]) -> Row:
        return label, [count_with_percent(entry["n"], entry["percent"]) for entry in entries]

    def pattern(label: str, name: str, visit: str = "") -> Row:
        return counts(label, [view.one(terms.PATTERN, arm=arm, level=name, visit=visit) for arm in part.arms])

    rows = [pattern("Every visit", terms.COMPLETE), pattern("The last visit, after a gap", terms.WITH_GAPS)]
    if len(part.visits) > 1:
        rows.append(("Dropped out after", []))
    rows += [pattern(INDENT + part.visit_name(visit), terms.DROPOUT, visit) for visit in reversed(part.visits[:-1])]
    rows.append(pattern("No outcome at any visit", terms.NO_OUTCOME))
    if part.options.intercurrent_events:
        rows.append(("With an intercurrent event", []))
        for strategy in terms.STRATEGIES:
            label = f"{INDENT}{capitalised(strategy.replace('_', ' '))} strategy"
            rows.append(counts(label, [view.one(terms.EVENTS, arm=arm, level=strategy) for arm in part.arms]))
        rows.append(("Values set aside", [number(view.one(terms.SET_ASIDE, arm=arm)["n"]) for arm in part.arms]))
    notes = SENTENCES.paragraphs("dropout_notes", options=part.options)
    return _table(part, "dropout", f"{part.outcome}: patterns of dropout", rows, notes)


def of_covariance(part: ShownParameter) -> Table:
    view = part.view
    visits = view.distinct(terms.COVARIANCE, "visit")
    rows = []
    for place, visit in enumerate(visits):
        variance = view.one(terms.COVARIANCE, visit=visit, level=visit)["covariance"]
        earlier = [
            fixed(view.one(terms.COVARIANCE, visit=visit, level=other)["correlation"], 2) for other in visits[:place]
        ]
        rows.append([part.visit_name(visit), number(variance, 4), *earlier, *[""] * (len(visits) - 1 - place)])
    notes = SENTENCES.paragraphs("covariance_notes", used=part.structures(terms.MMRM)[-1], **NAMES)
    title = f"{part.outcome}: the MMRM's variances and correlations"
    return Table("covariance", title, ["Visit", "Variance", *visits[:-1]], rows, notes)


def _table(part: ShownParameter, name: str, title: str, rows: Sequence[Row], notes: Sequence[str]) -> Table:
    columns = ["", *(arm_heading(arm, number(part.patients(arm)["population"])) for arm in part.arms)]
    filled = [[label, *[""] * (len(part.arms) - len(cells)), *cells] for label, cells in rows]
    return Table(name, title, columns, filled, notes)


def _visit_rows(part: ShownParameter, method: str) -> Iterator[Row]:
    written = part.writer.number
    for visit in part.visits:
        name = capitalised(part.visit_name(visit))
        yield f"{name} (primary)" if visit == part.primary_visit else name, []
        observed = [part.view.one(terms.SUMMARY, arm=arm, visit=visit) for arm in part.arms]
        yield f"{INDENT}n observed", [number(entry["n"]) for entry in observed]
        yield (
            f"{INDENT}Observed mean (SD)",
            [f"{written(entry['mean'])} ({written(entry['sd'])})" for entry in observed],
        )
        yield from _estimate_rows(part, method, visit)
    if len(part.visits) > 1:
        yield "Average over the visits", []
        yield from _estimate_rows(part, method, "")
        if method == terms.MMRM:
            yield "Arm by visit, p", [p_value(part.view.one(terms.ARM_BY_VISIT)["p_value"])]


def _estimate_rows(part: ShownParameter, method: str, visit: str) -> Iterator[Row]:
    """At a visit, or without one averaged over them. At the primary visit every pair of arms is compared."""
    view = part.view
    mean, difference = (MEAN, DIFFERENCE) if visit else (terms.AVERAGE_MEAN, terms.AVERAGE_DIFFERENCE)
    yield from _with_limits(
        part, "LS mean (SE)", [view.one(mean, method=method, arm=arm, visit=visit) for arm in part.arms]
    )
    is_primary = visit == part.primary_visit
    for place, versus in enumerate(part.arms[:-1] if is_primary else [part.control]):
        entries = [
            view.one(difference, method=method, arm=arm, versus=versus, visit=visit) for arm in part.arms[place + 1 :]
        ]
        yield from _with_limits(part, f"Difference from {versus} (SE)", entries)
        yield f"{INDENT}p", [p_value(entry["p_value"]) for entry in entries]
        if is_primary and versus == part.control and part.options.margin is not None:
            label = f"One-sided p, non-inferiority at {part.writer.number(part.options.margin)}"
            yield INDENT + label, [p_value(entry["p_non_inferiority"]) for entry in entries]


def _with_limits(part: ShownParameter, label: str, entries: Sequence[Entry]) -> Iterator[Row]:
    yield INDENT + label, [part.writer.with_error(entry) for entry in entries]
    limits = [part.writer.limits(entry) for entry in entries]
    yield (
        f"{INDENT}{level(part.view.confidence)} CI",
        [one if one == NOT_ESTIMABLE else f"({one})" for one in limits],
    )


def _covariates(part: ShownParameter) -> list[str]:
    view = part.view
    names = part.options.model_columns if part.is_shell else [variable.name for variable in view.description.covariates]
    return [view.title(name) + (" by visit" if name in part.options.by_visit else "") for name in names]


def _reasons(part: ShownParameter, methods: Sequence[str], visit: str | None = None) -> list[str]:
    """Why estimates of these methods are missing, at one visit or at any."""
    shown = [MEAN, DIFFERENCE, terms.AVERAGE_MEAN, terms.AVERAGE_DIFFERENCE, terms.ARM_BY_VISIT]
    names = [term.name for term in (shown if visit is None else [*shown, terms.TIPPING_POINT])]
    reasons = part.view.reasons
    return _explained(
        [reasons[key] for key in reasons if key.method in methods and key.term in names and visit in (None, key.visit)]
    )


def _explained(reasons: Sequence[str]) -> list[str]:
    return SENTENCES.paragraphs("not_estimable", reasons=list(dict.fromkeys(reasons)))
