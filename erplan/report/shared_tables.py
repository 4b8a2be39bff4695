"""The tables that belong to no one kind of analysis."""

from typing import Any

from erplan.graph.identification import Identification
from erplan.report.blocks import Table
from erplan.report.numbers import fixed, number, p_value
from erplan.report.view import View
from erplan.terms import INDEPENDENCE, OVERLAP


def roles(found: Identification, used: frozenset[str]) -> Table | None:
    """Each node's role, and whether the model uses it."""
    adjusted = used | {*found.adjustment}
    rows = [
        [
            role.node,
            role.role,
            role.path,
            "yes" if role.node in adjusted else "by a filter" if role.node in found.conditioned else "no",
        ]
        for role in found.roles
        if role.node not in (found.treatment, found.outcome)
    ]
    return (
        Table("roles", "What was adjusted for, and why", ["Variable", "Role", "Path", "Adjusted"], rows, stubs=4)
        if rows
        else None
    )


def covariates(view: View[Any]) -> Table | None:
    rows = [
        [v.name, view.description.titles.get(v.name, ""), v.type, f"{v.missing:,}"] for v in view.description.covariates
    ]
    columns = ["Covariate", "Label", "Type", "Missing"]
    if not any(row[1] for row in rows):
        columns, *rows = ([row[0], *row[2:]] for row in (columns, *rows))
    return Table("covariates", "Covariates", columns, rows, stubs=len(columns) - 1) if rows else None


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
    tests = sorted(view.all(INDEPENDENCE), key=lambda test: test["p_value"])
    rows = [
        [
            test.variable,
            test.level,
            test.group or "nothing",
            p_value(test["p_value"]),
            p_value(test["adjusted_p_value"]),
        ]
        for test in tests[:10]
    ]
    broken = sum(test["adjusted_p_value"] < 0.05 for test in tests)
    notes = [
        f"Of {len(tests)} independencies that the diagram implies and the data can test, {broken} are contradicted "
        f"(Holm-adjusted p < 0.05).{' The ten least likely are shown.' * (len(tests) > 10)} A contradiction points to "
        "a missing edge. Agreement does not prove the diagram right."
    ]
    columns = ["Variable", "Should be independent of", "Given", "p", "Adjusted p"]
    return Table("independencies", "The diagram against the data", columns, rows, notes, stubs=3) if tests else None
