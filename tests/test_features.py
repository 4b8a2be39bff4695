import datetime
import statistics

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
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


def features(visits, labs, doses, episodes, known=False, **keys):
    return longitudinal_features(
        visits,
        "id",
        time="day",
        grade="grade",
        grades=[1, 2],
        time_varying=["x", "alb"],
        labs={"data": labs, "time": "day", "test": "test", "value": "value"},
        dosing={"data": doses, "start": "day", "end": "end", "dose": "mg"},
        episodes={"data": episodes, "start": "day", "end": "end", "grade_known_from_start": known},
        **keys,
    )


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.integers(0, 60), st.booleans(), st.booleans())
def test_nothing_after_a_visit_and_no_row_order_changes_its_features(seed, cut, remove, known):
    before, later = tables(seed), (pl.col("day") > cut) & (pl.col("id") != "c")
    after = {}
    for name, table in before.items():
        changed = [
            pl.when(later).then(3 - pl.col(c) if c == "grade" else pl.col(c) + 7).otherwise(c).alias(c)
            for c in ("x", "value", "mg", "grade")
            if c in table.columns
        ]
        table = table.filter(~later) if remove else table.with_columns(changed)
        if name == "episodes" and not known:  # one that is under way at the cut may yet reach another grade
            goes_on = pl.col("end").is_null() | (pl.col("end") >= cut)
            table = table.with_columns(grade=pl.when(goes_on).then(3 - pl.col("grade")).otherwise("grade"))
        if "end" in table.columns:  # what is still going on at the cut has another end
            table = table.with_columns(
                end=pl.when(~later & (pl.col("day") <= cut) & (pl.col("end") > cut)).then(cut).otherwise("end")
            )
        if name == "visits":  # every patient keeps a visit
            table = pl.concat([table, before[name].unique("id").with_columns(day=pl.lit(99, pl.Int64))])
        after[name] = table.sample(fraction=1, shuffle=True, seed=seed)
    by_then = [features(**given, known=known).filter(pl.col("day") <= cut) for given in (before, after)]
    assert_frame_equal(*by_then, check_exact=True)


@pytest.mark.parametrize(("seed", "known"), [(0, True), (1, True), (2, False), (3, False), (4, False)])
def test_features_agree_with_brute_force(seed, known):
    given = tables(seed)
    for row in features(**given, known=known).iter_rows(named=True):
        own, day = {name: table.filter(id=row["id"]).sort("day") for name, table in given.items()}, row["day"]
        start, visits = min(own["doses"]["day"][0], day), [d for d in own["visits"]["day"] if d <= day]
        series = {"x": own["visits"].drop_nulls().select("day", "x").rows()}
        series["alb"] = own["labs"].group_by("day", maintain_order=True).agg(pl.col("value").mean()).rows()
        daily = {d: mg for _, first, last, mg in own["doses"].rows() for d in range(first, last + 1)}
        active = [
            grade for _, first, last, grade in own["episodes"].rows() if first <= day and (last is None or last >= day)
        ]
        ended = [grade for _, _, last, grade in own["episodes"].rows() if last is not None and last < day]
        expected = {
            "current_grade": str(max(active, default="none")),
            "time_on_treatment": day - start,
            "recent_dose": sum(mg for d, mg in daily.items() if day - 14 <= d <= day),
            "earlier_dose": sum(mg for d, mg in daily.items() if d <= day - 15),
        }
        if not known:
            expected["current_grade"] = "under way" if active else "none"
            expected["worst_grade"] = max([*ended, 1 if active else 0])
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


def in_unit(given, days):
    return {
        name: table.with_columns(pl.col(c) / days for c in {"day", "end"} & set(table.columns))
        for name, table in given.items()
    }


@pytest.mark.parametrize(("unit", "days"), [("weeks", 7), ("years", 365.25)])
@pytest.mark.parametrize("seed", range(3))
def test_rounding_error_in_times_moves_nothing_across_an_edge(seed, unit, days):
    given = tables(seed)
    rescaled = in_unit(given, days)
    rng = np.random.default_rng(seed)
    for name, table in rescaled.items():
        rescaled[name] = table.with_columns(pl.col("day") * (1 + 1e-13 * rng.standard_normal(len(table))))
    assert_frame_equal(features(**rescaled, time_unit=unit).drop("day"), features(**given).drop("day"), abs_tol=1e-8)


def test_numbers_that_agree_to_twelve_digits_are_one_time_and_one_value():
    visits = {"id": [1, 1], "day": [0.3, 0.1 + 0.2], "x": [0.3, 0.1 + 0.2]}
    with pytest.raises(Refusal, match="duplicate visits"):
        longitudinal_features(visits, "id", time="day")
    assert len(longitudinal_features(visits, "id", time="day", time_varying="x", same_day_visits="merge")) == 1
    assert len(longitudinal_features(visits | {"day": [0.3, 0.3000000001]}, "id", time="day", covariates="x")) == 2


def test_an_episode_that_goes_on_needs_no_grade_yet_unless_that_is_said_to_be_known():
    given = tables(0)
    given["episodes"] = pl.DataFrame({"id": ["a"], "day": [-9], "end": [None], "grade": [None]})
    assert set(features(**given).filter(id="a")["current_grade"]) == {"under way"}
    with pytest.raises(Refusal, match="unknown grade"):
        features(**given, known=True)


def test_without_any_episode_every_visit_has_none():
    given = tables(0)
    assert set(features(**given | {"episodes": given["episodes"].clear()})["current_grade"]) == {"none"}


@pytest.mark.parametrize("name", ["episodes", "doses", "labs"])
def test_a_row_of_a_patient_without_visits_is_refused(name):
    given = tables(0)
    given[name] = given[name].vstack(given[name].head(1).with_columns(id=pl.lit("d")))
    with pytest.raises(Refusal, match=r"1 patient \('d'\) whom 'visits' lacks"):
        features(**given)


@pytest.mark.parametrize(("name", "column"), [("labs", "value"), ("doses", "mg"), ("episodes", "end")])
def test_a_number_too_large_to_model_is_refused_with_its_row(name, column):
    given = tables(0)
    is_second = pl.int_range(pl.len()) == 1
    given[name] = given[name].with_columns(pl.when(is_second).then(1e39).otherwise(column).alias(column))
    with pytest.raises(Refusal, match=rf"'{column}' is 1e\+39 in row 2 "):
        features(**given)


def test_a_frames_own_types_hold():
    arm = pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"]))
    visits = pl.DataFrame({"id": [1, 2], "day": [0, 0], "site": [101, 205], "arm": arm, "fever": [True, False]})
    visits = visits.with_columns(arm=arm.reverse(), text=pl.Series(["b", "a"]))
    found = longitudinal_features(visits, "id", time="day", covariates=["site", "arm", "text"], time_varying="fever")
    assert found["text"].dtype == pl.Enum(["a", "b"])
    assert found.select("site", "fever").rows() == [(101, 1), (205, 0)]
    assert found["arm"].dtype == arm.dtype
