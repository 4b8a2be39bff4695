"""Episodes, doses and laboratory values in tables of their own, and models that were fitted on those."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import erplan
from erplan import ErplanWarning, Refusal
from erplan.runner.lock import opened_lock
from erplan.runner.settings import locked_plan

EPISODES = {"data": "episodes", "start": "start", "end": "end"}


@pytest.fixture(scope="module")
def tables():
    """Each patient has one long episode, whose recorded severity is a toss of a coin."""
    rng = np.random.default_rng(0)
    patients = pl.DataFrame({"id": np.arange(1, 81), "age": rng.integers(40, 80, 80)})
    start = rng.integers(5, 40, 80)
    return {
        "patients": patients,
        "visits": patients.select("id").join(pl.DataFrame({"day": np.arange(0, 100, 10)}), how="cross"),
        "episodes": patients.select("id", start=start, end=start + 50, severity=rng.choice(["mild", "severe"], 80)),
    }


def plan(subjects="patients", visits=None, **keys):
    analysis = {"kind": "adverse_events", "data": "visits", "time": "day", "grade": "severity", "episodes": EPISODES}
    analysis |= {"grades": ["mild", "severe"], "learners": "logistic", "covariates": "age" if subjects else []}
    return {
        "study": {"id": "rash", "subject": "id"} | ({"subjects": subjects} if subjects else {}),
        "data": {"patients": {}, "visits": visits or {}, "episodes": {}},
        "analyses": {"a": analysis | keys},
    }


@pytest.fixture(scope="module")
def found(run, tables):
    return run(plan(), data=tables)


def test_by_default_no_method_can_tell_which_severity_an_episode_will_reach(found):
    during = pl.read_csv(found.folder / "a" / "predictions.csv").filter(
        pl.col("next_grade") != "none", grade="under way"
    )
    is_right = (during["p_severe"] > during["p_mild"]) == (during["next_grade"] == "severe")
    assert is_right.mean() < 0.65
    assert found("transitions", "n", group="under way", level="severe") == (during["next_grade"] == "severe").sum()
    assert found("log_loss", method="markov") > 0.7
    assert min(found("recall", method="carry_forward", level=grade) for grade in ("mild", "severe")) == 0
    assert found("worsening", "auroc") is None
    assert found("sensitivity", "n", method="selected", group="rise", at=0.1) == 80


def test_a_plan_may_state_that_the_grade_was_known_from_the_start(tables):
    stated = plan(episodes=EPISODES | {"grade_known_from_start": True})
    visits = erplan.check(stated, data=tables).prepared["a"].development
    assert visits.features.frame["current_grade"].to_physical().to_list() == list(visits.recorded)
    assert set(visits.recorded) == {0, 1, 2}


def test_new_patients_are_scored_alike_whatever_an_episode_under_way_will_reach(found, tables):
    def scored(severity):
        episode = {"id": [1], "start": [15], "end": [None], "severity": pl.Series([severity], dtype=pl.String)}
        new = {name: tables[name].filter(id=1) for name in ("patients", "visits")}
        return erplan.score(found.folder, "a", new | {"episodes": pl.DataFrame(episode)})

    assert scored("mild")["grade"].to_list() == ["none"] * 2 + ["under way"] * 8
    assert_frame_equal(scored("mild"), scored("severe"))
    assert_frame_equal(scored("mild"), scored(None))


def test_fitting_needs_the_grade_of_every_episode(tables):
    ungraded = tables["episodes"].with_columns(pl.when(pl.col("id") > 1).then(pl.col("end", "severity")))
    with pytest.raises(Refusal, match=r"unknown grade \('missing'\) for 1 patient \('1'\)"):
        erplan.check(plan(), data=tables | {"episodes": ungraded})


def test_an_episode_needs_a_known_patient_who_may_have_been_filtered_out_or_have_no_visit(tables):
    def patients(plan, **changed):
        return erplan.check(plan, data=tables | changed).prepared["a"].development.subjects.n_unique()

    without_the_first = tables["visits"].filter(pl.col("id") > 1)
    assert patients(plan(None, visits={"where": "id > 1"}, where="id > 2")) == 78
    assert patients(plan(), visits=without_the_first) == 79
    with pytest.raises(Refusal, match=r"1 patient \('1'\) whom 'visits' lacks"):
        patients(plan(None), visits=without_the_first)
    with pytest.raises(Refusal, match=r"1 patient \('999'\) whom 'patients' lacks"):
        patients(plan(), episodes=tables["episodes"].with_columns(pl.col("id").replace(80, 999)))


@pytest.fixture(scope="module")
def stored(root):
    """A run of 0.1.0, without its report. It saw each episode's grade, and took site codes and truth as numbers."""
    return root / "tests" / "stored" / "adverse-events-0.1.0"


@pytest.fixture
def new(stored):
    return {path.stem: pl.read_csv(path) for path in (stored / "new").iterdir()}


def test_a_model_of_the_first_release_gives_the_scores_that_it_gave_then(stored):
    scored = erplan.score(stored / "out", "rash", {path.stem: path for path in (stored / "new").iterdir()})
    assert_frame_equal(scored, pl.read_csv(stored / "scores.csv", schema=scored.schema), rel_tol=1e-6)


def test_a_patient_is_scored_alike_alone_and_among_others(stored, new):
    new["visits"] = new["visits"].with_columns(diet=pl.when(pl.col("id") != 68).then("diet"))
    alone = erplan.score(stored / "out", "rash", {name: frame.filter(id=68) for name, frame in new.items()})
    assert_frame_equal(alone, erplan.score(stored / "out", "rash", new).filter(subject="68"))


def test_new_visits_that_lack_what_the_model_knows_are_not_scored_in_silence(stored, new):
    def score(**changed):
        return erplan.score(stored / "out", "rash", new | changed)

    with pytest.raises(Refusal, match=r"'diet' holds 'vegan' .* knows only"):
        score(visits=new["visits"].with_columns(pl.col("diet").replace("tube", "vegan")))
    with pytest.raises(Refusal, match="'fever' is not a column"):
        score(visits=new["visits"].drop("fever"))
    with pytest.warns(ErplanWarning, match="no result of 'ALB'"):
        score(labs=new["labs"].with_columns(test=pl.lit("ALBUMIN")))


def test_a_plan_that_the_first_release_locked_still_gives_the_inputs_each_episodes_grade(stored, tmp_path):
    for path in (stored / "out" / "plan.toml", stored / "plan.lock"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    erplan.lock(tmp_path / "plan.toml")  # refuses a plan that differs from its lock
    locked = locked_plan(opened_lock(tmp_path / "plan.lock"))
    assert locked.analyses["rash"].episodes.grade_known_from_start
    assert erplan.Output.open(stored / "out").plan.analyses["rash"].episodes.grade_known_from_start
