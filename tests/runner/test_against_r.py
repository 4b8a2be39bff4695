import shutil

import polars as pl
import pytest

import erplan


@pytest.fixture(scope="module")
def sap(run, root):
    return run(root / "plans" / "sap.toml")


def test_r_recomputes_nine_in_ten_of_a_confirmatory_runs_numbers_and_says_why_not_the_rest(sap):
    verification = erplan.verify_against_r(sap.folder)
    table = verification.table.filter(pl.col("analysis").is_in(verification.analyses))
    assert table["agrees"].all() and table["agrees"].count() > 0.9 * len(table)
    assert table.filter(pl.col("agrees").is_null())["note"].is_not_null().all()
    checked = set(table.filter("agrees").select("term", "statistic").iter_rows())
    assert checked >= {
        *((term, "se") for term in ("ratio", "odds_ratio", "difference", "trend")),
        *(("mean", "lower"), ("lower_quartile", "upper"), ("at_risk", "n"), ("patients", "percent")),
        *(("proportional_hazards", "p_value"), ("interaction", "p_value"), ("hazard_ratio", "adjusted_p_value")),
    }


def test_a_wrong_number_is_caught_and_the_page_says_so(sap, cli, tmp_path):
    folder = shutil.copytree(sap.folder, tmp_path / "out")
    right = sap("hazard_ratio", method="adjusted", arm="High dose", versus="Placebo")
    results = folder / "results.csv"
    results.write_text(results.read_text().replace(str(right), str(right * 1.001)))
    done = cli("verify", folder, "--against-r", "--out", tmp_path / "r.csv")
    wrong = pl.read_csv(tmp_path / "r.csv", infer_schema_length=None).filter(~pl.col("agrees"))
    assert done.returncode == 1 and "1 of them DIFFERS" in done.stdout
    assert wrong.select("term", "r_package").row(0) == ("hazard_ratio", "survival")
    assert wrong["r_value"].item() == pytest.approx(right) and "DIFFERS" in (tmp_path / "r.html").read_text()


def test_graphs_and_dunnetts_test_are_recomputed_from_rs_own_p_values(run, plan_of, trial):
    plan = plan_of("effect", treatment="arm", control="Placebo", randomized=True, outcome="age", covariates="weight")
    plan["analyses"]["b"] = {"varies": "a", "outcome": "relapsed", "better": "lower", "margin": 0.02}
    graph = {"method": "graph", "weights": [0.7, 0.3], "transitions": [[0, 1], [0.5, 0]]}
    plan["multiplicity"] = [
        {"method": "dunnett", "analyses": "a"},
        graph | {"analyses": ["b: High dose", "b: Low dose"]},
    ]
    folder = run(plan, data={"trial": trial}).folder
    adjusted = erplan.verify_against_r(folder, data={"trial": trial}).table.filter(statistic="adjusted_p_value")
    assert adjusted["agrees"].to_list() == [True] * 4
    with pytest.raises(erplan.Refusal, match="has changed"):
        erplan.verify_against_r(folder, data={"trial": trial.with_columns(pl.col("age") + 1)})


def test_a_verification_overwrites_nothing_of_another_kind_and_stays_out_of_the_folder(sap, cli, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    for out, message in ((tmp_path / "mine.csv", "exists"), (sap.folder / "r.csv", "within the run's folder")):
        done = cli("verify", sap.folder, "--against-r", "--out", out)
        assert done.returncode == 2 and message in done.stderr


def test_a_wrong_direction_is_caught_where_fishers_p_value_is_one(run, plan_of):
    data = {"trial": pl.DataFrame({"arm": ["A"] * 10 + ["B"] * 10, "y": [0] * 19 + [1]})}
    plan = plan_of("effect", treatment="arm", control="A", randomized=True, outcome="y", methods="exact")
    found = run(plan, data=data)
    assert found("fisher", "p_value") == 1 and erplan.verify_against_r(found.folder, data=data).table["agrees"].all()
    results = found.folder / "results.csv"
    results.write_text(results.read_text().replace("sign,1,", "sign,-1,"))
    wrong = erplan.verify_against_r(found.folder, data=data).table.filter(~pl.col("agrees"))
    assert wrong["statistic"].to_list() == ["sign"]
