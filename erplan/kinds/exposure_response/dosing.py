"""What the diagram and the plan say of the dose: how it was assigned, and at which doses to predict."""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import networkx as nx
import numpy as np

from erplan.data.lineage import Lineage
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problem, Refusal, keyed, listed
from erplan.graph.dag import Dag
from erplan.graph.identification import identify
from erplan.kinds.exposure_response.exposures import Exposure, amount_of
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.plan.common import label
from erplan.trial.checked import Setting, levels_of
from erplan.trial.context import Context
from erplan.trial.placing import Placer

MOST_SIMULATED_DOSES = 50
_FEWEST_SIMULATED = 10


@dataclass(frozen=True)
class DoseAssignment:
    """`adjustment` is the set for the effect of dose on exposure, and `confounders` the part of it that removes bias.

    `obstacle` says why the curve cannot give the response at a dose, where that is so.
    """

    adjustment: tuple[str, ...] = ()
    confounders: tuple[str, ...] = ()
    is_randomised: bool = False
    obstacle: str = ""


@dataclass(frozen=True)
class FurtherDoses:
    """The doses whose exposures do not come from the trial, each under its label."""

    proportional: dict[str, float]
    simulated: dict[str, np.ndarray]


def dose_assignment(options: ExposureResponseOptions, context: Context, setting: Setting) -> DoseAssignment:
    if options.dose is None or setting.dag is None or context.dag is None:
        return DoseAssignment()
    dag = options.as_it_reads(setting.dag, context.plan.analyses.values())
    exposure = setting.identification.treatment
    outcome = setting.identification.outcome
    columns = set(setting.population.rows.frame.columns)
    dose = _node_of_the_dose(
        options.dose, setting.population.rows, dag, exposure, Lineage.of(context.plan, options.data)
    )
    if dose == exposure:
        return DoseAssignment()
    if dose is None or not nx.has_path(dag.graph, dose, exposure):
        return _undrawn(options, dag, exposure, columns)

    if outcome in dag.nodes and nx.has_path(nx.restricted_view(dag.graph, [exposure], []), dose, outcome):
        return DoseAssignment(obstacle=f"in the diagram the dose affects the outcome other than through {exposure}")
    filters = set(setting.identification.conditioned) - nx.descendants(dag.graph, dose)
    unusable = set(dag.nodes) - columns - {dose, exposure}
    try:
        found = identify(dag, dose, exposure, filters=filters, undrawn=unusable)
    except Refusal:
        return DoseAssignment(obstacle=f"no measured variables remove the confounding of the dose and {exposure}")
    ends = [node for node in (exposure, outcome) if node in dag.nodes]
    is_randomised = all(dag.effect(dose, node).is_valid(filters - {dose}) for node in ends)
    confounders = {node for members in found.minimal_sets for node in members} & set(found.adjustment)
    return DoseAssignment(found.adjustment, tuple(sorted(confounders)), is_randomised)


def _node_of_the_dose(column: str, rows: DataTable, dag: Dag, exposure: str, lineage: Lineage) -> str | None:
    """The column's own node, or the one that it is derived from, or a cause of exposure that it names one to one."""
    with suppress(Refusal):
        return Placer(dag, lineage, ()).cause(column)
    frame = rows.frame
    if column not in frame.columns:
        return None
    for node in sorted(nx.ancestors(dag.graph, exposure).intersection(frame.columns)):
        if frame.select(column, node).n_unique() == frame[column].n_unique() == frame[node].n_unique():
            return node
    return None


def _undrawn(options: ExposureResponseOptions, dag: Dag, exposure: str, columns: set[str]) -> DoseAssignment:
    """Whatever set the dose, the other causes of exposure close every back door to it."""
    message = (
        f"The diagram does not show how {options.dose!r} affects {exposure!r}, so the curve is not checked against the "
        "doses. Draw that edge, and one into the dose from anything that it depended on."
    )
    warnings.warn(message, ErplanWarning, stacklevel=2)
    causes = tuple(sorted(set(dag.graph.pred[exposure]) & columns - dag.latent - {options.dose}))
    return DoseAssignment(adjustment=causes, confounders=causes)


def further_doses(options: ExposureResponseOptions, context: Context, exposure: Exposure) -> FurtherDoses:
    if exposure.dose is None:
        if options.doses or options.simulated_exposures:
            raise Refusal(Problem("dose", "Predictions at other doses need the trial's own. Name its column."))
        return FurtherDoses({}, {})
    with keyed("simulated_exposures"):
        simulated = _simulated(options, context)
    tested = levels_of(exposure.dose)
    wanted = {label(dose): dose for dose in options.doses}
    if wanted:
        simulated = {name: values for name, values in simulated.items() if name in wanted or name in tested}
    proportional = {name: dose for name, dose in wanted.items() if name not in simulated and name not in tested}

    dosed = [level for level in tested if not exposure.on_placebo[(exposure.dose == level).to_numpy()].all()]
    if proportional and not all(amount_of(level) >= 0 for level in dosed):
        message = (
            f"{options.dose!r} holds {listed(tested)}, and proportionality needs amounts. Name a numeric column as the "
            "`dose`, or give `simulated_exposures` at these doses."
        )
        raise Refusal(Problem("doses", message))
    if 0 in proportional.values() and not exposure.on_placebo.any():
        raise Refusal(Problem("doses", "The trial has no placebo, so it cannot tell the response at 0. Remove it."))
    return FurtherDoses(proportional, simulated)


def _simulated(options: ExposureResponseOptions, context: Context) -> dict[str, np.ndarray]:
    keys = options.simulated_exposures
    if keys is None or options.dose is None:
        return {}
    table = context.catalog.table(keys.data)
    dose = table.complete(table.categories(keys.dose or options.dose))
    exposure = table.complete(table.numbers(keys.exposure or options.exposure))
    if (exposure < 0).any():
        raise Refusal(f"{exposure.name!r} is negative for {table.who(exposure < 0)}. Give it on its own scale.")
    by_dose = {level: exposure.filter(dose == level).to_numpy() for level in levels_of(dose)}
    if not 0 < len(by_dose) <= MOST_SIMULATED_DOSES:
        raise Refusal(f"{dose.name!r} must have 1 to {MOST_SIMULATED_DOSES} values. Name the column with the dose.")
    if few := [level for level, values in by_dose.items() if len(values) < _FEWEST_SIMULATED]:
        raise Refusal(
            f"The doses {listed(few)} have fewer than {_FEWEST_SIMULATED} rows. The response is averaged over the "
            "spread of exposures, so give a row for each simulated patient."
        )
    return {level: values for level, values in by_dose.items() if values.any()}  # placebo needs no simulation
