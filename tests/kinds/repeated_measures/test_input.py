"""What is refused before any fit, and how visits are ordered."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import erplan
from erplan.errors import recorded_warnings
from erplan.kinds.repeated_measures.carried_forward import require_no_visit_of_copies
from erplan.kinds.repeated_measures.rows import VisitGrid

FIRST = pl.col("id") == "S0001"
LATER = pl.col("week") > 4
JACKKNIFE = {"methods": "missing_at_random", "imputation": "jackknife"}
ESTIMAND = dict.fromkeys(["population", "treatment", "variable", "summary_measure"], "words")
ESTIMAND["intercurrent_events"] = {"event": "rescue", "strategy": "treatment_policy"}


def changed(column, where, value):
    return lambda rows: rows.with_columns(pl.when(where).then(pl.lit(value)).otherwise(column).alias(column))


def labelled(*labels):
    return lambda rows: rows.with_columns(pl.col("week").replace_strict([4, 8, 12], labels))


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (
            lambda rows: pl.concat([rows, rows.head(1)]),
            {},
            r"more than one row at one visit \('4'\) for 1 patient \('S0001'",
        ),
        (changed("arm", FIRST & LATER, "Other"), {}, "treatment: 'arm' changes .*'S0001'"),
        (changed("baseline", FIRST & LATER, 99), {"by_visit": "baseline"}, "'baseline' changes .*'S0001'"),
        (
            changed("visit", FIRST & (pl.col("week") == 4), "Unscheduled"),
            {"visit": "visit"},
            "'Unscheduled' of 1 patient .'S0001'",
        ),
        (changed("week", FIRST & LATER, None), {}, "'week' is missing for 1 patient"),
        (labelled("Day 10", "Week 2", "Month 1"), {}, "cannot be ordered"),
        (labelled("Day 15 Cycle 1", "Day 1 Cycle 2", "Day 8 Cycle 2"), {}, "cannot be ordered"),
        (labelled("11/2025", "12/2025", "01/2026"), {}, "cannot be ordered"),
        (lambda rows: rows.with_columns(week=pl.int_range(pl.len())), {}, "more than 30 values"),
        (
            lambda rows: rows.with_columns(DTYPE=pl.when(FIRST & LATER).then(pl.lit("LOCF"))),
            {},
            "'LOCF' were carried .*'S0001'",
        ),
        (None, {"subject": False}, "linked by their patient"),
        (None, {"primary_visit": 16}, "'16' is not a visit"),
        (None, {"missing_outcome": "refuse"}, "An outcome is missing"),
        (None, {"methods": "jump_to_reference"}, "the plan must name one"),
        (None, {"delta": {"Drug": 1}}, "acts on imputed values"),
        (None, {"delta": {"Drg": 1}, **JACKKNIFE}, "Did you mean 'Drug'"),
        (None, {"responder": "change < 0", **JACKKNIFE}, "miscounts responders"),
        (None, {"responder": "change < week", **JACKKNIFE, "imputation": "rubin"}, "responder: 'week' changes"),
        (None, {"responder": "baseline < 0", **JACKKNIFE, "imputation": "rubin"}, "Only 'change' is imputed"),
        (None, {"better": "lower", "margin": -1}, "lies above 0"),
        (
            None,
            {"intercurrent_events": {"visit": "sex", "strategy": "hypothetical"}},
            "and the visits are '4', '8', '12'",
        ),
        (None, {"intercurrent_events": {"visit": "baseline", "strategy": "hypothetic"}}, "Did you mean 'hypothetical'"),
        (changed("baseline", FIRST, 8), {"intercurrent_events": {"visit": "baseline", "strategy": "sex"}}, "'S0001'"),
        (
            changed("baseline", FIRST, 8),
            {"intercurrent_events": {"visit": "baseline", "strategy": "hypothetical"}, "estimand": ESTIMAND},
            "which the `estimand` does not name",
        ),
    ],
)
def test_refusals_name_the_cause_and_the_patients(plan, visits, change, keys, message):
    with pytest.raises(erplan.Refusal, match=message):
        erplan.check(plan(**keys), data={"trial": change(visits) if change else visits})


def test_carried_forward_rows_are_used_when_a_filter_names_them(analysed, visits):
    rows = visits.with_columns(DTYPE=pl.when(FIRST & LATER).then(pl.lit("LOCF")))
    found = analysed(rows, where="DTYPE IN ('', 'LOCF')")
    assert found.all("difference") == analysed(visits).all("difference") and "carried forward" in found.warnings


def test_a_visit_that_repeats_each_patients_last_value_is_refused_unless_asked_for(analysed, visits):
    last = visits.drop_nulls("change").sort("week").unique("id", keep="last")
    rows = pl.concat([visits, last.with_columns(week=pl.col("week") * 0 + 99)])
    with pytest.raises(erplan.Refusal, match=r"At the visit '99', .* carried forward"):
        analysed(rows, primary_visit=12)
    assert analysed(rows, where="week < 99").all("difference") == analysed(visits).all("difference")
    assert "repeat earlier ones" in analysed(rows, primary_visit=99).warnings


@pytest.mark.parametrize("name", ["advs_weight", "adlbc_alb_alt_creat"])
def test_the_pilots_end_of_treatment_is_found_to_be_carried_forward(plan, shared_data, name):
    rows = pl.read_csv(shared_data / "cdisc_pilot" / f"{name}.csv", infer_schema_length=None)
    keys = {"subject": "USUBJID", "treatment": "TRTP", "outcome": "CHG", "visit": "AVISIT"}
    for (code,), own in rows.group_by("PARAMCD"):
        where = "ANL01FL = 'Y'" if code == "WEIGHT" else "AVISITN > 0"
        with pytest.raises(erplan.Refusal, match="At the visit 'End of Treatment'"):
            erplan.check(plan(where=where, **keys), data={"trial": own})


def test_a_coarse_score_that_repeats_itself_by_chance_is_not_taken_for_carried_forward():
    rng = np.random.default_rng(0)
    for size, visits, noise in product([20, 60, 400, 5000], [2, 4, 10], [0.2, 0.5, 1]):
        scores = (rng.normal(size=(size, 1)) + noise * rng.normal(size=(size, visits))).round().clip(-2, 2)
        scores[:, :-1][rng.random((size, visits - 1)) < 0.2] = np.nan  # the last visit is the best attended
        grid = VisitGrid(tuple(map(str, range(visits))), scores, np.arange(size), np.zeros(size))
        with recorded_warnings() as warned:
            require_no_visit_of_copies(grid, grid.visits[-1])
        assert not warned


@pytest.mark.parametrize(
    ("labels", "how"),
    [
        (["Week 2", "Week 12", "Week 104"], "text"),
        (["Week 2", "Week 12", "Week 104"], "alphabetical factor"),
        (["1 month", "3 months", "12 months"], "text"),
        (["Day -7", "Day -1", "Day 3"], "text"),
        (["Cycle 1 Day 15", "Cycle 2 Day 1", "Cycle 10 Day 1"], "text"),
        (["C1D8", "C1D15", "C2D1"], "text"),
        (["Start", "Middle", "End"], "factor"),
        (["Start", "Middle", "End"], "levels"),
        (["Start", "Middle", "End"], "twin"),
    ],
)
def test_labelled_visits_keep_their_order(analysed, visits, labels, how):
    kind = {"factor": pl.Enum(labels), "alphabetical factor": pl.Enum(sorted(labels))}.get(how, pl.String)
    rows = visits.with_columns(at=pl.col("week").replace_strict([4, 8, 12], labels).cast(kind)).reverse()
    rows = rows.with_columns(atN="week") if how == "twin" else rows
    found = analysed(rows, visit="at", covariance="ar1", source={"levels": {"at": labels}} if how == "levels" else None)
    assert found.all("difference") == pytest.approx(analysed(visits, covariance="ar1").all("difference"))


@pytest.mark.parametrize("at_baseline", [pl.lit(None, pl.Float64), pl.lit(0.0), pl.col("baseline")])
def test_baseline_rows_are_no_visit(analysed, visits, at_baseline):
    baseline = visits.filter(week=4).with_columns(visit=pl.lit("Baseline"), change=at_baseline)
    keys = {"visit": "visit", "by_visit": "baseline"}
    assert analysed(pl.concat([baseline, visits]), **keys).all("mean") == analysed(visits, **keys).all("mean")


@pytest.mark.parametrize("week_with_it", [0, 4, 12])
def test_the_baseline_is_found_whichever_row_holds_the_covariate(analysed, visits, week_with_it):
    complete = visits.filter(pl.col("change").count().over("id") == 3)
    rows = pl.concat([complete.filter(week=4).with_columns(week=pl.col("week") * 0, change="baseline"), complete])
    rows = rows.with_columns(pl.when(week=week_with_it).then("baseline"))
    found, expected = (analysed(data, by_visit="baseline").all("mean") for data in (rows, complete))
    assert found == pytest.approx(expected)


def test_a_covariate_may_be_blank_on_some_of_a_patients_rows(analysed, visits):
    rows = visits.with_columns(pl.when(~LATER).then("baseline")).reverse()
    assert analysed(rows, by_visit="baseline").all("mean") == pytest.approx(
        analysed(visits, by_visit="baseline").all("mean")
    )
