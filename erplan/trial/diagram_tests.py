"""Tests the independencies that the diagram implies on an analysis's own patients."""

import itertools
from contextlib import suppress
from typing import Any

import numpy as np

from erplan.errors import Refusal
from erplan.inference.multiplicity import holm
from erplan.results import Results
from erplan.trial.checked import Trial
from erplan.trial.independence import independence_p_value

MOST_TESTS = 200


def add_diagram_tests(results: Results, trial: Trial[Any]) -> None:
    """Rows of the method `diagram`: `variable` is independent of `level` given `group`."""
    if trial.dag is None:
        return
    # A censored time is not the outcome that the node stands for.
    skipped = {trial.description.outcome, trial.identification.outcome} if trial.outcome.event is not None else set()
    columns = {}
    for node in set(trial.dag.nodes) & set(trial.table.frame.columns) - skipped:
        with suppress(Refusal):  # no model uses it, or `prepare` would have refused it
            if (column := trial.table.variable(node)).n_unique() > 1:
                columns[node] = column
    tested, clusters = {}, trial.table.clusters()
    for implied in itertools.islice(trial.dag.independencies(columns, trial.identification.conditioned), MOST_TESTS):
        given = [columns[node] for node in implied.given if node in columns]
        if (p := independence_p_value(columns[implied.a], columns[implied.b], given, clusters)) is not None:
            tested[implied] = p
    for (implied, p), adjusted in zip(tested.items(), holm(np.array(list(tested.values())))):
        given_text = ", ".join(implied.given) or None
        results.add(
            "diagram",
            "independence",
            variable=implied.a,
            level=implied.b,
            group=given_text,
            p_value=p,
            adjusted_p_value=adjusted,
        )
