"""What a plan says of where columns come from and what filters select on. It reads no data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from erplan.data import expressions
from erplan.plan.common import DataOptions
from erplan.plan.data_set import DataSet
from erplan.plan.schema import Plan


@dataclass(frozen=True)
class Lineage:
    """The inputs of each derived column."""

    inputs: Mapping[str, frozenset[str]]

    @classmethod
    def of(cls, plan: Plan, name: str | None, visiting: tuple[str | None, ...] = ()) -> "Lineage":
        """The subjects' data set lends its columns to every other, as a join would."""
        options = _data_set(plan, name)
        inputs: dict[str, frozenset[str]] = {}
        if plan.study.subjects not in (None, name) and not visiting:
            inputs |= cls.of(plan, plan.study.subjects, (name,)).inputs
        for join in options.join if name not in visiting else ():
            theirs = cls.of(plan, join.data, (*visiting, name)).inputs
            inputs |= {new + join.suffix: old for new, old in theirs.items() if new in (join.columns or theirs)}
        return cls(inputs | {new: frozenset(expressions.inputs(text)) for new, text in options.derive.items()})

    def sources(self, names: Iterable[str]) -> set[str]:
        """The columns themselves, and all that they were derived from."""
        found = set(names)
        frontier = found
        while frontier:
            frontier = {source for name in frontier for source in self.inputs.get(name, ())} - found
            found = found | frontier
        return found


def restrictions(plan: Plan, options: DataOptions) -> list[expressions.Restriction]:
    """Every part of every filter that an analysis's rows went through."""
    population = plan.population(options.population).where if options.population in plan.populations else None
    filters = [_data_set(plan, options.data).where, population, options.where]
    if plan.study.subjects:
        filters.append(_data_set(plan, plan.study.subjects).where)
    return [part for text in dict.fromkeys(filters) if text for part in expressions.restrictions(text)]


def _data_set(plan: Plan, name: str | None) -> DataSet:
    return plan.data.get(name or next(iter(plan.data), ""), DataSet())
