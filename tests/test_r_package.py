"""The R package, installed into real R."""

import os
import signal
import subprocess
import sys

import pytest

from erplan.r import runtime


@pytest.fixture(scope="module")
def r_command(root, tmp_path_factory):
    """Runs a program of the private R, with the package installed and no repository but an empty local one."""
    home = tmp_path_factory.mktemp("r")
    (home / "src" / "contrib").mkdir(parents=True)
    (home / "src" / "contrib" / "PACKAGES").touch()
    (home / "profile.R").write_text(f'options(repos = c(CRAN = "{home.as_uri()}"))\n')
    settings = {
        "R_LIBS": str(home),
        "R_PROFILE_USER": str(home / "profile.R"),
        "RETICULATE_PYTHON": sys.executable,
        "LC_ALL": "C.UTF-8",
    }
    environment = os.environ | settings | {"PATH": os.pathsep.join([str(runtime.prefix() / "bin"), os.environ["PATH"]])}

    def command(*line, cwd=home, **more):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(line, cwd=cwd, env=environment | more, **pipes)

    assert command("R", "CMD", "INSTALL", root / "r_bridge").wait() == 0
    return command


def test_r_cmd_check_with_its_examples_and_tests(r_command, root, tmp_path):
    assert r_command("R", "CMD", "build", root / "r_bridge", cwd=tmp_path).wait() == 0
    log, _ = r_command("R", "CMD", "check", "--no-manual", *tmp_path.glob("*.tar.gz"), cwd=tmp_path).communicate()
    assert "Status: OK" in log, log


def test_the_walkthrough_runs(r_command, root, tmp_path):
    code = [block.split("```")[0] for block in (root / "docs" / "r.md").read_text("utf-8").split("```r\n")[1:]]
    (tmp_path / "walk.R").write_text("\n".join(block for block in code if "install" not in block))
    process = r_command("Rscript", "walk.R", cwd=tmp_path, R_BROWSER="true")
    assert process.communicate()[1] == "" and process.returncode == 0


def test_baselines_from_r_give_the_command_lines_results_and_a_clean_exit(r_command, cli, tmp_path):
    cli("init", "subgroups", cwd=tmp_path)
    plan = tmp_path / "plan.toml"
    plan.write_text(plan.read_text().replace("n = 600", "n = 120") + "folds = 3\n")
    process = r_command("Rscript", "-e", 'erplan::run_plan("plan.toml", "from-r", jobs = 2)', cwd=tmp_path)
    printed, errors = process.communicate()
    assert (errors, process.returncode) == ("", 0) and "fitting" in printed and "Report:" in printed
    assert cli("run", "--jobs", 1, cwd=tmp_path).returncode == 0
    assert (tmp_path / "from-r" / "results.csv").read_bytes() == (tmp_path / "out" / "results.csv").read_bytes()


def test_an_interrupt_reaches_r(r_command, root, tmp_path):
    code = (
        f'tryCatch(erplan::run_plan("{root}/plans/two_stage.toml", jobs = 1), interrupt = function(e) cat("stopped"))'
    )
    process = r_command("Rscript", "-e", code, cwd=tmp_path)
    assert any("tuning" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[0].endswith("stopped") and not (tmp_path / "out" / "manifest.json").exists()


def test_a_python_without_erplan_gets_advice(r_command):
    process = r_command(
        "Rscript", "-e", 'erplan::check_plan("x")', RETICULATE_PYTHON=str(runtime.prefix() / "bin" / "python")
    )
    assert "install_erplan" in process.communicate()[1]
