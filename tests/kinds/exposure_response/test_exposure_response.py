import tomllib

import numpy as np
import polars as pl
import pytest

import erplan
from erplan import Refusal

DAG = {"edges": ["dose -> auc -> change, nausea, days", "weight -> auc, change", "baseline -> change"]}
KEYS = {"exposure": "auc", "outcome": "change", "methods": ["adjusted", "linear", "emax"]}


@pytest.mark.parametrize(
    ("drug", "slope", "se"), [("dofetilide", 0.028096, 0.001678), ("verapamil", 0.009990, 0.016695)]
)
def test_placebo_corrected_qt_slopes_clustered_by_subject(run, plan_of, shared_data, drug, slope, se):
    read = {"path": str(shared_data / "cqt" / f"{drug}.csv"), "derive": {"dq": "QTCF - QTCFBL"}}
    source = read | {
        "where": "TRTG <> 'Placebo'",
        "join": {"data": "placebo", "on": ["ID", "NTLD"], "columns": "dq", "suffix": "_placebo"},
        "derive": {"dd": "QTCF - QTCFBL - dq_placebo"},
    }
    keys = {"data": "trial", "exposure": "CONC", "outcome": "dd", "missing_outcome": "exclude", "bootstrap": 10}
    plan = plan_of("exposure_response", source, {"edges": "CONC -> dd"}, "ID", **keys)
    plan["data"]["placebo"] = read | {"where": "TRTG = 'Placebo'"}
    found = run(plan)
    assert [found("slope"), found("slope", "se")] == pytest.approx([slope, se], abs=5e-7)
    assert (found("flat", "p_value") < 0.05) == (drug == "dofetilide")


def test_linear_and_emax_fits_on_ibs(run, plan_of, shared_data):
    keys = KEYS | {"exposure": "dose", "outcome": "resp", "randomized": True}
    found = run(plan_of("exposure_response", {"path": str(shared_data / "ibs" / "ibscovars.csv")}, **keys))
    assert [found("slope", s) for s in ("estimate", "se", "p_value")] == pytest.approx(
        [0.074866, 0.028328, 0.00857], abs=5e-6
    )
    fitted = [found(term, s) for term in ("e0", "emax", "ec50") for s in ("estimate", "se")]
    assert fitted == pytest.approx([0.2171, 0.0903, 0.3773, 0.1515, 0.3628, 0.7679], abs=1e-4)


def test_the_curve_the_doses_and_two_outcomes_on_one_axis(run, plan_of):
    source = {"simulate": {"design": "dose_ranging", "n": 3000}}
    plan = plan_of("exposure_response", source, DAG, dose="dose", at=[0, 10, 30], **KEYS)
    plan["analyses"]["safety"] = {"varies": "a", "outcome": "nausea"}
    plan["analyses"]["relapse"] = {"varies": "a", "outcome": {"time": "days", "event": "relapsed = 1"}, "horizon": 250}
    found = run(plan)
    for at in (0, 10, 30):
        effect = 8 * at / (10 + at)
        truths = {
            "a": -2 - effect,
            "safety": 0.08 + 0.009 * at,
            "relapse": 1 - np.exp(-250 / 300 / np.exp(0.12 * effect)),
        }
        for analysis, truth in truths.items():
            lower, estimate, upper = (
                found("curve", s, analysis=analysis, method="adjusted", at=at)
                for s in ("band_lower", "estimate", "band_upper")
            )
            assert lower < min(truth, estimate) and max(truth, estimate) < upper
    assert found("dose_difference", analysis="a", arm="30") == pytest.approx(-6, abs=0.6)
    assert found("ec50", "lower", analysis="a") < 10 < found("ec50", "upper", analysis="a")
    assert "Outcomes along auc" in found.output.report.read_text()


def test_the_published_workflow_on_the_two_stage_trial(run, root):
    plan = tomllib.loads((root / "plans" / "two_stage.toml").read_text())
    plan["analyses"]["induction"]["bootstrap"] = 30
    found = run(plan, only="induction")
    assert 0.8 < found("auroc", group="out of sample") < found("auroc", group="in sample") < 0.92
    deciles = found.table.filter(term="shap", variable="t_I").pivot("statistic", index="level", values="value")
    assert deciles["level"][0] == "placebo" and len(deciles) == 11 and not {"lower", "upper"} & set(deciles.columns)
    assert np.corrcoef(deciles["estimate"], deciles["truth"])[0, 1] > 0.9
    plan["analyses"]["maintenance_from_induction"]["covariates"] = ["y1"]
    with pytest.raises(Refusal, match=r"'y1' is a consequence of treatment \(t_I -> h_M -> y1\)"):
        erplan.check(plan)


def test_the_papers_warnings_show_as_numbers(run, plan_of):
    found = run(plan_of("simulation", design="two_stage", n=400, replicates=2, bootstrap=20))
    assert found("auc", variable="untuned, in sample") > 0.99 > 0.85 > found("auc", variable="untuned, out of sample")
    assert found("width", variable="subsampling 90:10") < found("width", variable="bootstrap")
    assert found("coverage", variable="bootstrap") < found("coverage", method="adjusted")


def test_an_emax_fit_that_runs_to_a_bound_is_not_identified(run, plan_of, trial):
    data = trial.with_columns(change=pl.col("auc") ** 2 + pl.col("age"))
    found = run(plan_of("exposure_response", dag=DAG, **KEYS), data={"trial": data})
    assert found("ec50") is None and "Emax model is not identified" in found.findings


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"auc": pl.col("auc").cast(pl.String).replace("0.0", "<LLOQ")}, {}, "holds '<LLOQ'"),
        ({"auc": pl.col("auc") - 1}, {}, "negative"),
        ({"auc": 3}, {}, "constant"),
        ({"change": pl.col("change") > 10}, {}, "too few events"),
        ({}, {"at": [500]}, "outside the observed exposures"),
        ({}, {"adjust": ["weight", "dose"]}, "does not overlap between the values of 'dose'"),
        ({}, {"dag": None, "randomized": True}, "measured, not assigned"),
    ],
)
def test_what_cannot_give_a_curve_is_refused(plan_of, trial, change, keys, message):
    with pytest.raises(Refusal, match=message):
        erplan.check(
            plan_of("exposure_response", **{"dag": DAG} | KEYS | keys), data={"trial": trial.with_columns(**change)}
        )
