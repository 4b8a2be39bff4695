"""A diagram's nodes and edges as they were written, before any check that they form a DAG."""

import itertools
from dataclasses import dataclass, field

from erplan.errors import Refusal

MOST_NODES = 500
MOST_EDGES = 10_000

ARROWS = ("<->", "->", "<-")


@dataclass
class Drawing:
    nodes: set[str] = field(default_factory=set)
    directed: set[tuple[str, str]] = field(default_factory=set)  # cause, effect
    bidirected: set[tuple[str, str]] = field(default_factory=set)  # in alphabetical order
    marks: set[tuple[str, str]] = field(default_factory=set)  # a node, and what dagitty marks it as

    def add(self, names: list[str]) -> None:
        self.nodes.update(names)
        if len(self.nodes) > MOST_NODES:
            raise Refusal(f"The diagram has more than {MOST_NODES} nodes. List plain covariates under `baseline`.")

    def connect(self, left: list[str], arrow: str, right: list[str]) -> None:
        """An edge from each name on the arrow's left to each on its right."""
        for a, b in itertools.product(left, right):
            if a == b:
                raise Refusal(f"{a!r} points to itself, which is a cycle. Remove that edge.")
            if arrow == "<->":
                self.bidirected.add((min(a, b), max(a, b)))
            elif arrow == "->":
                self.directed.add((a, b))
            else:
                self.directed.add((b, a))
        if len(self.directed) + len(self.bidirected) > MOST_EDGES:
            raise Refusal(f"The diagram has more than {MOST_EDGES:,} edges. Merge nodes that play the same role.")
