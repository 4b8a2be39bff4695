"""Sets each number of a run beside R's, and says whether they agree."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from erplan.kinds.registry import KINDS
from erplan.results import SCHEMA, Key
from erplan.runner.check import Checked
from erplan.runner.families import CheckedFamily, Member, key_between
from erplan.trial.recomputation import Recomputed, RNumber, recomputed_by

TOLERANCE = 1e-4  # R's optimisers and numerical Hessians are good to about a tenth of this
COLUMNS = pl.Schema(
    [*SCHEMA.items(), ("r_value", pl.Float64), ("r_package", pl.String), ("agrees", pl.Boolean), ("note", pl.String)]
)

_COPIED_FROM_THE_PLAN = ("testing_order", "family")


def recompute(checked: Checked, table: pl.DataFrame) -> dict[str, Recomputed]:
    """R's numbers for each analysis of a kind that has them, adjusted p values included. R never sees `table`."""
    found = {}
    for name, prepared in checked.prepared.items():
        options = checked.plan.analyses[name]
        in_r = KINDS[options.kind].recompute
        if in_r is not None:
            found[name] = in_r(options, prepared)
    for family in checked.families:
        if all(_has_a_p_value_in_r(member, found, table) for member in family.members):
            _add_adjusted_p_values(family, found)
    return found


def side_by_side(table: pl.DataFrame, recomputed: Mapping[str, Recomputed]) -> pl.DataFrame:
    """results.csv with `r_value`, `r_package` and `agrees`. Where that is empty, `note` says why R did not check."""
    rows = []
    for row in table.iter_rows(named=True):
        key = Key(*(row[name] for name in Key._fields))
        in_r = recomputed.get(row["analysis"])
        numbers = in_r.numbers.get(key, {}) if in_r else {}
        number = numbers.get(row["statistic"])
        if number is None:
            rows.append(row | {"note": _why_unchecked(key, row["statistic"], in_r)})
        elif row["value"] is None and number.value is not None and number.doubt:
            note = f"erplan finds it not estimable, and {number.doubt}, so its number is arbitrary"
            rows.append(row | {"r_value": number.value, "r_package": number.package, "note": note})
        else:
            agrees = _agree(row["statistic"], row["value"], numbers)
            rows.append(row | {"r_value": number.value, "r_package": number.package, "agrees": agrees})
    return pl.DataFrame(rows, schema=COLUMNS)


def _agree(statistic: str, ours: float | None, in_r: Mapping[str, RNumber]) -> bool:
    """To four digits. A value near zero has none of its own, so it is judged against its standard error."""
    theirs = in_r[statistic].value
    if statistic == "sign" and 0 in (ours, theirs) and math.isnan(_value("p_value", in_r)):
        return True  # with no p value, nothing shows how near to null the other side's estimate is
    is_exact_test = "se" not in in_r and "chi_square" not in in_r  # its p value may be 1 for any small difference
    if statistic == "sign" and ours is not None and not is_exact_test and _value("p_value", in_r) > 1 - TOLERANCE:
        return True  # rounding decides the sign of an estimate that is exactly null
    if ours is None or theirs is None:
        return ours == theirs
    if "p_" in statistic and min(ours, theirs) > 0:  # a small p value magnifies the error of its statistic
        is_simulated = in_r[statistic].package == "mvtnorm"
        is_close = math.isclose(math.log(ours), math.log(theirs), rel_tol=TOLERANCE, abs_tol=2 * TOLERANCE)
        return is_close or (is_simulated and abs(ours - theirs) < TOLERANCE)
    floor = 0.0
    if statistic in ("estimate", "lower", "upper"):
        floor = TOLERANCE / 10 * _value("se", in_r, 0.0)
    elif statistic == "mean":
        floor = 1e-10 * _value("sd", in_r, 0.0)
    elif statistic == "chi_square":
        floor = 1e-7
    return math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=floor)


def _value(statistic: str, in_r: Mapping[str, RNumber], default: float = math.nan) -> float:
    value = in_r[statistic].value if statistic in in_r else None
    return default if value is None else value


def _why_unchecked(key: Key, statistic: str, in_r: Recomputed | None) -> str:
    if in_r is None:
        return "this kind of analysis is exploratory, and is not recomputed"
    if key.method == "diagram":
        return "it is a test of the diagram, and no result of the trial"
    if statistic in _COPIED_FROM_THE_PLAN:
        return "it is copied from the plan"
    if statistic in ("adjusted_p_value", "rejected"):
        return "R did not recompute every p value of its family"
    stated = in_r.unchecked.get((key.method, key.term)) or in_r.unchecked.get((key.method, ""))
    return stated or "R's function does not give it"


def _r_row(analysis: str, key: Key, recomputed: Mapping[str, Recomputed]) -> dict[str, RNumber]:
    return recomputed[analysis].numbers.get(key, {}) if analysis in recomputed else {}


def _has_a_p_value_in_r(member: Member, recomputed: Mapping[str, Recomputed], table: pl.DataFrame) -> bool:
    """An arbitrary one does not count: that is one which erplan finds not estimable, and of which R has a doubt."""
    key = member.hypothesis.key
    theirs = _r_row(member.analysis, key, recomputed).get("p_value")
    if theirs is None:
        return False
    if theirs.value is None or not theirs.doubt:
        return True
    is_its_row = [pl.col(name).eq_missing(label) for name, label in key._asdict().items()]
    return table.filter(*is_its_row, analysis=member.analysis, statistic="p_value")["value"].count() > 0


def _add_adjusted_p_values(family: CheckedFamily, recomputed: Mapping[str, Recomputed]) -> None:
    members = family.members
    rows = [_r_row(member.analysis, member.hypothesis.key, recomputed) for member in members]
    tests = {
        name: np.array([_value(name, row) for row in rows]) for name in ("p_value", "p_non_inferiority", "sign", "df")
    }
    tests["better"] = np.array([{"higher": 1, "lower": -1, None: 0}[member.hypothesis.better] for member in members])

    def se_between(first: Member, second: Member) -> float:
        known = recomputed[first.analysis].numbers
        return _value("se", known.get(key_between(first.hypothesis, second.hypothesis, known), {}))

    keys = family.keys
    se = np.array([[se_between(a, b) for b in members] for a in members]) if keys.method == "dunnett" else None
    settings = {"method": keys.method, "alpha": keys.alpha, "se": se}
    if keys.method == "graph":
        settings |= {"weights": np.array(keys.weights), "transitions": np.array(keys.transitions)}
    adjusted = recomputed_by([Path(__file__).with_name("families.R")], tests=tests, family=settings)
    for row, statistics in zip(rows, adjusted.numbers.values()):
        row.update(statistics)
