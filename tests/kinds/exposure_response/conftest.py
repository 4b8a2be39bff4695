import warnings
from pathlib import Path

import polars as pl
import pytest

import erplan
from erplan.kinds.exposure_response.analyse import analyse
from erplan.kinds.exposure_response.section import section
from erplan.report.view import View
from erplan.seeds import Seed


class Analysed:
    """One analysis's numbers and its section of the report, with no figure drawn."""

    def __init__(self, checked, name):
        options = checked.plan.analyses[name]
        prepared = checked.prepared[name]
        results = analyse(options, prepared, Seed(1))
        self.table = results.table(name)
        self.view = View(name, options, prepared.description, self.table, Path(), results.reasons)
        self.findings = " ".join(section(self.view).findings)

    def __call__(self, term, statistic="estimate", **keys):
        conditions = [pl.col(key).eq_missing(value) for key, value in keys.items()]
        (value,) = self.table.filter(*conditions, term=term, statistic=statistic)["value"]
        return value

    def limits(self, term, **keys):
        return [self(term, statistic, **keys) for statistic in ("estimate", "lower", "upper")]


@pytest.fixture(scope="session")
def checked(plan_of):
    """Of one frame, a diagram's edges and an analysis's keys. By default that is the adjusted curve of y along auc."""

    def check(frame, edges, subject=False, frames=None, **keys):
        keys = {"data": "trial", "exposure": "auc", "outcome": "y", "methods": "adjusted"} | keys
        keys = {key: value for key, value in keys.items() if value is not None and key not in keys.get("for_each", ())}
        plan = plan_of("exposure_response", None, edges and {"edges": edges}, subject, **keys)
        plan["data"] |= {name: {"subject": False} for name in frames or {}}
        with warnings.catch_warnings(action="ignore", category=erplan.ErplanWarning):
            return erplan.check(plan, data={"trial": frame, **(frames or {})})

    return check


@pytest.fixture(scope="session")
def analysed(checked):
    def analyse_frame(*arguments, name="a", **keys):
        return Analysed(checked(*arguments, **keys), name)

    return analyse_frame
