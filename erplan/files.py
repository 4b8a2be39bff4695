"""Writes files, and says which one could not be written."""

import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from erplan.errors import CannotWrite

Content = TypeVar("Content")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the path in an error from the block. The system's own error for a full disk names none."""
    try:
        yield
    except CannotWrite:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise CannotWrite(
            f"{path} could not be written: {cause}. Make room there, or choose another place, and try again."
        ) from None


def write_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, so that a full disk leaves no part of one, and spoils none that was there."""
    with writing(path):
        if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
            path.write_bytes(content)
            return
        part = path.resolve().with_name(f".{os.getpid()}-{threading.get_ident()}.part")
        try:
            part.write_bytes(content)
            part.replace(path.resolve())
        finally:
            part.unlink(missing_ok=True)


def written(write: Callable[[Content, Any], None], content: Content) -> bytes:
    """The bytes that `write(content, path)` would put in a file. It must be able to write to an open one."""
    file = io.BytesIO()
    write(content, file)
    return file.getvalue()
