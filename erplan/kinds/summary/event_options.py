"""The plan's keys for a summary's `events`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from erplan.plan.common import Keys, Label, Labels, Listed, Names, Positive, label
from erplan.precision import rounded

# A year has 365.25 days, as is usual for patient-years.
_IN_A_YEAR = {"days": 365.25, "weeks": 365.25 / 7, "months": 12.0, "years": 1.0}
_OVERVIEW_EXAMPLE = """{ Serious = "AESER = 'Y'", Related = "AEREL IN ('POSSIBLE', 'PROBABLE')" }"""


class Frequency(Keys):
    """How common a term must be in some arm. `5`, `0.05` and `"5%"` all stand for `{ percent = 5 }`."""

    percent: Annotated[float, Field(ge=0, le=100)] | None = None
    """The least percentage of the arm's patients."""
    patients: Annotated[int, Field(ge=1)] | None = None
    """The least number of the arm's patients."""

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.percent is None) == (self.patients is None):
            raise ValueError("Give either `percent` or `patients`.")
        return self

    def is_reached(self, n: int, size: int) -> bool:
        if self.percent is None:
            return n >= (self.patients or 0)
        return size > 0 and rounded(100 * n / size) >= rounded(self.percent)


class TimeAtRisk(Keys):
    """Each patient's time at risk. A bare name stands for `{ column = name }`."""

    column: str
    """A column of the patients' data, or an expression on them."""
    unit: Literal["days", "weeks", "months", "years"] | None = None
    """The column's unit. With it, rates are by patient-years; without it, by the column's own unit."""
    per: Positive = 100
    """How many patient-years, or units of the column, a rate is given for."""
    onset: str | None = None
    """The events' column with the time of onset, in the same unit. A patient is then at risk until their first."""

    @model_validator(mode="after")
    def _per_is_no_conversion(self) -> Self:
        if self.unit and not re.fullmatch("10*", label(self.per)):
            raise ValueError("With a `unit`, `per` counts patient-years, and is 1, 10, 100 or so on. Correct it.")
        return self

    @property
    def divisor(self) -> float:
        """Turns the column into the time that results are in."""
        return _IN_A_YEAR[self.unit] if self.unit else 1.0


class PooledGrades(Keys):
    """Grades that are shown as one. `{ "1-2" = [1, 2], "3-5" = [3, 4, 5] }` stands for a list of these."""

    label: Label
    """What the table calls them."""
    grades: Annotated[Labels, Field(min_length=1)]
    """The values of the column."""


def _as_frequency(value: Any) -> Any:
    """Nobody lists the terms that half of the patients have, nor those of under 0.5% without saying so."""
    if isinstance(value, dict):
        return {"patients" if key in ("n", "subjects") else key: item for key, item in value.items()}
    if isinstance(value, str):
        written = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(%|percent|patients?|subjects?)\s*", value)
        if not written:
            raise ValueError('Write a percentage such as "5%", or a number of patients such as "2 patients".')
        return {"percent" if written[2] in ("%", "percent") else "patients": float(written[1])}
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if 0.5 <= value < 1:
        raise ValueError(f'{value} may mean {value}% or {100 * value:g}%. Write "{value}%" or "{100 * value:g}%".')
    return {"percent": rounded(100 * value) if 0 < value < 0.5 else value}


def _as_time_at_risk(value: Any) -> Any:
    if isinstance(value, dict):
        return {"column" if key == "time" else key: item for key, item in value.items()}
    return {"column": value} if isinstance(value, str) else value


def _as_grades(value: Any) -> Any:
    if isinstance(value, dict):
        return [{"label": name, "grades": grades} for name, grades in value.items()]
    return value


def _as_overview(value: Any) -> Any:
    """A flag's name may stand alone. A condition may not, since a table would have to show it."""
    if isinstance(value, bool):
        raise ValueError(f"Trials differ in what counts as related. Name each line, as in {_OVERVIEW_EXAMPLE}.")
    if not isinstance(value, str | list):
        return value
    named = {}
    for line in [value] if isinstance(value, str) else value:
        if isinstance(line, dict) and set(line) == {"label", "where"}:
            name, condition = line["label"], line["where"]
        elif isinstance(line, str) and re.fullmatch(r"[\w.]+", line):
            name = condition = line
        else:
            raise ValueError(f"{line!r} has no name for its line. Give each one, as in {_OVERVIEW_EXAMPLE}.")
        if str(name) in named:
            raise ValueError(f"{name!r} is listed twice. List it once.")
        named[str(name)] = condition
    return named


_FrequencyKey = Annotated[Frequency, BeforeValidator(_as_frequency, json_schema_input_type=float | str | Frequency)]
_TimeKey = Annotated[TimeAtRisk, BeforeValidator(_as_time_at_risk, json_schema_input_type=str | TimeAtRisk)]
_GradesKey = Annotated[
    tuple[Label | PooledGrades, ...],
    Listed,
    BeforeValidator(_as_grades, json_schema_input_type=list[Label | PooledGrades] | dict[str, Labels]),
]
_OverviewKey = Annotated[
    dict[str, str],
    Field(max_length=100),
    BeforeValidator(_as_overview, json_schema_input_type=dict[str, str] | list[str | dict[str, str]]),
]


class Events(Keys):
    """A data set with a row for each event. A patient counts once in each line, over the analysis's population."""

    data: str
    """The data set of events."""
    terms: Annotated[Names, Field(max_length=2)] = ()
    """The column with the term; or that with the organ class, then that with the term."""
    where: str | None = None
    """The events that count, as in `"TRTEMFL = 'Y'"`."""
    overview: _OverviewKey = {}
    """The lines of an overview, each a name with its condition, as in `{ Serious = "AESER = 'Y'" }`."""
    grade: str | None = None
    """The column with each event's grade. Each patient is then counted at their worst."""
    grades: _GradesKey = ()
    """The grades from mildest to worst, unless the data give their order."""
    at_least: _FrequencyKey | None = None
    """Only the terms that this percentage of some arm has, as in `5`."""
    time_at_risk: _TimeKey | None = None
    """The patients' column with their time at risk, for rates."""
    differences: bool = True
    """Whether to give risk differences from the analysis's `control`, where it has one."""

    @model_validator(mode="after")
    def _nothing_would_be_ignored(self) -> Self:
        if self.grades and not self.grade:
            raise ValueError("`grades` orders the values of a column. Name that column as `grade`.")
        if self.at_least and not self.terms:
            raise ValueError("`at_least` chooses among terms. Name their column as `terms`.")
        values = [value for pool in self.pools for value in pool.grades]
        for listed in (values, [pool.label for pool in self.pools]):
            if len(set(listed)) < len(listed):
                raise ValueError("A grade is listed twice in `grades`. List it once.")
        return self

    @property
    def pools(self) -> list[PooledGrades]:
        """`grades`, with a grade that stands alone as a pool of one."""
        return [PooledGrades(label=one, grades=(one,)) if isinstance(one, str) else one for one in self.grades]
