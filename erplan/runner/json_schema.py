"""The plan's JSON Schema, for editors. It describes a plan as it is written, before its repetition is spelt out."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from erplan.kinds.registry import KINDS
from erplan.plan.common import Keys
from erplan.plan.names import NAME
from erplan.plan.schema import Plan

Schema = dict[str, Any]


def json_schema() -> str:
    models: list[type[Keys]] = [Plan, *(kind.options for kind in KINDS.values())]
    _, all_models = models_json_schema([(model, "validation") for model in models])
    definitions: Schema = all_models["$defs"]
    for table in definitions.values():
        table["properties"] = {key: _or_one_value(form) for key, form in table["properties"].items()}
    plan = definitions.pop("Plan")
    kinds = [definitions[kind.options.__name__] for kind in KINDS.values()]

    # An analysis must have its kind's required keys only where nothing else could supply them.
    complete = [
        {"required": kind.pop("required"), "properties": {"kind": kind["properties"]["kind"]}} for kind in kinds
    ]
    stands_alone = {"anyOf": [*complete, {"required": ["varies"]}, {"required": ["for_each"]}]}
    plan["if"] = {"not": {"required": ["defaults"]}}
    plan["then"] = {"properties": {"analyses": {"additionalProperties": stands_alone}}}

    keys = _keys_of_any_kind(kinds)
    repeated = {"type": "object", "propertyNames": {"enum": [key for key in keys if key != "for_each"]}}
    for properties in (keys, *(kind["properties"] for kind in kinds)):
        properties["for_each"] = repeated | {"description": properties["for_each"]["description"]}
    plan["properties"]["defaults"] |= {"properties": keys, "additionalProperties": False}
    plan["properties"]["analyses"] |= {
        "propertyNames": {"pattern": NAME},
        "additionalProperties": {"anyOf": [{"$ref": f"#/$defs/{kind.options.__name__}"} for kind in KINDS.values()]},
    }
    return json.dumps(plan | {"$defs": definitions}, indent=2)


def _or_one_value(form: Schema) -> Schema:
    """A single value stands for a list of one."""
    alternatives = form.get("anyOf", [form])
    single_values = [alternative["items"] for alternative in alternatives if "items" in alternative]
    if not single_values:
        return form
    about = {key: form[key] for key in ("title", "description", "default") if key in form}
    return about | {"anyOf": [*alternatives, *single_values]}


def _keys_of_any_kind(kinds: list[Schema]) -> Schema:
    forms: dict[str, list[Schema]] = {}
    for kind in kinds:
        for key, form in kind["properties"].items():
            if form not in forms.setdefault(key, []):
                forms[key].append(form)
    return {key: found[0] if len(found) == 1 else {"anyOf": found} for key, found in forms.items()}
