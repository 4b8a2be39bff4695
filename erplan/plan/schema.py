"""The plan: the study, its data, its diagram and its analyses."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from erplan.errors import keyed
from erplan.graph.dag import Dag
from erplan.plan.common import Keys, Label, Listed, Name, Names, Options
from erplan.plan.data_set import DataSet, Subject
from erplan.plan.multiplicity import Family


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

    format: Literal[1] = 1
    """The version of the plan format."""
    study: Study
    """The study's identity, seed and patient column."""
    data: Annotated[dict[Name, DataSet], Field(max_length=200)] = {}
    """The data sets, each as `[data.NAME]`."""
    populations: dict[str, str] = {}
    """Named conditions on rows."""
    dag: Diagram | None = None
    """The causal diagram."""
    multiplicity: Family | None = None
    """Control of the family-wise error rate."""
    analyses: Annotated[dict[Name, SerializeAsAny[Options]], Field(min_length=1, max_length=500)]
    """The analyses, each as `[analyses.NAME]`."""

    def meaning(self) -> dict[str, Any]:
        """The plan without its comments, its layout, the order of its keys, or keys that only restate a default."""
        return self.model_dump(mode="json", exclude_defaults=True)
