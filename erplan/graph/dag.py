"""The causal diagram."""

import itertools
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import networkx as nx

from erplan.errors import ErplanWarning, NotIdentifiableError, Refusal, nearest
from erplan.graph import dagitty, edge_lines
from erplan.graph.adjustment import Effect
from erplan.graph.drawing import Drawing
from erplan.graph.paths import HIDDEN, written

MOST_SETS = 1000


@dataclass(frozen=True)
class Independence:
    """a is independent of b, given some other nodes."""

    a: str
    b: str
    given: tuple[str, ...]


class Dag:
    """A directed acyclic graph with latent nodes and bidirected edges. Make one with `from_edges` or `from_dagitty`."""

    def __init__(self, drawing: Drawing, latent: Iterable[str] = ()) -> None:
        self._drawing = drawing
        self.nodes = tuple(sorted(drawing.nodes))
        self.directed = sorted(drawing.directed)
        self.bidirected = sorted(drawing.bidirected)
        self.latent = frozenset({*self.marked("latent"), *latent})
        self.selected = frozenset(self.marked("selected"))
        self.adjusted = frozenset(self.marked("adjusted"))
        self.require(sorted(self.latent))

        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(self.nodes)
        self.graph.add_edges_from(self.directed)
        for number, (a, b) in enumerate(self.bidirected):
            common_cause = f"{HIDDEN}{number}"
            self.graph.add_edges_from([(common_cause, a), (common_cause, b)])
        self.unmeasured = self.latent | (set(self.graph) - set(self.nodes))
        if not nx.is_directed_acyclic_graph(self.graph):
            cycle = [a for a, _ in nx.find_cycle(self.graph)]
            raise Refusal(
                f"{' -> '.join([*cycle, cycle[0]])} is a cycle, so no effect is defined. "
                "Remove an edge, or give each time of measurement its own node."
            )

    @classmethod
    def from_edges(cls, edges: Iterable[str], latent: Iterable[str] = ()) -> "Dag":
        """From lines such as `"age, weight -> exposure -> response"` and `"a <-> b"`."""
        return cls(edge_lines.read(edges), latent)

    @classmethod
    def from_dagitty(cls, code: str, latent: Iterable[str] = ()) -> "Dag":
        """From the model code of dagitty.net. As there, a node marked `adjusted` is in every set."""
        return cls(dagitty.read(code), latent)

    def marked(self, mark: str) -> list[str]:
        """The nodes that dagitty's text marks as `exposure`, `outcome`, `latent`, `adjusted` or `selected`."""
        return sorted(node for node, own in self._drawing.marks if own == mark)

    def with_children(self, parents: Mapping[str, Iterable[str]]) -> "Dag":
        """This diagram and further nodes, each a function of its parents."""
        edges = {(parent, child) for child, names in parents.items() for parent in names}
        extended = replace(self._drawing, nodes={*self.nodes, *parents}, directed={*self.directed, *edges})
        return Dag(extended, self.latent)

    def with_edges(self, directed: Iterable[tuple[str, str]]) -> "Dag":
        """The same nodes, with these directed edges in place of their own."""
        return Dag(replace(self._drawing, directed=set(directed)), self.latent)

    def require(self, names: Iterable[str]) -> None:
        unknown = [name for name in names if name not in self.nodes]
        if unknown:
            raise Refusal(*(f"{name!r} is not a node of the diagram. {nearest(name, self.nodes)}" for name in unknown))

    def effect(self, treatment: str, outcome: str, unusable: Collection[str] = ()) -> Effect:
        self.require([treatment, outcome])
        if treatment == outcome:
            raise Refusal(f"{treatment!r} is both the cause and the outcome. Name two different nodes.")
        return Effect(self.graph, treatment, outcome, {*self.unmeasured, *unusable})

    def minimal_adjustment_sets(
        self, treatment: str, outcome: str, given: Iterable[str] = (), limit: int = MOST_SETS
    ) -> list[frozenset[str]]:
        """All minimal sets that identify the total effect, with `given` conditioned on; smallest first.

        `[frozenset()]` means that no adjustment is needed. Past `limit` sets, the listing stops with a warning.
        """
        effect, conditioned = self._identifiable(treatment, outcome, given)
        sets = [members | self.adjusted for members in itertools.islice(effect.minimal(conditioned), limit + 1)]
        if len(sets) > limit:
            warnings.warn(f"There are more than {limit} minimal sets; {limit} are listed.", ErplanWarning, stacklevel=2)
        return sorted(sets[:limit], key=lambda members: (len(members), sorted(members)))

    def optimal_adjustment_set(self, treatment: str, outcome: str, given: Iterable[str] = ()) -> frozenset[str] | None:
        """The valid set of least variance, or None where the diagram alone does not settle which that is."""
        effect, conditioned = self._identifiable(treatment, outcome, given)
        optimal = effect.optimal(conditioned)
        return None if optimal is None else optimal | self.adjusted

    def is_adjustment_set(self, treatment: str, outcome: str, members: Iterable[str]) -> bool:
        """Whether the members are measured, and identify the total effect among the `selected` patients."""
        adjusted = set(members)
        self.require(adjusted)
        return self.latent.isdisjoint(adjusted) and self.effect(treatment, outcome).is_valid(adjusted | self.selected)

    def independencies(self, among: Iterable[str] | None = None, given: Iterable[str] = ()) -> Iterator[Independence]:
        """For each pair of measured nodes that the diagram separates, a minimal set that does so besides `given`."""
        conditioned = {*given, *self.selected}
        measured = set(self.nodes if among is None else among) - self.latent - conditioned
        for a, b in itertools.combinations(sorted(measured), 2):
            if self.graph.has_edge(a, b) or self.graph.has_edge(b, a):
                continue
            allowed = (measured | conditioned) - {a, b}
            found = nx.find_minimal_d_separator(self.graph, a, b, included=conditioned, restricted=allowed)
            # networkx may return the empty set where no separator exists, so its answer is checked.
            if found is not None and nx.is_d_separator(self.graph, a, b, found):
                yield Independence(a, b, tuple(sorted(found)))

    def _identifiable(self, treatment: str, outcome: str, given: Iterable[str]) -> tuple[Effect, set[str]]:
        conditioned = {*given, *self.selected, *self.adjusted} - {treatment}
        self.require(conditioned)
        effect = self.effect(treatment, outcome)
        require_identifiable(effect, conditioned)
        return effect, conditioned


def require_identifiable(effect: Effect, given: Collection[str]) -> None:
    subject = f"The effect of {effect.x!r} on {effect.y!r} cannot be identified"
    blocked = sorted(effect.forbidden.intersection(given))
    if blocked:
        raise NotIdentifiableError(f"{subject} given {blocked[0]!r}, which it affects. Do not condition on that node.")
    path = effect.biasing_path(effect.canonical(given))
    if path:
        raise NotIdentifiableError(
            f"{subject}: no set of measured variables closes every biasing path, such as "
            f"{written(effect.graph, path)}. Any estimate would be biased. Measure a variable on that path, or correct "
            "the diagram."
        )
