"""The five engineerings in straightforward pandas: groupby, shift and rolling windows."""

import sys
import time

import pandas as pd

visits = pd.read_parquet("data.parquet")
start = time.perf_counter()
visits = visits.sort_values(["id", "day"], ignore_index=True)
names = [name for name in visits if name not in ("id", "day")]
by_patient = visits.groupby("id")[names]
now = by_patient.ffill()
baseline = visits[names].where(~visits["id"].duplicated()).groupby(visits["id"]).ffill()
found = [now, baseline, now - baseline, *(now.groupby(visits["id"]).shift(lag).fillna(baseline) for lag in (1, 2))]
timed = visits.set_index(pd.to_datetime(visits["day"], unit="D"))


def sums(days, power):
    """Over the days before each visit; the power 0 counts."""
    values = (timed[names] ** power).where(timed[names].notna()).assign(id=timed["id"])
    return values.groupby("id")[names].rolling(f"{days}D", closed="left").sum().fillna(0).reset_index(drop=True)


counts, totals = ({0: 0} | {days: sums(days, power) for days in (7, 14, 21, 42, 9999)} for power in (0, 1))
squares = {0: 0} | {days: sums(days, 2) for days in (14, 9999)}
for near, far in ((0, 7), (7, 21), (21, 42), (0, 14), (14, 9999)):
    n, total = counts[far] - counts[near], totals[far] - totals[near]
    found.append(total / n)
    if far in squares:
        found.append(((squares[far] - squares[near] - total**2 / n) / (n - 1)) ** 0.5)
print(pd.concat(found, axis=1).shape, file=sys.stderr)
print(time.perf_counter() - start)
