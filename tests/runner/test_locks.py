"""What a lock holds, what an amendment reaches, and what is noted beside them."""

import copy
import json
import re
import shutil
from dataclasses import replace
from typing import Literal

import pytest
import tomli_w

import erplan
from erplan import Refusal
from erplan.kinds.registry import KINDS, parse
from erplan.plan.load import Source
from erplan.runner.lock import as_locked
from erplan.runner.settings import locked_plan

EFFECT = {"kind": "effect", "treatment": "arm", "control": "Placebo", "outcome": "change", "data": "trial"}
PLAN = {
    "study": {"id": "x", "subject": "id"},
    "data": {
        "trial": {"simulate": {"design": "dose_ranging", "n": 60}, "derive": {"old": "age>65", "very_old": "old"}},
        "events": {"simulate": {"design": "dose_ranging", "n": 60, "table": "events"}},
        "other": {"path": "other.csv", "join": [{"data": "events", "on": "id"}]},
    },
    "populations": {"adults": "age >= 18 AND sex <> 'not known'"},
    "dag": {"edges": ["arm -> change", "baseline -> change"]},
    "multiplicity": {"method": "fixed_sequence", "analyses": ["first: Low dose", "second: Low dose"]},
    "analyses": {
        "first": EFFECT | {"population": "adults"},
        "second": EFFECT,
        "third": EFFECT,
        "table": {"kind": "summary", "data": "trial", "variables": "very_old"},
        "safety": {"kind": "summary", "data": "trial", "events": {"data": "events", "terms": "term"}},
        "joined": {"kind": "summary", "data": "other", "variables": "x"},
    },
}


def write(path, **changes):
    """Writes PLAN with some values changed. A key such as `data__trial__where` is a path, and None removes it."""
    keys = json.loads(json.dumps(PLAN))
    for key, value in changes.items():
        *tables, last = key.split("__")
        table = keys
        for name in tables:
            table = table[name]
        table[last] = copy.deepcopy(value)
        if value is None:
            del table[last]
    path.write_text(tomli_w.dumps(keys))
    return path


def settings(path):
    source = Source.of(path)
    return as_locked(source, parse(source.content))[0]


@pytest.fixture
def plan(tmp_path):
    erplan.lock(write(tmp_path / "plan.toml"))
    return tmp_path / "plan.toml"


@pytest.fixture
def later_erplan(monkeypatch):
    """Calling it changes some defaults, and adds a key."""

    class LaterEffect(KINDS["effect"].options):
        METHODS = ("unadjusted",)

        missing_outcome: Literal["refuse", "exclude"] = "exclude"
        new_key: int = 7

        def implied(self, confounded):
            return {"variance": "ge", "primary_term": "ratio"}

    class LaterSubgroups(KINDS["subgroups"].options):
        folds: int = 10

    def upgrade():
        monkeypatch.setitem(KINDS, "effect", replace(KINDS["effect"], options=LaterEffect))
        monkeypatch.setitem(KINDS, "subgroups", replace(KINDS["subgroups"], options=LaterSubgroups))

    return upgrade


def test_a_lock_holds_the_defaults_and_a_later_erplan_cannot_alter_them(plan, later_erplan, run):
    lock = json.loads(plan.with_suffix(".lock").read_text())
    first = lock["plan"]["analyses"]["first"]
    assert (lock["format"], lock["erplan"]) == (2, erplan.__version__)
    assert (first["missing_outcome"], first["purpose"]) == ("refuse", "secondary")
    stored = run(plan, only="table").folder
    later_erplan()
    assert erplan.check(plan, only="table").plan.analyses["first"].missing_outcome == "refuse"
    assert erplan.Output.open(stored).plan.analyses["first"].missing_outcome == "refuse"
    amendment = erplan.amend(write(plan, analyses__first__title="New", analyses__new=EFFECT), "a title")
    assert amendment.changes == ("analyses.first.title changed from nothing to 'New'", "analyses.new was added")
    after = settings(plan).analyses
    assert [after[name].missing_outcome for name in ("first", "new")] == ["refuse", "exclude"]
    assert after["first"].new_key == 7
    assert erplan.check(plan, only="table").lock.choices["first"].methods[0] == "adjusted"


