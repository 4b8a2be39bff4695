"""What an analysis adjusts for and why, in words, for `erplan check` and for the report."""

from collections.abc import Sequence

from erplan.graph.identification import Identification
from erplan.plan.common import Options, label
from erplan.record import Description, Step

_BASIS = {
    "optimal": "Of all valid sets this one gives the least variance.",
    "minimal": "The diagram has no set that is always best, so this is the minimal one nearest the outcome.",
    "stated": "The plan states this set, and the diagram confirms that it is valid.",
    "locked": "The lock records this set, and the diagram confirms that it is valid.",
}


def adjustment(found: Identification) -> list[str]:
    if found.basis == "randomized":
        return [f"The plan states that {found.treatment} was assigned at random, and that the covariates precede it."]
    effect = f"the effect of {found.treatment} on {found.outcome}"
    minimal = "; ".join(_set(members) for members in found.minimal_sets) + "; and more" * found.more_sets
    return [
        f"Adjustment set for {effect}: {_set(found.adjustment)}. {_BASIS[found.basis]}",
        f"The effect is confounded. Minimal sets that remove the confounding: {minimal}."
        if found.minimal_sets != ((),)
        else "No path confounds the effect, so the minimal set is empty and any adjustment is for precision.",
        *([f"Filters condition on {', '.join(found.conditioned)}."] if found.conditioned else []),
    ]


def removed(step: Step) -> str:
    unknown = f", {step.unknown:,} of them because the condition was unknown" if step.unknown else ""
    return f"{step.removed:,} row{'s' * (step.removed > 1)} removed{unknown}" if step.removed else ""


def size(step: Step) -> str:
    return f"{step.subjects:,} patients" + f", {step.rows:,} rows" * (step.rows != step.subjects)


def checked_analysis(name: str, options: Options, description: Description, warnings: Sequence[str]) -> str:
    lines = [f"Methods: {', '.join(description.methods)}"]
    lines += [f"{step.label}: {size(step)}" + f" ({removed(step)})" * bool(step.removed) for step in description.flow]
    if description.outcome_type:
        lines.append(f"Outcome: {description.outcome} ({description.outcome_type.replace('_', ' ')})")
    if description.levels:
        lines.append(f"Levels: {', '.join(description.levels)}")
    if description.covariates:
        lines.append("Covariates:")
        lines += [f"  {v.name}: {v.type}" + f", {v.missing} missing" * bool(v.missing) for v in description.covariates]
    if found := description.identification:
        lines += adjustment(found)
        lines += [f"  {role.node}: {role.role}" + f" ({role.path})" * bool(role.path) for role in found.roles]
    lines += [f"Warning: {message}" for message in warnings]
    return "\n  ".join([f"{name} ({options.kind}, {options.role})", *lines])


def specification(options: Options) -> list[tuple[str, str]]:
    """An analysis's keys that have a value, defaults included."""

    def written(value: object) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{key}: {written(item)}" for key, item in value.items())
        return ", ".join(map(written, value)) if isinstance(value, list | tuple) else label(value)

    keys = options.model_dump(exclude_none=True, exclude={"title", "estimand", "purpose", "varies"})
    return [(key, written(value)) for key, value in keys.items() if written(value)]


def _set(members: Sequence[str]) -> str:
    return "{" + ", ".join(members) + "}"
