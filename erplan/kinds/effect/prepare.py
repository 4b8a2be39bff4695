"""Checks that the arms can be compared as the plan asks. What the outcomes turn out to be refuses nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from erplan.data.outcome import is_unknown
from erplan.data.population import Slice, require_fixed_within_patients
from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal, keyed
from erplan.kinds.effect.endpoints import ENDPOINTS
from erplan.kinds.effect.options import EffectOptions
from erplan.kinds.effect.specification import Specification, unfit_methods
from erplan.kinds.effect.terms import MANTEL_HAENSZEL
from erplan.trial.checked import Setting, Trial, arm_chances, read_arms, setting_of, trial_of
from erplan.trial.context import Context, Hypothesis, Prepared
from erplan.trial.parts import description_of_parts, with_strata_as_categories
from erplan.trial.subgroups import read_subgroups
from erplan.trial.visits import baseline_values, is_at_baseline


@dataclass(frozen=True)
class Part:
    """The analysis of one parameter at one visit. `population` is each patient's arm, before any is excluded."""

    parameter: str | None
    visit: str | None
    trial: Trial[pl.Series]
    population: pl.Series
    dose: np.ndarray | None
    subgroups: pl.DataFrame
    described: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class PreparedEffect(Prepared):
    parts: tuple[Part, ...]


def prepare(options: EffectOptions, context: Context) -> PreparedEffect:
    problems = Problems()
    setting = setting_of(options, context, problems)
    with problems.under(""):
        parts = _parts(options, setting)
    problems.refuse()

    known = description_of_parts([part.trial for part in parts])
    assert known.outcome_type
    unfit = unfit_methods(ENDPOINTS[known.outcome_type], setting.identification.confounded)
    description = replace(known, methods=context.methods(options, unfit))
    specification = Specification.of(options, description)
    specification.require_coherent_keys()
    control, *others = description.levels
    primary = specification.primary
    better = primary.better_side(options.better)
    has_correlations = primary.form != "test" and description.methods[0] != MANTEL_HAENSZEL
    hypotheses = [
        Hypothesis(
            description.methods[0], primary.term, arm, control, part.parameter, part.visit, better, has_correlations
        )
        for part in parts
        for arm in others
    ]
    return PreparedEffect(description=description, hypotheses=tuple(hypotheses), parts=tuple(parts))


def _parts(options: EffectOptions, setting: Setting) -> list[Part]:
    slices = setting.population.slices(options.parameter, options.visit)
    if len(slices) > 1:
        # A visit at which nobody has the outcome, as at baseline for a change, is no part of the analysis.
        slices = [one for one in slices if not is_unknown(one.population.rows, options.outcome).all()] or slices[:1]
    parts = []
    for one in slices:
        with one.named_in_refusals():
            parts.append(_part(one, options, setting))
    if options.visit:
        parts = _after_the_baseline(parts, setting.covariates)
    if len({part.trial.outcome.type for part in parts}) > 1:
        with keyed("outcome"):
            raise Refusal('It holds only 0 and 1 for some parameters or visits. State type = "continuous" in it.')
    return parts


def _after_the_baseline(parts: list[Part], covariates: Sequence[str]) -> list[Part]:
    """Without a parameter's first visit, where a continuous outcome is zero for everyone there, or a covariate."""
    kept = []
    for _, group in groupby(parts, lambda part: part.parameter):
        first, *later = group
        is_continuous = any(part.trial.outcome.type == "continuous" for part in later)
        trial = first.trial
        is_baseline = is_continuous and is_at_baseline(trial.outcome.y, baseline_values(trial.table, covariates))
        kept += later if is_baseline else [first, *later]
    return kept


def _part(one: Slice, options: EffectOptions, setting: Setting) -> Part:
    of_patients = [*setting.covariates, *options.subgroups, *filter(None, [options.dose])]
    everyone = one.population.everyone(options.treatment, of_patients)
    problems = Problems()
    arms = None
    with problems.under(""):
        arms = read_arms(everyone, options, options.arms)

    def arms_of_the_analysed(table: DataTable) -> pl.Series:
        """An arm stays an arm, even if none of its patients has a known outcome."""
        if arms is None:
            raise Refusal()  # its problems are on record
        return table.categories(options.treatment).cast(pl.String).cast(arms.dtype)

    with problems.under(""):
        trial = trial_of(everyone, options, setting, arms_of_the_analysed, repeated=bool(options.outcome.start))
    problems.refuse()
    assert arms is not None

    table = trial.table
    trial = with_strata_as_categories(trial, options.strata)
    with problems.under("treatment"):
        require_fixed_within_patients(table, trial.cause)
        arm_chances(trial)  # refuses arms that do not overlap
    with problems.under("dose"):
        dose = _dose(trial, options.dose) if options.dose else None
    with problems.under("subgroups"):
        subgroups = read_subgroups(table, options.subgroups)
    with problems.under("describe"):
        described = pl.DataFrame([table.numbers(name) for name in options.describe])
    problems.refuse()
    population = arms.filter(everyone.subjects().is_first_distinct())
    return Part(one.parameter, one.visit, trial, population, dose, subgroups, described)


def _dose(trial: Trial[pl.Series], name: str) -> np.ndarray:
    dose = trial.table.complete(trial.table.numbers(name))
    arms = trial.cause.n_unique()
    pairs = pl.DataFrame({"arm": trial.cause, "dose": dose}).n_unique()
    if pairs > arms or dose.n_unique() < min(arms, 2):
        raise Refusal(f"{name!r} must have one value in each arm, and differ between arms. Name the assigned dose.")
    return dose.to_numpy()
