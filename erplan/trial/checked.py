"""The checked patients of an analysis of a treatment or an exposure."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

import numpy as np
import polars as pl

from erplan.data.outcome import Outcome, columns_of, read_outcome, require_variation, with_known_outcome
from erplan.data.population import Population, population_of
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problem, Problems, Refusal, keyed, listed, nearest
from erplan.graph.dag import Dag
from erplan.graph.identification import Identification
from erplan.plan.causal import CausalOptions
from erplan.record import Description
from erplan.trial.context import Context, Prepared, variables
from erplan.trial.diagram import identification, with_filters

MOST_ARMS = 20

# Adjusting for these gains precision and removes no bias, so a rough stand-in for a missing value does no harm.
_ONLY_FOR_PRECISION = ("cause of the outcome", "marker of the outcome", "unrelated")

Cause = TypeVar("Cause")


@dataclass(frozen=True)
class Setting:
    """An analysis's population, and what the plan and the diagram have it adjust for."""

    population: Population
    identification: Identification
    covariates: tuple[str, ...]
    dag: Dag | None

    @property
    def confounders(self) -> tuple[str, ...]:
        """The covariates without which the estimate would be biased."""
        found = self.identification
        harmless = {role.node for role in found.roles if role.role in _ONLY_FOR_PRECISION}
        return tuple(name for name in self.covariates if name in found.propensity and name not in harmless)


@dataclass(frozen=True)
class Trial(Generic[Cause]):
    """`covariates` are the plan's and the adjustment set's, as Float64 or Enum columns.

    `to_impute` names the confounders that have missing values; see `imputation.completed`.
    """

    table: DataTable
    cause: Cause
    outcome: Outcome
    covariates: pl.DataFrame
    identification: Identification
    dag: Dag | None
    description: Description
    to_impute: tuple[str, ...] = ()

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
    options: CausalOptions, context: Context, read_cause: Callable[[DataTable], Cause], repeated: bool = False
) -> Trial[Cause]:
    """For an exploratory analysis of all its rows. With `repeated`, a patient may have several."""
    problems = Problems()
    setting = setting_of(options, context, problems)
    with problems.under(""):
        table = setting.population.everyone(of_patients=[options.cause[1], *setting.covariates])
        trial = trial_of(table, options, setting, read_cause, repeated)
        require_variation(trial.outcome, options.outcome)
    problems.refuse()
    return trial


def setting_of(options: CausalOptions, context: Context, problems: Problems) -> Setting:
    """A fault of the diagram goes to `problems`, so that the data can be checked too before they are refused."""
    found = Identification(options.cause[1], "", (), "unknown")
    with problems.under(""):
        locked = context.locked.adjustment if context.locked else None
        found = identification(context.plan, context.dag, options, locked)
    dag = with_filters(context.plan, context.dag, options, found) if context.dag and not problems.failed else None
    population = None
    with problems.under(""):
        population = population_of(context.catalog, options)
    if population is None:
        raise Refusal(*problems.found)
    names = list(options.model_columns)
    held = population.rows.frame.columns
    for node in found.adjustment:
        if node not in held:
            problems.add(
                "adjust",
                f"The diagram calls for adjusting for {node!r}, which is neither a column of "
                f"{population.rows.name!r} nor listed under `latent`. Join it in, mark it latent, or correct its name. "
                f"{nearest(node, held)}",
            )
        elif node not in names:
            names.append(node)
    return Setting(population, found, tuple(names), dag)


def trial_of(
    table: DataTable,
    options: CausalOptions,
    setting: Setting,
    read_cause: Callable[[DataTable], Cause],
    repeated: bool = False,
) -> Trial[Cause]:
    """Applies the plan's rules for missing outcomes and covariates to these rows, and reads what is left."""
    problems = Problems()
    with problems.under("data"):
        table.subjects()
        if not repeated:
            table.require_independent_rows()
    is_outcome_settled = False
    with problems.under(""):
        table = with_known_outcome(table, options)
        is_outcome_settled = True
    governed = setting.covariates if options.GOVERNS_EVERY_COVARIATE else setting.confounders
    if options.missing_covariates == "exclude":
        table = with_known_covariates(table, governed)
    if not len(table):
        message = "No patient is left once those with a missing outcome or covariate are excluded. Check those columns."
        raise Refusal(*problems.found, Problem("data", message))
    if is_outcome_settled:
        with problems.under(""):
            outcome = read_outcome(table, options)
    with problems.under(""):
        cause = read_cause(table)
    covariates = pl.DataFrame()
    with problems.under("covariates"):
        required = governed if options.missing_covariates == "refuse" else ()
        covariates = read_covariates(table, setting.covariates, required)
    problems.refuse()

    shown = {options.cause[1], *columns_of(options.outcome), *options.named_columns, *setting.covariates}
    description = Description(
        methods=(),
        flow=table.flow,
        identification=setting.identification,
        covariates=variables(covariates),
        outcome=options.outcome.main_column or options.outcome.event,
        outcome_type=outcome.type,
        titles={name: title for name, title in table.titles.items() if name in shown},
    )
    to_impute = tuple(column.name for column in covariates if column.name in setting.confounders and column.has_nulls())
    return Trial(table, cause, outcome, covariates, setting.identification, setting.dag, description, to_impute)


def with_known_covariates(table: DataTable, names: Sequence[str]) -> DataTable:
    complete = pl.repeat(True, len(table), eager=True)
    for name in set(names) & set(table.frame.columns):
        complete = complete & table.column(name).is_not_null()
    return table if complete.all() else table.keep(complete, "Covariates known")


def read_covariates(table: DataTable, names: Sequence[str], required: Sequence[str]) -> pl.DataFrame:
    """Those that are `required` must have no missing value. One that is the same for everybody is left out."""
    problems = Problems()
    found = []
    for name in names:
        with problems.under(""):
            column = table.variable(name)
            if name in required and column.has_nulls():
                raise Refusal(
                    f"{name!r} is missing for {table.who(column.is_null())}, and the plan does not say what to do. "
                    'Write missing_covariates = "impute" to keep them, or "exclude" to leave them out.'
                )
            found.append(column)
    problems.refuse()
    constant = [column.name for column in found if column.n_unique() == 1]
    if constant:
        message = f"Left out of the model, being the same for all: {listed(constant)}."
        warnings.warn(message, ErplanWarning, stacklevel=2)
    return pl.DataFrame(column for column in found if column.name not in constant)


class ArmKeys(Protocol):
    @property
    def treatment(self) -> str: ...

    @property
    def control(self) -> str: ...


def read_arms(table: DataTable, options: ArmKeys, order: Sequence[str] = ()) -> pl.Series:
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
    arm = trial.cause.to_physical().to_numpy().astype(int)
    confounders = trial.confounders
    arms = len(levels_of(trial.cause))
    chances = np.tile(np.bincount(arm, minlength=arms) / len(arm), (len(arm), 1))
    held, code = np.unique(arm, return_inverse=True)
    if not confounders.is_empty() and len(held) > 1:
        from erplan.learners.encoding import Encoder
        from erplan.learners.propensity import arm_probabilities, usable

        chances[:, held] = usable(arm_probabilities(Encoder.of(confounders)(confounders), code))
    return chances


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
