"""The MMRM and reference-based imputation, against values from R's mmrm and rbmi and those published for SAS."""

import numpy as np
import polars as pl
import pytest
from reference import digits, six_digits
from unreported import Unreported

from erplan.inference.rubin import rubins_rules
from erplan.models.mixed.mmrm import Measurements, Mmrm
from erplan.models.mixed.small_sample import KenwardRoger

STRUCTURES = {
    "us": "unstructured",
    "toeph": "toeplitz_heterogeneous",
    "toep": "toeplitz",
    "ar1h": "ar1_heterogeneous",
    "ar1": "ar1",
    "cs": "compound_symmetry",
}
IMPUTING = ["missing_at_random", "jump_to_reference", "copy_reference", "copy_increments"]


@pytest.mark.parametrize("name", ["fev", "bcva", "cdisc_adas", "antidepressant"])
def test_every_mean_and_difference_is_mmrms_under_each_structure(public, shared_data, name):
    reference = pl.read_csv(shared_data / name / "reference_mmrm.csv", schema_overrides={"visit": pl.String})
    for (code,), rows in reference.filter(pl.col("covariance").is_in(list(STRUCTURES))).group_by("covariance"):
        adjusted = public(name, covariance=STRUCTURES[code])
        plain = public(name, covariance=STRUCTURES[code], df="satterthwaite")
        assert adjusted("covariance_structure", "minus_2_log_likelihood") == six_digits(rows["minus2_reml"][0])
        for row in rows.iter_rows(named=True):
            term = "mean" if row["kind"] == "lsmean" else "difference"
            place = dict(zip(("arm", "versus"), row["term"].split(" - "))) | {"visit": row["visit"]}
            expected = [row[column] for column in ("estimate", "se_kr_linear", "df_kr", "lower_kr_linear")]
            assert adjusted.several(term, "estimate se df lower", **place) == pytest.approx(
                expected, rel=1e-4, abs=1e-5
            )
            assert plain.several(term, "se df", **place) == six_digits(row["se_model"], row["df_satterthwaite"])


def test_sass_published_output_for_fev(public):
    found = public("fev", df="satterthwaite")
    for statistic, published in {
        "estimate": [3.7745, 3.7322, 3.0806, 4.3985],
        "se": [1.0741, 0.8588, 0.6896, 1.6805],
    }.items():
        assert found.all("difference", statistic) == pytest.approx(published, rel=1e-4)
    assert [round(df) for df in found.all("difference", "df")] == [146, 145, 131, 133]
    assert found("covariance_structure", "minus_2_log_likelihood") == pytest.approx(3386.449877, abs=1e-5)
    variances = [found("covariance", "covariance", visit=f"VIS{k}", level=f"VIS{k}") for k in range(1, 5)]
    assert variances == pytest.approx([40.5509, 26.5692, 14.8970, 95.5528], rel=1e-3)
    assert found.several("arm_by_visit", "f numerator_df df") == six_digits(0.258053, 3, 147.911)
    assert found("arm_by_visit", "p_value") == digits("0.8555")


def test_kenward_rogers_f_test_and_proportional_weights(public):
    found = public("fev", mean_weights="proportional")
    assert found.several("arm_by_visit", "f df") == six_digits(0.251400, 152.532)
    assert tuple(found.all("mean", visit="VIS4")) == six_digits(48.0465, 52.4451)


@pytest.mark.parametrize(
    ("code", "published"),
    [
        ("us", (3.81972, 0.661244, 160.733)),
        ("ar1", (4.22574, 0.960581, 188.469)),
        ("cs", (4.19664, 0.796470, 177.038)),
        ("toeph", (3.92288, 0.725373, 180.063)),
    ],
)
def test_sass_linear_kenward_roger_for_a_model_of_the_arm_alone(shared_data, code, published):
    rows = pl.read_csv(shared_data / "fev" / "fev_data.csv")
    treated = rows["ARMCD"].to_numpy()[::4] == "TRT"
    common = np.column_stack([np.ones(200), treated])
    model = Mmrm(Measurements(rows["FEV1"].to_numpy().reshape(200, 4), np.empty((200, 0)), common, np.arange(4)))
    fit = next(model.attempts([STRUCTURES[code]])).fit
    inference = KenwardRoger(fit.gls, fit.at, fit.theta.covariance)
    found = (
        model.parameters(fit.gls).coefficients[1],
        inference.covariance[1, 1] ** 0.5,
        inference.df(np.array([0, 1])),
    )
    assert found == pytest.approx(published, rel=1e-3)


