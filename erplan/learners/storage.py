"""Saved models: numpy's .npz format, holding arrays and one JSON description. Nothing is pickled."""

import dataclasses
import json
import types
import typing
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from erplan.errors import Refusal

FORMAT = 1


def save(model: Any, file: str | Path | BinaryIO) -> None:
    """Write dataclasses and tuples of arrays, numbers and text."""
    arrays: dict[str, Any] = {}

    def described(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return name
        if dataclasses.is_dataclass(value):
            return {
                "type": type(value).__name__,
                "fields": {f.name: described(getattr(value, f.name)) for f in dataclasses.fields(value)},
            }
        return [described(item) for item in value] if isinstance(value, tuple) else value

    description = np.frombuffer(json.dumps({"format": FORMAT, "model": described(model)}).encode(), np.uint8)
    with Path(file).open("wb") if isinstance(file, str | Path) else nullcontext(file) as stream:
        np.savez_compressed(stream, allow_pickle=False, description=description, **arrays)


def load(file: str | Path | BinaryIO, expected: Any) -> Any:
    """Read a model of the `expected` type. Only classes that its annotations name are ever built."""

    def built(value: Any, kind: Any) -> Any:
        if kind is np.ndarray:
            return archive[value]
        options = typing.get_args(kind)
        if typing.get_origin(kind) is tuple:
            kinds = options[:1] * len(value) if ... in options else options
            return tuple(built(item, of) for item, of in zip(value, kinds, strict=True))
        if isinstance(value, dict):
            chosen = {option.__name__: option for option in (options if isinstance(kind, types.UnionType) else [kind])}[
                value["type"]
            ]
            hints = typing.get_type_hints(chosen)
            return chosen(**{name: built(item, hints[name]) for name, item in value["fields"].items()})
        return value

    try:
        with np.load(file, allow_pickle=False) as archive:
            description = json.loads(archive["description"].tobytes())
            newer = description["format"] > FORMAT
            model = None if newer else built(description["model"], expected)
    except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile):
        raise Refusal(
            f"{file} is missing, damaged, or not this kind of saved model. Name a model.npz that erplan wrote."
        ) from None
    if newer:
        raise Refusal(f"{file} was saved by a newer erplan. Upgrade erplan to open it.")
    return model
