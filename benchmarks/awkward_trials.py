"""Runs generated awkward trials, and has R recompute every number. The tests run the first few dozen.

The trials have ties, tiny arms, arms whose outcomes are all missing, arms and strata without events, nested, constant
and missing covariates, up to four arms, and extreme units. Each number must agree with R or be not estimable, and every
interval must lie within what its quantity can be.
"""

import argparse
import collections
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import erplan
from erplan.results import KEYS

TYPES = ("continuous", "binary", "time_to_event", "count", "ordinal", "competing_risks", "recurrent_events")


def awkward_trial(seed):
    """A plan with one analysis, and its data."""
    rng = np.random.default_rng(seed)
    kind = TYPES[seed % len(TYPES)]
    data, keys = _patients(rng)
    effect = rng.normal(0, 0.5, 4)[data["dose"]] + 0.5 * data.pop("z")
    spared = np.zeros(len(effect), bool)  # these patients have no event
    for column, chance in (("arm", 0.25), ("site", 0.3), ("sex", 0.1)):
        if rng.random() < chance:
            spared |= data[column] == rng.choice(data[column])
    keys |= globals()[f"_{kind}"](rng, data, effect, spared)
    frame = pl.DataFrame(data, nan_to_null=True)
    if kind == "recurrent_events":
        frame = frame.explode("start", "y", "event")
    if rng.random() < 0.25:
        lost = rng.random(len(frame)) < 0.2
        if rng.random() < 0.4:
            lost |= frame["arm"].to_numpy() == rng.choice(data["arm"])
        lost[rng.integers(len(lost))] = False
        frame = frame.with_columns(y=pl.when(~pl.Series(lost)).then("y"))
        keys["missing_outcome"] = "exclude"
    plan = {"study": {"id": "awkward", "subject": "id"}, "analyses": {"a": keys}}
    if rng.random() < 0.4:
        is_one_model = keys.get("methods", [""])[0] != "mantel_haenszel"
        plan["multiplicity"] = {
            "method": str(rng.choice(["holm", "hochberg", "dunnett"][: 2 + is_one_model])),
            "analyses": "a",
        }
    return plan, {"trial": frame}


def _patients(rng):
    sizes = [
        int(rng.choice([1, 2, 4, 10, 25, 60], p=[0.04, 0.06, 0.1, 0.2, 0.3, 0.3]))
        for _ in range(rng.choice([2, 2, 3, 4]))
    ]
    dose = np.repeat(np.arange(len(sizes)), sizes)
    n = len(dose)
    site = rng.choice(6, n, p=[0.4, 0.25, 0.15, 0.1, 0.07, 0.03])
    z = rng.normal(size=n)
    unit = 10.0 ** rng.choice([0, 0, -8, 9])
    data = {
        "id": np.arange(n),
        "arm": np.array(list("ABCD"))[dose],
        "dose": dose,
        "site": np.array(list("uvwxyz"))[site],
        "area": np.where(site < 2, "north", "south"),
        "sex": rng.choice(["F", "M"], n),
        "x": unit * (z + rng.choice([0, 1000])),
        "twice_x": 2 * z,
        "same": np.ones(n),
        "gaps": np.where((rng.random(n) < 0.1) & (np.arange(n) > 0), np.nan, rng.normal(size=n).round(1)),
        "z": z,
    }
    chances = {"x": 0.5, "sex": 0.3, "area": 0.2, "site": 0.25, "twice_x": 0.1, "same": 0.1, "gaps": 0.15}
    keys = {"kind": "effect", "treatment": "arm", "control": "A", "randomized": True, "missing_covariates": "impute"}
    keys["covariates"] = [str(name) for name in rng.permutation(list(chances)) if rng.random() < chances[name]]
    keys["confidence"] = float(rng.choice([0.95, 0.95, 0.9, 0.99]))
    for key, value in (
        ("strata", str(rng.choice(["site", "area"]))),
        ("subgroups", str(rng.choice(["sex", "site"]))),
        ("dose", "dose"),
    ):
        if rng.random() < 0.3:
            keys[key] = value
    return data, keys


def _margin(rng, better, margin):
    return {"better": better, "margin": margin} if rng.random() < 0.3 else {}


def _continuous(rng, data, effect, spared):
    unit = 10.0 ** rng.choice([0, 0, -9, 12])
    data["y"] = unit * np.where(spared, 3, (effect + rng.normal(size=len(effect))).round(rng.choice([0, 3])))
    keys = {"outcome": {"column": "y", "type": "continuous"}, "variance": str(rng.choice(["model", "robust"]))}
    return keys | _margin(rng, "higher", -0.5 * unit)


def _binary(rng, data, effect, spared):
    happened = rng.random(len(effect)) < expit(effect + rng.choice([-2.5, -1, 0]))
    data["y"] = np.where(spared, rng.random() < 0.2, happened).astype(int)
    methods = ["adjusted", "unadjusted", "exact"]
    methods.insert(rng.choice([0, 1]), "mantel_haenszel")
    keys = {"outcome": {"event": "y = 1"}, "variance": str(rng.choice(["ye", "ge", "ge_hc0"])), "methods": methods}
    return keys | {"interactions": bool(rng.random() < 0.15)} | _margin(rng, "higher", -0.1)


