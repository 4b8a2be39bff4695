"""The MMRM on made-up trials: what it must equal, what it must not depend on, and what it does on hard data."""

import awkward_visits
import numpy as np
import polars as pl
import pytest
from unreported import Unreported

from erplan.simulate.repeated_measures import repeated_measures_trial

ALL = "estimate se df p_value"


def ancova(plan_of, rows, **keys):
    usual = {"treatment": "arm", "control": "Placebo", "randomized": True, "outcome": "change", "methods": "adjusted"}
    return Unreported(plan_of("effect", subject="id", **usual | keys), trial=rows)


@pytest.mark.parametrize("keys", [{}, {"df": "satterthwaite", "covariance": "ar1"}])
def test_one_visit_gives_ancova(analysed, visits, plan_of, keys):
    rows = visits.filter(week=4)
    found = analysed(rows, covariates=["baseline", "region"], **keys)
    expected = ancova(plan_of, rows, covariates=["baseline", "region"])
    assert found.several("difference", ALL) == pytest.approx(expected.several("difference", ALL))
    assert found.all("mean", "upper") == pytest.approx(expected.all("mean", "upper"))


def test_complete_data_give_ancova_at_each_visit_and_of_the_average(analysed, plan_of):
    rows = repeated_measures_trial(np.random.default_rng(1), 30, dropout=0, gaps=0)
    found = analysed(rows, by_visit="baseline")
    at_week_8 = ancova(plan_of, rows.filter(week=8), covariates="baseline")
    averages = rows.group_by("id", "arm", "baseline").agg(pl.col("change").mean())
    assert found.several("difference", ALL, visit="8") == pytest.approx(at_week_8.several("difference", ALL))
    expected = ancova(plan_of, averages, covariates="baseline").several("difference", ALL)
    assert found.several("average_difference", ALL) == pytest.approx(expected)


@pytest.mark.parametrize("structure", ["unstructured", "toeplitz_heterogeneous", "ar1"])
@pytest.mark.parametrize("unit", [1e-12, 1e14])
def test_units_row_order_and_visit_labels_change_nothing(analysed, visits, structure, unit):
    keys = {"by_visit": "baseline", "covariance": structure}
    estimate, se, df, p = analysed(visits, **keys).several("difference", ALL, visit="12")
    changed = visits.sample(fraction=1, shuffle=True, seed=0)
    changed = changed.with_columns((pl.col("change") + 1e5) * unit, (pl.col("baseline") + 1e4) / unit)
    found = analysed(changed, visit="visit", **keys).several("difference", ALL, visit="Week 12")
    assert found == pytest.approx((estimate * unit, se * unit, df, p), rel=1e-6, abs=0)


@pytest.mark.parametrize("correlation", [0.6, 0.99])
def test_ten_visits_of_forty_patients_with_half_lost_converge(analysed, correlation):
    for seed in range(4):
        rows = repeated_measures_trial(
            np.random.default_rng(seed), 40, 10, dropout=0.5, gaps=0, correlation=correlation
        )
        found = analysed(rows, by_visit="baseline")
        assert found("covariance_structure", "used", group="unstructured") == 1
        assert abs(found("difference", visit="40") + 3) < 4 * found("difference", "se", visit="40")


def test_a_structure_without_a_maximum_gives_way_to_the_next_in_the_plan(analysed):
    rows = repeated_measures_trial(np.random.default_rng(0), 20, 10, dropout=0, gaps=0).filter(pl.col("id") <= "S0008")
    found = analysed(rows, covariance=["unstructured", "ar1", "compound_symmetry"])
    assert found.all("covariance_structure", "used") == [0, 1]
    assert found.all("difference", "se") == analysed(rows, covariance="ar1").all("difference", "se")
    alone = analysed(rows, covariance="unstructured")
    assert set(alone.all("difference")) == {None} and alone.reasons("mean") == {
        "no covariance structure could be fitted"
    }


def test_visits_never_seen_together_leave_the_unstructured_covariance_undetermined(analysed, visits):
    skipped = pl.when(pl.col("id") <= "S0030").then(4).otherwise(12)
    found = analysed(visits.filter(pl.col("week") != skipped), covariance=["unstructured", "ar1"])
    assert found.reasons("covariance_structure") == {"the visits observed do not determine all its parameters"}


def test_a_visit_that_everybody_missed_keeps_its_place(analysed):
    rows = repeated_measures_trial(np.random.default_rng(2), 60)
    found = analysed(rows.with_columns(pl.when(pl.col("week") != 12).then("change")), covariance="ar1")
    neighbours = found("covariance", "correlation", visit="8", level="4")
    assert found("covariance", "correlation", visit="16", level="8") == pytest.approx(neighbours**2)
    assert [estimate is None for estimate in found.all("difference")] == [False, False, True, False]


