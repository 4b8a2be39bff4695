"""The rows of results.csv that a blinded run keeps, so that programs which read them can be tested."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from erplan.data.blinding import Shuffle, treatment_of
from erplan.data.lineage import restrictions
from erplan.plan.common import DataOptions, Options, label
from erplan.plan.schema import Plan
from erplan.results import KEYS

_ARMS = ("arm", "versus")
_OTHER_LABELS = tuple(key for key in KEYS if key not in ("analysis", "method", "term", "statistic", *_ARMS))


def masked_rows(
    rows: pl.DataFrame, options: Options, levels: Sequence[str], patients: Mapping[str, int]
) -> pl.DataFrame:
    """One analysis's rows whose labels follow from the plan and the arms' names, empty, and in alphabetical order.

    A series is the rows of one method and term that have the same kinds of label. It is kept only if, for each kind,
    its labels are all the values of one key of the plan, or all the arms. So a label that the data supplied (an event's
    term or time) never passes, nor does one that they chose among the plan's (the best covariate, the winning model).

    `patients` counts each arm's patients, where that is safe. It gives the only values: the `n` of an arm.
    """
    planned = set(_value_sets(options.model_dump(mode="json")))
    arms = {values for values in planned if len(values) > 1}
    if treatment_of(options) or patients:
        arms.add(frozenset(levels))
    kinds_of_label = [pl.col(key).is_null().alias(f"no {key}") for key in (*_ARMS, *_OTHER_LABELS)]
    kept = [series for _, series in rows.group_by("method", "term", *kinds_of_label) if _follows(series, planned, arms)]
    is_size_of_arm = pl.all_horizontal(pl.col("statistic") == "n", pl.col("versus", *_OTHER_LABELS).is_null())
    size = pl.col("arm").replace_strict(patients, default=None, return_dtype=pl.Float64)
    return pl.concat([rows.clear(), *kept]).with_columns(value=pl.when(is_size_of_arm).then(size)).sort(KEYS)


def allocation(plan: Plan, options: Options, shuffle: Shuffle) -> Mapping[str, int]:
    """The patients in each arm, if nothing but the arm selected an analysis's rows; otherwise nothing.

    Being in a data set is a selection too, as for one of deaths. So the data set must be the study's list of patients.
    """
    everyone = plan.study.subjects or _only_data_set(plan, shuffle)
    if not everyone or not isinstance(options, DataOptions) or not options.unblinding_columns:
        return {}
    column = options.unblinding_columns[0]
    selects_by_arm_alone = all(part.columns <= {column} for part in restrictions(plan, options))
    if options.data in (None, everyone) and selects_by_arm_alone:
        return shuffle.allocations.get(everyone, {}).get(column, {})
    return {}


def _only_data_set(plan: Plan, shuffle: Shuffle) -> str | None:
    names = list(plan.data or shuffle.allocations)  # a plan that is given frames need not list them
    return names[0] if len(names) == 1 else None


def _follows(series: pl.DataFrame, planned: set[frozenset[str]], arms: set[frozenset[str]]) -> bool:
    def labels(*keys: str) -> frozenset[str]:
        return frozenset(label(value) for key in keys for value in series[key].drop_nulls().unique())

    if labels(*_ARMS) and labels(*_ARMS) not in arms:
        return False
    return all(not labels(key) or labels(key) in planned for key in _OTHER_LABELS)


def _value_sets(keys: Any) -> Iterator[frozenset[str]]:
    """The values of each key, however deep it lies."""
    if isinstance(keys, Mapping):
        for value in keys.values():
            yield from _value_sets(value)
    elif isinstance(keys, list):
        yield frozenset(map(label, keys))
    elif keys is not None:
        yield frozenset([label(keys)])
