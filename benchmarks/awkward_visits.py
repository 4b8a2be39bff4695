"""Runs generated awkward trials of `repeated_measures` and `concentration_qt`, and has R recompute every number.

The trials have tiny arms, heavy dropout, gaps, empty visits, patients without outcomes, correlations near 1, extreme
units, nested and missing covariates, and events of either strategy. Each number must agree with R or be not estimable.
"""

import argparse
import collections
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import erplan
from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.quantities import STRUCTURE_NAMES
from erplan.simulate.concentration_qt import concentration_qt_study


def repeated_measures(rng):
    """An analysis's keys, and its data."""
    is_imputed = rng.random() < 0.45
    sizes = rng.choice([2, 6, 12, 20] if is_imputed else [1, 4, 12, 25, 50], rng.choice([2, 2, 3]))
    arm = np.repeat(np.arange(len(sizes)), sizes)
    n = len(arm)
    visits = int(rng.choice([1, 2, 3, 4] if is_imputed else [1, 2, 3, 4, 6, 10]))
    unit = 10.0 ** rng.choice([0, 0, -9, 12])
    z = rng.normal(size=n)
    site = rng.choice(5, n, p=[0.4, 0.3, 0.17, 0.1, 0.03])
    y = unit * (_errors(rng, n, visits) + np.outer(z + 0.8 * arm, np.linspace(0.3, 1, visits)) + rng.choice([0, 1000]))
    y[_missed(rng, arm, visits)] = np.nan
    y[0, 0] = unit
    patients = {
        "id": np.arange(n),
        "arm": np.array(list("ABC"))[arm],
        "x": 10.0 ** rng.choice([0, -8, 9]) * (z + rng.choice([0, 1000])),
        "site": np.array(list("vwxyz"))[site],
        "area": np.where(site < 2, "north", "south"),
        "sex": rng.choice(["F", "M"], n),
        "gaps": np.where((rng.random(n) < 0.1) & (np.arange(n) > 0), np.nan, rng.normal(size=n).round(1)),
        "event_week": np.where(rng.random(n) < 0.25, 4.0 * rng.integers(1, visits + 1, n), np.nan),
        "strategy": rng.choice(terms.STRATEGIES, n),
    }
    patients["event_week"][0] = np.nan
    rows = pl.DataFrame(patients, nan_to_null=True)[np.repeat(np.arange(n), visits)]
    rows = rows.with_columns(week=np.tile(4 * np.arange(1, visits + 1), n), y=pl.Series(y.ravel(), nan_to_null=True))

    chances = {"x": 0.6, "sex": 0.3, "area": 0.2, "site": 0.25, "gaps": 0.15}
    covariates = [name for name, chance in chances.items() if rng.random() < chance]
    keys = {
        "kind": "repeated_measures",
        "treatment": "arm",
        "control": "A",
        "randomized": True,
        "outcome": "y",
        "visit": "week",
        "covariates": covariates,
        "by_visit": [name for name in covariates if name in ("x", "sex") and rng.random() < 0.5],
        "missing_covariates": "impute",
        "covariance": list(STRUCTURE_NAMES)[rng.choice([0, 0, 0, 1, 2, 3, 4, 5]) :],
    }
    sometimes = {
        "df": "satterthwaite",
        "mean_weights": "proportional",
        "subgroups": "sex",
        "confidence": 0.9,
        "intercurrent_events": {"visit": "event_week", "strategy": "strategy"},
    }
    if is_imputed:
        keys |= {"methods": [str(name) for name in rng.choice([terms.MMRM, *terms.IMPUTING], 2, replace=False)]}
        keys |= {"imputation": str(rng.choice(["jackknife", "rubin"])), "imputations": 10}
        keys |= {"tipping_point": True, "delta_per_visit": bool(rng.random() < 0.3)}
        sometimes["delta"] = {"B": -0.5 * unit}
        if keys["imputation"] == "rubin":
            sometimes["responder"] = f"y > {np.nanmedian(y)}"
    keys |= {key: value for key, value in sometimes.items() if rng.random() < 0.3}
    if rng.random() < 0.3:
        keys |= {"better": "higher", "margin": -0.5 * unit}
    return keys, rows


