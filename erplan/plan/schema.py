"""The plan: the study, its data, its diagram and its analyses."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from erplan.errors import keyed
from erplan.graph.dag import Dag
from erplan.plan.common import Keys, Label, Listed, Name, Names, Options
from erplan.plan.data_set import DataSet, Subject
from erplan.plan.multiplicity import Families
from erplan.plan.names import declared_name


class Study(Keys):
    id: Label
    """The study's identifier."""
    title: str | None = None
    """The report's title."""
    seed: int = 0
    """Every task's seed comes from this and the task's name."""
    subject: Subject = None
    """The column that identifies a patient, or `false` where every row is a different one."""
    subjects: str | None = None
    """The data set with a row for each patient. Populations and denominators come from it."""


class NamedPopulation(Keys):
    """A population with a name for tables, in place of its bare condition."""

    where: str
    """The condition that its patients meet."""
    label: str | None = None
    """What tables call it, as in `"Safety analysis set"`."""


class Diagram(Keys):
    edges: Annotated[tuple[str, ...], Listed] = ()
    """Lines such as `"age, weight -> exposure -> response"`; `<->` is an unmeasured common cause."""
    dagitty: str | None = None
    """Model code from dagitty.net, in place of `edges`."""
    latent: Names = ()
    """Nodes that were not measured."""
    baseline: Names = ()
    """Columns measured before treatment, and not drawn."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.edges) == bool(self.dagitty):
            raise ValueError("Give the diagram as either `edges` or `dagitty`.")
        return self

    def graph(self) -> Dag:
        with keyed("dagitty" if self.dagitty else "edges"):
            return (
                Dag.from_dagitty(self.dagitty, self.latent) if self.dagitty else Dag.from_edges(self.edges, self.latent)
            )


class Plan(Keys):
    """An erplan analysis plan."""

    format: Annotated[Literal[1, 2], Field(exclude=True)] = 2
    """The version of the plan format. Every plan of format 1 is also one of format 2."""
    study: Study
    """The study's identity, seed and patient column."""
    data: Annotated[dict[Name, DataSet], Field(max_length=200)] = {}
    """The data sets, each as `[data.NAME]`."""
    populations: dict[str, str | NamedPopulation] = {}
    """Named conditions on patients. `{ where = "...", label = "..." }` also says what tables call one."""
    dag: Diagram | None = None
    """The causal diagram."""
    multiplicity: Families = ()
    """Control of the family-wise error rate."""
    defaults: Annotated[dict[str, Any], Field(exclude=True)] = {}
    """Keys for every analysis that takes them and does not give its own."""
    analyses: Annotated[dict[str, SerializeAsAny[Options]], Field(min_length=1)]
    """The analyses, each as `[analyses.NAME]`."""

    def expanded(self, name: str) -> tuple[str, ...]:
        """The analyses that a name stands for, in the plan's order; none if it is unknown.

        With `for_each`, `any` stands for `any.itt` and `any.per_protocol`, and each of those for itself.
        """
        return tuple(analysis for analysis in self.analyses if name in (analysis, declared_name(analysis)))

    def population(self, name: str) -> NamedPopulation:
        stated = self.populations[name]
        return NamedPopulation(where=stated) if isinstance(stated, str) else stated

    def meaning(self) -> dict[str, Any]:
        """Every key with its value, defaults included, as plain values. Repetition is spelt out."""
        return self.model_dump(mode="json", by_alias=True)

    def stated(self) -> dict[str, Any]:
        """Those of them that the plan gives itself."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)
