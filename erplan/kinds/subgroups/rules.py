"""A short rule that picks out the patients who benefit most, and its check on patients who did not choose it.

The rule itself is found on all patients, so that it does not depend on the seed. To check it, the same search is run on
many random parts of the trial, free to use any covariate, and what it finds is judged on the patients left out.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.kinds.subgroups.splits import averaged

_CUTS = np.arange(3, 18) / 20  # centiles
_SMALLEST_SHARE = 0.14  # of the patients on either side of a rule; just under the outermost cuts, which are rounded
_SPLITS = 200
_CHOOSING_SHARE = 0.6
_SAME_RULE = 0.5  # two rules count as the same if their correlation over the patients is at least this
_CONDITIONS_AT_ONCE = 256


@dataclass(frozen=True)
class RuleCondition:
    """A patient who lacks the value does not meet it."""

    covariate: str
    relation: str
    met: np.ndarray


@dataclass(frozen=True)
class Rule:
    """One condition, or two that are joined by `and` or `or`."""

    conditions: tuple[RuleCondition, ...]
    joined_by: str = "and"

    @property
    def text(self) -> str:
        return f" {self.joined_by} ".join(f"{each.covariate} {each.relation}" for each in self.conditions)

    @property
    def met(self) -> np.ndarray:
        each = [condition.met for condition in self.conditions]
        return np.all(each, axis=0) if self.joined_by == "and" else np.any(each, axis=0)


@dataclass(frozen=True)
class CheckedRule:
    """The effects are in patients left out, as means over the splits; so are the sizes of their two groups.

    `agreement` is the share of the splits that found much the same rule.
    """

    rule: Rule
    inside: Estimate
    outside: Estimate
    difference: Estimate
    sizes: tuple[int, int]
    agreement: float


@dataclass(frozen=True)
class RuleSearch:
    """`u` is each patient's term in the score for more benefit, and `information` is in proportion to its variance."""

    covariates: pl.DataFrame
    u: np.ndarray
    information: np.ndarray

    def checked_rule(
        self, allowed: Collection[str], scores: np.ndarray, rng: np.random.Generator
    ) -> CheckedRule | None:
        """The best rule on the `allowed` covariates. `scores` are the doubly robust ones for the effect."""
        n = len(scores)
        conditions = [condition for column in self.covariates for condition in _conditions(column)]
        permitted = [condition for condition in conditions if condition.covariate in allowed]
        if not permitted:
            return None
        (rule,) = self._best_rules(permitted, np.ones((1, n), bool), len(conditions))
        if rule is None:
            return None

        choosing = np.array([rng.permutation(n) < _CHOOSING_SHARE * n for _ in range(_SPLITS)])
        inside, outside, sizes, agrees = [], [], [], []
        for chose, found in zip(choosing, self._best_rules(conditions, choosing, len(conditions))):
            met = found.met if found else np.zeros(n, bool)
            inside.append(Estimate.mean_of(scores[met & ~chose]))
            outside.append(Estimate.mean_of(scores[~met & ~chose]))
            sizes.append(((met & ~chose).sum(), (~met & ~chose).sum()))
            agrees.append(found is not None and np.corrcoef(met, rule.met)[0, 1] >= _SAME_RULE)
        size_inside, size_outside = np.mean(sizes, axis=0)
        return CheckedRule(
            rule=rule,
            inside=averaged(inside),
            outside=averaged(outside),
            difference=averaged([a - b for a, b in zip(inside, outside)]),
            sizes=(round(size_inside), round(size_outside)),
            agreement=float(np.mean(agrees)),
        )

    def _best_rules(self, conditions: list[RuleCondition], choosing: np.ndarray, tried: int) -> list[Rule | None]:
        """For each row of `choosing`, the condition whose group has the largest z among those patients.

        A second condition is added if it raises z^2 by more than chance would among so many `tried`: 2 log(2 tried).
        """
        met = np.array([condition.met for condition in conditions])
        information = choosing * self.information
        total = information.sum(axis=1, keepdims=True)
        u = choosing * self.u
        u -= information / total * u.sum(axis=1, keepdims=True)
        variance = (u**2).sum(axis=1, keepdims=True)
        # Each patient's share of the score in SDs, of the information, and of the patients.
        shares = np.array([u / np.sqrt(variance), information / total, choosing / choosing.sum(axis=1, keepdims=True)])

        alone = _z(_sums(shares, met))
        first = alone.argmax(axis=1)
        in_first = shares * met[first]
        both = _z(_sums(in_first, met))
        either = _z(in_first.sum(axis=2, keepdims=True) + _sums(shares - in_first, met))

        rules: list[Rule | None] = []
        for row, index in enumerate(first):
            joined_by, pairs = ("and", both[row]) if both[row].max() >= either[row].max() else ("or", either[row])
            if alone[row, index] <= 0:
                rules.append(None)
            elif pairs.max() ** 2 - alone[row, index] ** 2 > 2 * np.log(2 * tried):
                rules.append(Rule((conditions[index], conditions[pairs.argmax()]), joined_by))
            else:
                rules.append(Rule((conditions[index],)))
        return rules


def _sums(shares: np.ndarray, met: np.ndarray) -> np.ndarray:
    """Over the patients who meet each condition."""
    blocks = np.array_split(met, len(met) // _CONDITIONS_AT_ONCE + 1)
    return np.concatenate([shares @ block.T.astype(float) for block in blocks], axis=2)


def _z(sums: np.ndarray) -> np.ndarray:
    """U / sqrt(I (1 - I)), from a group's shares U of the score and I of the information. Zero if it is too uneven."""
    u, information, patients = sums
    is_even_enough = np.minimum(patients, 1 - patients) >= _SMALLEST_SHARE
    return np.where(is_even_enough, u / np.sqrt(np.maximum(information * (1 - information), 1e-12)), 0).round(9)


def _conditions(column: pl.Series) -> Iterator[RuleCondition]:
    def condition(relation: str, met: pl.Series) -> RuleCondition:
        return RuleCondition(column.name, relation, met.fill_null(False).to_numpy())

    if isinstance(column.dtype, pl.Enum):
        for level in column.dtype.categories:
            yield condition(f"is {level}", column == level)
            if len(column.dtype.categories) > 2:
                yield condition(f"is not {level}", column != level)
        return
    values = column.drop_nulls().to_numpy()
    distinct = np.unique(values)
    if len(distinct) == 2:
        for value in distinct:
            yield condition(f"= {value:.15g}", column == value)
    elif len(distinct) > 2:
        cuts = np.quantile(values, _CUTS, method="lower")
        decimals = int(1 - np.floor(np.log10(np.ptp(cuts) or np.ptp(values))))  # round enough to remember
        for cut in np.unique(cuts.round(decimals)) + 0.0:  # adding zero turns -0.0 into 0.0
            yield condition(f"> {cut:.15g}", column > cut)
            yield condition(f"≤ {cut:.15g}", column <= cut)
