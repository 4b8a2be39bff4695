"""Places an analysis's columns in the diagram, and has the diagram say what to adjust for. It reads no data."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace

from erplan.data.expressions import Restriction
from erplan.data.lineage import Lineage, restrictions
from erplan.data.outcome import columns_of
from erplan.errors import ErplanWarning, Problem, Problems, Refusal, keyed, listed, nearest
from erplan.graph.dag import Dag
from erplan.graph.identification import Identification, identify
from erplan.plan.causal import CausalOptions
from erplan.plan.schema import Plan


def identification(
    plan: Plan, dag: Dag | None, options: CausalOptions, locked: tuple[str, ...] | None = None
) -> Identification:
    """`locked` is the adjustment set that a lock recorded."""
    lineage, filters = Lineage.of(plan, options.data), restrictions(plan, options)
    problems = Problems()
    _refuse_circular_use(options, lineage, filters, plan.dag is not None, problems)
    if plan.dag is None:
        if not options.randomized:
            problems.add(
                "randomized",
                f"Nothing says that the effect of {options.cause[1]!r} can be told from confounding. Draw a [dag]; or, "
                "if it was assigned at random and the covariates precede it, write randomized = true.",
            )
        if options.adjust is not None:
            problems.add(
                "adjust", "There is no diagram to check this set against. List its columns under `covariates`."
            )
        problems.refuse()
        return Identification(options.cause[1], _outcome_name(options), (), "randomized")
    if dag is None:
        raise Refusal(*problems.found)  # the diagram's own problems are on record

    placer = _Placer(dag, lineage, plan.dag.baseline)
    covariates: list[str] = []
    with problems.under(options.cause[0]):
        treatment = placer.cause(options.cause[1])
    with problems.under("outcome"):
        outcome = placer.outcome(options)
    with problems.under("adjust"):
        dag.require(options.adjust or ())
    placed = not problems.failed
    for column in options.model_columns:
        with problems.under("covariates"):
            covariates += placer.covariate(column)
    subgroups: list[list[str]] = []
    for column in options.conditioning_columns[len(options.model_columns) :]:
        with problems.under("subgroups"):
            subgroups.append(placer.covariate(column))
    if placed:
        with problems.under(""):
            filtered = [node for part in filters for node in placer.restriction(part, treatment)]
            stated = options.adjust if locked is None else locked
            extended = dag.with_children(placer.added)
            found = identify(extended, treatment, outcome, {*covariates, *dag.adjusted}, filtered, stated, placer.added)
            for nodes in subgroups:  # each is conditioned on in turn, with the same adjustment
                try:
                    identify(
                        extended, treatment, outcome, {*covariates, *dag.adjusted, *nodes}, filtered, found.adjustment
                    )
                except Refusal as refusal:
                    problems.add("subgroups", refusal.problems[0].message)
    problems.refuse()
    basis = "locked" if locked is not None and options.adjust is None else found.basis
    return replace(found, basis=basis, adjustment=tuple(sorted({*found.adjustment, *dag.adjusted})))


def with_filters(plan: Plan, dag: Dag, options: CausalOptions, found: Identification) -> Dag:
    """The diagram, with a node for each filter that `found` conditions on and the plan does not draw."""
    placer = _Placer(dag, Lineage.of(plan, options.data), ())
    for part in restrictions(plan, options):
        placer.restriction(part, found.treatment)
    return dag.with_children(placer.added)


def _outcome_name(options: CausalOptions) -> str:
    spec = options.outcome
    return spec.node or spec.main_column or spec.event or ""


def _refuse_circular_use(
    options: CausalOptions, lineage: Lineage, filters: list[Restriction], has_diagram: bool, problems: Problems
) -> None:
    """What is wrong whatever the diagram says: conditioning on the outcome's own columns, or on the treatment."""
    outcome = columns_of(options.outcome)
    if options.outcome.event:  # a derived flag is the event in other words
        outcome |= {source for name in outcome if len(inputs := lineage.inputs.get(name, ())) == 1 for source in inputs}
    for column in options.conditioning_columns:
        for what, names in (("outcome", outcome), (options.cause[0], {options.cause[1]})):
            if shared := lineage.sources([column]) & names:
                origin = "is" if column in shared else f"is derived from {listed(sorted(shared))}, which is"
                problems.add("covariates", f"{column!r} {origin} the {what}. It would distort the effect. Remove it.")
    for part in filters:
        if shared := lineage.sources(part.columns) & outcome:
            message = f"A filter selects on the outcome ({listed(sorted(shared))}), which can bias the effect."
            # With no diagram, a filter on an event's codes is how plans drop those that mean "not assessed".
            if not has_diagram and (
                part.only_known or (options.outcome.event and not options.outcome.time and part.lists)
            ):
                warnings.warn(f"{message} It should remove only unknown outcomes.", ErplanWarning, stacklevel=2)
            else:
                remedy = 'Drop it. For unknown outcomes, use `recode` or `missing`, with missing_outcome = "exclude".'
                problems.add("population", f"{message} {remedy}")


