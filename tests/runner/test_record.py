import html
import json
import shutil
from dataclasses import replace

import pytest

import erplan
from erplan import ErplanError, Refusal
from erplan.kinds.effect import continuous
from erplan.kinds.registry import KINDS

PLAN = """study = { id = "x", subject = "id", seed = 3 }
data.trial = { path = "t.csv" }
dag.edges = ["arm -> change", "baseline -> change"]

[analyses.primary]
kind = "effect"
treatment = "arm"
control = "Placebo"
outcome = "change"
"""
LATER = '\n[analyses.later]\nvaries = "primary"\nvariance = "robust"\n'


@pytest.fixture
def plan(tmp_path, trial):
    (tmp_path / "study").mkdir()
    trial.write_csv(tmp_path / "study" / "t.csv")
    (tmp_path / "study" / "plan.toml").write_text(PLAN)
    return tmp_path / "study" / "plan.toml"


def test_a_lock_ignores_layout_and_needs_an_amendment_for_meaning(plan, run):
    data = plan.with_name("t.csv").rename(plan.with_name("blinded"))
    erplan.lock(plan)
    data.rename(plan.with_name("t.csv"))
    plan.write_bytes(("\ufeff# a comment\nformat = 1\n" + PLAN + "covariates = []\n").replace("\n", "\r\n").encode())
    assert erplan.check(plan).prepared["primary"].description.identification.basis == "locked"
    plan.write_text(PLAN + 'where = "age > 40"\n' + LATER)
    for refused in (erplan.check, erplan.lock):
        with pytest.raises(Refusal, match=r"analyses\.primary\.where changed"):
            refused(plan)
    with pytest.raises(Refusal, match="needs a reason"):
        erplan.amend(plan, " ")
    erplan.amend(plan, "The agency <asked>")
    page = run(plan).output.report.read_text()
    assert "The agency &lt;asked&gt;" in page and "added after the lock" in page and "amended after the lock" in page


def test_an_edited_lock_is_refused(plan):
    lock = erplan.lock(plan)
    lock.write_text(lock.read_text().replace("Placebo", "Low dose"))
    with pytest.raises(Refusal, match="was changed"):
        erplan.check(plan)


@pytest.mark.parametrize("name", ["t.csv", "out/plan.toml", "out/results.csv", "out/report.html", "out/manifest.json"])
def test_one_changed_byte_fails_verification_and_names_the_file(plan, run, name, tmp_path):
    run(plan, plan.parent / "out")
    copy = shutil.copytree(plan.parent, tmp_path / "copy")
    assert erplan.verify(copy / "out") == []
    content = bytearray((copy / name).read_bytes())
    content[content.index(b"3")] = ord("4")
    (copy / name).write_bytes(content)
    (fault,) = erplan.verify(copy / "out")
    assert name in fault


def test_a_rerun_agrees_and_a_comparison_lists_what_differs(plan, run, cli):
    first = run(plan)
    assert cli("verify", first.folder, "--rerun").returncode == 0
    assert cli("compare", first.folder, run(plan).folder).returncode == 0
    plan.write_text(PLAN + LATER)
    second = run(plan)
    assert second.table.filter(analysis="primary").equals(first.table)
    differences = erplan.compare(first.folder, second.folder)
    assert differences[0] == "plan.analyses.later was added"
    assert all(line.startswith("later / ") and "absent ->" in line for line in differences[1:]) and differences[1:]


def test_earlier_results_and_foreign_files_are_never_lost(plan, run):
    out = plan.parent / "out"
    before = (run(plan, out).folder / "results.csv").read_bytes()
    (out / "primary" / "notes.txt").write_text("mine")
    plan.write_text(PLAN + LATER)
    run(plan, out)
    assert (out / "earlier-runs" / "1" / "results.csv").read_bytes() == before != (out / "results.csv").read_bytes()
    assert (out / "primary" / "notes.txt").read_text() == "mine" and erplan.verify(out / "earlier-runs" / "1") == []
    with pytest.raises(Refusal, match=r"'plan\.toml', which erplan did not write"):
        run(plan, plan.parent)
    assert plan.read_text() == PLAN + LATER


def test_one_failing_analysis_keeps_the_others(plan, monkeypatch):
    def least_squares(design, y, robust, fit=continuous.least_squares):
        if robust:
            raise MemoryError("no room")
        return fit(design, y)

    monkeypatch.setattr(continuous, "least_squares", least_squares)
    plan.write_text(PLAN + '[analyses.bad]\nvaries = "primary"\nvariance = "robust"\n')
    with pytest.raises(ErplanError, match=r"(?s)analyses.bad: .*no room.*other analyses"):
        erplan.run(plan, plan.parent / "out")
    output = erplan.Output.open(plan.parent / "out")
    assert output.manifest.status == "incomplete" and set(output.table["analysis"]) == {"primary"}
    assert "This run is incomplete" in output.report.read_text()
    with pytest.raises(ErplanError, match="no room"):
        erplan.run(plan, plan.parent / "other", only="bad")
    assert not (plan.parent / "other").exists()


def test_a_stored_run_and_lock_of_format_1_still_open(root):
    output = erplan.Output.open(root / "tests" / "stored" / "format-1")
    assert output.manifest.format == output.lock.format == 1 and "Placebo" in output.findings["primary"][0]
    assert erplan.verify(output.folder) == []
    assert erplan.check(output.folder / "plan.toml").lock.amendments[0].reason


def test_a_stored_run_and_lock_of_format_2_still_open(root):
    output = erplan.Output.open(root / "tests" / "stored" / "format-2")
    assert output.manifest.format == output.lock.format == 2 and "90% CI" in output.findings["change.robust"][0]
    assert set(output.table.filter(term="difference")["visit"]) == {"Week 4", "Week 8"}
    assert erplan.verify(output.folder) == []
    assert erplan.check(output.folder / "plan.toml").lock.amendments[0].reaches == ("change.model", "change.robust")


def test_findings_are_those_that_a_run_was_written_with(plan, run, root, monkeypatch):
    written = run(plan).output
    monkeypatch.setitem(KINDS, "effect", replace(KINDS["effect"], section=None))
    assert erplan.Output.open(written.folder).findings == written.findings
    assert all(html.escape(sentence) in written.report.read_text() for sentence in written.findings["primary"])
    stored = erplan.Output.open(root / "tests" / "stored" / "format-1").findings
    assert list(stored) == ["primary", "robust"] and stored["robust"][0].endswith("p < 0.0001.")


def test_a_newer_format_is_refused(plan, run):
    path = run(plan).folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(Refusal, match="newer erplan"):
        erplan.Output.open(path.parent)
