"""Imputation, intercurrent events, tipping points and responders."""

import numpy as np
import polars as pl
import pytest
from unreported import Unreported

from erplan.simulate.repeated_measures import repeated_measures_trial

JACKKNIFE = {"imputation": "jackknife", "by_visit": "baseline"}
RUBIN = {"imputation": "rubin", "imputations": 20, "by_visit": "baseline"}


@pytest.fixture(scope="module")
def complete():
    return repeated_measures_trial(np.random.default_rng(5), 40, visits=3, effect=-6, dropout=0, gaps=0)


def test_conditional_means_under_missing_at_random_give_the_mmrms_differences(analysed, visits):
    found = analysed(visits, methods=["mmrm", "missing_at_random"], **JACKKNIFE)
    assert found.all("difference", method="missing_at_random") == pytest.approx(found.all("difference", method="mmrm"))


def test_the_jackknife_is_the_analysis_without_each_patient_in_turn(analysed, visits):
    rows = visits.filter(pl.col("id") <= "S0020", pl.col("week") > 4)
    keys = {"methods": "copy_increments", "delta": {"Drug": 2}, "covariance": "unstructured", **JACKKNIFE}
    patients = rows["id"].unique()
    each = [analysed(rows.filter(pl.col("id") != patient), **keys)("difference", visit="12") for patient in patients]
    expected = np.sqrt((len(each) - 1) * np.var(each))
    assert analysed(rows, **keys)("difference", "se", visit="12") == pytest.approx(expected, rel=1e-4)


def test_with_nothing_missing_multiple_imputation_and_responders_are_effects_analyses(analysed, complete, plan_of):
    found = analysed(complete, methods="jump_to_reference", responder="change <= -0.3 * baseline", **RUBIN)
    keys = {
        "treatment": "arm",
        "control": "Placebo",
        "randomized": True,
        "covariates": "baseline",
        "methods": "adjusted",
    }
    for term, outcome in [("difference", "change"), ("responder_difference", {"event": "change <= -0.3 * base"})]:
        rows = complete.filter(week=12).with_columns(base="baseline")
        expected = Unreported(plan_of("effect", outcome=outcome, **keys), trial=rows).several(
            "difference", "estimate se"
        )
        assert found.several(term, "estimate se", visit="12") == pytest.approx(expected)


def test_patients_without_any_outcome_are_imputed_from_the_reference(analysed, complete):
    lost = (pl.col("arm") == "Drug") & (pl.col("id") <= "S0020")
    rows = complete.with_columns(pl.when(~lost).then("change"))
    share_seen = rows.filter(arm="Drug")["change"].is_not_null().mean()
    found = analysed(rows, methods=["mmrm", "jump_to_reference", "copy_increments"], imputation="jackknife")
    observed, *imputed = found.all("difference", visit="12")
    assert imputed == pytest.approx([share_seen * observed] * 2)
    assert found.all("patients", "n", arm="Drug") == [20 * share_seen, 20, 20]


def test_a_patient_whom_the_filter_leaves_no_row_is_imputed_too(analysed, complete):
    rows = complete.filter((pl.col("id") > "S0004") | (pl.col("week") == 4))
    found = analysed(rows, where="week > 4", methods="copy_reference", **RUBIN)
    assert sum(found.all("patients", "n")) == 40 and sum(found.all("pattern", "n", level="no_outcome")) == 4


@pytest.mark.parametrize("keys", [JACKKNIFE, RUBIN, RUBIN | {"better": "lower", "margin": 1, "delta_per_visit": True}])
def test_at_the_tipping_point_the_limit_is_at_the_null(analysed, visits, keys):
    keys = keys | {"methods": "missing_at_random"}
    found = analysed(visits, tipping_point={"Placebo": [-2, 0]}, **keys)
    for in_control, in_arm in [(0, found("tipping_point")), (-2, found("tipping_boundary", at=-2))]:
        shifted = analysed(visits, delta={"Drug": in_arm, "Placebo": in_control}, **keys)
        assert shifted("difference", "upper", visit="12") == pytest.approx(keys.get("margin", 0), abs=1e-8)
    cells = found.table.filter(term="tipping_map", statistic="holds", level="0")
    assert (
        cells["value"].to_list() == (cells["at"] < found("tipping_point")).to_list() and cells["value"].n_unique() == 2
    )


def test_an_arm_that_is_wholly_imputed_from_the_reference_differs_from_it_by_exactly_zero(analysed, visits):
    rows = visits.filter((pl.col("arm") == "Placebo") | (pl.col("week") < 12))
    rows = rows.filter(pl.col("change").is_not_null().any().over("id"))
    found = analysed(rows, methods="jump_to_reference", **JACKKNIFE)
    assert found("difference", visit="12") == 0 == found("difference", "sign", visit="12")


def test_there_is_no_tipping_point_without_a_conclusion_or_without_dropouts(analysed, visits, complete):
    keys = {"methods": "missing_at_random", "tipping_point": True, **RUBIN}
    assert "no conclusion to overturn" in analysed(visits, better="higher", **keys).reasons("tipping_point").pop()
    assert "no imputed value" in analysed(complete, **keys).reasons("tipping_point").pop()


