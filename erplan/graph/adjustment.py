"""Adjustment sets for the total effect of one node on another.

A set is valid if it holds no descendant of a node on a causal path, and separates treatment from outcome once the first
edge of each causal path is cut (the generalized adjustment criterion; Perkovic et al. 2018).
"""

import itertools
from collections import deque
from collections.abc import Collection, Iterator

import networkx as nx

from erplan.graph.paths import ancestors, descendants, open_path


class Effect:
    """The effect of `x` on `y` in a graph, where `unusable` nodes cannot be adjusted for."""

    def __init__(self, graph: nx.DiGraph, x: str, y: str, unusable: Collection[str]) -> None:
        self.graph, self.x, self.y = graph, x, y
        self.causal = nx.descendants(graph, x) & ancestors(graph, [y])
        self.forbidden = descendants(graph, self.causal) | {x, y}
        self.usable = set(graph) - self.forbidden - set(unusable)
        self.back_door = graph.copy()
        self.back_door.remove_edges_from((x, node) for node in self.causal)

    def biasing_path(self, given: Collection[str]) -> list[str] | None:
        return open_path(self.back_door, self.x, self.y, given)

    def is_valid(self, given: Collection[str]) -> bool:
        return self.forbidden.isdisjoint(given) and nx.is_d_separator(self.back_door, self.x, self.y, set(given))

    def canonical(self, given: Collection[str] = ()) -> set[str]:
        """The set that is valid if any set that holds `given` is (van der Zander et al. 2019)."""
        return ancestors(self.graph, [self.x, self.y, *given]) & self.usable | set(given)

    def minimal(self, given: Collection[str] = ()) -> Iterator[frozenset[str]]:
        """Each minimal valid addition to `given`, starting with the one nearest the outcome, at polynomial delay.

        They are the minimal vertex separators of the moral graph; each leads to the next by moving past one of its
        members (Kloks and Kratsch 1998).
        """
        if not self.is_valid(self.canonical(given)):
            return
        moral = nx.moral_graph(self.back_door.subgraph(ancestors(self.back_door, [self.x, self.y, *given])))
        moral.remove_nodes_from(given)
        for node in set(moral) - self.usable - {self.x, self.y}:
            moral.add_edges_from(itertools.combinations(moral[node], 2))
            moral.remove_node(node)
        neighbours = {node: set(moral[node]) for node in moral}

        def facing_treatment(wall: set[str]) -> frozenset[str]:
            reached, frontier = {self.x}, {self.x}
            while frontier:
                frontier = set().union(*(neighbours[node] for node in frontier - wall)) - reached
                reached |= frontier
            return frozenset(reached & wall)

        queue = deque([facing_treatment(neighbours[self.y])])
        seen = set(queue)
        while queue:
            yield (separator := queue.popleft())
            for node in sorted(separator - neighbours[self.x]):
                if (further := facing_treatment(neighbours[node] | separator)) not in seen:
                    seen.add(further)
                    queue.append(further)

    def optimal(self, given: Collection[str] = ()) -> frozenset[str] | None:
        """The valid set of least asymptotic variance, or None where that depends on the distribution.

        With everything measured it is the outside parents of the causal nodes (Henckel et al. 2022). Otherwise it also
        takes nodes that share unmeasured causes with those, and their parents (Runge 2021).
        """
        canonical = self.canonical(given)
        if not self.is_valid(canonical):
            return None
        chosen: set[str] = set()
        routes: dict[str, tuple[str, ...]] = {self.y: ()}
        queue = deque([self.y])
        while queue:
            node = queue.popleft()
            hidden = self._through_unusable([node], self.back_door.pred)
            chosen |= {parent for cause in hidden for parent in self.back_door.pred[cause]} & self.usable
            reach = self._through_unusable(hidden, self.back_door.succ)
            siblings = {child for cause in reach for child in self.back_door.succ[cause]} & self.usable
            for sibling in sorted(siblings - set(routes)):
                route = (*routes[node], sibling)
                if sibling in canonical or nx.is_d_separator(self.back_door, self.x, sibling, canonical):
                    routes[sibling] = route
                    chosen.add(sibling)
                    queue.append(sibling)
                elif self.is_valid(self.canonical([*given, *route])):
                    return None  # some valid set holds this sibling, and may do better or worse
        everything = chosen | set(given)
        # A member that is tied to treatment costs precision, and must then be one that no valid set can do without.
        tied = {
            node
            for node in chosen - set(given)
            if not nx.is_d_separator(self.back_door, self.x, node, everything - {node})
        }
        needed = not any(self.is_valid((everything - {node}) & canonical) for node in tied)
        return frozenset(chosen - set(given)) if needed and self.is_valid(everything) else None

    def _through_unusable(self, start: Collection[str], steps: nx.classes.coreviews.AdjacencyView) -> set[str]:
        reached, stack = set(start), list(start)
        while stack:
            onward = set(steps[stack.pop()]) - self.usable - reached - {self.x}
            reached |= onward
            stack += onward
        return reached
