"""What to adjust for in one analysis, and why."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

import networkx as nx

from erplan.errors import Problem, Problems, Refusal, listed
from erplan.graph.adjustment import Effect
from erplan.graph.dag import Dag, require_identifiable
from erplan.graph.paths import ancestors, connected, written
from erplan.graph.roles import Role, RoleFinder

SETS_SHOWN = 10


@dataclass(frozen=True)
class Identification:
    """`basis` is how the adjustment set was chosen: optimal, minimal, stated, locked, or randomized (no diagram).

    Where treatment is `confounded`, `propensity` names the variables that its chance depends on.
    """

    treatment: str
    outcome: str
    adjustment: tuple[str, ...]
    basis: str
    confounded: bool = False
    propensity: tuple[str, ...] = ()
    conditioned: tuple[str, ...] = ()
    minimal_sets: tuple[tuple[str, ...], ...] = ()
    more_sets: bool = False
    roles: tuple[Role, ...] = ()


def identify(
    dag: Dag,
    treatment: str,
    outcome: str,
    covariates: Collection[str] = (),
    filters: Collection[str] = (),
    stated: Collection[str] | None = None,
    undrawn: Collection[str] = (),
) -> Identification:
    """Choose or check the adjustment set. Refusals carry the keys `covariates`, `adjust` and `population`.

    `undrawn` nodes stand for derived columns and filters: they count, but are neither chosen nor listed.
    """
    after_treatment = nx.descendants(dag.graph, treatment)
    effect = dag.effect(treatment, outcome, unusable={*after_treatment, *undrawn})
    conditioned = {*filters, *dag.selected} - {treatment}
    given = conditioned | set(covariates)

    _refuse_consequences(dag, effect, covariates, stated or (), conditioned)
    require_identifiable(effect, ())
    _refuse_opened_path(effect, conditioned, "population")
    _refuse_opened_path(effect, given, "covariates")

    if stated is None:
        chosen, basis = _choose(effect, conditioned)
        if not effect.is_valid(chosen | given):  # a covariate opens a path that this set leaves open
            chosen, basis = _choose(effect, given)
    else:
        chosen = frozenset(stated)
        basis = "stated"
        _require_valid(effect, chosen, given)

    propensity = _propensity(effect, chosen, covariates, conditioned)
    sets = [tuple(sorted(members)) for members in itertools.islice(effect.minimal(conditioned), SETS_SHOWN + 1)]
    finder = RoleFinder(effect)
    return Identification(
        treatment,
        outcome,
        adjustment=tuple(sorted(chosen)),
        basis=basis,
        confounded=propensity is not None,
        propensity=propensity or (),
        conditioned=tuple(sorted(conditioned)),
        minimal_sets=tuple(sets[:SETS_SHOWN]),
        more_sets=len(sets) > SETS_SHOWN,
        roles=tuple(finder.role(node) for node in dag.nodes if node not in undrawn),
    )


def _choose(effect: Effect, given: set[str]) -> tuple[frozenset[str], str]:
    optimal = effect.optimal(given)
    if optimal is not None:
        return optimal, "optimal"
    return next(effect.minimal(given)), "minimal"


def _propensity(
    effect: Effect, chosen: frozenset[str], covariates: Collection[str], conditioned: set[str]
) -> tuple[str, ...] | None:
    """What the chance of treatment depends on: the adjustment set, and the covariates still tied to it given that set.

    None where treatment is as good as random, which needs it to be independent of everything that the models use.
    """
    used = {*chosen, *covariates}
    if used.isdisjoint(connected(effect.back_door, effect.x, conditioned)):
        return None
    still_tied = used & connected(effect.back_door, effect.x, conditioned | chosen)
    return tuple(sorted(chosen | still_tied))


def _refuse_consequences(
    dag: Dag, effect: Effect, covariates: Collection[str], stated: Collection[str], conditioned: set[str]
) -> None:
    """No model may hold a consequence of treatment. A filter may select on one, unless it is a forbidden node."""
    problems = Problems()
    unfit_for_a_model = nx.descendants(dag.graph, effect.x) | effect.forbidden
    for key, nodes in (("covariates", covariates), ("adjust", stated)):
        for node in sorted(nodes):
            if node in dag.latent:
                problems.add(key, f"{node!r} is latent in the diagram. Remove it here, or from `latent`.")
            elif node in unfit_for_a_model:
                problems.add(key, f"{_harm(effect, node, 'Adjusting for')} Remove it, or correct the diagram.")
    for node in sorted(conditioned & effect.forbidden):
        remedy = "Remove its mark [selected]" if node in dag.selected else "Drop that filter"
        problems.add("population", f"{_harm(effect, node, 'Filtering on')} {remedy}, or correct the diagram.")
    problems.refuse()


def _harm(effect: Effect, node: str, action: str) -> str:
    if node in (effect.x, effect.y):
        what = "treatment or exposure" if node == effect.x else "outcome"
        return f"{node!r} is the {what} itself. {action} it would distort the effect."
    role = RoleFinder(effect).role(node)
    if role.role == "mediator":
        return f"{node!r} lies on the path {role.path}. {action} it would hide part of the effect."
    return f"{node!r} is a {role.role} ({role.path}). {action} it would bias the effect."


def _refuse_opened_path(effect: Effect, given: set[str], key: str) -> None:
    path = effect.biasing_path(effect.canonical(given))
    if path is None:
        return
    graph = effect.graph
    colliders = {b for a, b, c in zip(path, path[1:], path[2:]) if graph.has_edge(a, b) and graph.has_edge(c, b)}
    openers = [node for node in given if colliders & ancestors(graph, [node])]
    message = (
        f"Conditioning on {listed(sorted(openers or given))} opens the path {written(graph, path)}, which no measured "
        "variable closes. The estimate would be biased. Remove it, or correct the diagram."
    )
    raise Refusal(Problem(key, message))


def _require_valid(effect: Effect, stated: frozenset[str], given: set[str]) -> None:
    path = effect.biasing_path(given | stated)
    if path is None:
        return
    sufficient = listed(sorted(next(effect.minimal(given))), 20) or "nothing"
    message = (
        f"[{listed(sorted(stated), 20)}] leaves the path {written(effect.graph, path)} open, so the estimate would be "
        f"biased. Adjust for {sufficient}, or remove `adjust` and let the diagram choose."
    )
    raise Refusal(Problem("adjust", message))
