"""Tests the independencies that the diagram implies on an analysis's own patients."""

import itertools
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from erplan.errors import Refusal
from erplan.graph.dag import Dag
from erplan.inference.multiplicity import holm
from erplan.results import Results
from erplan.terms import INDEPENDENCE
from erplan.trial.checked import Trial
from erplan.trial.independence import independence_p_value

MOST_TESTS = 200


def add_diagram_tests(results: Results, trial: Trial[Any]) -> None:
    """Rows of the method `diagram`: `variable` is independent of `level` given `group`."""
    if trial.dag is None:
        return
    columns = _measured_nodes(trial, trial.dag)
    clusters = trial.table.clusters()
    tested = {}
    for implied in itertools.islice(trial.dag.independencies(columns, trial.identification.conditioned), MOST_TESTS):
        given = [columns[node] for node in implied.given if node in columns]
        p = independence_p_value(columns[implied.a], columns[implied.b], given, clusters)
        if p is not None:
            tested[implied] = p
    for (implied, p), adjusted in zip(tested.items(), holm(np.array(list(tested.values())))):
        statistics = {"p_value": p, "adjusted_p_value": adjusted}
        given_text = ", ".join(implied.given) or None
        results.add("diagram", INDEPENDENCE, statistics, variable=implied.a, level=implied.b, group=given_text)


def _measured_nodes(trial: Trial[Any], dag: Dag) -> dict[str, pl.Series]:
    nodes = set(dag.nodes) & set(trial.table.frame.columns)
    if trial.outcome.event is not None:  # a censored time is not the outcome that the node stands for
        nodes -= {trial.description.outcome, trial.identification.outcome}
    columns = {}
    for node in nodes:
        with suppress(Refusal):  # no model uses it, or `prepare` would have refused it
            column = trial.table.variable(node)
            if column.n_unique() > 1:
                columns[node] = column
    return columns
