import time

import polars as pl
import pytest

import erplan
from erplan import Refusal

DAG = {"edges": ["arm -> auc -> change -> days", "weight -> auc, change", "baseline -> change"], "baseline": ["age"]}


@pytest.fixture
def check(plan_of, trial):
    def checked(source=None, dag=DAG, subject="id", data=trial, **keys):
        keys = {"treatment": "arm", "control": "Placebo", "outcome": "change"} | keys
        return erplan.check(plan_of("effect", source, dag, subject, **keys), data={"trial": data})

    return checked


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"covariats": ["age"]}, "analyses.a.covariats: .* Did you mean 'covariates'"),
        ({"source": {"wher": "x"}}, "data.trial.wher: .* Did you mean 'where'"),
        ({"covariates": ["auc"]}, "'auc' lies on the path arm -> auc -> change"),
        ({"covariates": ["auc"], "randomized": True}, "lies on the path"),
        ({"covariates": ["sex"]}, "list it under `baseline`"),
        ({"covariates": ["high"], "source": {"derive": {"high": "auc > 10"}}}, "'high' is a consequence of treatment"),
        ({"covariates": ["age"], "source": {"derive": {"age": "auc"}}}, "would be overwritten"),
        ({"subgroups": ["high"], "source": {"derive": {"high": "auc > 10"}}}, "subgroups: 'high' is a consequence"),
        (
            {"outcome": "CHG", "covariates": "AVAL", "dag": None, "randomized": True}
            | {"source": {"derive": {"CHG": "change", "AVAL": "baseline + change"}}},
            "the outcome in another form",
        ),
        ({"where": "change < 0"}, "selects on the outcome"),
        ({"where": "change < 0", "dag": None, "randomized": True}, "selects on the outcome"),
        ({"where": "days > 30"}, "consequence of the outcome"),
        ({"dag": None}, "randomized = true"),
        ({"dag": {"edges": ["arm -> change -> arm"]}}, "dag.edges: .* is a cycle"),
        ({"dag": {"edges": ["arm -> change", "arm <-> change"]}}, "cannot be identified"),
        ({"dag": {"edges": ["arm -> change", "wieght -> arm, change"]}}, "neither a column .* Did you mean 'weight'"),
        ({"dag": {"edges": ["arm => change"]}}, "is not an edge"),
        ({"outcome": "relapsed"}, "not a node"),
        ({"outcome": {"time": "days"}}, "No coding of events is guessed"),
        ({"outcome": "sex", "dag": None, "randomized": True}, "no coding is guessed"),
        ({"control": "placebo"}, "Did you mean 'Placebo'"),
        ({"arms": ["Placebo", "Low dose", "High dose"], "where": "dose < 20"}, "'High dose' is empty"),
        ({"where": "arm = 'Placebo'"}, "needs 2 to"),
        ({"population": "itt"}, "not in \\[populations\\]"),
        ({"subject": "region"}, "more than one row for 3 patients"),
        ({"methods": ["ancova"]}, "not a method"),
        ({"variance": "ye"}, "does not apply"),
        ({"purpose": "sensitivity"}, "names the one that it varies"),
    ],
)
def test_a_faulty_plan_is_refused_with_its_key_and_remedy(check, keys, message):
    with pytest.raises(Refusal, match=message):
        check(**keys)


def test_missing_values_are_refused_until_the_plan_says_what_to_do(check, trial):
    gaps = trial.with_columns(pl.col("change").shift(2), pl.col("age").shift(-3))
    with pytest.raises(Refusal, match=r"(?s)unknown for 2 patients \('S0001', 'S0002'\).*missing_covariates"):
        check(data=gaps, covariates=["age"])
    found = check(data=gaps, covariates=["age"], missing_outcome="exclude", missing_covariates="exclude")
    assert [step.removed for step in found.prepared["a"].description.flow] == [0, 2, 3]


def test_a_range_filter_on_a_confounder_does_not_count_as_adjusting_for_it(check):
    dag = {"edges": ["arm -> change", "age, sex -> arm, change"]}
    found = check(dag=dag, where="age > 50 AND sex = 'F' AND arm <> 'Low dose'").prepared["a"].description
    assert found.identification.adjustment == ("age",)
    with pytest.raises(Refusal, match="leaves the path arm <- age -> change open"):
        check(dag=dag, where="age > 50 AND sex = 'F'", adjust=[])


def test_a_derived_outcome_and_treatment_take_their_inputs_places(check):
    source = {"derive": {"final": "baseline + change", "active": "arm <> 'Placebo'"}}
    found = check(source, treatment="active", control=False, outcome="final").prepared["a"].description
    assert (found.identification.treatment, found.identification.adjustment) == ("arm", ("baseline", "weight"))


def test_the_command_line_gives_every_problem_at_once_and_writes_nothing(cli, tmp_path, trial):
    trial.write_csv(tmp_path / "t.csv")
    (tmp_path / "plan.toml").write_text(
        """study = { id = "x", subject = "id" }
        data.trial = { path = "t.csv" }
        dag.edges = ["arm -> auc -> change"]
        analyses.one = { kind = "effect", treatment = "arm", control = "None", outcome = "change", covariates = "auc" }
        analyses.two = { kind = "subgroup" }
        analyses.three = { kind = "summary", variables = ["agee"] }
        """
    )
    done = cli("run", cwd=tmp_path)
    assert done.returncode == 2 and "Traceback" not in done.stderr and not (tmp_path / "out").exists()
    for key in ("one.control", "one.covariates", "two.kind", "three.variables"):
        assert f"analyses.{key}:" in done.stderr


def test_a_plan_that_needs_r_where_there_is_none_is_refused_and_one_that_does_not_runs(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ERPLAN_CACHE", str(tmp_path / "empty"))
    cli("init", "subgroups", cwd=tmp_path)
    refused = cli("run", cwd=tmp_path)
    assert refused.returncode == 2 and "erplan setup-r" in refused.stderr
    cli("init", "summary", "--out", "other.toml", cwd=tmp_path)
    assert cli("run", "other.toml", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "#" * 3_000_000,
        "a = " + "[" * 5000,
        'study.id = 1\nanalyses.a = { kind = "simulation", design = "subgroups" }\ndag.edges = ["'
        + ", ".join(f"v{k}" for k in range(100_000))
        + ' -> y"]',
    ],
    ids=["bytes", "nesting", "nodes"],
)
def test_an_oversized_plan_is_refused_quickly(tmp_path, text):
    (tmp_path / "plan.toml").write_text(text)
    start = time.process_time()
    with pytest.raises(Refusal, match=r"larger than|deep|more than 500 nodes"):
        erplan.check(tmp_path / "plan.toml")
    assert time.process_time() - start < 5


def test_checking_imports_no_model_library(cli, root):
    done = cli("check", root / "plans" / "two_stage.toml", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "ready to run" in done.stdout and "polars" in imported
    assert not imported & {"torch", "sklearn", "scipy", "xgboost", "statsmodels", "matplotlib", "pandas"}


def test_a_lists_faulty_item_is_one_problem():
    with pytest.raises(Refusal) as refused:
        erplan.check({"study": {"id": 1}, "analyses": {"a": {"kind": "simulation", "design": "subgroups", "n": 1}}})
    assert len(refused.value.problems) == 1
