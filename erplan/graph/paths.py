"""Open paths: what a reader needs in order to see why two variables are associated."""

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Iterator

import networkx as nx

HIDDEN = "\0"  # begins the name of the unmeasured cause that a bidirected edge stands for


def ancestors(graph: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    """The nodes and everything that leads to them."""
    return descendants(graph.reverse(copy=False), nodes)


def descendants(graph: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    """The nodes and everything that they lead to."""
    return {node for layer in nx.bfs_layers(graph, list(nodes)) for node in layer}


def open_paths(graph: nx.DiGraph, start: str, given: Collection[str]) -> Iterator[list[str]]:
    """A shortest path to each node that is d-connected to `start`, nearest first. networkx gives no such path.

    A path is open if no chain (-> v ->) or fork (<- v ->) on it has v given, and every collider (-> v <-) is given or
    has a descendant that is (Pearl 2009, definition 1.2.3). So what may follow a node depends only on whether the path
    came into it along an arrow, and the search visits each node at most twice.
    """
    open_as_collider = ancestors(graph, given)
    queue = deque([([start], False)])
    seen = {(start, False), (start, True)}
    while queue:
        path, entered_by_arrow = queue.popleft()
        node = path[-1]
        steps = []
        if node not in given:
            yield path
            steps += [(child, True) for child in sorted(graph.succ[node])]
        may_go_to_parents = node in open_as_collider if entered_by_arrow else node not in given
        if may_go_to_parents:
            steps += [(parent, False) for parent in sorted(graph.pred[node])]
        for neighbour, along_arrow in steps:
            if (neighbour, along_arrow) not in seen:
                seen.add((neighbour, along_arrow))
                queue.append(([*path, neighbour], along_arrow))


def open_path(graph: nx.DiGraph, start: str, end: str, given: Collection[str] = ()) -> list[str] | None:
    return next((path for path in open_paths(graph, start, given) if path[-1] == end), None)


def connected(graph: nx.DiGraph, start: str, given: Collection[str]) -> set[str]:
    """The nodes that are d-connected to `start`."""
    return {path[-1] for path in open_paths(graph, start, given)}


def written(graph: nx.DiGraph, path: list[str]) -> str:
    """As in `x <- age -> y`."""
    text = path[0]
    for a, b in itertools.pairwise(path):
        if b.startswith(HIDDEN):
            continue
        if a.startswith(HIDDEN):
            text += f" <-> {b}"
        elif graph.has_edge(a, b):
            text += f" -> {b}"
        else:
            text += f" <- {b}"
    return text
