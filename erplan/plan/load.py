"""Reads a plan, and says everything that is wrong with its keys at once."""

import inspect
import re
import tomllib
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import ErrorDetails

from erplan.errors import Problem, Problems, Refusal, keyed, nearest
from erplan.plan.common import Keys, Options
from erplan.plan.expansion import Expansion, require_few_enough
from erplan.plan.names import LONGEST_NAME, NAME, declared_name, folder_name
from erplan.plan.schema import Plan

MOST_BYTES = 2_000_000
_NAME_RULE = f"A name has up to {LONGEST_NAME} letters, digits, _ and -, because it also names a folder. Rename it."
# The location of one of pydantic's errors also names the branch of a union that failed, which is no key of the plan.
_NO_KEY = re.compile(r"function-.*|literal\[.*|\[key\]|str|NamedPopulation|PooledGrades")

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Source:
    """A plan's bytes, and the folder that its paths are relative to. `path` is None for a plan given in memory."""

    content: bytes
    folder: Path
    path: Path | None = None

    @classmethod
    def of(cls, plan: str | Path | Mapping[str, Any]) -> "Source":
        if isinstance(plan, Mapping):
            try:
                return cls(tomli_w.dumps(plan).encode(), Path.cwd())
            except TypeError as error:
                raise Refusal(f"A plan holds only text, numbers, true or false, lists and tables: {error}.") from None
        path = Path(plan).expanduser()
        try:
            with path.open("rb") as file:
                return cls(file.read(MOST_BYTES + 1), path.absolute().parent, path)
        except OSError as error:
            raise Refusal(
                f"The plan {str(path)!r} cannot be read: {error.strerror}. `erplan init` writes one."
            ) from None


def located(folder: Path, path: str) -> Path:
    """A path of the plan, which may have been written on Windows."""
    return folder / Path(path.replace("\\", "/")).expanduser()


def read_plan(content: bytes, kinds: Mapping[str, type[Options]], problems: Problems | None = None) -> Plan:
    """The plan, with its repetition spelt out and each analysis held to the keys of its kind.

    Given `problems`, faulty analyses go there and are left out, so that the rest can still be checked.
    """
    found = problems or Problems()
    keys = _toml(content)
    analyses: dict[str, Options] = {}
    if isinstance(keys.get("analyses"), dict) and keys["analyses"]:
        analyses = _analyses(keys["analyses"], keys.get("defaults", {}), kinds, found)
        # With a stand-in where none is sound, the other sections are judged on their own faults.
        keys["analyses"] = analyses or {"none": Options(kind="none")}
    plan = None
    with found.under(""):
        plan = validated(Plan, keys)
    if problems is None or plan is None:
        found.refuse()
    assert plan
    return plan.model_copy(update={"analyses": analyses})


def restored_plan(stated: Mapping[str, Any], kinds: Mapping[str, type[Options]]) -> Plan:
    """The plan that `Plan.stated` came from."""
    analyses = {name: _of_its_kind(keys, kinds) for name, keys in stated["analyses"].items()}
    return validated(Plan, {**stated, "analyses": analyses})


def validated(model: type[Model], raw: object) -> Model:
    try:
        return model.model_validate(raw)
    except ValidationError as invalid:
        # pydantic also calls a list too short once its faulty items are taken out.
        errors = [error for error in invalid.errors() if error["type"] != "too_short" or not error["input"]]
        raise Refusal(*(_problem(model, error) for error in errors)) from None


