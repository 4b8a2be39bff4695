"""Lists what differs between two runs."""

from pathlib import Path
from typing import Any

import polars as pl

from erplan.plan.meaning import changes
from erplan.results import KEYS
from erplan.runner.output import Output

_NEAR_ZERO = 1e-3  # no relative tolerance is any use at zero, so smaller values are allowed as much as this one


def compare(first: str | Path, second: str | Path, tolerance: float = 0.0) -> list[str]:
    """What differs between two runs: plan, data, software, and each result beyond a relative `tolerance`."""
    before = Output.open(first)
    after = Output.open(second)
    return [*changes(_setting(before), _setting(after)), *different_results(before.table, after.table, tolerance)]


def different_results(before: pl.DataFrame, after: pl.DataFrame, tolerance: float) -> list[str]:
    old = before.select(*KEYS, old="value", in_old=True)
    new = after.select(*KEYS, new="value", in_new=True)
    both = old.join(new, on=KEYS, how="full", coalesce=True, nulls_equal=True, maintain_order="left_right")
    close = pl.col("old").is_close(pl.col("new"), rel_tol=tolerance, abs_tol=tolerance * _NEAR_ZERO).fill_null(False)
    same = pl.col("in_old").eq_missing(pl.col("in_new")) & (pl.col("old").eq_missing(pl.col("new")) | close)
    lines = []
    for row in both.filter(~same).iter_rows(named=True):
        key = " / ".join(str(row[name]) for name in KEYS if row[name] is not None)
        was = row["old"] if row["in_old"] else "absent"
        became = row["new"] if row["in_new"] else "absent"
        lines.append(f"{key}: {was} -> {became}")
    return lines


def _setting(output: Output) -> dict[str, Any]:
    manifest = output.manifest
    data = {name: origin.sha256[:16] for name, origin in manifest.data.items()}
    return {"plan": output.plan.meaning(), "data": data, "versions": manifest.versions, "blinded": manifest.blinded}
