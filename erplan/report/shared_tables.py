"""The tables that belong to no one kind of analysis."""

from collections.abc import Iterable
from typing import Any

from erplan.graph.identification import Identification
from erplan.report.blocks import Table
from erplan.report.numbers import fixed, number, p_value
from erplan.report.prose import SENTENCES
from erplan.report.view import Entry, View
from erplan.terms import INDEPENDENCE, OVERLAP

_SIGNIFICANT = 0.05
_LEAST_SHOWN = 10
_MOST_NAMED = 8  # more would not be read as a sentence


def roles(found: Identification, used: frozenset[str]) -> Table | None:
    """Each node's role, and whether the model uses it."""
    adjusted = used | {*found.adjustment}
    rows = []
    for role in found.roles:
        if role.node in (found.treatment, found.outcome):
            continue
        if role.node in adjusted:
            answer = "yes"
        elif role.node in found.conditioned:
            answer = "by a filter"
        else:
            answer = "no"
        rows.append([role.node, role.role, role.path, answer])
    columns = ["Variable", "Role", "Path", "Adjusted"]
    return Table("roles", "What was adjusted for, and why", columns, rows, stubs=4) if rows else None


def covariates(view: View[Any]) -> Table | None:
    rows = []
    for variable in view.description.covariates:
        label = view.description.titles.get(variable.name)
        name = f"{label} ({variable.name})" if label else variable.name
        rows.append([name, variable.type, number(variable.missing)])
    return Table("covariates", "Covariates", ["Covariate", "Type", "Missing"], rows, stubs=2) if rows else None


def overlap(view: View[Any]) -> list[Table]:
    """How far the arms are comparable, where treatment was not randomised."""
    rows = [
        [
            entry.arm,
            number(entry["n"]),
            fixed(entry["effective_n"], 0),
            *(fixed(entry[s], 3) for s in ("min", "p05", "median", "p95", "max")),
        ]
        for entry in view.all(OVERLAP)
    ]
    columns = ["Arm", "Patients", "Effective size", "Least", "5th centile", "Median", "95th centile", "Greatest"]
    note = (
        "The estimated chance of each arm, over all patients. Chances near zero make for heavy weights, and a small "
        "effective size."
    )
    return [Table("overlap", "Overlap between the arms", columns, rows, [note])] if rows else []


def independencies(view: View[Any]) -> Table | None:
    """Every test that contradicts the diagram, and the least likely of the others."""
    tests = sorted(view.all(INDEPENDENCE), key=lambda test: test["p_value"])
    broken = len(contradictions([view]))
    shown = tests[: max(broken, _LEAST_SHOWN)]
    rows = [
        [
            test.variable,
            test.level,
            test.group or "nothing",
            p_value(test["p_value"]),
            p_value(test["adjusted_p_value"]),
        ]
        for test in shown
    ]
    note = SENTENCES.text("independencies_note", tested=len(tests), broken=broken, shown=len(shown))
    columns = ["Variable", "Should be independent of", "Given", "p", "Adjusted p"]
    return Table("independencies", "The diagram against the data", columns, rows, [note], stubs=3) if tests else None


def contradictions(views: Iterable[View[Any]]) -> list[Entry]:
    """Each independence that some analysis's data contradict, once, the least likely first."""
    broken = [test for view in views for test in view.all(INDEPENDENCE) if test["adjusted_p_value"] < _SIGNIFICANT]
    distinct: dict[tuple[frozenset[str], str], Entry] = {}
    for test in sorted(broken, key=lambda test: test["adjusted_p_value"]):
        distinct.setdefault((frozenset([test.variable, test.level]), test.group), test)
    return list(distinct.values())


def contradiction_finding(views: Iterable[View[Any]]) -> str:
    broken = contradictions(views)
    named = broken[:_MOST_NAMED]
    return SENTENCES.text("contradicted_diagram", named=named, others=len(broken) - len(named))
