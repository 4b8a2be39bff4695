"""A full disk, a platform without R's packages, and text that no page can hold."""

import errno
import os
import platform
import re
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
import rattler

import erplan
from erplan import ErplanError, Refusal, r

PLAN = """study = { id = "x", subject = "id" }
data.trial.simulate = { design = "dose_ranging", n = 30 }
analyses.a = { kind = "summary", variables = "age" }
"""


@pytest.fixture
def disk(monkeypatch):
    """After `disk.room` more files, a write stops half way with the system's error, which names no path."""
    write_bytes = Path.write_bytes

    def write_while_there_is_room(path, content):
        write_while_there_is_room.room -= 1
        if write_while_there_is_room.room >= 0:
            return write_bytes(path, content)
        write_bytes(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_while_there_is_room.room = float("inf")
    monkeypatch.setattr(Path, "write_bytes", write_while_there_is_room)
    return write_while_there_is_room


def test_wherever_the_disk_fills_the_path_is_named_and_the_earlier_run_is_whole(tmp_path, run, disk):
    plan = tmp_path / "plan.toml"
    plan.write_text(PLAN)
    out = run(plan, tmp_path / "out").folder
    files = len([path for path in out.rglob("*") if path.is_file()])
    for disk.room in range(files + 1):
        with pytest.raises(ErplanError, match=f"^{re.escape(str(out))}.* could not be written: No space left"):
            run(plan, out)
        assert erplan.verify(out) == [] and not (out / "earlier-runs").exists()
    disk.room = float("inf")
    assert erplan.compare(run(plan, out).folder, out / "earlier-runs" / "1") == []


def test_a_full_disk_spoils_no_lock_and_leaves_no_part_of_a_file(tmp_path, disk):
    plan = tmp_path / "plan.toml"
    plan.write_text(PLAN)
    before = erplan.lock(plan).read_bytes()
    disk.room = 0
    with pytest.raises(OSError, match=r"sap\.html could not be written"):
        erplan.render_sap(plan, tmp_path / "sap.html")
    plan.write_text(PLAN.replace("age", "weight"))
    with pytest.raises(ErplanError, match=r"plan\.lock could not be written"):
        erplan.amend(plan, "why")
    assert plan.with_suffix(".lock").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"plan.toml", "plan.lock", "plan.runs"}


def test_on_windows_the_reason_and_the_steps_for_ones_own_r_are_given(tmp_path, monkeypatch):
    monkeypatch.setenv("ERPLAN_CACHE", str(tmp_path))
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    for needs_r in (r.set_up, r.runtime.find):
        with pytest.raises(Refusal, match=r"(?s)no rpy2 for Windows.*install\.packages.*pip install"):
            needs_r()
    assert not any(tmp_path.iterdir())


def test_a_package_that_conda_forge_lacks_is_not_blamed_on_the_network(tmp_path, monkeypatch):
    async def solve(channels, specifications, **_):
        assert {"r-grf=2.6", "r-mass", "r-lmertest"} <= set(specifications)
        raise rattler.exceptions.SolverError("No candidates were found for r-grf 2.6.*.")

    monkeypatch.setenv("ERPLAN_CACHE", str(tmp_path))
    monkeypatch.setattr(rattler, "solve", solve)
    with pytest.raises(Refusal, match=r"(?s)conda-forge does not have.*r-grf.*your own R") as refused:
        r.set_up(verification=True)
    assert "network" not in str(refused.value)
    with pytest.raises(Refusal, match=r"emmeans, MASS.*setup-r --verification"):
        r.require_verification_packages()


def test_r_says_which_packages_it_lacks():
    assert r.missing_packages(["stats", "no.such.package", "grf"]) == ["no.such.package"]
    assert r.missing_packages(["stats"]) == []


def test_ones_own_r_is_checked_and_not_installed(monkeypatch):
    r.versions()  # starts the worker, whose R then stands in for the user's
    monkeypatch.setattr(r.runtime, "uses_own_r", lambda: True)
    monkeypatch.setattr(r.runtime, "install", None)
    assert Path(r.set_up()).is_dir()
    monkeypatch.setattr(r.runtime, "R_PACKAGES", ("grf", "absent"))
    with pytest.raises(Refusal, match=r'install\.packages\(c\("absent"\)\)'):
        r.set_up()


def test_every_page_is_valid_whatever_characters_a_label_has(plan_of, trial, run):
    odd = "a" + "".join(map(chr, [*range(32), *range(127, 160)])) + "\ufffe\uffff]]>--><&{\\}😀z"
    keys = {"treatment": "arm", "control": "Placebo", "outcome": {"time": "days", "event": "relapsed = 1"}}
    plan = plan_of("effect", {"labels": {"days": odd}}, title=odd, randomized=True, **keys)
    plan["study"] |= {"id": odd, "title": odd}
    output = run(plan, data={"trial": trial.with_columns(pl.col("arm").replace("Low dose", odd))}).output
    (picture, *_) = output.folder.glob("a/*.svg")
    assert "]]>--><&{\\}😀z" in "".join(ElementTree.parse(picture).getroot().itertext())
    for text in (output.report.read_bytes().decode(), str(output)):
        assert "😀z" in text and not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", text)
    for path in output.folder.glob("a/*.rtf"):
        table = path.read_text("ascii")
        assert table.count("{") == table.count("}") and not re.search(r"\\u(-[12]|[12]?\d|3[01])\\", table)
    assert odd in output.table["arm"]
