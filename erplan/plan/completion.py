"""Gives the keys that a plan leaves out the values that a lock or a stored run recorded for them."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from erplan.errors import Refusal

Model = TypeVar("Model", bound=BaseModel)


def with_defaults(model: Model, values: Mapping[str, Any]) -> Model:
    """A copy with other values, in which the same keys count as stated. `model_copy` would count the new ones too."""
    return model.model_construct(set(model.model_fields_set), **{**dict(model), **values})


def completed(model: Model, recorded: Mapping[str, Any], stated: Mapping[str, Any]) -> Model:
    """`recorded` has every key that the plan had then, and `stated` those of them that it gave itself.

    A key that was left out then, and still is, gets its recorded value. One that was given then and is left out now
    gets today's default, so that its removal shows as a change. So does a key that erplan did not yet have.
    """
    values = {}
    for name, field in type(model).model_fields.items():
        key = field.alias or name
        if key not in recorded:
            continue
        if name in model.model_fields_set:
            values[name] = _completed_within(getattr(model, name), recorded[key], stated.get(key))
        elif key not in stated and to_jsonable_python(getattr(model, name)) != recorded[key]:
            values[name] = _typed(key, field, recorded[key])
    return with_defaults(model, values)


def _completed_within(value: Any, recorded: Any, stated: Any) -> Any:
    """A key that the plan gives may be a table, or several, with keys of their own left out."""
    if isinstance(value, BaseModel) and isinstance(recorded, Mapping):
        return completed(value, recorded, stated or {})
    if isinstance(value, dict) and isinstance(recorded, Mapping):
        return {
            name: _completed_within(entry, recorded.get(name), (stated or {}).get(name))
            for name, entry in value.items()
        }
    if isinstance(value, tuple):
        return tuple(
            _completed_within(item, _item(recorded, index), _item(stated, index)) for index, item in enumerate(value)
        )
    return value


def _item(values: Any, index: int) -> Any:
    """A single value stands for a list of one."""
    listed = values if isinstance(values, list) else [values]
    return listed[index] if index < len(listed) else None


def _typed(key: str, field: FieldInfo, value: Any) -> Any:
    """A recorded value as the key's type. An empty one that the key no longer takes left the choice to erplan."""
    annotation: Any = Annotated[(field.annotation, *field.metadata)] if field.metadata else field.annotation
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        if value is None:
            return field.get_default(call_default_factory=True)
        raise Refusal(
            f"The record has {key} = {value!r}, which this erplan cannot do. Use the version that wrote the record."
        ) from None
