"""Finished tasks on disk, so that a killed run can resume."""

import hmac
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erplan.files import write_file

_SIGNATURE_BYTES = 32  # of SHA-256


@dataclass(frozen=True)
class Checkpoints:
    """Each file is signed with `secret`, which is private to the user and changes with the plan, data and software.

    So a file that is stale, cut short or somebody else's is never unpickled.
    """

    folder: Path
    secret: bytes

    def load(self, keys: Iterable[str]) -> dict[str, Any]:
        found = {}
        for key in keys:
            if not self._path(key).exists():
                continue
            stored = self._path(key).read_bytes()
            signature = stored[:_SIGNATURE_BYTES]
            content = stored[_SIGNATURE_BYTES:]
            if hmac.compare_digest(signature, self._signature(key, content)):
                found[key] = pickle.loads(content)
        return found

    def save(self, key: str, outcome: Any) -> None:
        content = pickle.dumps(outcome)
        write_file(self._path(key), self._signature(key, content) + content)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.task"

    def _signature(self, key: str, content: bytes) -> bytes:
        return hmac.digest(self.secret + key.encode(), content, "sha256")
