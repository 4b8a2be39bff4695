import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

import erplan
from erplan.simulate.dose_ranging import dose_ranging_trial

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


class Ran:
    """A finished run, with a short way to one of its numbers."""

    def __init__(self, output):
        self.output, self.table, self.folder = output, output.table, output.folder

    def __call__(self, term, statistic="estimate", **keys):
        conditions = [pl.col(key).eq_missing(value) for key, value in keys.items()]
        (value,) = self.table.filter(*conditions, term=term, statistic=statistic)["value"]
        return value

    @property
    def findings(self):
        return " ".join(sentence for sentences in self.output.findings.values() for sentence in sentences)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public trials in ../shared/data are absent")
    return SHARED_DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the public trials are present, a test of them that is skipped has failed."""
    report = yield
    if report.skipped and SHARED_DATA.is_dir() and "shared_data" in item.fixturenames:
        report.outcome = "failed"
        report.longrepr = f"../shared/data is present, so this test may not be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a plan in this process, into a new folder."""

    def run_plan(plan, out=None, **options):
        with warnings.catch_warnings(action="ignore", category=erplan.ErplanWarning):
            return Ran(erplan.run(plan, out or tmp_path_factory.mktemp("run") / "out", **{"jobs": 1, **options}))

    return run_plan


@pytest.fixture(scope="session")
def plan_of():
    """A plan with one analysis, named `a`, of one data set, named `trial`."""

    def plan(kind, source=None, dag=None, subject=False, **keys):
        sections = {"study": {"id": "test", "seed": 1, "subject": subject}, "data": {"trial": source or {}}}
        return sections | ({"dag": dag} if dag else {}) | {"analyses": {"a": {"kind": kind, **keys}}}

    return plan


@pytest.fixture(scope="session")
def trial():
    return dose_ranging_trial(np.random.default_rng(0), 300)


@pytest.fixture(scope="session")
def cli():
    def command(*arguments, **options):
        line = [sys.executable, "-m", "erplan", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, check=False, **options)

    return command


@pytest.fixture(scope="session")
def shared_plan(shared_data):
    """A plan of tests/plans, with its paths pointing into one of the public trials."""
    import tomllib

    def plan(name, folder):
        keys = tomllib.loads((ROOT / "tests" / "plans" / name).read_text("utf-8"))
        for data in keys["data"].values():
            data["path"] = str(shared_data / folder / data["path"])
        return keys

    return plan