class _Placer:
    """A derived column, or a filter that does not fix one value, becomes a child of the nodes that it reads.

    So it inherits their roles, opens a collider as they would, and closes no path: age over 40 does not adjust for age.
    """

    def __init__(self, dag: Dag, lineage: Lineage, baseline: Collection[str]) -> None:
        self.dag, self.lineage, self.baseline = dag, lineage, baseline
        self.added: dict[str, set[str]] = {}

    def cause(self, column: str) -> str:
        nodes, _ = self._nodes([column])
        if len(nodes) != 1:
            raise Refusal(f"{column!r} is not a node of the diagram. Draw it. {nearest(column, self.dag.nodes)}")
        return nodes.pop()

    def outcome(self, options: CausalOptions) -> str:
        spec, name = options.outcome, _outcome_name(options)
        if spec.node:
            with keyed("node"):
                self.dag.require([name])
        if name in self.dag.nodes:
            return name
        nodes, strays = self._nodes([name] if spec.main_column else columns_of(spec))
        if not nodes or strays:
            raise Refusal(
                Problem(
                    "",
                    f"{name!r} is not a node of the diagram. Draw it, or name its node with `node` in the outcome's "
                    f"table. {nearest(name, self.dag.nodes)}",
                )
            )
        return nodes.pop() if len(nodes) == 1 else self._child(name, nodes)

    def covariate(self, column: str) -> list[str]:
        nodes, strays = self._nodes(self.lineage.inputs.get(column, [column]))
        if column in self.dag.nodes:
            # A drawn column is still whatever it was computed from, if the diagram does not show that.
            hidden = nodes - {column, *self.dag.graph.pred[column]}
            return [column, *([self._child(f"{column} as derived", hidden)] if hidden else [])]
        if strays and column not in self.baseline:
            raise Refusal(
                f"{min(strays)!r} is not in the diagram, so adjusting for it may not be safe. Draw it; or, if it was "
                "measured before treatment, list it under `baseline` in [dag]."
            )
        return [self._child(column, nodes)] if nodes else []

    def restriction(self, part: Restriction, treatment: str) -> list[str]:
        nodes, _ = self._nodes(part.columns)
        if nodes <= {treatment}:
            return []
        if part.fixes and nodes == part.columns:
            return list(nodes)
        return [self._child(f"the filter on {', '.join(sorted(part.columns))}", nodes)]

    def _child(self, name: str, parents: set[str]) -> str:
        self.added[name] = parents
        return name

    def _nodes(self, columns: Iterable[str]) -> tuple[set[str], set[str]]:
        """The nodes behind some columns, and the columns behind them that are neither nodes nor baseline."""
        nodes, strays, seen, stack = set(), set(), set(), list(columns)
        while stack:
            if (column := stack.pop()) in seen:
                continue
            seen.add(column)
            if column in self.dag.nodes:
                nodes.add(column)
            elif column in self.lineage.inputs:
                stack += self.lineage.inputs[column]
            elif column not in self.baseline:
                strays.add(column)
        return nodes, strays
