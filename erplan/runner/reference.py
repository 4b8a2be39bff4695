"""The plan's JSON Schema, and its reference page. `python -m erplan.runner.reference` prints the page."""

import functools
import inspect
import json
import operator
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model

from erplan.kinds.registry import KINDS
from erplan.plan.causal import CausalOptions
from erplan.plan.common import DataOptions, Name, Options
from erplan.plan.load import sections_in
from erplan.plan.schema import Plan

_INTRODUCTION = """\
# Plan reference

Every key of a plan. This page is generated from the schema by `make docs`. For completion in an editor, save the output
of `erplan schema` as `erplan.schema.json` and start the plan with `#:schema erplan.schema.json`. A single value stands
for a list of one.
"""
_OPTIONS = {name: kind.options for name, kind in KINDS.items()}
_SHARED: dict[type[BaseModel], str] = {
    Options: "Every analysis",
    DataOptions: "Analyses of a data set: all but `simulation`",
    CausalOptions: "Causal analyses: `effect`, `subgroups` and `exposure_response`",
}


def json_schema() -> str:
    one_of_the_kinds = functools.reduce(operator.or_, _OPTIONS.values())
    analyses_of_any_kind = dict[Name, Annotated[one_of_the_kinds, Field(discriminator="kind")]]  # type: ignore[valid-type]
    field = (analyses_of_any_kind, Plan.model_fields["analyses"])
    typed = create_model("Plan", __base__=Plan, __doc__=Plan.__doc__, analyses=field)
    schema = typed.model_json_schema()
    analyses = schema["properties"]["analyses"]["patternProperties"]
    for pattern, kinds in analyses.items():  # an analysis that varies another gives only what differs
        analyses[pattern] = {"anyOf": [kinds, {"type": "object", "required": ["varies"]}]}
    return json.dumps(schema, indent=2)


def page() -> str:
    parts, seen = [_INTRODUCTION], set[type[BaseModel]]([Options, *_OPTIONS.values()])

    def add(model: type[BaseModel], heading: str, prefix: str, note: str = "") -> None:
        inherited = {
            key for base in _SHARED if issubclass(model, base) and model is not base for key in base.model_fields
        }
        keys = [key for key in model.model_fields if key not in inherited]
        about = "" if model in _SHARED else f"{inspect.cleandoc(model.__doc__ or '')} {note}".strip()
        parts.append("\n".join([f"## {heading}\n", *[f"{about}\n"] * bool(about), *_table(model, keys)]))
        for key in keys:
            for section in sections_in(model.model_fields[key].annotation):
                if section not in seen:
                    seen.add(section)
                    add(section, f"`{prefix}{key}`", f"{prefix}{key}.")

    add(Plan, "The top level", "")
    for model, heading in _SHARED.items():
        add(model, heading, "")
    for kind, options in _OPTIONS.items():
        add(options, f'`kind = "{kind}"`', "", f"Methods: {', '.join(f'`{method}`' for method in options.METHODS)}.")
    return "\n".join(parts)


def _table(model: type[BaseModel], keys: list[str]) -> Iterator[str]:
    yield "| key | takes | default | meaning |\n|---|---|---|---|"
    properties = model.model_json_schema()["properties"]
    for key in keys:
        field = model.model_fields[key]
        default = (
            "required"
            if field.is_required()
            else ""
            if field.default in (None, (), {}, "")
            else f"`{json.dumps(field.default)}`"
        )
        yield f"| `{key}` | {_takes(properties[key])} | {default} | {' '.join((field.description or '').split())} |"
    yield ""


def _takes(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(_takes(option) for option in schema["anyOf"] if option.get("type") != "null"))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{json.dumps(value)}`" for value in schema.get("enum", [schema.get("const")]))
    if schema.get("type") == "array":
        inner = _takes(schema.get("items") or schema["prefixItems"][0])
        return f"list of {inner}" if "`" in inner else "list"
    words = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
    bounds = f" from {schema['minimum']:g} to {schema['maximum']:g}" if {"minimum", "maximum"} <= set(schema) else ""
    return words.get(schema.get("type", ""), "table") + bounds


if __name__ == "__main__":
    print(page(), end="")
