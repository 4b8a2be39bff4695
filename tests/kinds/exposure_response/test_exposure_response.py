import tomllib

import numpy as np
import polars as pl
import pytest

import erplan
from erplan import Refusal
from erplan.simulate.dose_ranging import dose_ranging_trial

EDGES = ["dose -> auc -> change, nausea, days", "weight -> auc, change", "baseline -> change"]
RELAPSE = {"time": "days", "event": "relapsed = 1", "label": "relapse", "unit": "days"}


@pytest.fixture(scope="module")
def large():
    return dose_ranging_trial(np.random.default_rng(3), 3000)


def effect(auc):
    return 8 * auc / (10 + auc)


@pytest.mark.parametrize(
    ("keys", "truth"),
    [
        ({"outcome": "change"}, lambda auc: -2 - effect(auc)),
        ({"outcome": "nausea"}, lambda auc: 0.08 + 0.009 * auc),
        (
            {"outcome": RELAPSE, "landmark": 20, "horizon": 250},
            lambda auc: 1 - np.exp(-230 / 300 / np.exp(0.12 * effect(auc))),
        ),
    ],
)
def test_the_curve_and_the_response_at_each_dose_are_the_true_ones(analysed, large, keys, truth):
    found = analysed(large, EDGES, dose="dose", at=[0, 10, 30], doses=[20, 60], confidence=0.99, **keys)
    for at in (0, 10, 30):
        limits = [found("curve", s, at=at) for s in ("band_lower", "lower", "estimate", "upper", "band_upper")]
        assert limits == sorted(limits)
        assert limits[0] < truth(at) < limits[-1]
    per_milligram = large.filter(pl.col("dose") > 0).select(pl.col("auc") / pl.col("dose")).to_numpy()
    for dose in (0, 10, 20, 30):
        _, lower, upper = found.limits("dose_response", arm=str(dose))
        assert lower < truth(dose * per_milligram).mean() < upper
    assert [found("dose_response", "extrapolated", arm=dose) for dose in ("10", "20", "30", "60")] == [0, 0, 0, 1]
    assert found("dose_exponent", "lower") < 1 < found("dose_exponent", "upper")
    assert found("dose_check", "p_value") > 0.05


def test_an_untested_dose_follows_the_stated_power_or_simulated_exposures(analysed, trial):
    keys = {"outcome": "change", "dose": "dose", "methods": "linear", "at": [0]}
    squared = analysed(trial, EDGES, doses=[15], dose_exponent=2, **keys)
    median = squared("predicted_exposure", "median", arm="10")
    assert squared("predicted_exposure", "median", arm="15") == pytest.approx(2.25 * median)
    assert "The tested doses suggest otherwise" in squared.findings

    simulated = pl.DataFrame(
        {"regimen": ["5 twice"] * 100 + ["huge"] * 100, "auc": [*np.linspace(8, 12, 100), *[500] * 100]}
    )
    found = analysed(
        trial, EDGES, frames={"pk": simulated}, simulated_exposures={"data": "pk", "dose": "regimen"}, **keys
    )
    assert found("dose_difference", arm="5 twice") == pytest.approx(10 * found("slope"))
    assert [found("dose_response", "extrapolated", arm=arm) for arm in ("5 twice", "huge")] == [0, 1]


def test_a_dose_may_be_named_by_a_column_that_the_diagram_draws_under_another_name(analysed, trial):
    by_amount, by_name = (
        analysed(trial, EDGES, outcome="change", dose=dose, methods="linear") for dose in ("dose", "arm")
    )
    assert by_name("dose_response", arm="High dose") == pytest.approx(by_amount("dose_response", arm="30"))
    assert by_name("dose_check", "p_value") == pytest.approx(by_amount("dose_check", "p_value"))
    means = trial.group_by("dose").agg(pl.mean("change")).sort("dose")["change"]
    assert by_amount("observed_difference") == pytest.approx(means[2] - means[1])


def test_contrasts_at_one_exposure_are_told_apart_and_agree_with_their_tests(analysed, trial):
    found = analysed(trial, EDGES, outcome="nausea", contrasts=[[0, 30], [25, 30], [0, 5]], confidence=0.9)
    for place in ({"versus": "0"}, {"versus": "25"}, {"at": 5}):
        _, lower, upper = found.limits("contrast", **place)
        assert (found("contrast", "p_value", **place) < 0.1) == (not lower < 0 < upper)
    assert found("contrast", "reference", versus="25") == 25


