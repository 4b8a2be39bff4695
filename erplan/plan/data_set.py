"""The keys of `[data.NAME]`."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from erplan.plan.common import Keys, Label, Labels, Listed, Names

Subject = str | Literal[False] | None


class Join(Keys):
    data: str
    """The data set to take columns from. It has at most one row for each key."""
    on: Annotated[Names, Field(min_length=1)]
    """The key columns."""
    columns: Names | None = None
    """The columns to take; by default all the others."""
    suffix: str = ""
    """Added to the name of each column taken."""


class Simulate(Keys):
    """A built-in generator. Further keys are its parameters."""

    model_config = ConfigDict(extra="allow")

    design: str
    """The generator's name."""


class DataSet(Keys):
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
    numeric: Names = ()
    """Columns that are quantities, although they are named like a site or a stratum, or hold a value such as -99."""
    levels: dict[str, Labels] = {}
    """Each category's levels in order, as in `{ AESEV = ["MILD", "MODERATE", "SEVERE"] }`. Other values are refused."""
    recode: dict[str, dict[str, Label]] = {}
    """Values to rewrite, by column, as in `{ arm = { placebo = "Placebo" } }`. `""` makes a value missing."""
    labels: dict[str, str] = {}
    """Names for columns in tables, over those that the file holds."""
    separator: Annotated[str, Field(pattern=r"^[\t -~]$")] | None = None
    """For text files; a comma, semicolon, tab or `|` is found without it. `" "` stands for any run of spaces."""
    decimal: Literal[".", ","] = "."
    """The decimal mark of numbers written as text."""
    encoding: str | None = None
    """The file's encoding, as in `"cp1252"` or `"utf-16"`; UTF-8 unless given."""
    skip_rows: Annotated[int, Field(ge=0)] = 0
    """The number of lines above the header."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    member: str | None = None
    """The data set to read from an XPT file that holds several."""
    missing: Labels = ("NA", ".")
    """What stands for a missing value in text files and workbooks, besides the empty cell."""
    dates: dict[str, str] = {}
    """The format of each date column that is not ISO, as in `{ visit = "%d/%m/%Y" }`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.path, self.r, self.simulate)) > 1:
            raise ValueError("A data set has one source. Keep one of `path`, `r` and `simulate`.")
        return self
