"""The same numbers wherever tasks run, and whatever happens to the workers."""

import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import psutil
import pytest
from distributed import Client

import erplan
from erplan import r
from erplan.errors import recorded_warnings
from erplan.kinds.registry import KINDS
from erplan.kinds.subgroups import fitting
from erplan.parallel import cluster, spread
from erplan.parallel.workers import Processes

PLAN = """study = { id = "x", subject = "id", seed = 5 }
data.trial.simulate = { design = "subgroups", n = 150, beta = 1.0 }

[analyses.a]
kind = "subgroups"
treatment = "arm"
control = 0
randomized = true
outcome = "y"
better = "higher"
covariates = ["x1", "x2", "x3"]
folds = 3
"""


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    (path := tmp_path_factory.mktemp("plan") / "plan.toml").write_text(PLAN)
    return path


@pytest.fixture(scope="module")
def expected(plan, run):
    return (run(plan).folder / "results.csv").read_bytes()


def started(stack, *arguments, **options):
    process = stack.enter_context(psutil.Popen([sys.executable, "-m", *map(str, arguments)], text=True, **options))
    stack.callback(lambda: process.poll() is None and process.kill())
    return process


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def fitted(out):
    return list((out / ".unfinished").glob("a.2.*.task"))


def test_two_jobs_give_the_same_bytes_although_a_worker_is_killed(plan, expected, tmp_path):
    with ExitStack() as stack:
        process = started(stack, "erplan", "run", plan, "--out", tmp_path, "--jobs", 2)
        wait_for(lambda: fitted(tmp_path))
        next(child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())).kill()
        assert process.wait(180) == 0
    assert (tmp_path / "results.csv").read_bytes() == expected


LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def dask_worker(stack, folder, address):
    return started(stack, "dask", "worker", address, "--no-nanny", "--nthreads", 1, *LOCAL, cwd=folder)


def dask_cluster(stack, folder, workers):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    scheduler = started(stack, "dask", "scheduler", "--port", port, *LOCAL, cwd=folder)
    return address, scheduler, [dask_worker(stack, folder, address) for _ in range(workers)]


def test_dask_gives_the_same_bytes_although_a_worker_is_killed(plan, expected, tmp_path):
    with ExitStack() as stack:
        address, _, workers = dask_cluster(stack, tmp_path, 2)
        process = started(stack, "erplan", "run", plan, "--out", tmp_path / "out", "--scheduler", address)
        wait_for(lambda: fitted(tmp_path / "out"))
        workers[0].kill()
        assert process.wait(180) == 0
    assert (tmp_path / "out" / "results.csv").read_bytes() == expected


@pytest.mark.parametrize("lost", ["its scheduler", "all its workers"])
def test_a_lost_cluster_stops_the_run_with_a_clear_message_and_the_run_resumes(
    lost, plan_of, trial, run, tmp_path, monkeypatch
):
    summary, naps = KINDS["summary"], []

    def analyse(*given):
        spread("naps", nap, [0.1] * 100)
        return summary.analyse(*given)

    def kill_once_under_way(process):
        wait_for(lambda: list((tmp_path / "out").glob(".unfinished/*.task")))
        process.kill()
        monkeypatch.setattr(cluster, "PATIENCE", 1)

    monkeypatch.setitem(KINDS, "summary", replace(summary, analyse=analyse))
    plan, nap = plan_of("summary", variables=["age"]), time.sleep
    with ExitStack() as stack:
        address, scheduler, (worker,) = dask_cluster(stack, tmp_path, 1)
        threading.Thread(target=kill_once_under_way, args=[scheduler if lost == "its scheduler" else worker]).start()
        with pytest.raises(erplan.ErplanError, match=f"has lost {lost}.*resume"):
            run(plan, tmp_path / "out", data={"trial": trial}, scheduler=address)
    finished, nap = len(list((tmp_path / "out").glob(".unfinished/*.task"))), naps.append
    assert run(plan, tmp_path / "out", data={"trial": trial})("summary", "mean") == pytest.approx(trial["age"].mean())
    assert 0 < finished == 100 - len(naps)


@pytest.mark.timeout(90)
def test_a_worker_that_came_and_went_between_two_questions_is_known_to_be_lost(tmp_path, monkeypatch):
    """A cluster that has no workers yet is waited for. One that has finished a task has had some."""
    monkeypatch.setattr(cluster, "_BETWEEN_QUESTIONS", 3600)
    with ExitStack() as stack:
        address, _, _ = dask_cluster(stack, tmp_path, 0)
        workers = stack.enter_context(closing(cluster.Cluster(address)))
        worker = dask_worker(stack, tmp_path, address)
        outcomes = workers.run({k: partial(time.sleep, 0.1) for k in range(100)})
        next(outcomes)
        worker.kill()
        with Client(address, set_as_default=False) as onlooker:
            wait_for(lambda: not onlooker.nthreads())
        monkeypatch.setattr(cluster, "_BETWEEN_QUESTIONS", 0.1)
        monkeypatch.setattr(cluster, "PATIENCE", 1)
        with pytest.raises(erplan.ErplanError, match="has lost all its workers"):
            list(outcomes)


