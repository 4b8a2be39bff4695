"""The checked frame for an analysis of a treatment or an exposure."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from erplan.data.outcome import Outcome, columns_of, read_outcome, with_known_outcome
from erplan.data.population import population
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problem, Problems, Refusal, keyed, listed, nearest
from erplan.graph.dag import Dag
from erplan.graph.identification import Identification
from erplan.plan.causal import CausalOptions, MissingCovariates, TreatmentOptions
from erplan.record import Description
from erplan.trial.context import Context, Prepared, variables
from erplan.trial.diagram import identification, with_filters

MOST_ARMS = 20

Cause = TypeVar("Cause")


@dataclass(frozen=True)
class Trial(Generic[Cause]):
    """`covariates` are the plan's and the adjustment set's, as Float64 or Enum columns."""

    table: DataTable
    cause: Cause
    outcome: Outcome
    covariates: pl.DataFrame
    identification: Identification
    dag: Dag | None
    description: Description

    def describe(self, methods: tuple[str, ...], levels: Sequence[str] = ()) -> Description:
        return replace(self.description, methods=methods, levels=tuple(levels))

    @property
    def confounders(self) -> pl.DataFrame:
        """The covariates that the chance of treatment depends on; none in a randomised trial."""
        return pl.DataFrame(column for column in self.covariates if column.name in self.identification.propensity)


@dataclass(frozen=True, kw_only=True)
class PreparedTrial(Prepared, Generic[Cause]):
    trial: Trial[Cause]


def checked_trial(
    options: CausalOptions,
    context: Context,
    read_cause: Callable[[DataTable], Cause],
    missing: MissingCovariates | None = None,
    repeated: bool = False,
) -> Trial[Cause]:
    """`missing` is the plan's rule for missing covariates; with None they are left to the models."""
    problems, found, table = Problems(), None, None
    with problems.under(""):
        table = population(context.catalog, options)
    with problems.under(""):
        found = identification(
            context.plan, context.dag, options, context.locked.adjustment if context.locked else None
        )
    if table is None:
        raise Refusal(*problems.found)
    names = list(options.model_columns)
    for node in found.adjustment if found else ():
        if node not in table.frame.columns:
            problems.add(
                "adjust",
                f"The diagram calls for adjusting for {node!r}, which is neither a column of {table.name!r} nor listed "
                "under `latent`. Join it in, mark it latent, or correct its name. "
                f"{nearest(node, table.frame.columns)}",
            )
        elif node not in names:
            names.append(node)
    with problems.under("data"):
        table.subjects() if repeated else table.require_independent_rows()
    outcome_known = False
    with problems.under(""):
        table, outcome_known = with_known_outcome(table, options), True
    if missing == "exclude" and (present := [name for name in names if name in table.frame.columns]):
        complete = table.frame.select(
            pl.all_horizontal(table.frame[name].is_not_null() for name in present)
        ).to_series()
        table = table if complete.all() else table.keep(complete, "Covariates known")
    if outcome_known:
        with problems.under(""):
            outcome = read_outcome(table, options)
    with problems.under(""):
        cause = read_cause(table)
    columns = []
    for name in names:
        with problems.under("covariates"):
            columns.append(_covariate(table, name, missing))
    problems.refuse()
    assert found

    if constant := [column.name for column in columns if column.n_unique() == 1]:
        warnings.warn(
            f"Left out of the model, being the same for all: {listed(constant)}.", ErplanWarning, stacklevel=2
        )
    covariates = pl.DataFrame(column for column in columns if column.name not in constant)
    spec, shown = (
        options.outcome,
        {
            options.cause[1],
            *columns_of(options.outcome),
            *options.conditioning_columns,
            *options.unblinding_columns,
            *names,
        },
    )
    description = Description(
        methods=(),
        flow=table.flow,
        identification=found,
        covariates=variables(covariates),
        outcome=spec.column or spec.time or spec.event,
        outcome_type=outcome.type,
        titles={name: title for name, title in table.titles.items() if name in shown},
    )
    dag = with_filters(context.plan, context.dag, options, found) if context.dag else None
    return Trial(table, cause, outcome, covariates, found, dag, description)


def read_arms(table: DataTable, options: TreatmentOptions, order: Sequence[str] = ()) -> pl.Series:
    """Each patient's arm, as an enumeration that starts with control and goes on in `order`."""
    with keyed("treatment"):
        arms = table.complete(table.categories(options.treatment))
        held = levels_of(arms)
        if not 2 <= len(held) <= MOST_ARMS:
            raise Refusal(
                f"{options.treatment!r} holds {listed(held)} in this population, and a comparison needs 2 to "
                f"{MOST_ARMS} arms. Check the column and the filters."
            )
    if options.control not in held:
        message = f"No patient here is in the arm {options.control!r}. {nearest(options.control, held)}"
        raise Refusal(Problem("control", message))
    with keyed("arms"):
        return in_order(arms, [options.control, *(order or held)])


def arm_chances(trial: Trial[pl.Series]) -> np.ndarray:
    """Patients x arms: each arm's share where treatment is as good as random, and otherwise by logistic regression."""
    arm, confounders = trial.cause.to_physical().to_numpy().astype(int), trial.confounders
    if confounders.is_empty():
        return np.tile(np.bincount(arm) / len(arm), (len(arm), 1))
    from erplan.learners.encoding import Encoder
    from erplan.learners.propensity import arm_probabilities, usable

    return usable(arm_probabilities(Encoder.of(confounders)(confounders), arm))


def in_order(column: pl.Series, order: Sequence[str]) -> pl.Series:
    """A categorical column with its levels in a stated order, which must name exactly those that it holds."""
    held = levels_of(column)
    if empty := [level for level in order if level not in held]:
        raise Refusal(f"{empty[0]!r} is empty: no patient here has that {column.name!r}. {nearest(empty[0], held)}")
    if unlisted := [level for level in held if level not in order]:
        raise Refusal(f"{column.name!r} also holds {listed(unlisted)}. List those too, or exclude them with `where`.")
    return column.cast(pl.String).cast(pl.Enum(list(dict.fromkeys(order))))


def levels_of(column: pl.Series) -> list[str]:
    return list(column.dtype.categories) if isinstance(column.dtype, pl.Enum) else []


def _covariate(table: DataTable, name: str, missing: MissingCovariates | None) -> pl.Series:
    column = table.variable(name)
    if missing == "refuse" and column.has_nulls():
        raise Refusal(
            f"{name!r} is missing for {table.who(column.is_null())}, and the plan does not say what to do. Write "
            'missing_covariates = "impute" to keep them, or "exclude" to leave them out.'
        )
    return column
