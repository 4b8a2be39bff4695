"""A short rule that picks out the patients whom a model expects to benefit most."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

_SMALLEST_SHARE = 0.15
_WORTH_A_SECOND = 1.15  # a second condition must explain this much more than the first alone


@dataclass(frozen=True)
class Rule:
    """A patient who lacks a value does not meet a condition on it."""

    text: str
    met: np.ndarray


def find_rule(covariates: pl.DataFrame, benefit: np.ndarray, discovery: np.ndarray) -> Rule | None:
    """One or two conditions that best split the predicted `benefit` of the `discovery` patients. `met` covers all."""
    conditions = [rule for column in covariates for rule in _conditions(column, discovery)]
    centred = benefit - benefit.mean()

    def explained(rule: Rule) -> float:
        inside = rule.met[discovery]
        share = inside.mean()
        if not _SMALLEST_SHARE <= share <= 1 - _SMALLEST_SHARE:
            return 0.0
        return max(centred @ inside, 0) ** 2 / (share * (1 - share))

    ranked = sorted(conditions, key=explained, reverse=True)
    if not ranked or np.ptp(benefit) == 0 or explained(ranked[0]) == 0:
        return None
    pairs = (
        Rule(f"{a.text} {word} {b.text}", join(a.met, b.met))
        for a, b in itertools.product(ranked[:6], conditions)
        for word, join in (("and", np.logical_and), ("or", np.logical_or))
    )
    best = max(pairs, key=explained)
    return best if explained(best) > _WORTH_A_SECOND * explained(ranked[0]) else ranked[0]


def _conditions(column: pl.Series, discovery: np.ndarray) -> Iterator[Rule]:
    def rule(relation: str, met: pl.Series) -> Rule:
        return Rule(f"{column.name} {relation}", met.fill_null(False).to_numpy())

    if isinstance(column.dtype, pl.Enum):
        for level in column.dtype.categories:
            yield rule(f"is {level}", column == level)
            if len(column.dtype.categories) > 2:
                yield rule(f"is not {level}", column != level)
        return
    values = column.filter(discovery).drop_nulls().to_numpy()
    if len(distinct := np.unique(values)) == 2:
        yield from (rule(f"= {value:.15g}", column == value) for value in distinct)
    elif len(distinct) > 2:
        cuts = np.quantile(values, np.arange(1, 10) / 10, method="lower")
        decimals = int(1 - np.floor(np.log10(np.ptp(cuts) or np.ptp(values))))  # round enough to remember
        for cut in np.unique(cuts.round(decimals)) + 0.0:
            yield rule(f"> {cut:.15g}", column > cut)
            yield rule(f"≤ {cut:.15g}", column <= cut)
