"""Seeds named by task, so that no number depends on the order of work or on other tasks."""

import hashlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Seed:
    """`Seed(175) / "primary" / "fold" / 3` is that task's seed under the study seed 175."""

    root: int
    path: tuple[str, ...] = ()

    def __truediv__(self, name: str | int) -> "Seed":
        return Seed(self.root, (*self.path, str(name)))

    @property
    def integer(self) -> int:
        """A seed below 2^31, which R and every library accept."""
        digest = hashlib.sha256("\0".join([str(self.root), *self.path]).encode()).digest()
        return int.from_bytes(digest[:4]) >> 1

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.integer)