def test_the_pilots_own_files_give_the_same_and_count_every_patient(shared_data):
    folder = shared_data / "cdisc_pilot"
    keys = {"kind": "repeated_measures", "data": "adas", "population": "efficacy", "randomized": True}
    keys |= {"treatment": "TRTP", "control": "Placebo", "outcome": "CHG", "visit": "AVISIT", "by_visit": "BASE"}
    keys |= {"strata": "SITEGR1", "where": "ANL01FL = 'Y' AND DTYPE = ''"}
    plan = {
        "study": {"id": "pilot", "subject": "USUBJID", "subjects": "adsl"},
        "data": {"adsl": {"path": str(folder / "adsl.xpt")}, "adas": {"path": str(folder / "adqsadas.csv")}},
        "populations": {"efficacy": "EFFFL = 'Y'", "itt": "ITTFL = 'Y'"},
        "analyses": {"a": keys},
    }
    found = Unreported(plan)
    high = {"arm": "Xanomeline High Dose", "versus": "Placebo", "visit": "Week 24"}
    assert found.several("difference", "estimate se df", **high) == six_digits(-0.828201, 1.07070, 167.446)
    keys |= {"population": "itt", "methods": ["mmrm", "jump_to_reference"], "imputation": "rubin", "imputations": 5}
    found = Unreported(plan)
    assert sum(found.all("patients", "n", method="mmrm")) == 235
    assert found.all("patients", "n", method="jump_to_reference") == [86, 84, 84]


def test_conditional_means_with_the_jackknife_are_rbmis(public):
    found = public(
        "antidepressant",
        methods=IMPUTING,
        imputation="jackknife",
        tipping_point={"DRUG": [1, 2, 3], "PLACEBO": [-1, 0]},
    )
    assert tuple(found.all("difference", visit="7")) == six_digits(-2.80183, -2.12558, -2.37075, -2.44918)
    assert tuple(found.all("difference", "se", visit="7")) == six_digits(1.10672, 0.858135, 0.981077, 1.00080)
    assert found.all("difference", "p_value", visit="7") == pytest.approx(
        [0.0113547, 0.0132525, 0.0156740, 0.0143987], abs=1e-5
    )
    assert found.all("mean", method="jump_to_reference", visit="7") == pytest.approx([-4.83909, -6.96463], abs=3e-4)
    assert found("tipping_point", method="missing_at_random") == pytest.approx(2.50747, abs=5e-4)
    for method, drug, placebo, expected in [
        ("missing_at_random", 1, "0", (-2.56041, 0.0211613)),
        ("missing_at_random", 2, "0", (-2.31905, 0.0378554)),
        ("missing_at_random", 3, "0", (-2.07769, 0.0647619)),
        ("missing_at_random", 3, "-1", (-1.81533, 0.105735)),
        ("jump_to_reference", 2, "0", (-1.64281, 0.0631574)),
    ]:
        cell = found.several("tipping_map", "estimate p_value", method=method, at=drug, level=placebo)
        assert cell == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"delta": {"DRUG": 3, "PLACEBO": -1}}, (-1.81533, 1.12219)),
        ({"delta": {"DRUG": 1}, "delta_per_visit": True}, (-2.35783, 1.11597)),
    ],
)
def test_delta_adjustment_is_rbmis(public, keys, expected):
    found = public("antidepressant", methods="missing_at_random", imputation="jackknife", **keys)
    assert found.several("difference", "estimate se", visit="7") == pytest.approx(expected, abs=1e-4)


def test_multiple_imputation_is_sass_five_macros_within_monte_carlo_error(public):
    found = public("antidepressant", covariates="GENDER", methods=["mmrm", *IMPUTING], imputation="rubin")
    assert found("difference", method="mmrm", visit="7") == digits("-2.8287")
    assert found.several("difference", "se df", method="mmrm", visit="7") == pytest.approx((1.1166, 151), rel=3e-3)
    assert found.all("difference", visit="7")[1:] == pytest.approx([-2.825, -2.144, -2.400, -2.481], abs=0.06)
    assert found.all("difference", "se", visit="7")[1:] == pytest.approx([1.123, 1.136, 1.115, 1.115], abs=0.03)
    assert all(0.015 < error < 0.025 for error in found.all("monte_carlo_error", "se"))


def test_rubins_rules_with_barnard_and_rubins_degrees_of_freedom(shared_data):
    ten = pl.read_csv(shared_data / "antidepressant" / "rubin_ten.csv")
    found = rubins_rules(ten["estimate"].to_numpy(), ten["se"].to_numpy() ** 2, 169)
    assert (found.value, found.se**2, found.df) == six_digits(-2.04373, 1.17219, 147.689)
