"""Lays a causal diagram out in columns, causes on the left. Lengths are in pixels, and paths are SVG's."""

import itertools
import statistics
from dataclasses import dataclass

import networkx as nx

from erplan.graph.dag import Dag
from erplan.graph.identification import Identification

_ROW = 40
_GAP = 70
_HEIGHT = 26
_LETTER = 7.4
_SWEEPS = 3

Slot = tuple[int, str]  # a column's number, and the node or passing edge that has a place in it
Point = tuple[float, float]


@dataclass(frozen=True)
class Node:
    name: str
    style: str
    x: float
    y: float
    width: float


@dataclass(frozen=True)
class Edge:
    path: str
    style: str


@dataclass(frozen=True)
class DiagramLayout:
    nodes: list[Node]
    edges: list[Edge]
    width: float
    height: float


@dataclass(frozen=True)
class DiagramGrid:
    """`lefts` and `widths` are the columns'. `offsets` are from the middle of the picture."""

    lefts: list[float]
    widths: list[float]
    offsets: dict[Slot, float]
    height: float

    def left_of(self, slot: Slot) -> Point:
        return self.lefts[slot[0]], self.offsets[slot] + self.height / 2

    def right_of(self, slot: Slot) -> Point:
        x, y = self.left_of(slot)
        return x + self.widths[slot[0]], y


def layout(dag: Dag, found: Identification | None = None, covariates: frozenset[str] = frozenset()) -> DiagramLayout:
    """An edge that skips columns passes through a slot of its own in each, so that it never runs behind a node."""
    column = _columns(dag)
    slot = {node: (column[node], node) for node in dag.nodes}
    routes = {}
    for cause, effect in dag.directed:
        passed = [(k, f"\0{effect}") for k in range(column[cause] + 1, column[effect])]
        routes[cause, effect] = [slot[cause], *passed, slot[effect]]
    grid = _grid(dag, list(slot.values()), list(routes.values()))

    causal = set()
    styles = dict.fromkeys(dag.latent, "latent")
    if found:
        causal = {found.treatment, *(own.node for own in found.roles if own.role in ("mediator", "outcome"))}
        styles |= dict.fromkeys({*found.adjustment, *found.conditioned, *covariates}, "adjusted")
        styles |= {found.treatment: "treatment", found.outcome: "outcome"}

    edges = [Edge(_arrow(route, grid), "causal" if set(ends) <= causal else "plain") for ends, route in routes.items()]
    for ends in dag.bidirected:
        start, end = sorted(grid.left_of(slot[node]) for node in ends)
        edges.append(Edge(_arc(start, end), "bidirected"))
    nodes = [
        Node(node, styles.get(node, "other"), *grid.left_of(slot[node]), grid.widths[column[node]])
        for node in dag.nodes
    ]
    return DiagramLayout(nodes, edges, grid.lefts[-1] - _GAP + 10, grid.height)


def _columns(dag: Dag) -> dict[str, int]:
    """Each node is as near its effects as it can be."""
    graph = dag.graph.subgraph(dag.nodes)
    generations = list(nx.topological_generations(graph))
    column = {node: index for index, nodes in enumerate(generations) for node in nodes}
    for node in itertools.chain(*reversed(generations)):
        column[node] = min((column[child] - 1 for child in graph.succ[node]), default=column[node])
    return column


def _grid(dag: Dag, of_nodes: list[Slot], routes: list[list[Slot]]) -> DiagramGrid:
    neighbours: nx.Graph = nx.Graph()
    neighbours.add_nodes_from(of_nodes)
    for route in routes:
        nx.add_path(neighbours, route)
    count = 1 + max(column for column, _ in of_nodes)
    columns = [[slot for slot in neighbours if slot[0] == k] for k in range(count)]

    offsets: dict[Slot, float] = {}
    for members in columns:
        offsets |= _stacked(members)
    for members in [*columns, *reversed(columns)] * _SWEEPS:  # each slot moves level with its neighbours
        members.sort(key=lambda slot: statistics.fmean(offsets[other] for other in neighbours[slot] or [slot]))
        offsets |= _stacked(members)

    widths = [max(_width(name, dag) for _, name in members) for members in columns]
    margin = 50 if dag.bidirected else 10  # room for the arcs
    lefts = list(itertools.accumulate((width + _GAP for width in widths), initial=margin))
    height = max(map(len, columns)) * _ROW + (80 if dag.bidirected else 20)
    return DiagramGrid(lefts, widths, offsets, height)


def _stacked(members: list[Slot]) -> dict[Slot, float]:
    middle = (len(members) - 1) / 2
    return {slot: (row - middle) * _ROW for row, slot in enumerate(members)}


def _width(name: str, dag: Dag) -> float:
    return len(name) * _LETTER + 22 if name in dag.graph else 40


def _arrow(route: list[Slot], grid: DiagramGrid) -> str:
    path = "M{:.0f} {:.0f}".format(*grid.right_of(route[0]))
    for start, end in itertools.pairwise(route):
        x0, y0 = grid.right_of(start)
        x1, y1 = grid.left_of(end)
        path += f"L{x0:.0f} {y0:.0f}C{x0 + 35:.0f} {y0:.0f} {x1 - 40:.0f} {y1:.0f} {x1 - 2:.0f} {y1:.0f}"
    return path


def _arc(start: Point, end: Point) -> str:
    """To the left of two nodes of one column, and above any others."""
    x0, y0 = start
    x1, y1 = end
    if x0 == x1:
        bend = f"{x0 - 50:.0f} {y0:.0f} {x1 - 50:.0f} {y1:.0f}"
    else:
        x0 += 20
        x1 += 20
        y0 -= _HEIGHT / 2
        y1 -= _HEIGHT / 2
        top = min(y0, y1) - 45
        bend = f"{x0:.0f} {top:.0f} {x1:.0f} {top:.0f}"
    return f"M{x0:.0f} {y0:.0f}C{bend} {x1:.0f} {y1:.0f}"
