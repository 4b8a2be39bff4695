"""Checks the patients, variables, shifts and events of a descriptive table."""

import warnings
from dataclasses import dataclass, replace

import polars as pl

from erplan.data import columns
from erplan.data.population import Occasion, Population, population_of
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problems, Refusal, keyed, nearest
from erplan.kinds.summary.events import CountedEvents, read_events
from erplan.kinds.summary.options import Shift, SummaryOptions
from erplan.kinds.summary.patients import read_patients
from erplan.record import Description
from erplan.trial.checked import levels_of
from erplan.trial.context import Context, Prepared, variables

MOST_SHIFT_CATEGORIES = 20
MOST_LINES = 100_000  # some three thousand pages

# CDISC's reference-range indicators, and their initials.
_RANGE_INDICATORS = ("l", "low", "n", "normal", "h", "high")


@dataclass(frozen=True, kw_only=True)
class PreparedSummary(Prepared):
    """`patients` has `subject`, `arm` and any `time_at_risk`, for the whole population.

    `arm`, `variables` and `shift` (`before` and `after`) are by row of the data, and each occasion lists its rows.
    `declared` has each variable's levels that are shown even if nobody has them.
    """

    patients: pl.DataFrame
    arm: pl.Series
    occasions: list[Occasion]
    variables: pl.DataFrame
    declared: dict[str, tuple[str, ...]]
    shift: pl.DataFrame | None
    events: CountedEvents | None


def prepare(options: SummaryOptions, context: Context) -> PreparedSummary:
    of_data = options.model_copy(update={"data": options.data or context.plan.study.subjects})
    population = _at_a_visit(population_of(context.catalog, of_data), options.visit)
    table = population.rows
    problems = Problems()
    with problems.under(""):
        occasions = population.occasions(options.parameter, options.visit)
        _require_one_row_each(table, options)
        patients = read_patients(population, options)
    described = []
    for name in options.variables:
        with problems.under("variables"):
            described.append(_variable(table, name))
    shift = None
    if options.shift:
        with problems.under("shift"):
            shift = _shift(table, options.shift)
    events = None
    if options.events:
        with problems.under("events"):
            events = read_events(options.events, context.catalog, table, population.roster.patients)
    problems.refuse()

    frame = pl.DataFrame(described)
    _require_few_enough_lines(len(occasions), frame, shift, events)
    arms = tuple(levels_of(patients["arm"]))
    _warn_of_an_absent_control(options, arms)
    titles = {**(events.titles if events else {}), **table.titles}
    named = repr(options)
    description = Description(
        methods=context.methods(options),
        flow=table.flow,
        covariates=variables(frame),
        levels=arms,
        titles={name: title for name, title in titles.items() if repr(name) in named},
    )
    return PreparedSummary(
        description=description,
        patients=patients,
        arm=pl.DataFrame(table.subjects()).join(patients, on="subject", how="left", maintain_order="left")["arm"],
        occasions=occasions,
        variables=frame,
        declared={name: table.declared_levels(name) for name in options.variables},
        shift=shift,
        events=events,
    )


def _at_a_visit(population: Population, visit: str | None) -> Population:
    """ADaM leaves the visit empty on unscheduled rows. They belong in no line, and their patients stay in N."""
    if visit is None:
        return population
    with keyed("visit"):
        has_a_visit = population.rows.column(visit).is_not_null()
        if not has_a_visit.any():
            raise Refusal(f"{visit!r} is missing in every row. Name the column with the visit.")
    if has_a_visit.all():
        return population
    count = (~has_a_visit).sum()
    message = f"1 row has no {visit!r}, and is" if count == 1 else f"{count:,} rows have no {visit!r}, and are"
    warnings.warn(f"{message} left out.", ErplanWarning, stacklevel=2)
    return replace(population, rows=population.rows.keep(has_a_visit, "Rows with a visit"))


