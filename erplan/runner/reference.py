"""The reference page of a plan's keys. `python -m erplan.runner.reference` prints it."""

import inspect
import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from erplan.kinds.registry import KINDS
from erplan.plan.causal import CausalOptions
from erplan.plan.common import DataOptions, Options
from erplan.plan.load import sections_in
from erplan.plan.schema import Plan

_INTRODUCTION = """\
# Plan reference

Every key of a plan. This page is generated from the schema by `make docs`. For completion in an editor, save the output
of `erplan schema` as `erplan.schema.json` and start the plan with `#:schema erplan.schema.json`. A single value stands
for a list of one.
"""
_OPTIONS = {name: kind.options for name, kind in KINDS.items()}
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
_SHARED: dict[type[BaseModel], str] = {
    Options: "Every analysis",
    DataOptions: "Analyses of a data set: all but `simulation`",
    CausalOptions: "Causal analyses: `effect`, `subgroups` and `exposure_response`",
}


def page() -> str:
    described: set[type[BaseModel]] = {Options, *_OPTIONS.values()}
    parts = [_INTRODUCTION, *_sections(Plan, "The top level", "", described)]
    for model, heading in _SHARED.items():
        parts += _sections(model, heading, "", described)
    for kind, options in _OPTIONS.items():
        parts += _sections(options, f'`kind = "{kind}"`', "", described)
    return "\n".join(parts)


def _sections(model: type[BaseModel], heading: str, prefix: str, described: set[type[BaseModel]]) -> Iterator[str]:
    """A table of a model's own keys, and one for each table within them that is not `described` yet."""
    bases = [base for base in _SHARED if issubclass(model, base) and model is not base]
    inherited = {name for base in bases for name in base.model_fields}
    fields = {field.alias or name: field for name, field in model.model_fields.items() if name not in inherited}
    yield f"## {heading}\n"
    if _about(model):
        yield f"{_about(model)}\n"
    yield "| key | takes | default | meaning |\n|---|---|---|---|"
    properties = model.model_json_schema()["properties"]
    for key, field in fields.items():
        meaning = " ".join((field.description or "").split())
        yield f"| `{key}` | {_takes(properties[key])} | {_default(field)} | {meaning} |"
    yield ""
    for key, field in fields.items():
        for section in sections_in(field.annotation):
            if section not in described:
                described.add(section)
                yield from _sections(section, f"`{prefix}{key}`", f"{prefix}{key}.", described)


def _about(model: type[BaseModel]) -> str:
    if model in _SHARED:
        return ""
    about = inspect.cleandoc(model.__doc__ or "")
    if issubclass(model, Options):
        methods = ", ".join(f"`{method}`" for method in model.METHODS)
        return f"{about} Methods: {methods}."
    return about


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, (), {}, ""):
        return ""
    return f"`{json.dumps(field.default)}`"


def _takes(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(_takes(option) for option in schema["anyOf"] if option.get("type") != "null"))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{json.dumps(value)}`" for value in schema.get("enum", [schema.get("const")]))
    if schema.get("type") == "array":
        inner = _takes(schema.get("items") or schema["prefixItems"][0])
        return f"list of {inner}" if "`" in inner else "list"
    words = _TYPES.get(schema.get("type", ""), "table")
    if "minimum" in schema and "maximum" in schema:
        return f"{words} from {schema['minimum']:g} to {schema['maximum']:g}"
    return words


if __name__ == "__main__":
    print(page(), end="")
