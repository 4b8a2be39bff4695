"""The plan's keys for `kind = "adverse_events"`."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from erplan.features.options import FeatureOptions
from erplan.kinds.adverse_events.terms import CARRY_FORWARD, MARKOV, SELECTED
from erplan.plan.common import DataOptions, Distinct, Label, Listed, Names, Positive

LearnerName = Literal["random_forest", "xgboost", "logistic"]


class AdverseEventsOptions(FeatureOptions, DataOptions):
    """Predicts the grade at the next visit. `data` has a row for each visit. Both baselines are always run."""

    METHODS = (SELECTED, CARRY_FORWARD, MARKOV)

    kind: Literal["adverse_events"]
    grade: str
    """The column with the grade, at each visit or in `episodes`."""
    label: str | None = None
    """What the findings call the event, as in "edema"."""
    horizon: Positive | None = None
    """Predict the first visit at least this many days ahead, in place of the next one."""
    learners: Annotated[tuple[LearnerName, ...], Field(min_length=1), Listed, Distinct] = get_args(LearnerName)
    """The learners to try on each engineering. Their average is tried too."""
    thresholds: Annotated[
        tuple[Annotated[float, Field(gt=0, lt=1)], ...], Field(min_length=1, max_length=20), Listed, Distinct
    ] = (0.1, 0.2, 0.3, 0.5)
    """The predicted risks at which a clinic might act. Alerts are judged at each, and the findings quote the first."""
    external: str | None = None
    """The condition that marks the patients of an external cohort, who take no part in fitting."""
    follow_up: str | None = None
    """The condition that marks later visits, which take no part in fitting."""
    ablations: Annotated[dict[str, Names], Field(max_length=20)] = {}
    """Named sets of inputs to leave out, as in `{ no_dose = ["recent_dose", "earlier_dose"] }`."""
    subgroups: Names = ()
    """Covariates by which to break performance down: by level, or in terciles of a number."""
    patient: Label | None = None
    """The patient whose risk is drawn over time; by default the one whose grade changed most often."""

    @property
    def all_covariates(self) -> tuple[str, ...]:
        return (*self.covariates, *self.time_varying)

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.dosing.dose,) if self.dosing else ()
