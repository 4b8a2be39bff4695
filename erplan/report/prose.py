"""What an analysis is given and what it adjusts for, in words, for `erplan check` and for the report."""

from collections.abc import Sequence

from erplan.graph.identification import Identification
from erplan.plan.common import DataOptions, Options, label
from erplan.plan.schema import Plan
from erplan.record import Description, Step, Variable
from erplan.report.sentences import Sentences

SENTENCES = Sentences(__file__, "prose.j2")

_SHOWN_ELSEWHERE = {"title", "estimand", "purpose", "varies"}
_ANALYSIS_SETS = {"itt": "ITT", "mitt": "mITT", "fas": "FAS", "pp": "PP", "pps": "PPS", "saf": "SAF", "pk": "PK"}


def adjustment(found: Identification) -> list[str]:
    return SENTENCES.paragraphs("adjustment", found=found)


def size(step: Step) -> str:
    return SENTENCES.text("size", step=step)


def removed(step: Step) -> str:
    return SENTENCES.text("removed", step=step)


def population(plan: Plan, options: Options, flow: Sequence[Step]) -> str:
    """Whom an analysis's tables are about, in words. Its size is known only once the data have given a `flow`."""
    sizes = [step.subjects for step in flow if step.defines_population]
    has_own_condition = isinstance(options, DataOptions) and bool(options.where) and len(sizes) > 1
    return SENTENCES.text(
        "population",
        name=_population_name(plan, options),
        patients=sizes[-1] if sizes else None,
        of=sizes[-2] if has_own_condition else None,
    )


def _population_name(plan: Plan, options: Options) -> str:
    if not isinstance(options, DataOptions) or options.population not in plan.populations:
        return options.estimand.population if options.estimand else ""
    words = options.population.replace("_", " ")
    written = _ANALYSIS_SETS.get(words, words[:1].upper() + words[1:])
    return plan.population(options.population).label or written


def checked_analysis(name: str, options: Options, description: Description, warnings: Sequence[str]) -> str:
    lines = [f"Methods: {', '.join(description.methods)}"]
    lines += [_with_aside(f"{step.label}: {size(step)}", removed(step)) for step in description.flow]
    if description.outcome_type:
        lines.append(f"Outcome: {description.outcome} ({description.outcome_type.replace('_', ' ')})")
    if description.levels:
        lines.append(f"Levels: {', '.join(description.levels)}")
    if description.covariates:
        lines.append("Covariates:")
        lines += [f"  {_covariate(variable)}" for variable in description.covariates]
    if description.identification:
        lines += adjustment(description.identification)
        lines += [_with_aside(f"  {role.node}: {role.role}", role.path) for role in description.identification.roles]
    lines += [f"Warning: {message}" for message in warnings]
    return "\n  ".join([f"{name} ({options.kind}, {options.role})", *lines])


def specification(options: Options) -> list[tuple[str, str]]:
    """An analysis's keys that have a value, defaults included."""
    keys = options.model_dump(by_alias=True, exclude_none=True, exclude=_SHOWN_ELSEWHERE)
    return [(key, _written(value)) for key, value in keys.items() if _written(value)]


def _with_aside(text: str, aside: str) -> str:
    return f"{text} ({aside})" if aside else text


def _covariate(variable: Variable) -> str:
    line = f"{variable.name}: {variable.type}"
    return f"{line}, {variable.missing} missing" if variable.missing else line


def _written(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_written(item)}" for key, item in value.items() if _written(item))
    if isinstance(value, list | tuple):
        return ", ".join(map(_written, value))
    return label(value)
