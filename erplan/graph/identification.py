"""What to adjust for in one analysis, and why."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

import networkx as nx

from erplan.errors import Problems, listed
from erplan.graph.adjustment import Effect
from erplan.graph.dag import Dag, require_identifiable
from erplan.graph.paths import ancestors, open_path, open_paths, written

SETS_SHOWN = 10


@dataclass(frozen=True)
class Role:
    node: str
    role: str
    path: str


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
    later = nx.descendants(dag.graph, treatment)
    effect = dag.effect(treatment, outcome, unusable={*later, *undrawn})
    conditioned = {*filters, *dag.selected} - {treatment}
    problems = Problems()
    for key, nodes in (("covariates", covariates), ("adjust", stated or ())):
        for node in sorted(nodes):
            if node in dag.latent:
                problems.add(key, f"{node!r} is latent in the diagram. Remove it here, or from `latent`.")
            elif node in later or node in effect.forbidden:
                problems.add(key, f"{_harm(effect, node, 'Adjusting for')} Remove it, or correct the diagram.")
    for node in sorted(conditioned & effect.forbidden):
        problems.add("population", f"{_harm(effect, node, 'Filtering on')} Drop that filter, or correct the diagram.")
    problems.refuse()

    require_identifiable(effect, ())
    given = conditioned | set(covariates)
    for key, nodes in (("population", conditioned), ("covariates", given)):
        if path := effect.biasing_path(effect.canonical(nodes)):
            problems.add(
                key,
                f"Conditioning on {listed(_openers(effect, path, nodes))} opens the path {written(dag.graph, path)}, "
                "which no measured variable closes. The estimate would be biased. Remove it, or correct the diagram.",
            )
            problems.refuse()

    if stated is not None:
        chosen, basis = frozenset(stated), "stated"
        if path := effect.biasing_path(given | chosen):
            remedy = listed(sorted(next(effect.minimal(given))), 20) or "nothing"
            problems.add(
                "adjust",
                f"[{listed(sorted(chosen), 20)}] leaves the path {written(dag.graph, path)} open, so the estimate "
                f"would be biased. Adjust for {remedy}, or remove `adjust` and let the diagram choose.",
            )
            problems.refuse()
    else:
        chosen, basis = _choose(effect, conditioned)
        if not effect.is_valid(chosen | given):
            chosen, basis = _choose(effect, given)
    # Treatment is as good as random only if it is independent of everything that the models use.
    tied = {path[-1] for path in open_paths(effect.back_door, treatment, conditioned)}
    used = {*chosen, *covariates}
    still_tied = {path[-1] for path in open_paths(effect.back_door, treatment, conditioned | chosen)}
    sets = [tuple(sorted(members)) for members in itertools.islice(effect.minimal(conditioned), SETS_SHOWN + 1)]
    return Identification(
        treatment,
        outcome,
        tuple(sorted(chosen)),
        basis,
        confounded=bool(used & tied),
        propensity=tuple(sorted(chosen | (used & still_tied))) if used & tied else (),
        conditioned=tuple(sorted(conditioned)),
        minimal_sets=tuple(sets[:SETS_SHOWN]),
        more_sets=len(sets) > SETS_SHOWN,
        roles=tuple(_roles(effect, [node for node in dag.nodes if node not in undrawn])),
    )


def _choose(effect: Effect, given: set[str]) -> tuple[frozenset[str], str]:
    optimal = effect.optimal(given)
    return (next(effect.minimal(given)), "minimal") if optimal is None else (optimal, "optimal")


def _openers(effect: Effect, path: list[str], given: set[str]) -> list[str]:
    graph = effect.graph
    colliders = {b for a, b, c in zip(path, path[1:], path[2:]) if graph.has_edge(a, b) and graph.has_edge(c, b)}
    return sorted(node for node in given if colliders & ancestors(graph, [node])) or sorted(given)


def _harm(effect: Effect, node: str, action: str) -> str:
    if node in (effect.x, effect.y):
        what = "treatment or exposure" if node == effect.x else "outcome"
        return f"{node!r} is the {what} itself. {action} it would distort the effect."
    role = next(iter(_roles(effect, [node])))
    if role.role == "mediator":
        return f"{node!r} lies on the path {role.path}. {action} it would hide part of the effect."
    return f"{node!r} is a {role.role} ({role.path}). {action} it would bias the effect."


def _roles(effect: Effect, nodes: Collection[str]) -> list[Role]:
    graph, x, y = effect.graph, effect.x, effect.y
    from_x, from_y = nx.shortest_path(graph, source=x), nx.shortest_path(graph, source=y)
    to_y = nx.shortest_path(nx.restricted_view(graph, [x], []), target=y)
    to_x = nx.shortest_path(graph, target=x)
    without_x, without_y = nx.restricted_view(graph, [x], []), nx.restricted_view(graph, [y], [])
    side_effects = nx.shortest_path(without_y, source=x)

    def role_of(node: str) -> tuple[str, list[str]]:
        if node in (x, y):
            return ("treatment" if node == x else "outcome"), from_x.get(y, [node])
        if node in effect.causal:
            return "mediator", from_x[node] + to_y[node][1:]
        if node in from_y:
            if node in side_effects:
                return "collider", side_effects[node] + from_y[node][-2::-1]
            return "consequence of the outcome", from_y[node]
        if node in from_x:
            return "consequence of treatment", from_x[node]
        left = to_x[node][::-1] if node in to_x else open_path(without_y, x, node)
        right = to_y.get(node) or open_path(without_x, node, y)
        if left and right and set(left).isdisjoint(right[1:]):
            return ("confounder" if node in to_x or node in to_y else "collider"), left + right[1:]
        if node in to_x and node in to_y:
            return "cause of a confounder", to_y[node]
        if node in to_x:
            return "cause of treatment", to_x[node]
        if right:
            return ("cause of the outcome" if node in to_y else "marker of the outcome"), right
        return ("marker of treatment", left) if left else ("unrelated", [node])

    found = ((node, *role_of(node)) for node in nodes)
    return [Role(node, role, written(graph, path) if len(path) > 1 else "") for node, role, path in found]
