"""One method's answers: from one model, or pooled over the models of multiply imputed confounders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from erplan.inference.estimate import Estimate, Level
from erplan.inference.hypotheses import Contrast
from erplan.inference.joint import NO_VARIANCE, UNDETERMINED
from erplan.inference.rubin import pooled
from erplan.kinds.effect.model import ArmMean, Compare, Model, Regression
from erplan.models.two_by_two import ScoreDifference
from erplan.results import Term
from erplan.trial.subgroups import WithinSubgroup


class Fitted:
    """Only a regression has imputed confounders, so whatever is pooled is an estimate with a standard error."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = models
        self.first = models[0]
        self._compare: dict[Term, list[Compare]] = {}

    def mean(self, arm: str) -> ArmMean:
        means = [model.mean(arm) for model in self.models]
        if len(means) == 1:
            return means[0]
        if isinstance(means[0], Level):
            return replace(means[0], estimate=_pooled([mean.estimate for mean in means if isinstance(mean, Level)]))
        return _pooled(means)

    def contrast(self, term: Term, arm: str, versus: str) -> Contrast:
        contrasts = [compare(arm, versus) for compare in self._comparisons(term)]
        return contrasts[0] if len(contrasts) == 1 else _pooled(contrasts)

    def trend(self, dose: np.ndarray) -> Estimate | None:
        trends = [model.trend(dose) for model in self.models if isinstance(model, Regression)]
        return pooled(trends) if trends else None

    def within_subgroups(self, term: Term) -> Callable[[np.ndarray], list[WithinSubgroup]]:
        """A function that repeats the analysis on some rows, and compares each arm with control there."""

        def analyse(rows: np.ndarray) -> list[WithinSubgroup]:
            own = Fitted([type(model)(model.data[rows], model.specification) for model in self.models])
            return [own._against_control(term, arm) for arm in self.first.data.arms[1:]]

        return analyse

    def explained(self, statistics: Mapping[str, float], reason: str, arm: str, versus: str | None = None) -> str:
        """Why an estimate, its limits or its test are missing, naming the arm or the covariates at fault."""
        wanted = [statistics[name] for name in ("estimate", "lower", "upper", "p_value") if name in statistics]
        if not np.isnan(wanted).any():
            return ""
        arms = [arm] if versus is None else [arm, versus]
        obstacles = [self.first.obstacle(name) for name in arms if self.first.obstacle(name)]
        is_specific = reason not in ("", UNDETERMINED, NO_VARIANCE)
        if is_specific and all(self.first.data.patients(name) for name in arms):
            return reason
        if obstacles:
            return " and ".join(obstacles)
        covariates = self.first.covariates_in_the_way(arm, versus) if reason != NO_VARIANCE else []
        if covariates:
            return f"the effect of the arm {arm} cannot be told apart from that of {', '.join(covariates[:5])}"
        return reason or NO_VARIANCE

    def _comparisons(self, term: Term) -> list[Compare]:
        if term not in self._compare:
            self._compare[term] = [model.compare(term) for model in self.models]
        return self._compare[term]

    def _against_control(self, term: Term, arm: str) -> WithinSubgroup:
        model = self.first
        control = model.data.arms[0]
        patients = (model.data.patients(arm), model.data.patients(control))
        contrast: Contrast = Estimate.not_estimable(UNDETERMINED)
        if all(patients):
            contrast = self.contrast(term, arm, control)
        wald = contrast.wald() if isinstance(contrast, ScoreDifference) else contrast
        assert isinstance(wald, Estimate)
        reason = self.explained(contrast.tested(model.options.confidence), contrast.reason, arm, control)
        return WithinSubgroup(contrast, wald, patients, (model.events(arm), model.events(control)), reason)


def _pooled(estimates: Sequence[object]) -> Estimate:
    assert all(isinstance(estimate, Estimate) for estimate in estimates)
    return pooled([estimate for estimate in estimates if isinstance(estimate, Estimate)])
