import datetime
import statistics

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from erplan import Refusal, longitudinal_features


def tables(seed):
    rng, rows = np.random.default_rng(seed), {name: [] for name in ("visits", "labs", "doses", "episodes")}
    for patient in "abc":
        for day in rng.choice(np.arange(-5, 70), 7, replace=False):
            rows["visits"].append({"id": patient, "day": day, "x": rng.normal(50, 9) if rng.random() < 0.7 else np.nan})
        rows["labs"] += [
            {"id": patient, "day": d, "test": "alb", "value": rng.normal()} for d in rng.integers(-9, 70, 12)
        ]
        for start, end in np.sort(rng.choice(70, 6, replace=False)).reshape(3, 2):
            rows["doses"].append({"id": patient, "day": start, "end": end, "mg": rng.uniform(1, 9)})
        for start in rng.integers(0, 70, 3):
            end = start + rng.integers(0, 30) if rng.random() < 0.8 else np.nan
            rows["episodes"].append({"id": patient, "day": start, "end": float(end), "grade": rng.integers(1, 3)})
    return {name: pl.DataFrame(found).fill_nan(None) for name, found in rows.items()}


def features(visits, labs, doses, episodes, **keys):
    return longitudinal_features(
        visits,
        "id",
        time="day",
        grade="grade",
        grades=[1, 2],
        time_varying=["x", "alb"],
        labs={"data": labs, "time": "day", "test": "test", "value": "value"},
        dosing={"data": doses, "start": "day", "end": "end", "dose": "mg"},
        episodes={"data": episodes, "start": "day", "end": "end"},
        **keys,
    )


@given(st.integers(0, 10_000), st.integers(0, 60), st.booleans())
def test_nothing_after_a_visit_and_no_row_order_changes_its_features(seed, cut, remove):
    before, later = tables(seed), (pl.col("day") > cut) & (pl.col("id") != "c")
    after = {}
    for name, table in before.items():
        changed = [
            pl.when(later).then(3 - pl.col(c) if c == "grade" else pl.col(c) + 7).otherwise(c).alias(c)
            for c in ("x", "value", "mg", "grade")
            if c in table.columns
        ]
        table = table.filter(~later) if remove else table.with_columns(changed)
        if "end" in table.columns:  # what is still going on at the cut has another end
            table = table.with_columns(
                end=pl.when(~later & (pl.col("day") <= cut) & (pl.col("end") > cut)).then(cut).otherwise("end")
            )
        after[name] = table.sample(fraction=1, shuffle=True, seed=seed)
    known = [features(**given).filter(pl.col("day") <= cut) for given in (before, after)]
    assert_frame_equal(*known, check_exact=True)


@pytest.mark.parametrize("seed", range(5))
def test_features_agree_with_brute_force(seed):
    given = tables(seed)
    for row in features(**given).iter_rows(named=True):
        own, day = {name: table.filter(id=row["id"]).sort("day") for name, table in given.items()}, row["day"]
        start, visits = min(own["doses"]["day"][0], day), [d for d in own["visits"]["day"] if d <= day]
        series = {"x": own["visits"].drop_nulls().select("day", "x").rows()}
        series["alb"] = own["labs"].group_by("day", maintain_order=True).agg(pl.col("value").mean()).rows()
        daily = {d: mg for _, first, last, mg in own["doses"].rows() for d in range(first, last + 1)}
        active = [
            grade for _, first, last, grade in own["episodes"].rows() if first <= day and (last is None or last >= day)
        ]
        expected = {
            "current_grade": str(max(active, default="none")),
            "time_on_treatment": day - start,
            "recent_dose": sum(mg for d, mg in daily.items() if day - 14 <= d <= day),
            "earlier_dose": sum(mg for d, mg in daily.items() if d <= day - 15),
        }
        for name, values in series.items():

            def last(until, values=values):
                return next((value for d, value in reversed(values) if d <= until), None)

            for label, (first, final) in {"mean_8_21": (8, 21), "short_mean": (1, 14), "long_mean": (15, 999)}.items():
                inside = [value for d, value in values if first <= day - d <= final]
                expected[f"{name}_{label}"] = statistics.fmean(inside) if inside else last(day - first)
                if label.endswith("mean"):
                    expected[f"{name}_{label[:-4]}sd"] = statistics.stdev(inside) if len(inside) > 1 else None
            lagged = last(visits[-3]) if len(visits) > 2 else None
            expected |= {
                name: last(day),
                f"{name}_baseline": last(start),
                f"{name}_lag2": last(start) if lagged is None else lagged,
            }
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_dates_give_what_study_days_give():
    days = tables(1)
    dated = {
        name: table.with_columns(
            (pl.lit(datetime.date(2020, 2, 1)) + pl.duration(days=pl.col(c))).alias(c)
            for c in {"day", "end"} & set(table.columns)
        )
        for name, table in days.items()
    }
    assert_frame_equal(features(**dated).drop("day"), features(**days).drop("day"))
    with pytest.raises(Refusal, match="not both dates"):
        features(**days | {"labs": dated["labs"]})


def test_the_published_steps_that_look_ahead_are_options():
    visits = {"id": [1, 1], "day": [0, 9], "x": [None, 5.0]}
    default = longitudinal_features(visits, "id", time="day", time_varying="x")
    published = longitudinal_features(
        visits, "id", time="day", time_varying="x", baseline_from_later=True, time_to_next_visit=True
    )
    assert default["x_baseline"][0] is None and published.select("x_baseline", "time_to_next_visit").row(0) == (5, 9)


def test_overlapping_doses_are_refused_with_the_patient_named():
    given = tables(0)
    with pytest.raises(Refusal, match=r"Doses overlap for 1 patient \('a'\)"):
        features(**given | {"doses": given["doses"].vstack(given["doses"].head(1))})
