"""Values that were carried forward, which a model of the visits must not take for observations."""

import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from erplan.data import columns, letter_case
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Refusal
from erplan.kinds.repeated_measures.rows import VisitGrid
from erplan.precision import agree

_CARRIED_FORWARD = r"(?i)^[a-z]+OCF$"  # CDISC's LOCF, WOCF and BOCF: the last, worst or baseline observation
# A visit of copies has at most a tenth of the new values that were to be expected. It may have some, from unscheduled
# visits. Where 15 are expected, so few come by chance less than once in 100,000 times.
_MOST_NEW = 0.1
_LEAST_EXPECTED = 15


def require_observed_values(table: DataTable, outcome: str, filters: Sequence[str]) -> None:
    """A value that was carried forward is no observation. A filter that names its type and keeps it asks for it."""
    if not letter_case.find("DTYPE", table.own_columns):
        return
    types = columns.labels(table.column("DTYPE"))
    is_carried = (types.str.contains(_CARRIED_FORWARD) & table.column(outcome).is_not_null()).fill_null(False)
    for name in types.filter(is_carried).unique(maintain_order=True):
        who = table.who(is_carried & (types == name))
        if not any(f"'{name}'" in condition for condition in filters):
            raise Refusal(
                f"Rows with DTYPE = '{name}' were carried forward for {who}. They would hide the dropout, and make "
                "intervals too narrow. Keep observed rows with where = \"DTYPE = ''\"; or ask for these by name, with "
                f"\"DTYPE IN ('', '{name}')\"."
            )
        message = f"As the plan asks, values carried forward ({name}) count as observed for {who}."
        warnings.warn(message, ErplanWarning, stacklevel=2)


def require_no_visit_of_copies(grid: VisitGrid, primary_visit: str | None) -> None:
    """An "End of Treatment" visit often repeats each patient's last value, with no DTYPE to say so.

    It has more patients than the visit before it, and next to none of them has a value that is new for that patient. A
    coarse score repeats itself by chance, so the visit before sets how many new values to expect.
    """
    patients = np.sum(~np.isnan(grid.outcomes), axis=0)
    for before, j in pairwise(np.flatnonzero(patients).tolist()):
        if patients[j] <= patients[before]:
            continue
        is_new = _is_new(grid.outcomes, j)
        expected = patients[j] * _is_new(grid.outcomes, before).mean()
        if expected < _LEAST_EXPECTED or is_new.sum() > _MOST_NEW * expected:
            continue
        visit = grid.visits[j]
        if visit != primary_visit:
            raise Refusal(
                f"At the visit {visit!r}, {np.sum(~is_new)} of {len(is_new)} patients repeat one of their earlier "
                "values, so it seems to have been carried forward. That would hide the dropout, and distort every "
                "visit's estimate. Exclude it with `where`; or, to take its values as observed, make it the "
                "`primary_visit`."
            )
        message = f"As the plan asks, the values at {visit!r} count as observed, although they repeat earlier ones."
        warnings.warn(message, ErplanWarning, stacklevel=2)


def _is_new(outcomes: np.ndarray, j: int) -> np.ndarray:
    """For each patient with a value at visit j, whether it differs from all their earlier ones."""
    own = outcomes[~np.isnan(outcomes[:, j])]
    repeats = agree(own[:, :j], own[:, [j]]).sum(axis=1)
    return repeats == 0
