"""Compares the arms, overall and within the plan's subgroups."""

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.errors import ErplanWarning, Refusal
from erplan.inference.scores import overlap
from erplan.kinds.effect import arm_effects
from erplan.kinds.effect import survival_models as survival
from erplan.kinds.effect.arm_effects import Comparison
from erplan.kinds.effect.options import EffectOptions
from erplan.kinds.effect.prepare import PreparedEffect
from erplan.kinds.effect.survival import add_kaplan_meier, add_log_rank
from erplan.kinds.exposure_response.curves import Means
from erplan.kinds.exposure_response.smoothed_estimate import Estimate, homogeneity
from erplan.learners.encoding import Encoder
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import arm_chances, levels_of
from erplan.trial.diagram_tests import add_diagram_tests

_RATIOS = ("ratio", "odds_ratio", "conditional_odds_ratio", "hazard_ratio")


@dataclass(frozen=True)
class Fitted:
    """Each arm's mean (a risk, or a restricted mean time), and the arms' coefficients in a logistic or Cox model."""

    means: Means | None
    coefficients: Means | None

    def contrast(self, term: str, arm: int, versus: int) -> Estimate:
        """On the log scale for a ratio."""
        source = self.coefficients if term in ("conditional_odds_ratio", "hazard_ratio") else self.means
        assert source
        return (
            source.log_ratio(arm, versus, odds=term == "odds_ratio")
            if term in _RATIOS[:2]
            else source.difference(arm, versus)
        )


def analyse(options: EffectOptions, prepared: PreparedEffect, seed: Seed) -> Results:
    trial, arms, results = prepared.trial, prepared.description.levels, Results()
    for method in prepared.description.methods:
        data = _comparison(prepared, options, method)
        fitted = _fit(data, options)
        for index, arm in enumerate(arms):
            counts = {"n": (data.arm == index).sum()}
            counts |= (
                {} if data.outcome.type == "continuous" else {"events": data.outcome.events[data.arm == index].sum()}
            )
            results.add(method, "patients", counts, arm=arm)
            if fitted.means:
                results.add(method, "mean", fitted.means.interval(index), arm=arm, at=options.horizon)
            if data.chances is not None:
                results.add(method, "overlap", overlap(data.chances[:, index], data.arm == index), arm=arm)
        for term, (versus, index) in itertools.product(
            _terms(data, options), itertools.combinations(range(len(arms)), 2)
        ):
            results.add(
                method,
                term,
                _statistics(term, fitted.contrast(term, index, versus)),
                arm=arms[index],
                versus=arms[versus],
            )
        if prepared.dose is not None:
            timed, robust = data.outcome.type == "time_to_event", options.variance == "robust"
            trend = survival.cox_trend(data, prepared.dose) if timed else arm_effects.trend(data, prepared.dose, robust)
            results.add(method, "trend", trend.tested(), variable=options.dose)
        if data.outcome.type == "time_to_event" and data.chances is None:
            add_log_rank(results, method, data, arms)
        if method == prepared.description.methods[0]:
            for subgroup in prepared.subgroups:
                _add_subgroup(results, method, data, options, arms, subgroup)
    if trial.outcome.type == "time_to_event":
        add_kaplan_meier(results, data, arms)
    add_diagram_tests(results, trial)
    return results


def _comparison(prepared: PreparedEffect, options: EffectOptions, method: str) -> Comparison:
    trial, adjusted = prepared.trial, method == "adjusted"
    arm, covariates = trial.cause.to_physical().to_numpy().astype(int), trial.covariates if adjusted else pl.DataFrame()
    strata = pl.DataFrame(column.to_physical().cast(pl.Int64) for column in covariates if column.name in options.strata)
    encoder = Encoder.of(covariates, reference=True)
    return Comparison(
        outcome=trial.outcome,
        arm=arm,
        x=encoder(covariates) if encoder.covariates else np.empty((len(arm), 0)),
        factors=np.array([j if encoder.covariates[j].levels else -1 for j in encoder.owners], int),
        strata=np.unique(strata.fill_null(-1).to_numpy(), axis=0, return_inverse=True)[1].ravel()
        if strata.width
        else 0 * arm,
        in_strata=np.array([encoder.names[j] in options.strata for j in encoder.owners], bool),
        chances=arm_chances(trial) if adjusted and trial.identification.confounded else None,
    )


def _fit(data: Comparison, options: EffectOptions) -> Fitted:
    if data.outcome.type == "continuous":
        return Fitted(arm_effects.continuous(data, options.variance == "robust"), None)
    if data.outcome.type == "binary":
        return Fitted(*arm_effects.binary(data, options.variance or "ye", options.interactions))
    return Fitted(survival.restricted_means(data, options.horizon) if options.horizon else None, survival.cox(data))


def _terms(data: Comparison, options: EffectOptions) -> Iterator[str]:
    if data.outcome.type == "time_to_event":
        yield from ("hazard_ratio", "difference", "ratio")[: 3 if options.horizon else 1]
    else:
        yield from ("difference", *_RATIOS[:3] * (data.outcome.type == "binary"))


def _statistics(term: str, found: Estimate) -> dict[str, float]:
    """A ratio's standard error is that of its logarithm."""
    return found.tested(np.exp) if term in _RATIOS else found.tested()


def _add_subgroup(
    results: Results, method: str, data: Comparison, options: EffectOptions, arms: tuple[str, ...], subgroup: pl.Series
) -> None:
    """The same analysis within each level, and a Wald test that each arm's effect is the same in all of them."""
    term = options.leading_term(data.chances is not None).replace("log_rank", "hazard_ratio")
    found: dict[str, list[Estimate]] = {arm: [] for arm in arms[1:]}
    if subgroup.has_nulls():
        results.add(method, "subgroup_missing", variable=subgroup.name, n=subgroup.null_count())
    for level in levels_of(subgroup):
        rows = (subgroup == level).fill_null(False).to_numpy()
        try:
            if np.bincount(data.arm[rows], minlength=len(arms)).min() < 2:
                raise Refusal("An arm has fewer than two patients there.")
            fitted = _fit(
                data[rows], options if term != "hazard_ratio" else options.model_copy(update={"horizon": None})
            )
        except Refusal as refusal:
            fitted = None
            warnings.warn(
                f"No effect is estimated where {subgroup.name} is {level}. {refusal}", ErplanWarning, stacklevel=2
            )
        for index, arm in enumerate(arms[1:], 1):
            found[arm].append(effect := fitted.contrast(term, index, 0) if fitted else Estimate(np.nan, np.nan))
            statistics = _statistics(term, effect) | {"n": np.isin(data.arm[rows], (0, index)).sum()}
            results.add(
                method, "subgroup_effect", statistics, arm=arm, versus=arms[0], variable=subgroup.name, level=level
            )
    for arm, effects in found.items():
        results.add(method, "interaction", homogeneity(effects), arm=arm, versus=arms[0], variable=subgroup.name)
