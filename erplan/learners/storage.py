"""Saved models: numpy's .npz format, holding arrays and one JSON description. Nothing is pickled."""

import dataclasses
import json
import types
import typing
import zipfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from erplan.errors import Refusal

FORMAT = 2  # format 1 lacks some fields, whose defaults keep its meaning


def save(model: Any, file: str | Path | BinaryIO) -> None:
    """Write dataclasses and tuples of arrays, numbers and text."""
    arrays: dict[str, Any] = {}
    content = json.dumps({"format": FORMAT, "model": _described(model, arrays)})
    description = np.frombuffer(content.encode(), np.uint8)
    with Path(file).open("wb") if isinstance(file, str | Path) else nullcontext(file) as stream:
        np.savez_compressed(stream, allow_pickle=False, description=description, **arrays)


def load(file: str | Path | BinaryIO, expected: Any) -> Any:
    """Read a model of the `expected` type. Only classes that its annotations name are ever built."""
    try:
        with np.load(file, allow_pickle=False) as archive:
            description = json.loads(archive["description"].tobytes())
            if description["format"] <= FORMAT:
                return _built(description["model"], expected, archive)
    except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile):
        raise Refusal(
            f"{file} is missing, damaged, or not this kind of saved model. Name a model.npz that erplan wrote."
        ) from None
    raise Refusal(f"{file} was saved by a newer erplan. Upgrade erplan to open it.")


def _described(value: Any, arrays: dict[str, Any]) -> Any:
    """The value as JSON. An array goes into `arrays`, and its name there stands for it."""
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        arrays[name] = value
        return name
    if dataclasses.is_dataclass(value):
        fields = {field.name: _described(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, "fields": fields}
    if isinstance(value, tuple):
        return [_described(item, arrays) for item in value]
    return value


def _built(value: Any, kind: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The reverse of `_described`, given the annotation that the value had."""
    if kind is np.ndarray:
        return arrays[value]
    if typing.get_origin(kind) is tuple:
        kinds = typing.get_args(kind)
        if ... in kinds:
            kinds = kinds[:1] * len(value)
        return tuple(_built(item, its_kind, arrays) for item, its_kind in zip(value, kinds, strict=True))
    if isinstance(value, dict):
        allowed = typing.get_args(kind) if isinstance(kind, types.UnionType) else (kind,)
        chosen = {option.__name__: option for option in allowed}[value["type"]]
        hints = typing.get_type_hints(chosen)
        return chosen(**{name: _built(item, hints[name], arrays) for name, item in value["fields"].items()})
    return value