def test_a_report_of_benefit_and_risk_and_of_two_metrics(run, plan_of, trial, tmp_path):
    dag = {"edges": [*EDGES, "dose, weight -> cmax -> change"]}
    keys = {"exposure": "auc", "dose": "dose", "outcome": "change", "methods": "linear", "doses": [20]}
    plan = plan_of("exposure_response", dag=dag, **keys)
    plan["analyses"]["peak"] = {"varies": "a", "exposure": "cmax"}
    plan["analyses"]["relapse"] = {
        "varies": "a",
        "outcome": RELAPSE,
        "landmark": 20,
        "horizon": 250,
        "methods": ["adjusted", "cox"],
    }
    found = run(plan, data={"trial": trial.with_columns(cmax=pl.col("auc") ** 0.8)})
    report = found.output.report.read_text("utf-8")
    for shown in ("Benefit and risk by dose", "Relapse: risk by 250 days, %", "metrics of exposure side by side"):
        assert shown in report
    assert "Relapse: risk by 250 days, %" in (found.folder / "benefit_risk-1.svg").read_text("utf-8")
    assert (found.folder / "relapse" / "kaplan_meier.svg").exists()
    assert found.output.findings["relapse"][0].startswith("Relapse: there was")
    assert "relapsed = 1" not in found.findings
    assert found.table.filter(term="independence", variable="auc", level="cmax").is_empty()

    (tmp_path / "plan.toml").write_bytes((found.folder / "plan.toml").read_bytes())
    shells = erplan.render_sap(tmp_path / "plan.toml", tmp_path / "sap.html").read_text("utf-8")
    for title in ("Exposure and response by dose", "The curve against the randomised doses", "by quartile of exposure"):
        assert title in report
        assert title in shells
    assert "888" not in shells


def test_the_published_workflow_on_the_two_stage_trial(run, root):
    plan = tomllib.loads((root / "plans" / "two_stage.toml").read_text())
    plan["data"]["trial"]["simulate"]["n"] = 800
    plan["analyses"]["induction"] |= {"bootstrap": 20, "methods": "xgboost_shap"}
    found = run(plan, only="induction")
    assert 0.77 < found("auroc", group="out of sample") < found("auroc", group="in sample") < 0.95
    deciles = found.table.filter(term="shap", variable="t_I").pivot("statistic", index="level", values="value")
    assert deciles["level"].to_list() == ["placebo", *map(str, range(1, 11))]
    assert not {"lower", "upper"} & set(deciles.columns)
    assert np.corrcoef(deciles["estimate"], deciles["truth"])[0, 1] > 0.9
    plan["analyses"]["maintenance_from_induction"]["covariates"] = ["y1"]
    with pytest.raises(Refusal, match=r"'y1' is a consequence of treatment \(t_I -> h_M -> y1\)"):
        erplan.check(plan)


def test_the_papers_warnings_show_as_numbers(run, plan_of):
    found = run(plan_of("simulation", design="two_stage", n=300, replicates=2, bootstrap=20))
    assert found("auc", variable="untuned, in sample") > 0.99 > 0.85 > found("auc", variable="untuned, out of sample")
    assert found("width", variable="subsampling 90:10") < found("width", variable="bootstrap")
    assert found("coverage", variable="bootstrap") < found("coverage", method="adjusted")


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"auc": pl.col("auc").cast(pl.String).replace("0.0", "<LLOQ")}, {}, "holds '<LLOQ'"),
        ({"auc": pl.col("auc") - 1}, {}, "negative"),
        ({"auc": 3}, {}, "constant"),
        ({"change": pl.col("change") > 10}, {}, "too few events"),
        ({}, {"at": [500]}, "outside the observed exposures"),
        ({}, {"adjust": ["weight", "dose"]}, "does not overlap between the values of 'dose'"),
        ({}, {"edges": None, "randomized": True}, "measured, not assigned"),
        ({}, {"methods": "cox"}, "'cox' is for a time to event"),
        ({}, {"doses": [20]}, "dose: Predictions at other doses need"),
        ({}, {"doses": [20], "dose": "arm"}, "proportionality needs amounts"),
        ({}, {"contrasts": [[5, 5]]}, "compares an exposure with itself"),
    ],
)
def test_what_cannot_give_a_curve_is_refused(checked, trial, change, keys, message):
    with pytest.raises(Refusal, match=message):
        checked(trial.with_columns(**change), **{"edges": EDGES, "outcome": "change"} | keys)