def test_a_worker_that_grows_is_replaced_without_a_warning_or_a_lost_task():
    """loky measures a worker after its first task, and again once a second has passed."""

    def task(k):
        os.ballast = b"x" * (320_000_000 if k == 1 else 0)
        time.sleep(1.1 if k == 1 else 0)
        return os.getpid()

    with closing(Processes(1)) as pool, recorded_warnings() as warned:
        outcomes = dict(pool.run({k: partial(task, k) for k in range(4)}))
    assert sorted(outcomes) == [0, 1, 2, 3] and outcomes[1] != outcomes[2] and not warned


def test_ctrl_c_stops_everything_and_the_run_resumes_only_if_nothing_changed(
    plan, expected, tmp_path, run, monkeypatch
):
    with ExitStack() as stack:
        process = started(stack, "erplan", "run", plan, "--out", tmp_path, "--jobs", 2, stderr=subprocess.PIPE)
        wait_for(lambda: len(fitted(tmp_path)) >= 6)
        family = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 130 and "Traceback" not in process.stderr.read()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in family))
    assert not (tmp_path / "manifest.json").exists()

    finished, calls, fit = len(fitted(tmp_path)), [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *given, **more: calls.append(1) or fit(*given, **more))
    assert (run(plan, tmp_path).folder / "results.csv").read_bytes() == expected
    assert len(calls) == 13 + 4 * 5 - finished  # the first method's fits, and the four others'


def test_work_is_never_reused_after_the_data_changed(plan_of, trial, run, tmp_path, monkeypatch):
    plan = plan_of("summary", variables=["age"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(importlib.import_module("erplan.runner.execute"), "drafted", interrupted)
        run(plan, tmp_path, data={"trial": trial})
    assert list((tmp_path / ".unfinished").glob("*.task"))
    assert run(plan, tmp_path, data={"trial": trial.with_columns(age=trial["age"] * 0 + 1)})("summary", "mean") == 1


def interrupted(*_):
    raise KeyboardInterrupt


def test_an_r_error_and_a_killed_r_worker_are_clear_errors_and_r_starts_again():
    with pytest.raises(erplan.RError, match="no such thing"):
        r.call('function() stop("no such thing")')
    (pid,) = r.call("function() Sys.getpid()")
    threading.Timer(0.3, os.kill, (int(pid), signal.SIGKILL)).start()
    with pytest.raises(erplan.RError, match="ended unexpectedly"):
        r.call("function() Sys.sleep(60)")
    with pytest.warns(erplan.ErplanWarning, match="careful"):
        assert r.call('function(text) { warning("careful"); text }', text='"); quit() #') == ['"); quit() #']


@pytest.mark.timeout(600)
def test_two_installations_at_once_and_an_interrupted_one_leave_a_working_r_or_none(tmp_path, monkeypatch):
    monkeypatch.setenv("ERPLAN_CACHE", str(tmp_path))
    with ExitStack() as stack:
        first = started(stack, "erplan", "setup-r")
        wait_for(lambda: (tmp_path / "r" / "lib").exists())
        first.kill()
        first.wait()
        with pytest.raises(erplan.Refusal, match="setup-r"):
            r.runtime.find()
        assert [process.wait(400) for process in [started(stack, "erplan", "setup-r") for _ in range(2)]] == [0, 0]
    probe = subprocess.run(
        [sys.executable, "-c", "from erplan import r; print(r.versions()['grf'])"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert probe.stdout.startswith("2.")


def test_r_is_not_installed_where_it_could_not_start(cli, tmp_path):
    done = cli("setup-r", env=os.environ | {"ERPLAN_CACHE": str(tmp_path / "my cache")})
    assert done.returncode == 2 and "has a space" in done.stderr and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "work", ["r.call('function() Sys.sleep(60)')", "list(pool.run({'a': functools.partial(time.sleep, 60)}))"]
)
def test_ctrl_c_does_not_wait_for_a_long_task(work):
    """polars installs a handler after which the system resumes any call that the signal interrupted."""
    code = (
        "import functools, time, polars; from erplan import r; from erplan.parallel.workers import Processes\n"
        f"pool = Processes(2); list(pool.run({{'a': int}})); r.versions(); print(flush=True); {work}"
    )
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE))
        stack.callback(process.kill)
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(15) == -signal.SIGINT
