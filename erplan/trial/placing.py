"""Finds the nodes of the diagram that an analysis's columns and filters stand for."""

from collections.abc import Collection, Iterable

from erplan.data.expressions import Restriction
from erplan.data.lineage import Lineage
from erplan.data.outcome import columns_of
from erplan.errors import Problem, Refusal, keyed, nearest
from erplan.graph.dag import Dag
from erplan.plan.causal import CausalOptions


def outcome_name(options: CausalOptions) -> str:
    spec = options.outcome
    return spec.node or spec.main_column or spec.event or ""


class Placer:
    """A derived column, or a filter that does not fix one value, becomes a child of the nodes that it reads.

    So it inherits their roles, opens a collider as they would, and closes no path: age over 40 does not adjust for age.
    """

    def __init__(self, dag: Dag, lineage: Lineage, baseline: Collection[str]) -> None:
        self.dag = dag
        self.lineage = lineage
        self.baseline = baseline
        self.added: dict[str, set[str]] = {}

    def cause(self, column: str) -> str:
        nodes, _ = self._nodes([column])
        if len(nodes) != 1:
            raise Refusal(f"{column!r} is not a node of the diagram. Draw it. {nearest(column, self.dag.nodes)}")
        return nodes.pop()

    def outcome(self, options: CausalOptions) -> str:
        spec = options.outcome
        name = outcome_name(options)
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
        nodes = set()
        strays = set()
        seen = set()
        stack = list(columns)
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
