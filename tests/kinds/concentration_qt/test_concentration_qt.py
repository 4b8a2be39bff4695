"""The concentration-QTc model, against lme4 and pbkrtest on the public crossover study, and on made-up studies."""

import numpy as np
import polars as pl
import pytest
from reference import six_digits
from unreported import Unreported

import erplan
from erplan.simulate.concentration_qt import concentration_qt_study

LIMITS = "estimate se df lower upper"


@pytest.fixture(scope="module")
def plan(plan_of):
    usual = {"treatment": "arm", "control": "Placebo", "concentration": "conc", "time": "hours", "qtc": "qtcf"}
    return lambda **keys: plan_of("concentration_qt", **{"subject": "id", "baseline": "qtcf_baseline"} | usual | keys)


@pytest.fixture(scope="module")
def public(plan, shared_data):
    named = {
        "subject": "ID",
        "treatment": "TRTG",
        "concentration": "CONC",
        "time": "NTLD",
        "qtc": "QTCF",
        "baseline": "QTCFBL",
    }
    return lambda drug, **keys: Unreported(
        plan(source={"path": str(shared_data / "cqt" / f"{drug}.csv")}, **named, **keys)
    )


@pytest.fixture(scope="module")
def study():
    return concentration_qt_study(np.random.default_rng(0), 24)


@pytest.mark.parametrize(
    ("drug", "cmax", "effect", "is_excluded"),
    [
        ("dofetilide", 2703.19, (70.8795, 3.82640, 22.4502, 64.3148, 77.4442), False),
        ("verapamil", 114.228, (4.81429, 2.00843, 21.4788, 1.36184, 8.26674), True),
        ("ranolazine", 2029.89, (11.1320, 1.41826, 20.7802, 8.69037, 13.5737), False),
    ],
)
def test_the_effect_at_cmax_and_the_verdict(public, drug, cmax, effect, is_excluded):
    found = public(drug)
    assert found.table.filter(term="placebo_corrected")["at"][0] == six_digits(cmax)
    assert found.several("placebo_corrected", LIMITS) == pytest.approx(effect, rel=1e-4)
    assert found("placebo_corrected", "below_10_ms") == is_excluded
    assert len(found.all("heart_rate_change")) == 15


def test_verapamils_whole_model_by_either_method_and_with_a_random_period(public):
    found = public("verapamil")
    assert found.several("slope", "estimate se df") == pytest.approx((0.0233238, 0.0196125, 30.0779), rel=1e-4)
    spread = found.several("random_effects", "sd_intercept sd_slope sd_residual correlation")
    assert spread == pytest.approx((10.8925, 0.0685860, 5.78708, -0.324765), rel=1e-4)
    plain = public("verapamil", df="satterthwaite")
    assert plain.several("placebo_corrected", LIMITS) == pytest.approx(
        (4.81429, 1.99103, 20.1245, 1.38136, 8.24723), rel=1e-4
    )
    assert plain.several("treatment", "estimate se") == pytest.approx((2.15006, 0.690778), rel=1e-4)
    for drug, expected in {"verapamil": (4.70918, 1.17124, 8.24713), "dofetilide": (71.0419, 64.1131, 77.9706)}.items():
        by_period = public(drug, random_period=True).several("placebo_corrected", "estimate lower upper")
        assert by_period == pytest.approx(expected, rel=1e-4)


def test_a_parallel_study_of_three_doses_is_reported_and_r_agrees(run, plan, study, tmp_path):
    rows = study.with_columns(
        pl.when(pl.col("arm") != "Placebo").then("conc"), pl.when(pl.int_range(pl.len()) % 17 > 0).then("qtcf")
    )
    keys = plan(at=[1000, 9000], heart_rate="hr", baseline_heart_rate="hr_baseline", unit="ng/mL")
    found = run(keys, data={"trial": rows})
    assert found.findings.count("geometric mean Cmax of") == 3 and found.findings.count("beyond the highest") == 1
    assert "an effect of 10 ms is excluded" in found.findings and "an effect of 10 ms is not excluded" in found.findings
    assert {path.stem for path in found.folder.glob("a/*.svg")} == {"deciles", "linearity", "hysteresis", "heart_rate"}
    table = erplan.verify_against_r(found.folder, data={"trial": rows}).table
    assert table["agrees"].all() and table["agrees"].count() > 0.97 * len(table)