def test_a_patient_alone_at_a_site_takes_only_the_means_errors_from_the_jackknife(analysed, visits):
    rows = visits.with_columns(region=pl.when(pl.col("id") == "S0001").then(pl.lit("Mars")).otherwise("region"))
    found = analysed(rows, covariates="region", methods="jump_to_reference", **JACKKNIFE)
    assert None not in found.all("difference", "se") + found.all("mean") and set(found.all("mean", "se")) == {None}


def test_values_that_the_model_cannot_determine_are_not_made_up(analysed, visits):
    rows = visits.filter((pl.col("week") < 12) | (pl.col("arm") == "Placebo"))
    found = analysed(rows, methods=["missing_at_random", "jump_to_reference"], **RUBIN)
    at_random, by_reference = found.all("difference", visit="12")
    assert at_random is None and abs(by_reference) < 2 * found(
        "difference", "se", method="jump_to_reference", visit="12"
    )


@pytest.fixture(scope="module")
def with_events(complete):
    """Twelve patients have an event from week 8, and their later values are far off."""
    has_event = pl.col("id") <= "S0012"
    after = has_event & (pl.col("week") >= 8)
    return complete.with_columns(
        pl.col("change") + 30 * after,
        event=pl.when(has_event).then(pl.lit("Week 8")),
        day=pl.when(has_event).then(6.5),
        after=after,
    )


def test_a_hypothetical_strategy_sets_later_values_aside(analysed, with_events):
    keys = {"methods": ["mmrm", "jump_to_reference"], **JACKKNIFE}
    expected = analysed(with_events.filter(~pl.col("after")), **keys).all("difference", "se")
    by_label = analysed(
        with_events, visit="visit", intercurrent_events={"visit": "event", "strategy": "hypothetical"}, **keys
    )
    by_number = analysed(with_events, intercurrent_events={"visit": "day", "strategy": "hypothetical"}, **keys)
    assert by_label.all("difference", "se") == by_number.all("difference", "se") == expected
    assert sum(by_label.all("set_aside", "n")) == 24


def test_treatment_policy_keeps_later_values_but_not_in_the_references_model(analysed, with_events):
    event = {"intercurrent_events": {"visit": "day", "strategy": "treatment_policy"}}
    assert analysed(with_events, **event).all("difference") == analysed(with_events).all("difference")
    rows = with_events.filter((pl.col("week") < 12) | (pl.col("id") < "S0035"))
    moved = rows.with_columns(pl.col("change") + 100 * (pl.col("after") & (pl.col("arm") == "Placebo")))
    keys = {"methods": "jump_to_reference", "imputation": "jackknife", **event}
    before, after = (analysed(data, **keys).all("mean", visit="12") for data in (rows, moved))
    share = with_events.filter(arm="Placebo", week=12)["after"].mean()
    assert after == pytest.approx([before[0] + 100 * share, before[1]])


def test_each_patients_strategy_and_method_can_come_from_the_data(analysed, with_events):
    is_early = pl.col("id") <= "S0006"
    rows = with_events.with_columns(
        strategy=pl.when(is_early).then(pl.lit("Hypothetical")).otherwise(pl.lit("Treatment policy")),
        how=pl.lit("missing_at_random"),
    )
    event = {"visit": "day", "strategy": "strategy", "method": "how"}
    found = analysed(rows, methods="jump_to_reference", intercurrent_events=event, **JACKKNIFE)
    expected = analysed(rows.filter(~(is_early & pl.col("after"))), methods="missing_at_random", **JACKKNIFE)
    assert found.all("difference") == expected.all("difference")


def test_responders_follow_the_imputed_values_and_the_delta(analysed, visits):
    keys = {"methods": "missing_at_random", "responder": "change <= -8", **RUBIN}
    seen = visits.filter(arm="Drug", week=12)["change"]
    worst = analysed(visits, delta={"Drug": 1000}, **keys | {"by_visit": []})
    assert worst("responders", arm="Drug") == pytest.approx((seen <= -8).sum() / 30)
    assert analysed(visits, **keys)("responders", arm="Drug") > worst("responders", arm="Drug") + 0.05


@pytest.mark.parametrize("keys", [{}, {"methods": "jump_to_reference", **RUBIN}])
def test_a_subgroup_without_patients_or_without_an_arm_is_not_estimable(analysed, visits, keys):
    group = pl.when(pl.col("arm") == "Drug", pl.col("sex") == "F").then(pl.lit("b")).otherwise(pl.lit("a"))
    found = analysed(visits.with_columns(group=group.cast(pl.Enum(["a", "b", "c"]))), subgroups="group", **keys)
    assert [estimate is None for estimate in found.all("subgroup_effect")] == [False, True, True]
    assert "no patient in the arm Placebo could be analysed" in found.reasons("subgroup_effect")
