"""Lays a causal diagram out in columns, causes on the left."""

import itertools
import statistics
from dataclasses import dataclass

import networkx as nx

from erplan.graph.dag import Dag
from erplan.graph.identification import Identification

_ROW, _GAP, _HEIGHT, _LETTER = 40, 70, 26, 7.4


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
class Layout:
    nodes: list[Node]
    edges: list[Edge]
    width: float
    height: float


def layout(dag: Dag, found: Identification | None = None, covariates: frozenset[str] = frozenset()) -> Layout:
    """An edge that skips columns passes through a slot of its own in each, so that it never runs behind a node."""
    graph = dag.graph.subgraph(dag.nodes)
    generations = list(nx.topological_generations(graph))
    column = {node: index for index, nodes in enumerate(generations) for node in nodes}
    for node in itertools.chain(*reversed(generations)):  # each as near its effects as it can be
        column[node] = min((column[child] - 1 for child in graph.succ[node]), default=column[node])
    slots: nx.Graph = nx.Graph()
    slots.add_nodes_from((column[node], node) for node in dag.nodes)
    routes = {
        (a, b): [(column[a], a), *((k, f"\0{b}") for k in range(column[a] + 1, column[b])), (column[b], b)]
        for a, b in dag.directed
    }
    for route in routes.values():
        nx.add_path(slots, route)
    columns = [[slot for slot in slots if slot[0] == k] for k in range(len(generations))]
    y = {slot: (i - (len(members) - 1) / 2) * _ROW for members in columns for i, slot in enumerate(members)}
    for members in [*columns, *reversed(columns)] * 3:  # fewer crossings: each slot moves level with its neighbours
        members.sort(key=lambda slot: statistics.fmean([y[other] for other in slots[slot]] or [y[slot]]))
        y |= {slot: (i - (len(members) - 1) / 2) * _ROW for i, slot in enumerate(members)}
    height = max(map(len, columns)) * _ROW + 20 + 60 * bool(dag.bidirected)
    widths = [max(len(name) * _LETTER + 22 if name in graph else 40 for _, name in members) for members in columns]
    left = [50 if dag.bidirected else 10, *(width + _GAP for width in widths)]
    left = list(itertools.accumulate(left))

    def port(slot: tuple[int, str], side: int) -> tuple[float, float]:
        return left[slot[0]] + side * widths[slot[0]], y[slot] + height / 2

    causal = {found.treatment, *(r.node for r in found.roles if r.role in ("mediator", "outcome"))} if found else set()
    edges = []
    for (a, b), route in routes.items():
        path = "M{:.0f} {:.0f}".format(*port(route[0], 1))
        for start, end in itertools.pairwise(route):
            (x0, y0), (x1, y1) = port(start, 1), port(end, 0)
            path += f"L{x0:.0f} {y0:.0f}C{x0 + 35:.0f} {y0:.0f} {x1 - 40:.0f} {y1:.0f} {x1 - 2:.0f} {y1:.0f}"
        edges.append(Edge(path, "causal" if {a, b} <= causal else "plain"))
    for ends in dag.bidirected:
        (x0, y0), (x1, y1) = sorted(port((column[node], node), 0) for node in ends)
        bend = f"{x0 - 50:.0f} {y0:.0f} {x1 - 50:.0f} {y1:.0f}"
        if x0 != x1:
            x0, y0, x1, y1 = x0 + 20, y0 - _HEIGHT / 2, x1 + 20, y1 - _HEIGHT / 2
            bend = f"{x0:.0f} {min(y0, y1) - 45:.0f} {x1:.0f} {min(y0, y1) - 45:.0f}"
        edges.append(Edge(f"M{x0:.0f} {y0:.0f}C{bend} {x1:.0f} {y1:.0f}", "bidirected"))

    styles = dict.fromkeys(dag.latent, "latent")
    if found:
        styles |= dict.fromkeys({*found.adjustment, *found.conditioned, *covariates}, "adjusted")
        styles |= {found.treatment: "treatment", found.outcome: "outcome"}
    nodes = [Node(n, styles.get(n, "other"), *port((column[n], n), 0), widths[column[n]]) for n in dag.nodes]
    return Layout(nodes, edges, left[-1] - _GAP + 10, height)
