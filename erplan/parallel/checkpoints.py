"""Finished tasks on disk, so that a killed run can resume."""

import hmac
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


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
            if (path := self.folder / f"{key}.task").exists():
                stored = path.read_bytes()
                if hmac.compare_digest(stored[:32], self._signature(key, stored[32:])):
                    found[key] = pickle.loads(stored[32:])
        return found

    def save(self, key: str, outcome: Any) -> None:
        content = pickle.dumps(outcome)
        (self.folder / f"{key}.task").write_bytes(self._signature(key, content) + content)

    def _signature(self, key: str, content: bytes) -> bytes:
        return hmac.digest(self.secret + key.encode(), content, "sha256")
