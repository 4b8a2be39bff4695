"""The manual's commands and code run, so do its plans, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import erplan
from erplan.data.expressions import FUNCTIONS

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def blocks(page, *languages):
    return re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def runs_small(plan, run):
    """Whether every analysis has findings, with fewer patients, samples and methods than the plan asks for."""
    fewer = {
        "subgroups": {"methods": "xgboost_ml", "folds": 3},
        "exposure_response": {"methods": ["adjusted", "linear", "emax"]},
        "adverse_events": {"engineerings": "actual", "learners": "logistic"},
        "simulation": {"replicates": 2, "n": 200},
    }
    for data in plan.get("data", {}).values():
        if "simulate" in data:
            data["simulate"]["n"] = 200
    for keys in plan["analyses"].values():
        keys |= fewer.get(keys.get("kind"), {})
        if "design" in keys:
            keys |= {"methods": "adjusted"} if keys["design"] == "two_stage" else {"methods": "lrmc", "scenario": "I"}
    findings = run(plan).output.findings
    return set(findings) == set(plan["analyses"]) and all(findings.values())


def test_the_tutorial_ends_with_an_amended_plan_that_verifies(cli, tmp_path):
    for block in blocks("tutorial.md", "sh", "toml"):
        if block.startswith("#"):
            with (tmp_path / "plan.toml").open("a" if block.startswith("# add") else "w") as plan:
                plan.write(block)
            continue
        for line in block.splitlines():
            done = cli(*shlex.split(line)[1:], cwd=tmp_path)
            assert done.returncode == 0, f"{line}\n{done.stderr}"
    final = erplan.Output.open(tmp_path / "final")
    assert len(final.lock.amendments) == 1 and set(final.findings) == {"primary", "robust"}
    assert erplan.verify(tmp_path / "final") == erplan.verify(tmp_path / "final" / "earlier-runs" / "1") == []


def test_the_python_page_runs(tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks("python.md", "python")), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("page", "data"),
    [
        ("effect.md", {"trial": {"design": "dose_ranging"}}),
        ("subgroups.md", {"trial": {"design": "dose_ranging"}}),
        ("exposure-response.md", {"trial": {"design": "dose_ranging"}}),
        ("simulation.md", {}),
        (
            "tables.md",
            {"subjects": {"design": "dose_ranging"}, "events": {"design": "dose_ranging", "table": "events"}},
        ),
        (
            "adverse-events.md",
            {"visits": {"design": "adverse_events"}, "doses": {"design": "adverse_events", "table": "dosing"}},
        ),
    ],
)
def test_the_analysis_on_each_kinds_page_runs(page, data, run):
    plan = tomllib.loads(blocks(page, "toml")[0])
    plan |= {"study": {"id": "docs", "subject": "id"}, "data": {name: {"simulate": data[name]} for name in data}}
    assert runs_small(plan, run)


@pytest.mark.parametrize(
    "plan",
    sorted([*ROOT.glob("plans/*.toml"), *ROOT.glob("erplan/kinds/*/starter.toml")]),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_every_example_plan_and_starter_runs(plan, run, request):
    keys = tomllib.loads(plan.read_text("utf-8"))
    if plan.stem == "cdisc_pilot":  # tests/kinds/summary runs it whole
        request.getfixturevalue("shared_data")
        assert set(erplan.check(plan).prepared) == set(keys["analyses"])
        return
    assert set(erplan.check(plan).prepared) == set(keys["analyses"])
    assert runs_small(keys, run)


def test_the_plan_reference_is_current():
    generated = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-m", "erplan.runner.reference"], encoding="utf-8"
    )
    assert generated == (ROOT / "docs" / "plan-reference.md").read_text("utf-8"), "run `make docs`"


def test_every_function_of_an_expression_is_listed():
    text = (ROOT / "docs" / "data.md").read_text("utf-8")
    assert {name for name in FUNCTIONS if f"`{name}`" not in text} <= {"POW"}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], anchor