def test_an_arm_without_outcomes_at_a_visit_leaves_the_rest_estimable(analysed):
    rows = repeated_measures_trial(np.random.default_rng(2), 60, arms=3)
    found = analysed(rows.filter((pl.col("week") < 16) | (pl.col("arm") != "High dose")))
    assert found("difference", arm="High dose", versus="Placebo", visit="16") is None
    assert found.reasons("difference") == {"no patient in the arm High dose has an outcome at that visit"}
    assert found("difference", "se", arm="Low dose", versus="Placebo", visit="16") > 0
    assert found("arm_by_visit", "numerator_df") == 5


def test_outcomes_that_never_vary_are_not_estimable_and_still_reported(run, plan, visits):
    keys = {"methods": ["mmrm", "copy_reference"], "imputation": "rubin", "tipping_point": True, "subgroups": "sex"}
    found = run(plan(**keys), data={"trial": visits.with_columns(change=1.0)})
    assert "not estimable, because no covariance structure could be fitted" in found.findings
    assert "leaves no variation" in found.findings


def test_a_factor_that_contains_another_changes_no_difference(analysed, visits):
    rows = visits.with_columns(west=pl.col("region") == "Americas")
    nested = analysed(rows, covariates=["west", "region"])
    assert nested.all("difference", "se") == pytest.approx(analysed(rows, covariates="region").all("difference", "se"))
    assert None not in nested.all("mean")


def test_margins_subgroups_and_dunnetts_test_are_at_the_primary_visit(analysed):
    rows = repeated_measures_trial(np.random.default_rng(3), 90, arms=3)
    keys = {"primary_visit": 12, "better": "lower", "margin": 2, "confidence": 0.9}
    found = analysed(rows, subgroups="sex", multiplicity={"method": "dunnett", "analyses": "a"}, **keys)
    place = {"arm": "High dose", "versus": "Placebo", "visit": "12"}
    raw = 2 * found("difference", "p_non_inferiority", **place)
    assert raw < found("difference", "adjusted_p_value", **place) < 2 * raw
    assert len(found.all("difference", "adjusted_p_value")) == 2
    at_the_limit = analysed(rows, **keys | {"margin": found("difference", "upper", **place | {"arm": "Low dose"})})
    assert at_the_limit("difference", "p_non_inferiority", arm="Low dose") == pytest.approx(0.05)
    women = analysed(rows.filter(sex="F"))
    assert found("subgroup_effect", "se", level="F", **place) == pytest.approx(women("difference", "se", **place))


def test_each_parameter_is_analysed_alone(analysed, visits):
    doubled = visits.filter(pl.col("week") < 12).with_columns(pl.col("change") * 2, test=pl.lit("B"))
    found = analysed(pl.concat([visits.with_columns(test=pl.lit("A")), doubled]), parameter="test")
    assert found.all("difference", parameter="A") == analysed(visits).all("difference")
    assert found.all("difference", parameter="B") == analysed(doubled).all("difference")


@pytest.fixture(scope="module")
def confounded():
    """No effect. Frail patients are treated more, and do worse. Frailty is lost more among the treated."""
    rng = np.random.default_rng(0)
    frailty = rng.normal(size=600)
    treated = rng.random(600) < 1 / (1 + np.exp(-frailty))
    change = np.outer(frailty, [1, 2, 3]) + rng.normal(size=(600, 1)) + rng.normal(size=(600, 3))
    patients = {"id": np.arange(600), "arm": np.where(treated, "Drug", "Placebo"), "frailty": frailty}
    patients["lost"] = rng.random(600) < np.where(treated, 0.4, 0.2)
    return pl.DataFrame(patients)[np.repeat(np.arange(600), 3)].with_columns(
        week=np.tile([1, 2, 3], 600), change=change.ravel()
    )


def test_the_diagrams_confounder_is_adjusted_for_and_imputed_only_when_asked(analysed, confounded):
    dag = {"edges": ["frailty -> arm -> change", "frailty -> change"]}
    common = analysed(confounded, dag=dag)
    assert common.all("difference") == analysed(confounded, covariates="frailty").all("difference")
    assert "list them under `by_visit`" in common.warnings
    rows = confounded.with_columns(pl.when(~pl.col("lost")).then("frailty"))
    with pytest.raises(ValueError, match="'frailty' is missing"):
        analysed(rows, dag=dag)
    keys = {"dag": dag, "by_visit": "frailty", "missing_covariates": "impute"}
    estimate, se = analysed(rows, **keys).several("difference", "estimate se", visit="3")
    assert abs(estimate) < 2 * se < 0.4  # a median and a marker give 0.7
    with pytest.raises(ValueError, match="cannot impute it together"):
        analysed(rows, methods="missing_at_random", imputation="rubin", **keys)


def test_of_two_maxima_the_higher_is_found(analysed):
    """One patient, seen once, is 1,000 SDs off. The first start ends at a negative correlation, 63 lower in log
    likelihood. The expected value is from R's mmrm.
    """
    keys, rows = awkward_visits.repeated_measures(np.random.default_rng(1021))
    found = analysed(rows, **{key: keys[key] for key in keys if key not in ("kind", "subgroups", "tipping_point")})
    assert found("mean", method="copy_reference", arm="A", visit="8") == pytest.approx(519.2423, rel=1e-5)
