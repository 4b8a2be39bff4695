"""What each variable is to an effect (confounder, mediator, collider), with the path that shows it."""

from dataclasses import dataclass

import networkx as nx

from erplan.graph.adjustment import Effect
from erplan.graph.paths import open_path, written


@dataclass(frozen=True)
class Role:
    node: str
    role: str
    path: str


class RoleFinder:
    """Each of its dictionaries has a shortest directed path for every node that has one."""

    def __init__(self, effect: Effect) -> None:
        self.effect = effect
        self.without_x = nx.restricted_view(effect.graph, [effect.x], [])
        self.without_y = nx.restricted_view(effect.graph, [effect.y], [])
        self.to_x = nx.shortest_path(effect.graph, target=effect.x)
        self.from_x = nx.shortest_path(effect.graph, source=effect.x)
        self.from_y = nx.shortest_path(effect.graph, source=effect.y)
        self.to_y_not_through_x = nx.shortest_path(self.without_x, target=effect.y)
        self.from_x_not_through_y = nx.shortest_path(self.without_y, source=effect.x)

    def role(self, node: str) -> Role:
        x = self.effect.x
        y = self.effect.y
        if node in (x, y):
            name = "treatment" if node == x else "outcome"
            path = self.from_x.get(y, [node])
        elif node in self.from_x or node in self.from_y:
            name, path = self._as_consequence(node)
        else:
            name, path = self._as_background(node)
        return Role(node, name, written(self.effect.graph, path) if len(path) > 1 else "")

    def _as_consequence(self, node: str) -> tuple[str, list[str]]:
        """For a descendant of the treatment or of the outcome."""
        if node in self.effect.causal:
            return "mediator", _joined(self.from_x[node], self.to_y_not_through_x[node])
        if node not in self.from_y:
            return "consequence of treatment", self.from_x[node]
        if node in self.from_x_not_through_y:
            return "collider", _joined(self.from_x_not_through_y[node], self.from_y[node][::-1])
        return "consequence of the outcome", self.from_y[node]

    def _as_background(self, node: str) -> tuple[str, list[str]]:
        """For any other node. It is linked to each side by a directed path, or else by any open one, or not at all."""
        causes_x = node in self.to_x
        causes_y = node in self.to_y_not_through_x
        link_from_x = self.to_x[node][::-1] if causes_x else open_path(self.without_y, self.effect.x, node)
        link_to_y = self.to_y_not_through_x[node] if causes_y else open_path(self.without_x, node, self.effect.y)
        if link_from_x and link_to_y and set(link_from_x).isdisjoint(link_to_y[1:]):
            name = "confounder" if causes_x or causes_y else "collider"
            return name, _joined(link_from_x, link_to_y)
        if causes_x and causes_y:
            return "cause of a confounder", self.to_y_not_through_x[node]
        if causes_x:
            return "cause of treatment", self.to_x[node]
        if link_to_y:
            name = "cause of the outcome" if causes_y else "marker of the outcome"
            return name, link_to_y
        if link_from_x:
            return "marker of treatment", link_from_x
        return "unrelated", [node]


def _joined(first: list[str], second: list[str]) -> list[str]:
    """Two paths, of which the second starts where the first ends."""
    return first + second[1:]
