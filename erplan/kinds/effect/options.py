"""The plan's keys for `kind = "effect"`."""

from typing import Literal

from erplan.plan.causal import TreatmentOptions
from erplan.plan.common import Labels, Names


class EffectOptions(TreatmentOptions):
    """The effect of each arm against control, by a conventional analysis."""

    METHODS = ("adjusted", "unadjusted")
    DEFAULT_PURPOSE = "secondary"
    GOVERNS_EVERY_COVARIATE = True

    kind: Literal["effect"]
    arms: Labels = ()
    """The arms in the order for tables; by default control, then the others in natural order."""
    strata: Names = ()
    """Categorical factors of `adjusted`. For a time to event they stratify the Cox model and the log-rank test."""
    variance: Literal["model", "robust", "ye", "ge", "ge_hc0"] | None = None
    """Continuous: `model` (default) or `robust` (HC3). Binary: `ye` (default), `ge`, or `ge_hc0`."""
    interactions: bool = False
    """For a binary outcome, whether the working model has every covariate's interaction with the arm."""
    dose: str | None = None
    """A numeric column with each arm's dose, for a test of trend."""
    subgroups: Names = ()
    """Categorical baseline columns: the effect within each level, and a test of interaction."""
    primary_term: (
        Literal["difference", "ratio", "odds_ratio", "conditional_odds_ratio", "hazard_ratio", "log_rank"] | None
    ) = None
    """The measure for findings and multiplicity: by default `hazard_ratio` for a time to event, and otherwise
    `difference`.
    """

    @property
    def model_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.covariates, *self.strata)))

    @property
    def conditioning_columns(self) -> tuple[str, ...]:
        return (*self.model_columns, *self.subgroups)

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.treatment, *filter(None, [self.dose]))

    def leading_term(self, confounded: bool) -> str:
        """Under confounding only the difference in restricted mean time is doubly robust, so it leads where there is
        one.
        """
        by_hazard = self.outcome.time and not (confounded and self.horizon)
        return self.primary_term or ("hazard_ratio" if by_hazard else "difference")
