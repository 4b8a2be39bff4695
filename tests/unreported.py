"""An analysis's numbers without its report, which takes most of a run's time."""

import warnings

import polars as pl

import erplan
from erplan.kinds.registry import KINDS
from erplan.parallel.tasks import TaskScope, within
from erplan.runner.families import adjust_for_multiplicity
from erplan.seeds import Seed


class Unreported:
    """Of the analysis `a`. Calling it gives one number."""

    def __init__(self, plan, **data):
        with warnings.catch_warnings(action="ignore", category=erplan.ErplanWarning), within(TaskScope()):
            checked = erplan.check(plan, data=data)
            options = checked.plan.analyses["a"]
            self.results = KINDS[options.kind].analyse(options, checked.prepared["a"], Seed(0))
        adjust_for_multiplicity(checked.families, {"a": self.results})
        self.table = self.results.table("a")
        self.warnings = " ".join(checked.warnings["a"])

    def __call__(self, term, statistic="estimate", **keys):
        (value,) = self.all(term, statistic, **keys)
        return value

    def all(self, term, statistic="estimate", **keys):
        conditions = [pl.col(key).eq_missing(value) for key, value in keys.items()]
        return self.table.filter(*conditions, term=term, statistic=statistic)["value"].to_list()

    def several(self, term, statistics, **keys):
        return tuple(self(term, statistic, **keys) for statistic in statistics.split())

    def reasons(self, term):
        return {reason for key, reason in self.results.reasons.items() if key.term == term}
