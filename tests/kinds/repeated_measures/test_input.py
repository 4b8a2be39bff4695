"""What is refused before any fit, and how visits are ordered."""

import polars as pl
import pytest

import erplan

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


@pytest.mark.parametrize(
    ("labels", "how"),
    [
        (["Week 2", "Week 12", "Week 104"], "text"),
        (["Week 2", "Week 12", "Week 104"], "alphabetical factor"),
        (["1 month", "3 months", "12 months"], "text"),
        (["Day -7", "Day -1", "Day 3"], "text"),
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


def test_a_covariate_may_be_blank_on_some_of_a_patients_rows(analysed, visits):
    rows = visits.with_columns(pl.when(~LATER).then("baseline")).reverse()
    assert analysed(rows, by_visit="baseline").all("mean") == pytest.approx(
        analysed(visits, by_visit="baseline").all("mean")
    )