def test_a_blinded_crossover_runs_although_placebo_has_no_concentrations(run, plan):
    rows = concentration_qt_study(np.random.default_rng(1), 8, "crossover").filter(pl.col("hours") <= 2)
    found = run(plan(), data={"trial": rows.with_columns(pl.when(pl.col("conc") > 0).then("conc"))}, blinded=True)
    assert found.table["value"].is_null().all() and "ran to its end" in found.findings


def test_units_row_order_labels_and_rows_before_the_dose_change_nothing(plan, study):
    expected = Unreported(plan(), trial=study).all("placebo_corrected", "upper")
    before = study.filter(hours=1).with_columns(hours=-0.5, conc=0.0, qtcf="qtcf_baseline")
    rows = (
        pl.concat([study, before]).with_columns(pl.col("conc") * 1e-9, pl.col("hours").cast(pl.String) + " h").reverse()
    )
    assert Unreported(plan(), trial=rows).all("placebo_corrected", "upper") == pytest.approx(expected, rel=1e-6)


def test_the_verdict_is_at_90_percent_whatever_the_confidence(plan, study):
    wider = Unreported(plan(confidence=0.99), trial=study)
    assert wider.all("placebo_corrected", "upper_90") == Unreported(plan(), trial=study).all(
        "placebo_corrected", "upper"
    )


def test_subjects_who_do_not_differ_give_a_singular_fit_and_an_answer(plan, study):
    noise = np.random.default_rng(0).normal(0, 5, (24, 9))
    qtcf = (
        pl.col("qtcf_baseline")
        + 0.004 * pl.col("conc")
        + pl.Series((noise - noise.mean(axis=1, keepdims=True)).ravel())
    )
    found = Unreported(plan(), trial=study.with_columns(qtcf=qtcf))
    assert found("random_effects", "singular") == 1
    assert found("slope", "lower") < 0.004 < found("slope", "upper")


def test_a_faster_heart_and_a_curve_get_cautions(run, plan):
    rows = concentration_qt_study(np.random.default_rng(2), 12, "crossover")
    rows = rows.filter(
        (pl.col("arm") == "400 mg") | ((pl.col("arm") == "Placebo") & (pl.col("hours") != 6))
    ).with_columns(
        pl.col("qtcf") + 1e-5 * pl.col("conc") ** 2, HR=pl.col("hr") + pl.col("conc") / 100, HRBL="hr_baseline"
    )
    findings = run(plan(), data={"trial": rows}).findings
    assert "the mean heart rate changed by" in findings and "not a straight line" in findings


def test_a_delayed_effect_is_found_and_a_prompt_one_is_not(plan):
    def p_value(delay):
        rows = concentration_qt_study(np.random.default_rng(2), 12, "crossover", slope=0.015, delay=delay)
        return Unreported(plan(), trial=rows)("hysteresis", "p_value", arm="400 mg")

    assert p_value(3) < 0.001 < 0.2 < p_value(0)


def test_a_placebo_without_any_qtc_leaves_the_effect_not_estimable(run, plan, study):
    rows = study.with_columns(pl.when(pl.col("arm") != "Placebo").then("qtcf"))
    found = run(plan(), data={"trial": rows})
    assert found("placebo_corrected", arm="400 mg") is None and "is not excluded" in found.findings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("qtcf") - pl.col("qtcf_baseline"), "qtc: 'qtcf' is outside 100 to 1000"),
        (pl.col("qtcf_baseline") / 1000, "multiply seconds by 1000"),
        (pl.col("qtcf_baseline").alias("qtcf"), "the same at every time"),
        (pl.col("conc") - 1, "negative"),
        (pl.when(pl.col("arm") != "50 mg").then("conc"), "never above zero with '50 mg'"),
        (pl.col("hours").clip(1), "Average replicate ECGs"),
        (pl.col("hours").cast(pl.String).replace("0.5", "30 min"), "cannot be ordered"),
    ],
)
def test_refusals(plan, study, change, message):
    with pytest.raises(erplan.Refusal, match=message):
        erplan.check(plan(), data={"trial": study.with_columns(change)})