def test_what_an_empty_key_implies_is_locked_until_its_grounds_change(tmp_path, monkeypatch, later_erplan):
    def implied(options, confounded):
        return {"variance": "ye"} if options.outcome.event else {}

    monkeypatch.setattr(KINDS["effect"].options, "implied", implied)
    binary = {"event": "change < 0"}
    plan = write(tmp_path / "plan.toml", analyses__second__outcome=binary, analyses__third__outcome=binary)
    erplan.lock(plan)
    erplan.amend(write(plan, analyses__second__outcome=binary), "continuous after all")
    assert settings(plan).analyses["third"].variance is None
    later_erplan()
    assert settings(plan).analyses["second"].variance == "ye"


def test_removing_a_key_is_a_change_unless_it_only_restated_a_default(tmp_path):
    plan = write(tmp_path / "plan.toml", analyses__first__variance="robust", analyses__third__purpose="secondary")
    erplan.lock(plan)
    assert settings(write(plan, analyses__first__variance="robust", format=2))
    with pytest.raises(Refusal, match=r"analyses\.first\.variance changed from 'robust'"):
        settings(write(plan))


def test_spacing_is_no_change_except_within_quotes(plan):
    spaced = {"data__trial__derive__old": " age > 65", "dag__edges": ["arm->change", "baseline  ->  change"]}
    assert settings(write(plan, populations__adults="age>=18\n  AND sex<>'not known'", **spaced))
    with pytest.raises(Refusal, match=r"populations\.adults changed"):
        settings(write(plan, populations__adults="age >= 18 AND sex <> 'not  known'"))


@pytest.mark.parametrize(
    ("change", "reached"),
    [
        ({"populations__adults": "age >= 21"}, "first"),
        ({"data__trial__where": "age > 30"}, "first second third table safety"),
        ({"data__events__where": "term <> 'Rash'"}, "safety joined"),
        ({"data__trial__derive__old": "age > 75"}, "table"),
        ({"data__trial__derive__unused": "age > 75", "study__title": "A title"}, ""),
        ({"dag__edges": ["arm -> change", "baseline, age -> change"]}, "first second third"),
        ({"multiplicity__analyses": ["second: Low dose", "first: Low dose"]}, "first second"),
        ({"multiplicity__analyses": ["first: Low dose", "third : Low dose"]}, "first second third"),
        ({"study__seed": 9}, "first second third table safety joined"),
        ({"defaults": {"by": "arm"}}, "table safety joined"),
        ({"analyses__third": None}, "third"),
    ],
)
def test_an_amendment_marks_every_analysis_that_it_reaches_and_no_other(plan, change, reached):
    assert erplan.amend(write(plan, **change), "why").reaches == tuple(reached.split())


def test_a_change_to_one_test_in_a_sequence_reaches_the_verdicts_of_those_after_it(plan):
    assert erplan.amend(write(plan, analyses__second__variance="robust"), "why").reaches_verdicts == ()
    both = write(plan, analyses__second__variance="robust", analyses__first__variance="robust")
    assert erplan.amend(both, "why").reaches_verdicts == ("second",)


def test_the_report_says_of_each_amendment_whether_an_unblinded_run_came_before(plan, run):
    run(plan, only="table", blinded=True)
    erplan.amend(write(plan, study__seed=1), "early")
    first = run(plan, only="table").folder
    run(plan, only="table")
    assert erplan.verify(first, rerun=True) == []
    assert len(plan.with_suffix(".runs").read_text().splitlines()) == 1 + 2
    erplan.amend(write(plan, study__seed=2), "late")
    plan.with_suffix(".runs").unlink()
    erplan.amend(write(plan, study__seed=3), "after the notes were lost")
    page = run(plan, only="table").output.report.read_text()
    assert re.findall(r"UTC</td><td>(No|<b>Yes)", page) == ["No", "<b>Yes", "<b>Yes"]
    assert "amended after an unblinded run" in page and "amended after the lock" in page


def test_lost_notes_and_a_new_lock_do_not_pass_for_a_plan_that_was_never_unblinded(plan, run):
    run(plan, only="table")
    plan.with_suffix(".lock").unlink()
    erplan.lock(plan)
    assert "unblinded under an earlier lock" in erplan.render_sap(plan, plan.with_name("sap.html")).read_text()
    for suffix in (".lock", ".runs"):
        plan.with_suffix(suffix).unlink()
    erplan.lock(plan).with_suffix(".runs").unlink()
    erplan.amend(write(plan, study__seed=1), "why")
    assert "Not known" in erplan.render_sap(plan, plan.with_name("sap.html")).read_text()


