"""Open paths: what a reader needs in order to see why two variables are associated."""

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Iterator

import networkx as nx

HIDDEN = "\0"  # begins the name of the unmeasured cause that a bidirected edge stands for


def ancestors(graph: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    """The nodes and everything that leads to them."""
    return {node for layer in nx.bfs_layers(graph.reverse(copy=False), list(nodes)) for node in layer}


def descendants(graph: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    """The nodes and everything that they lead to."""
    return {node for layer in nx.bfs_layers(graph, list(nodes)) for node in layer}


def open_paths(graph: nx.DiGraph, start: str, given: Collection[str]) -> Iterator[list[str]]:
    """A shortest path to each node that is d-connected to `start`, nearest first."""
    opens = ancestors(graph, given)
    queue = deque([([start], False)])
    seen = {(start, False), (start, True)}
    while queue:
        path, entered_by_arrow = queue.popleft()
        node = path[-1]
        if node not in given:
            yield path
        down = sorted(graph.succ[node]) if node not in given else []
        up = sorted(graph.pred[node]) if (node in opens if entered_by_arrow else node not in given) else []
        for step in [*((child, True) for child in down), *((parent, False) for parent in up)]:
            if step not in seen:
                seen.add(step)
                queue.append(([*path, step[0]], step[1]))


def open_path(graph: nx.DiGraph, start: str, end: str, given: Collection[str] = ()) -> list[str] | None:
    return next((path for path in open_paths(graph, start, given) if path[-1] == end), None)


def written(graph: nx.DiGraph, path: list[str]) -> str:
    """As in `x <- age -> y`."""
    text = path[0]
    for a, b in itertools.pairwise(path):
        arrow = "<->" if a.startswith(HIDDEN) else "->" if graph.has_edge(a, b) else "<-"
        text += "" if b.startswith(HIDDEN) else f" {arrow} {b}"
    return text