def _require_one_row_each(table: DataTable, options: SummaryOptions) -> None:
    """erplan never chooses among a patient's rows, nor counts a patient twice."""
    within = [name for name in (options.parameter, options.visit) if name]
    if not within:
        with keyed("data"):
            table.require_independent_rows()
        return
    keys = pl.DataFrame([table.subjects(), *(table.column(name).alias(f"{k}") for k, name in enumerate(within))])
    if keys.n_unique() == len(keys):
        return
    is_repeated = keys.is_duplicated()
    _, *example = keys.filter(is_repeated).row(0)
    unnamed = "" if len(within) == 2 else f" Or name the `{'visit' if options.parameter else 'parameter'}` too."
    with keyed("data"):
        raise Refusal(
            f"There is more than one row for {table.who(is_repeated)} within one {' and '.join(within)}, as at "
            f"{', '.join(map(repr, example))}. A patient would count twice. Keep one row for each with `where`, as by "
            f"ADaM's ANL01FL.{unnamed}"
        )


def _variable(table: DataTable, name: str) -> pl.Series:
    """A column may well be empty, as the cause of death is when nobody died."""
    column = table.column(name)
    if column.null_count() < len(column):
        return table.variable(name, declared=True)
    if table.declared_levels(name):
        return table.categories(name, declared=True)
    is_a_flag = name.upper().endswith("FL")
    return column.cast(pl.String).cast(pl.Enum(["Y"]) if is_a_flag else pl.Float64)


def _shift(table: DataTable, options: Shift) -> pl.DataFrame:
    """Two columns on one scale get the same categories, so that the table is square."""
    found = {}
    for key, name in (("from", options.before), ("to", options.after)):
        with keyed(key):
            found[key] = table.categories(name, declared=True)
            if len(levels_of(found[key])) > MOST_SHIFT_CATEGORIES:
                raise Refusal(f"{name!r} has more than {MOST_SHIFT_CATEGORIES} values. Name a column of categories.")
    before, after = (levels_of(column) for column in found.values())
    if set(before) & set(after) or not (before and after):
        before = after = _in_common_order(table, options, [*after, *before])
    scales = {"before": pl.Enum(before), "after": pl.Enum(after)}
    return pl.DataFrame({role: column.cast(pl.String) for role, column in zip(scales, found.values())}).cast(
        pl.Schema(scales)
    )


def _in_common_order(table: DataTable, options: Shift, categories: list[str]) -> list[str]:
    """The order that either column states; else low, normal, high; else the natural one."""
    categories = list(dict.fromkeys(categories))
    orders = [table.level_order(name) for name in (options.after, options.before)]
    stated = sorted((order for order in orders if order.is_stated), key=lambda order: -len(order.levels))
    if stated:
        return stated[0].arrange(categories)
    if all(category.casefold() in _RANGE_INDICATORS for category in categories):
        return sorted(categories, key=lambda category: _RANGE_INDICATORS.index(category.casefold()))
    return columns.levels(pl.Series(categories, dtype=pl.String))


def _require_few_enough_lines(
    occasions: int, described: pl.DataFrame, shift: pl.DataFrame | None, events: CountedEvents | None
) -> None:
    lines = occasions * sum(max(len(levels_of(column)), 1) for column in described)
    if shift is not None:
        lines += occasions * len(levels_of(shift["before"])) * len(levels_of(shift["after"]))
    if events is not None:
        lines += events.rows.n_unique(["organ_class", "term"]) * (1 + len(events.grades))
    if lines > MOST_LINES:
        raise Refusal(
            f"The tables would have {lines:,} lines, and the most is {MOST_LINES:,}. Describe fewer parameters, "
            "visits, categories or terms in one analysis."
        )


def _warn_of_an_absent_control(options: SummaryOptions, arms: tuple[str, ...]) -> None:
    """It is no refusal, because [defaults] give `control` to a table by sex too."""
    if options.events and options.events.differences and options.control and arms and options.control not in arms:
        message = f"There are no risk differences, since {options.by!r} has no level {options.control!r}."
        warnings.warn(f"{message} {nearest(options.control, arms)}", ErplanWarning, stacklevel=2)
