"""Adjustment sets for the total effect of X on Y.

By the generalized adjustment criterion (Perković et al. 2018), a set Z is valid if

1. it holds no forbidden node: X, or a descendant of a node after X on a causal path X -> ... -> Y; and
2. it d-separates X from Y in the back-door graph, which lacks the first edge of each causal path.
"""

import itertools
from collections import deque
from collections.abc import Collection, Iterator

import networkx as nx

from erplan.graph.paths import ancestors, descendants, open_path


class Effect:
    """The effect of `x` on `y` in a graph, where `unusable` nodes cannot be adjusted for."""

    def __init__(self, graph: nx.DiGraph, x: str, y: str, unusable: Collection[str]) -> None:
        self.graph = graph
        self.x = x
        self.y = y
        self.causal = nx.descendants(graph, x) & ancestors(graph, [y])  # the nodes after x on a causal path
        self.forbidden = descendants(graph, self.causal) | {x, y}
        self.usable = set(graph) - self.forbidden - set(unusable)
        self.back_door = graph.copy()
        self.back_door.remove_edges_from((x, node) for node in self.causal)

    def is_valid(self, given: Collection[str]) -> bool:
        return self.forbidden.isdisjoint(given) and self._separated_from_x(self.y, given)

    def biasing_path(self, given: Collection[str]) -> list[str] | None:
        """A path from x to y that is not causal, and that `given` leaves open."""
        return open_path(self.back_door, self.x, self.y, given)

    def canonical(self, given: Collection[str] = ()) -> set[str]:
        """`given`, and every usable ancestor of x, y or `given`.

        If any set that holds `given` is valid, this one is (van der Zander et al. 2019).
        """
        usable_ancestors = ancestors(self.graph, [self.x, self.y, *given]) & self.usable
        return usable_ancestors | set(given)

    def minimal(self, given: Collection[str] = ()) -> Iterator[frozenset[str]]:
        """Each minimal valid addition to `given`, starting with the one nearest the outcome, at polynomial delay.

        They are the minimal separators of x from y in the moral graph. Each leads to others, further from y, by moving
        past one of its members (Kloks and Kratsch 1998).
        """
        if not self.is_valid(self.canonical(given)):
            return
        neighbours = self._moral_neighbours(given)
        nearest = _first_reached(neighbours, self.x, wall=neighbours[self.y])
        queue = deque([nearest])
        seen = {nearest}
        while queue:
            separator = queue.popleft()
            yield separator
            for member in sorted(separator - neighbours[self.x]):
                further = _first_reached(neighbours, self.x, wall=neighbours[member] | separator)
                if further not in seen:
                    seen.add(further)
                    queue.append(further)

    def _moral_neighbours(self, given: Collection[str]) -> dict[str, set[str]]:
        """The moral graph of the ancestors in the back-door graph, on x, y and the usable nodes that are not given."""
        relevant = ancestors(self.back_door, [self.x, self.y, *given])
        moral = nx.moral_graph(self.back_door.subgraph(relevant))
        moral.remove_nodes_from(given)
        for node in set(moral) - self.usable - {self.x, self.y}:
            moral.add_edges_from(itertools.combinations(moral[node], 2))  # no path through it can be blocked there
            moral.remove_node(node)
        return {node: set(moral[node]) for node in moral}

    def optimal(self, given: Collection[str] = ()) -> frozenset[str] | None:
        """The valid addition to `given` of least asymptotic variance; None where that depends on the distribution.

        With everything measured, it is the usable parents of the causal nodes (Henckel et al. 2022). Otherwise it also
        takes the nodes that share unmeasured causes with those, and their parents (Runge 2021).
        """
        if not self.is_valid(self.canonical(given)):
            return None
        candidate = self._parents_and_siblings(given)
        if candidate is None:
            return None
        members = candidate | set(given)
        if not self.is_valid(members) or self._has_a_dispensable_cost(members, given):
            return None
        return frozenset(candidate - set(given))

    def _parents_and_siblings(self, given: Collection[str]) -> set[str] | None:
        """Walks from y to its siblings, which share an unusable cause with it, and on to theirs, taking their parents.

        A sibling is a collider, so it is taken only if it opens no path from x. None means that some other valid set
        holds a sibling that this one cannot, and may do better or worse.
        """
        canonical = self.canonical(given)
        chosen: set[str] = set()
        route_to: dict[str, tuple[str, ...]] = {self.y: ()}
        queue = deque([self.y])
        while queue:
            node = queue.popleft()
            with_hidden_causes = self._through_unusable([node], self.back_door.pred)
            chosen |= self._usable_next_to(with_hidden_causes, self.back_door.pred)
            with_their_hidden_effects = self._through_unusable(with_hidden_causes, self.back_door.succ)
            siblings = self._usable_next_to(with_their_hidden_effects, self.back_door.succ)
            for sibling in sorted(siblings - set(route_to)):
                route = (*route_to[node], sibling)
                if sibling in canonical or self._separated_from_x(sibling, canonical):
                    route_to[sibling] = route
                    chosen.add(sibling)
                    queue.append(sibling)
                elif self.is_valid(self.canonical([*given, *route])):
                    return None
        return chosen

    def _has_a_dispensable_cost(self, members: set[str], given: Collection[str]) -> bool:
        """A member that is tied to x costs precision. The set is then surely best only if no valid set lacks it."""
        canonical = self.canonical(given)
        for member in members - set(given):
            others = members - {member}
            if not self._separated_from_x(member, others) and self.is_valid(others & canonical):
                return True
        return False

    def _separated_from_x(self, node: str, given: Collection[str]) -> bool:
        return nx.is_d_separator(self.back_door, self.x, node, set(given))

    def _usable_next_to(self, nodes: Collection[str], steps: nx.classes.coreviews.AdjacencyView) -> set[str]:
        return {neighbour for node in nodes for neighbour in steps[node]} & self.usable

    def _through_unusable(self, start: Collection[str], steps: nx.classes.coreviews.AdjacencyView) -> set[str]:
        """`start`, and what `steps` (to parents, or to children) reach from it through unusable nodes other than x."""
        reached = set(start)
        waiting = list(start)
        while waiting:
            onward = set(steps[waiting.pop()]) - self.usable - reached - {self.x}
            reached |= onward
            waiting += onward
        return reached


def _first_reached(neighbours: dict[str, set[str]], start: str, wall: set[str]) -> frozenset[str]:
    """The nodes of the wall that `start` reaches without passing through another of them."""
    reached = {start}
    frontier = {start}
    while frontier:
        frontier = set().union(*(neighbours[node] for node in frontier - wall)) - reached
        reached |= frontier
    return frozenset(reached & wall)
