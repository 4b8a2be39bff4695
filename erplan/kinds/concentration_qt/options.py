"""The plan's keys for `kind = "concentration_qt"`."""

from typing import Annotated, Literal

from pydantic import Field

from erplan.kinds.concentration_qt import terms
from erplan.plan.common import DataOptions, Distinct, Label, Labels, Listed


class ConcentrationQtOptions(DataOptions):
    """The effect of a drug's concentration on the QTc interval, in a crossover or a parallel study with placebo."""

    METHODS = (terms.LINEAR_MIXED,)
    DEFAULT_PURPOSE = "secondary"

    kind: Literal["concentration_qt"]
    treatment: str
    """The column with each row's treatment: placebo, or a dose of the drug."""
    control: Label
    """The placebo."""
    arms: Labels = ()
    """The treatments in the order for tables; by default placebo, then the others in their own order."""
    concentration: str
    """The column with the concentration at the time of the ECG. Below quantification it is 0."""
    time: str
    """The column with the nominal time after the dose, which the model takes as a category."""
    qtc: str
    """The column with QTc in ms, averaged over any replicate ECGs."""
    baseline: str
    """The column with QTc before the dose, in that period."""
    at: Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(max_length=100), Listed, Distinct] = ()
    """Further concentrations at which to give the effect, such as the highest expected in the clinic."""
    unit: str | None = None
    """The unit of concentration, as in `"ng/mL"`."""
    heart_rate: str | None = None
    """The column with the heart rate, for its check; by default HR, if the data have that and HRBL."""
    baseline_heart_rate: str | None = None
    """The column with the heart rate before the dose; by default HRBL."""
    random_period: bool = False
    """For a crossover, whether each of a subject's periods has a random effect too."""
    df: Literal["kenward_roger", "satterthwaite"] = "kenward_roger"
    """The standard errors and degrees of freedom."""
    confidence: Annotated[float, Field(ge=0.5, le=0.9999)] = terms.E14_CONFIDENCE
    """The level of every interval. The verdict against 10 ms always uses 90%."""

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.treatment, self.concentration)