def _times(rng, data, effect, spared):
    unit = 10.0 ** rng.choice([0, 0, -7, 8])
    time = rng.exponential(6 * np.exp(-effect))
    censoring = rng.uniform(0, rng.choice([8, 30]), len(time))
    data["y"] = unit * np.minimum(time, censoring).round(rng.choice([0, 0, 4]))
    data["event"] = ((time < censoring) & ~spared).astype(int)
    keys = {"ties": str(rng.choice(["efron", "breslow"])), "times": [3 * unit, 9 * unit]}
    return keys | _margin(rng, "higher", 1.3)


def _time_to_event(rng, data, effect, spared):
    keys = _times(rng, data, effect, spared) | {"outcome": {"time": "y", "event": "event = 1"}}
    return keys | ({"horizon": 2 * keys["times"][0]} if rng.random() < 0.4 else {})


def _competing_risks(rng, data, effect, spared):
    keys = _times(rng, data, effect, spared)
    data["event"] = np.where(rng.random(len(effect)) < rng.choice([0, 0.2, 0.5]), 2, data["event"])
    return keys | {"outcome": {"time": "y", "event": "event = 1", "competing": "event = 2"}}


def _count(rng, data, effect, spared):
    years = rng.uniform(0.2, 2, len(effect))
    shape = rng.choice([0.7, 3, 1e6])
    data["y"] = (
        rng.poisson(rng.choice([0.3, 2, 20]) * np.exp(effect) * years * rng.gamma(shape, 1 / shape, len(years)))
        * ~spared
    )
    data["time"] = years * 10.0 ** rng.choice([0, 0, -6, 8])
    return {"outcome": {"count": "y", "time": "time"}} | _margin(rng, "lower", 1.25)


def _ordinal(rng, data, effect, spared):
    cuts = np.sort(rng.normal(0, 1.5, rng.integers(1, 7)))
    data["y"] = cuts.searchsorted(effect + rng.logistic(size=len(effect))) * ~spared
    return {"outcome": {"ordinal": "y"}} | _margin(rng, "higher", 0.8)


def _recurrent_events(rng, data, effect, spared):
    data |= {"start": [], "y": [], "event": []}
    for rate, is_spared in zip(np.exp(effect), spared):
        end = int(rng.integers(3, 20))
        days = [day for day in range(1, end) if rng.random() < min(0.08 * rate, 0.8) and not is_spared]
        data["start"].append([0, *days])
        data["y"].append([*days, end])
        data["event"].append([1] * len(days) + [0])
    keys = {
        "outcome": {"start": "start", "time": "y", "event": "event = 1"},
        "ties": str(rng.choice(["efron", "breslow"])),
    }
    return keys | _margin(rng, "lower", 1.25)


def checked_in_r(seed):
    """Every number of one trial, beside R's."""
    plan, data = awkward_trial(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=erplan.ErplanWarning),
    ):
        output = erplan.run(plan, Path(folder) / "out", data=data, jobs=1)
        return erplan.verify_against_r(output.folder, data=data).table


def impossible_intervals(table, kind):
    """The intervals that miss their own estimate, or leave the range of their quantity."""
    index = [key for key in KEYS if key != "statistic"]
    wide = table.filter(pl.col("statistic").is_in(["estimate", "lower", "upper"])).pivot(
        "statistic", index=index, values="value"
    )
    term = pl.col("term")
    is_risk = term.is_in(["survival", "incidence"]) | ((term == "mean") & (kind == "binary"))
    is_risk_difference = (term == "difference") & (pl.col("at").is_not_null() | (kind == "binary"))
    is_positive = is_risk | term.str.contains("ratio") | ((term == "mean") & (kind != "continuous"))
    least = pl.when(is_risk_difference).then(-1).when(is_positive).then(0).otherwise(-np.inf)
    most = pl.when(is_risk | is_risk_difference).then(1).otherwise(np.inf)
    lower, estimate, upper = pl.col("lower"), pl.col("estimate"), pl.col("upper")
    return wide.filter((lower < least) | (upper > most) | (lower > estimate) | (upper < estimate))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    given = parser.parse_args()
    counts, notes = collections.Counter(), collections.Counter()
    for seed in range(given.seed, given.seed + given.trials):
        kind = TYPES[seed % len(TYPES)]
        try:
            table = checked_in_r(seed)
        except erplan.ErplanError as error:
            counts["trials that failed"] += 1
            print(f"Trial {seed} ({kind}) failed: {error}", flush=True)
            continue
        wrong = table.filter(~pl.col("agrees"))
        outside = impossible_intervals(table, kind)
        counts.update(
            {"trials": 1, "numbers": len(table), "recomputed": table["agrees"].count(), "disagreeing": len(wrong)}
        )
        counts.update({"not estimable": table["value"].null_count(), "impossible intervals": len(outside)})
        notes.update(table["note"].drop_nulls())
        for row in [*wrong.head(4).to_dicts(), *outside.to_dicts()]:
            print(f"Trial {seed} ({kind}):", *(value for value in row.values() if value is not None), flush=True)
    print(
        dict(counts),
        "Not recomputed, because:",
        *(f"{count:8} {note}" for note, count in notes.most_common()),
        sep="\n",
    )
