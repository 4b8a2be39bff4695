"""The plan: the study, its data, its diagram and its analyses."""

import functools
import operator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from erplan.errors import keyed
from erplan.graph.dag import Dag
from erplan.plan.common import Label, Labels, Listed, Name, Names, Options, Section
from erplan.plan.kinds import KINDS

Subject = str | Literal[False] | None

if TYPE_CHECKING:
    Analysis = Options
else:
    Analysis = Annotated[functools.reduce(operator.or_, KINDS.values()), Field(discriminator="kind")]


class Study(Section):
    id: Label
    """The study's identifier."""
    title: str | None = None
    """The report's title."""
    seed: int = 0
    """Every task's seed comes from this and the task's name."""
    subject: Subject = None
    """The column that identifies a patient, or `false` where every row is a different one."""


class Join(Section):
    data: str
    """The data set to take columns from. It has at most one row for each key."""
    on: Annotated[Names, Field(min_length=1)]
    """The key columns."""
    columns: Names | None = None
    """The columns to take; by default all the others."""
    suffix: str = ""
    """Added to the name of each column taken."""


class Simulate(Section):
    """A built-in generator. Further keys are its parameters."""

    model_config = ConfigDict(extra="allow")

    design: str
    """The generator's name."""


class DataSet(Section):
    """One table. It is read, recoded, joined, derived and filtered, in that order."""

    path: str | None = None
    """A file, relative to the plan: CSV, TSV, Parquet, XPT, sas7bdat, Dataset-JSON, Excel or `.rds`."""
    r: Annotated[str, Field(pattern=r"^[A-Za-z][\w.]*::[A-Za-z][\w.]*$")] | None = None
    """A data set of an R package, as in `"survival::colon"`."""
    simulate: Simulate | None = None
    """A simulated trial, as in `{ design = "two_stage", n = 2000 }`."""
    subject: Subject = None
    """Overrides `study.subject`."""
    where: str | None = None
    """The condition that a row must meet."""
    derive: dict[str, str] = {}
    """New columns, each an expression that may use earlier ones."""
    join: Annotated[tuple[Join, ...], Listed] = ()
    """Columns from other data sets."""
    categorical: Names = ()
    """Columns that are categories although they hold numbers."""
    recode: dict[str, dict[str, Label]] = {}
    """Values to rewrite, by column, as in `{ arm = { placebo = "Placebo" } }`. `""` makes a value missing."""
    labels: dict[str, str] = {}
    """Names for columns in tables, over those that the file holds."""
    separator: Annotated[str, Field(pattern=r"^[\t -~]$")] | None = None
    """For text files: a tab in `.tsv` and otherwise a comma, unless given. `" "` stands for any run of spaces."""
    decimal: Literal[".", ","] = "."
    """The decimal mark of numbers written as text."""
    encoding: str | None = None
    """The file's encoding, as in `"cp1252"` or `"utf-16"`; UTF-8 unless given."""
    skip_rows: Annotated[int, Field(ge=0)] = 0
    """The number of lines above the header."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    missing: Labels = ("NA", ".")
    """What stands for a missing value in text files and workbooks, besides the empty cell."""
    dates: dict[str, str] = {}
    """The format of each date column that is not ISO, as in `{ visit = "%d/%m/%Y" }`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.path, self.r, self.simulate)) > 1:
            raise ValueError("A data set has one source. Keep one of `path`, `r` and `simulate`.")
        return self


class Diagram(Section):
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


class Family(Section):
    """Hypotheses that share one error rate."""

    method: Literal["fixed_sequence", "holm", "hochberg"]
    """The procedure."""
    analyses: Annotated[Names, Field(min_length=1)]
    """In testing order. `"name"` is each of an analysis's arms against control, and `"name: arm"` one of them."""
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The two-sided family-wise error rate."""


class Plan(Section):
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
    analyses: Annotated[dict[Name, Analysis], Field(min_length=1, max_length=500)]
    """The analyses, each as `[analyses.NAME]`."""

    def meaning(self) -> dict[str, Any]:
        """The plan without its comments, its layout, the order of its keys, or keys that only restate a default."""
        return self.model_dump(mode="json", exclude_defaults=True)