def parameters(generator: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A simulator's keyword arguments, checked against its signature as any other keys are."""
    _, *accepted = inspect.signature(generator).parameters.values()
    fields: dict[str, Any] = {parameter.name: (parameter.annotation, parameter.default) for parameter in accepted}
    return dict(validated(create_model("Parameters", __base__=Keys, **fields), given))


def _toml(content: bytes) -> dict[str, Any]:
    if len(content) > MOST_BYTES:
        raise Refusal(f"The plan is larger than {MOST_BYTES:,} bytes. Keep data in files, or split the plan.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal("The plan is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except RecursionError:
        raise Refusal("The plan nests brackets hundreds deep. No key needs more than five levels.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(
            f"The plan is not valid TOML: {error}. Text needs straight quotes, true and false are lower case, and a "
            "Windows path needs forward slashes or single quotes."
        ) from None


def _analyses(
    declared: dict[str, Any], defaults: Any, kinds: Mapping[str, type[Options]], problems: Problems
) -> dict[str, Options]:
    """The sound analyses. A fault goes under the name in the plan, so it is told once however often that repeats."""
    with keyed("defaults"):
        if not isinstance(defaults, dict):
            raise Refusal("This is one table of keys, as in [defaults].")
        expansion = Expansion(declared, defaults, kinds)
        faults = expansion.faulty_defaults()
        if faults:
            raise Refusal(*faults)
    expanded: dict[str, dict[str, Any]] = {}
    for name in declared:
        with problems.under(f"analyses.{name}"):
            _require_plain_name(name)
            expanded |= expansion.analyses(name)
        with keyed("analyses"):
            require_few_enough(len(expanded))
    _require_distinct_folders(list(expanded), problems)
    analyses = {}
    for name, keys in expanded.items():
        with problems.under(f"analyses.{declared_name(name)}"):
            analyses[name] = _analysis(keys, defaults, kinds)
    _require_distinct_numbers(analyses, problems)
    return analyses


def _analysis(keys: dict[str, Any], defaults: dict[str, Any], kinds: Mapping[str, type[Options]]) -> Options:
    def with_its_origin(problem: Problem) -> Problem:
        key = problem.key.partition(".")[0]
        if key in defaults and keys.get(key) == defaults[key]:
            return Problem(problem.key, f"{problem.message} Its value comes from [defaults].")
        return problem

    if keys.get("purpose") == "sensitivity" and "varies" not in keys:
        raise Refusal(Problem("varies", "A sensitivity analysis names the one that it varies. Add that name here."))
    try:
        return _of_its_kind(keys, kinds)
    except Refusal as refusal:
        raise Refusal(*map(with_its_origin, refusal.problems)) from None


def _of_its_kind(keys: Mapping[str, Any], kinds: Mapping[str, type[Options]]) -> Options:
    kind = keys.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        fault = f"{kind!r} is not a kind of analysis." if kind else "This key is required."
        raise Refusal(Problem("kind", f"{fault} {nearest(str(kind or ''), kinds)}"))
    return validated(kinds[kind], keys)


def _require_plain_name(name: str) -> None:
    if not re.fullmatch(NAME, name) or len(name) > LONGEST_NAME:
        raise Refusal(_NAME_RULE)


def _require_distinct_folders(names: list[str], problems: Problems) -> None:
    seen: dict[str, str] = {}
    for name in names:
        twin = seen.setdefault(folder_name(name).casefold(), name)
        if twin != name:
            problems.add(f"analyses.{name}", f"It would share a folder with {twin!r} on Windows and macOS. Rename it.")


def _require_distinct_numbers(analyses: Mapping[str, Options], problems: Problems) -> None:
    seen: dict[str, str] = {}
    for name, options in analyses.items():
        if options.number and seen.setdefault(options.number, name) != name:
            message = f"{seen[options.number]!r} has the number {options.number} too. Give each table its own."
            problems.add(f"analyses.{declared_name(name)}.number", message)


def _problem(model: type[BaseModel], error: ErrorDetails) -> Problem:
    """One of pydantic's errors, in the plan's terms."""
    keys = [str(key) for key in error["loc"] if not _NO_KEY.fullmatch(str(key))]
    match error["type"]:
        case "extra_forbidden":
            suggestion = nearest(keys[-1], _keys(model, keys[:-1]))
            message = f"{keys[-1]!r} is not a key here, and would be ignored. {suggestion}"
        case "missing":
            field = _keys(model, keys[:-1]).get(keys[-1])
            message = f"This key is required. {getattr(field, 'description', None) or ''}".strip()
        case "value_error":
            message = error["msg"].removeprefix("Value error, ")
        case "string_pattern_mismatch" if "[key]" in error["loc"]:
            message = _NAME_RULE
        case _:
            wanted = error["msg"].replace("Input should", "It should").replace("a valid tuple", "a list")
            message = f"{error['input']!r:.80} is not allowed. {wanted.replace('Tuple', 'The list')}."
    return Problem(".".join(keys), message)


def _keys(model: type[BaseModel], location: list[str]) -> dict[str, Any]:
    """The keys of the table at a location within a model."""
    for key in location:
        if key in model.model_fields:
            model = next(sections_in(model.model_fields[key].annotation), model)
    return {field.alias or name: field for name, field in model.model_fields.items()}


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The plan sections that a key's type refers to."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from sections_in(argument)
