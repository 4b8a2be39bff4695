"""The keys that say how visits become features."""

import typing
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from erplan.plan.common import Distinct, Keys, Labels, Listed, Names

Engineering = Literal["actual", "last_visits", "windows", "long_short", "baseline_change"]
ENGINEERINGS: tuple[Engineering, ...] = typing.get_args(Engineering)
Days = Annotated[int, Field(ge=0, le=100_000)]


class Dosing(Keys):
    """A data set of dosing intervals. A gap between them is an interruption."""

    data: str
    """The data set."""
    start: str
    """The column with the first day."""
    end: str | None = None
    """The column with the last day, missing while dosing goes on. Without it, each row is one administration."""
    dose: str
    """The column with the daily dose."""


class Episodes(Keys):
    """A data set of adverse-event episodes, which has the `grade` column.

    A visit's grade is that of the worst one under way, or `none`.
    """

    data: str
    """The data set."""
    start: str
    """The column with the first day."""
    end: str
    """The column with the last day, missing while the episode goes on."""
    grade_known_from_start: bool = False
    """Whether each row's grade held from its first day. Otherwise the inputs know only that it is under way."""


class Labs(Keys):
    """A data set of measurements in long form. `time_varying` can name its tests; repeats at one time are averaged."""

    data: str
    """The data set."""
    time: str
    """The column with the day or date."""
    test: str
    """The column with the test's name."""
    value: str
    """The column with the result."""


class FeatureOptions(Keys):
    """How visits become the inputs of a model."""

    time: str
    """The column with each visit's study day or date."""
    time_unit: Literal["days", "weeks", "years"] = "days"
    """The unit of times that are numbers. Windows and the horizon are always in days."""
    grade: str | None = None
    """The column with the grade, at each visit or in `episodes`."""
    grades: Labels = ()
    """The grades from least to most severe. It is required for text; numbers order themselves."""
    merge: dict[str, Labels] = {}
    """Neighbouring grades to treat as one, as in `{ "2+" = [2, 3, 4] }`."""
    covariates: Names = ()
    """Columns that do not vary within a patient."""
    time_varying: Names = ()
    """Columns of the visits, or tests of `labs`, that do."""
    dosing: Dosing | None = None
    """Dosing records."""
    episodes: Episodes | None = None
    """Adverse-event episodes."""
    labs: Labs | None = None
    """Measurements in long form."""
    same_day_visits: Literal["refuse", "merge"] = "refuse"
    """Whether a patient's rows at one time are refused, or merged where they agree in every column used."""
    engineerings: Annotated[tuple[Engineering, ...], Field(min_length=1), Listed, Distinct] = ENGINEERINGS
    """The ways of presenting the time-varying covariates."""
    last_visits: Annotated[int, Field(ge=2, le=10)] = 3
    """How many visits `last_visits` takes."""
    windows: Annotated[tuple[tuple[Days, Days], ...], Field(min_length=1, max_length=10), Distinct] = (
        (1, 7),
        (8, 21),
        (22, 42),
    )
    """For `windows`: each one's first and last day before the visit."""
    short_term: Annotated[int, Field(ge=1, le=100_000)] = 14
    """The days before the visit that count as recent, for `long_short` and for the dose."""
    history: bool = True
    """Whether the patient's earlier grades are inputs."""
    baseline_from_later: bool = False
    """As published, fill a missing baseline from the first later value. This looks into the future."""
    time_to_next_visit: bool = False
    """As published, use the realised time to the next visit. This looks into the future."""

    @property
    def hides_grade_under_way(self) -> bool:
        """A trial often records only the worst grade that an episode reached, which its early visits cannot know."""
        return self.episodes is not None and not self.episodes.grade_known_from_start

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if any(first > last for first, last in self.windows):
            raise ValueError("A window runs from its nearer day to its further one, as in [8, 21]. Swap them.")
        both = set(self.covariates) & set(self.time_varying)
        if both:
            raise ValueError(f"{min(both)!r} is under both `covariates` and `time_varying`. Keep it in one.")
        if self.grade is None and (self.episodes or self.grades or self.merge):
            raise ValueError("Name the column with the grade under `grade`.")
        return self
