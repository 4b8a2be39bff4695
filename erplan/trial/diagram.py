"""Has the diagram say what an analysis must adjust for, and what it must not. It reads no data."""

import warnings
from dataclasses import replace

from erplan.data.expressions import Restriction
from erplan.data.lineage import Lineage, restrictions
from erplan.data.outcome import columns_of
from erplan.errors import ErplanWarning, Problems, Refusal, listed
from erplan.graph.dag import Dag
from erplan.graph.identification import Identification, identify
from erplan.plan.causal import CausalOptions
from erplan.plan.schema import Plan
from erplan.trial.placing import Placer, outcome_name

_ONE_MEASUREMENT = ("AVAL", "CHG", "PCHG")


def identification(
    plan: Plan, dag: Dag | None, options: CausalOptions, locked: tuple[str, ...] | None = None
) -> Identification:
    """`locked` is the adjustment set that a lock recorded."""
    lineage = Lineage.of(plan, options.data)
    filters = restrictions(plan, options)
    problems = Problems()
    _refuse_conditioning_on_the_ends(options, lineage, problems)
    _refuse_filters_on_the_outcome(options, lineage, filters, plan.dag is not None, problems)
    if plan.dag is None:
        return _by_randomisation(options, problems)
    if dag is None:
        raise Refusal(*problems.found)  # the diagram's own problems are on record

    dag = options.as_it_reads(dag, plan.analyses.values())
    placer = Placer(dag, lineage, plan.dag.baseline)
    with problems.under(options.cause[0]):
        treatment = placer.cause(options.cause[1])
    with problems.under("outcome"):
        outcome = placer.outcome(options)
    with problems.under("adjust"):
        dag.require(options.adjust or ())
    ends_are_placed = not problems.failed

    covariates = set(dag.adjusted)
    for column in options.model_columns:
        with problems.under("covariates"):
            covariates.update(placer.covariate(column))
    subgroups = []
    for column in options.conditioning_columns[len(options.model_columns) :]:
        with problems.under("subgroups"):
            subgroups.append(placer.covariate(column))

    if ends_are_placed:
        with problems.under(""):
            filtered = [node for part in filters for node in placer.restriction(part, treatment)]
            stated = options.adjust if locked is None else locked
            extended = dag.with_children(placer.added)
            found = identify(extended, treatment, outcome, covariates, filtered, stated, placer.added)
            for nodes in subgroups:  # each is conditioned on in turn, with the same adjustment
                try:
                    identify(extended, treatment, outcome, {*covariates, *nodes}, filtered, found.adjustment)
                except Refusal as refusal:
                    problems.add("subgroups", refusal.problems[0].message)
    problems.refuse()
    basis = "locked" if locked is not None and options.adjust is None else found.basis
    return replace(found, basis=basis, adjustment=tuple(sorted({*found.adjustment, *dag.adjusted})))


def with_filters(plan: Plan, dag: Dag, options: CausalOptions, found: Identification) -> Dag:
    """The diagram, with a node for each filter that `found` conditions on and the plan does not draw."""
    placer = Placer(dag, Lineage.of(plan, options.data), ())
    for part in restrictions(plan, options):
        placer.restriction(part, found.treatment)
    return dag.with_children(placer.added)


def _by_randomisation(options: CausalOptions, problems: Problems) -> Identification:
    cause = options.cause[1]
    if not options.randomized:
        problems.add(
            "randomized",
            f"Nothing says that the effect of {cause!r} can be told from confounding. Draw a [dag]; or, if it was "
            "assigned at random and the covariates precede it, write randomized = true.",
        )
    if options.adjust is not None:
        problems.add("adjust", "There is no diagram to check this set against. List its columns under `covariates`.")
    problems.refuse()
    return Identification(cause, outcome_name(options), (), "randomized")


def _outcome_columns(options: CausalOptions, lineage: Lineage) -> set[str]:
    """With the one column that an event's flag is derived from, since that is the event in other words."""
    columns = set(columns_of(options.outcome))
    if options.outcome.event:
        inputs_of_each = [lineage.inputs.get(column, ()) for column in columns]
        columns.update(*(inputs for inputs in inputs_of_each if len(inputs) == 1))
    return columns


def _refuse_conditioning_on_the_ends(options: CausalOptions, lineage: Lineage, problems: Problems) -> None:
    """To condition on the outcome's own columns, or on the treatment, is wrong whatever the diagram says."""
    key, cause = options.cause
    ends = {"outcome": _outcome_columns(options, lineage), key: {cause}}
    for column in options.conditioning_columns:
        for what, names in ends.items():
            if shared := lineage.sources([column]) & names:
                origin = "is" if column in shared else f"is derived from {listed(sorted(shared))}, which is"
                problems.add("covariates", f"{column!r} {origin} the {what}. It would distort the effect. Remove it.")
    if (options.outcome.column or "").upper() in _ONE_MEASUREMENT:
        for column in set(options.conditioning_columns) - ends["outcome"]:
            if column.upper() in _ONE_MEASUREMENT:
                problems.add("covariates", f"In ADaM, {column!r} is the outcome in another form. The baseline is BASE.")


def _refuse_filters_on_the_outcome(
    options: CausalOptions, lineage: Lineage, filters: list[Restriction], has_diagram: bool, problems: Problems
) -> None:
    outcome = _outcome_columns(options, lineage)
    is_binary_event = options.outcome.event and not options.outcome.time
    for part in filters:
        shared = lineage.sources(part.columns) & outcome
        if not shared:
            continue
        message = f"A filter selects on the outcome ({listed(sorted(shared))}), which can bias the effect."
        # A list of an event's codes is how plans drop those that mean "not assessed".
        may_drop_only_unknowns = part.only_known or (is_binary_event and part.lists)
        if may_drop_only_unknowns and not has_diagram:
            warnings.warn(f"{message} It should remove only unknown outcomes.", ErplanWarning, stacklevel=2)
        else:
            remedy = 'Drop it. For unknown outcomes, use `recode` or `missing`, with missing_outcome = "exclude".'
            problems.add("population", f"{message} {remedy}")