def _errors(rng, n, visits):
    lags = np.abs(np.arange(visits)[:, None] - np.arange(visits))
    correlation = rng.choice([0, 0.5, 0.8, 0.99]) ** (lags ** rng.choice([0.01, 0.5, 1]))
    return rng.multivariate_normal(np.zeros(visits), correlation, n) * np.linspace(1, rng.choice([1, 3]), visits)


def _missed(rng, arm, visits):
    n = len(arm)
    last = np.where(rng.random(n) < rng.choice([0, 0.2, 0.5]), rng.integers(0, visits, n), visits)
    missed = (np.arange(visits) >= last[:, None]) | (rng.random((n, visits)) < rng.choice([0, 0, 0.1]))
    if rng.random() < 0.1:
        missed[arm == rng.choice(arm), -1] = True
    if rng.random() < 0.1:
        missed[:, rng.integers(visits)] = True
    return missed


def concentration_qt(rng):
    layout = str(rng.choice(["parallel", "crossover"]))
    rows = concentration_qt_study(
        rng, int(rng.choice([8, 12, 24])), layout, rng.choice([0, 0.004, 0.03]), rng.choice([0, 2])
    )
    rows = rows.filter(pl.col("arm").is_in(["Placebo", "400 mg", "150 mg", "50 mg"][: rng.integers(2, 5)]))
    rows = rows.filter(pl.col("hours").is_in(np.array([2, 1, 4, 24, 0.5, 3, 6, 8, 12])[: rng.choice([3, 5, 9])]))

    def sometimes_missing(name):
        return pl.when(pl.Series(rng.random(len(rows)) >= rng.choice([0, 0.1]))).then(name)

    rows = rows.with_columns(sometimes_missing("qtcf"), sometimes_missing("conc") * 10.0 ** rng.choice([0, -9, 6]))
    keys = {
        "kind": "concentration_qt",
        "treatment": "arm",
        "control": "Placebo",
        "concentration": "conc",
        "time": "hours",
        "qtc": "qtcf",
        "baseline": "qtcf_baseline",
        "heart_rate": "hr",
        "baseline_heart_rate": "hr_baseline",
        "at": [0, 2 * rows["conc"].max()],
        "df": str(rng.choice(["kenward_roger", "kenward_roger", "satterthwaite"])),
        "random_period": layout == "crossover" and bool(rng.random() < 0.3),
    }
    return keys, rows


KINDS = {"repeated_measures": repeated_measures, "concentration_qt": concentration_qt}


def checked_in_r(kind, seed):
    """Every number of one trial, beside R's."""
    keys, rows = KINDS[kind](np.random.default_rng(seed))
    plan = {"study": {"id": "awkward", "subject": "id"}, "analyses": {"a": keys}}
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=erplan.ErplanWarning),
    ):
        output = erplan.run(plan, Path(folder) / "out", data={"trial": rows}, jobs=1)
        return erplan.verify_against_r(output.folder, data={"trial": rows}).table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    given = parser.parse_args()
    counts = collections.Counter()
    notes = collections.Counter()
    for seed in range(given.seed, given.seed + given.trials):
        try:
            table = checked_in_r(given.kind, seed)
        except erplan.ErplanError as error:
            counts["trials that failed"] += 1
            print(f"Trial {seed} failed: {error}", flush=True)
            continue
        wrong = table.filter(~pl.col("agrees"))
        counts.update(trials=1, numbers=len(table), recomputed=table["agrees"].count(), disagreeing=len(wrong))
        counts.update({"not estimable": table["value"].null_count(), "trials that disagree": len(wrong) > 0})
        notes.update(table["note"].drop_nulls())
        for row in wrong.head(3).to_dicts():
            print(f"Trial {seed} ({len(wrong)}):", *(value for value in row.values() if value is not None), flush=True)
    print(
        dict(counts),
        "Not recomputed, because:",
        *(f"{count:8} {note}" for note, count in notes.most_common()),
        sep="\n",
    )
