"""Several metrics of one exposure, such as AUC and Cmax. One must never be adjusted for another.

They move together with the dose, so the effect of one with the others held fixed is not an effect that any dose has.
Each is analysed as standing for the exposure as a whole.
"""

import itertools
from collections.abc import Collection, Sequence

import networkx as nx

from erplan.graph.dag import Dag


def are_metrics_of_one_exposure(dag: Dag, a: str, dose_of_a: str | None, b: str, dose_of_b: str | None) -> bool:
    """They are if their analyses name the same dose. Where one names none, they are if each cause of one of them is
    also a cause of the other.
    """
    if a == b or {a, b} & {dose_of_a, dose_of_b} or not {a, b} <= set(dag.nodes):
        return False
    if dose_of_a and dose_of_b:
        return dose_of_a == dose_of_b
    causes_of_a, causes_of_b = (nx.ancestors(dag.graph, node) - {a, b} for node in (a, b))
    fewer, more = sorted([causes_of_a, causes_of_b], key=len)
    return bool(fewer) and fewer <= more


def with_one_exposure(dag: Dag, exposure: str, other_metrics: Sequence[str]) -> Dag:
    """The diagram in which the exposure has every effect of its other metrics, and they have none left.

    An effect on something that itself affects the exposure stays where it is, since it came before.
    """
    graph = nx.DiGraph(dag.directed)
    graph.add_nodes_from(dag.nodes)
    for metric in other_metrics:
        if graph.has_edge(metric, exposure):
            graph.remove_edge(metric, exposure)
            graph.add_edges_from((cause, exposure) for cause in list(graph.pred[metric]))
        for effect in set(graph.succ[metric]) - nx.ancestors(graph, exposure):
            graph.remove_edge(metric, effect)
            graph.add_edge(exposure, effect)
    return dag.with_edges(graph.edges) if other_metrics else dag


def with_linked_metrics(dag: Dag, metrics: Collection[str]) -> Dag:
    """With an edge between every two, so that the data are not blamed for showing that they go together."""
    in_order = [node for node in nx.lexicographical_topological_sort(dag.graph) if node in metrics]
    return dag.with_edges([*dag.directed, *itertools.combinations(in_order, 2)])
