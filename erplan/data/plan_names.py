"""The names that a plan gives its columns, and the places where a column must have only one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from erplan.data import letter_case
from erplan.data.lineage import Lineage, restrictions
from erplan.errors import Refusal, listed
from erplan.plan.causal import CausalOptions
from erplan.plan.data_set import Join
from erplan.plan.schema import Plan


def possible_column_names(plan: Plan) -> set[str]:
    """Every text in the study's and the analyses' keys, and the diagram's names. Most are no column, which is harmless.

    So no kind of analysis has to say which of its keys name columns.
    """
    keys = [plan.study.subject, *(options.model_dump() for options in plan.analyses.values())]
    return {*_texts(keys), *_diagram_names(plan)}


def require_one_name_each(plan: Plan, data_set: str, columns: Collection[str]) -> None:
    """Refuse two spellings of a column where they could hide that it plays two roles in one analysis.

    The checks of a causal analysis read the plan alone, and tell columns apart by name. To them, the covariate `chg`
    is not the outcome `CHG`. A column that none of them compares, such as `age` in a filter and `AGE` among the
    covariates without a diagram, may have both spellings.
    """
    diagram = _diagram_names(plan)
    for analysis, options in plan.analyses.items():
        if not isinstance(options, CausalOptions):
            continue
        if options.data not in (None, data_set) and plan.study.subjects != data_set:
            continue
        for ours, theirs in _compared_names(plan, options, diagram):
            _require_one_spelling(ours, theirs, columns, analysis)


def require_derived_names(plan: Plan, join: Join, columns: Collection[str]) -> None:
    """Refuse to join a derived column by another spelling, under which its inputs could not be traced."""
    derived = Lineage.of(plan, join.data).inputs
    for name, own in letter_case.other_spellings(join.columns or (), columns).items():
        if own in derived:
            raise Refusal(f"{name!r} is derived as {own!r}. Write it in that way here too.")


def _compared_names(plan: Plan, options: CausalOptions, diagram: set[str]) -> list[tuple[set[str], set[str]]]:
    """Pairs of sets of names, in which a check looks for a name that both hold."""
    from erplan.data.outcome import columns_of  # that module needs the catalog, which needs this one

    try:
        lineage = Lineage.of(plan, options.data)
        filtered = {name for part in restrictions(plan, options) for name in part.columns}
        outcome = lineage.sources(columns_of(options.outcome))
    except Refusal:
        return []  # a faulty expression is reported under its own key
    cause = {options.cause[1]}
    conditioned = {*options.conditioning_columns, *(options.adjust or ())}
    selected_on = lineage.sources(conditioned | filtered)
    used = selected_on | outcome | lineage.sources(cause)
    return [
        (conditioned, conditioned),
        (lineage.sources(conditioned), cause),
        (selected_on | cause, outcome),
        (used, set(lineage.inputs)),
        (used | diagram, diagram),
    ]


def _require_one_spelling(ours: set[str], theirs: set[str], columns: Collection[str], analysis: str) -> None:
    spellings = defaultdict(set)
    for name in theirs:
        spellings[name.casefold()].add(name)
    for name in sorted(ours):
        for other in sorted(spellings[name.casefold()] - {name}):
            column = letter_case.find(name, columns)
            if column is not None and column == letter_case.find(other, columns):
                raise Refusal(
                    f"The analysis {analysis!r} reaches one column by two names, {listed(sorted([name, other]))}, in "
                    "its keys, filters, derived columns or diagram. That could hide a covariate or filter that depends "
                    "on the outcome or the treatment. Write the name in one way."
                )


def _diagram_names(plan: Plan) -> set[str]:
    """The measured nodes and the baseline columns. A faulty diagram is reported under its own key."""
    if plan.dag is None:
        return set()
    try:
        dag = plan.dag.graph()
    except Refusal:
        return set()
    return {*dag.nodes, *plan.dag.baseline} - dag.latent


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, Iterable):
        for item in value:
            yield from _texts(item)
