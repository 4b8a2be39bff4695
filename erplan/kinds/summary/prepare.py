"""Checks the subjects, variables and events of a descriptive table."""

from dataclasses import dataclass

import polars as pl

from erplan.data import columns
from erplan.data.join import require_matching_keys
from erplan.data.population import population_of
from erplan.data.table import DataTable
from erplan.errors import Problem, Problems, Refusal, keyed
from erplan.kinds.summary.options import Events, SummaryOptions
from erplan.record import Description
from erplan.trial.checked import MOST_ARMS, in_order, levels_of
from erplan.trial.context import Context, Prepared, variables

UNCODED = "(not coded)"


@dataclass(frozen=True, kw_only=True)
class PreparedSummary(Prepared):
    """`events` has the columns subject, organ_class and term, for the population's subjects."""

    subjects: pl.Series
    arm: pl.Series | None
    variables: pl.DataFrame
    events: pl.DataFrame | None


def prepare(options: SummaryOptions, context: Context) -> PreparedSummary:
    table, problems = population_of(context.catalog, options).rows, Problems()
    arm, events, described = None, None, []
    with problems.under("data"):
        table.require_independent_rows()
    if options.by:
        with problems.under("by"):
            arm = table.complete(table.categories(options.by))
            if len(levels_of(arm)) > MOST_ARMS:
                raise Refusal(f"{options.by!r} has more than {MOST_ARMS} values. Name a column with the arms.")
        with problems.under("arms"):
            arm = in_order(arm, options.arms) if arm is not None and options.arms else arm
    for name in options.variables:
        with problems.under("variables"):
            described.append(table.variable(name))
    if options.events:
        with problems.under("events"):
            events = _events(table, context, options.events)
    problems.refuse()
    frame, shown = pl.DataFrame(described), {*options.variables, options.by}
    description = Description(
        methods=context.methods(options),
        flow=table.flow,
        covariates=variables(frame),
        levels=() if arm is None else tuple(levels_of(arm)),
        titles={name: title for name, title in table.titles.items() if name in shown},
    )
    return PreparedSummary(description=description, subjects=table.subjects(), arm=arm, variables=frame, events=events)


def _events(population: DataTable, context: Context, options: Events) -> pl.DataFrame:
    with keyed("data"):
        table = context.catalog.table(options.data)
    if not table.subject or not population.subject:
        raise Refusal(
            Problem("data", "Events are matched to subjects by the subject column. Name it in both data sets.")
        )
    with keyed("data"):
        require_matching_keys(
            table.subjects(), columns.labels(population.unfiltered[population.subject]), population.name
        )
    with keyed("where"):
        counted = (
            table.matching(options.where).fill_null(False) if options.where else pl.repeat(True, len(table), eager=True)
        )
    with keyed("terms"):
        *classes, terms = (table.categories(name).cast(pl.String).fill_null(UNCODED) for name in options.terms)
    frame = pl.DataFrame({"subject": table.subjects(), "term": terms})
    frame = frame.with_columns(organ_class=classes[0] if classes else pl.lit(None, pl.String))
    return frame.filter(counted & frame["subject"].is_in(population.subjects().implode()))