def test_a_run_that_cannot_be_noted_is_refused_before_it_shows_anything(plan, run):
    plan.with_suffix(".runs").unlink()
    plan.with_suffix(".runs").mkdir()  # which not even root can write to
    with pytest.raises(Refusal, match=r"plan\.runs, which cannot be written"):
        run(plan, plan.parent / "out", only="table")
    assert not (plan.parent / "out").exists()
    assert run(plan, only="table", blinded=True)


def test_verify_sees_an_added_file_and_a_changed_source_plan_or_lock(plan, run):
    out = run(plan, plan.parent / "out", only="table").folder
    (out / "table" / "extra.csv").write_text("1")
    (fault,) = erplan.verify(out)
    assert "extra.csv was added" in fault
    (out / "table" / "extra.csv").unlink()
    erplan.amend(write(plan, study__seed=1), "why")
    changed_plan, changed_lock = erplan.verify(out)
    assert f"{plan} has changed" in changed_plan and "was amended" in changed_lock
    write(plan).with_suffix(".lock").unlink()
    assert ["is missing" in fault for fault in erplan.verify(out)] == [True]
    erplan.lock(write(plan, study__seed=2))
    assert "edited or replaced" in erplan.verify(out)[1]
    for path in plan.parent.glob("plan.*"):
        path.unlink()
    assert erplan.verify(out) == []


def test_every_example_plan_is_in_its_lock_whole(root, tmp_path):
    for example in [*root.glob("plans/*.toml"), *root.glob("erplan/kinds/*/starter.toml")]:
        plan = tmp_path / f"{example.parent.name}-{example.name}"
        shutil.copy(example, plan)
        erplan.lock(plan)
        source = Source.of(plan)
        current, lock = as_locked(source, parse(source.content))
        assert locked_plan(lock).meaning() == current.meaning() == lock.plan


@pytest.mark.parametrize("kind", KINDS)
def test_locking_a_plan_changes_neither_its_keys_nor_its_methods(kind, root, tmp_path):
    plan = shutil.copy(root / "erplan" / "kinds" / kind / "starter.toml", tmp_path)
    before = erplan.check(plan)
    erplan.lock(plan)
    after = erplan.check(plan)
    assert after.lock and after.plan.meaning() == before.plan.meaning()
    for name, prepared in before.prepared.items():
        assert after.prepared[name].description.methods == prepared.description.methods


@pytest.fixture
def stored_lock(root, tmp_path):
    return shutil.copytree(root / "tests" / "stored" / "format-1-lock", tmp_path / "study") / "plan.toml"


def test_a_format_1_lock_matches_its_plan_and_means_the_defaults_of_its_day(stored_lock, later_erplan):
    later_erplan()
    stored_lock.write_text(stored_lock.read_text().replace("age >= 45", "age>=45"))
    analyses = settings(stored_lock).analyses
    assert (analyses["who"].folds, analyses["older"].missing_outcome) == (5, "refuse")
    assert (analyses["responders"].variance, analyses["relapse"].primary_term) == ("ye", "hazard_ratio")
    assert analyses["responders"].role == "sensitivity"
    assert analyses["older_responders"].estimand == analyses["primary"].estimand


def test_a_format_1_lock_can_be_run_and_amended(stored_lock, run):
    before = erplan.check(stored_lock).plan.meaning()["analyses"]
    output = run(stored_lock, only="safety").output
    assert output.lock.amended == {"older", "older_responders"} and erplan.verify(output.folder) == []
    stored_lock.write_text(stored_lock.read_text() + "replicates = 20\n")
    assert erplan.amend(stored_lock, "more").changes == ("analyses.power.replicates changed from 10 to 20",)
    assert settings(stored_lock).meaning()["analyses"] == before | {"power": before["power"] | {"replicates": 20}}
    lock = erplan.check(stored_lock, only="safety").lock
    assert (lock.format, lock.erplan, lock.amended) == (2, "0.1.0", {"older", "older_responders", "power"})
    assert [bool(amendment.unblinding.first_run) for amendment in lock.amendments] == [False, True]


def test_verify_finds_the_source_plan_of_a_format_1_run_by_its_lock(root, tmp_path):
    out = shutil.copytree(root / "tests" / "stored" / "format-1", tmp_path / "out")
    for suffix in (".toml", ".lock"):
        shutil.copy(out / f"plan{suffix}", tmp_path / f"sap{suffix}")
    assert erplan.verify(out, inputs=tmp_path) == []
    (tmp_path / "sap.toml").write_text((out / "plan.toml").read_text() + "covariates = 'baseline'\n")
    assert ["sap.toml has changed" in fault for fault in erplan.verify(out, inputs=tmp_path)] == [True]
