"""What erplan raises. A refusal is the user's to mend (exit status 2); anything else is a failure (1)."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class ErplanError(Exception):
    """A failure whose message needs no traceback."""


class ErplanWarning(UserWarning):
    """Something a reviewer should know. A run records these in the manifest and the report."""


class RError(ErplanError):
    """R raised an error, or its process ended."""


class RunStopped(ErplanError):
    """A failure that no analysis is to blame for, and that would stop the next one too."""


class CannotWrite(RunStopped, OSError):
    """The disk is full, or will not take a file for another reason."""


@dataclass(frozen=True)
class Problem:
    key: str
    message: str

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class Refusal(ErplanError, ValueError):
    """A plan, data or arguments that cannot give a right answer. Each problem names its cause and remedy."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = tuple(Problem("", p) if isinstance(p, str) else p for p in problems)
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class NotIdentifiableError(Refusal):
    """No set of measured variables removes the confounding."""


@contextmanager
def keyed(key: str) -> Iterator[None]:
    """Put a refusal raised in the block under a plan key."""
    try:
        yield
    except Refusal as refusal:
        problems = [Problem(".".join(filter(None, [key, inner.key])), inner.message) for inner in refusal.problems]
        raise type(refusal)(*problems) from None


class Problems:
    """Collects refusals, so that the user sees all of them at once."""

    def __init__(self) -> None:
        self.found: list[Problem] = []
        self.failed = False  # a refusal may bring no problem of its own, when its cause is on record elsewhere

    def add(self, key: str, message: str) -> None:
        if Problem(key, message) not in self.found:
            self.found.append(Problem(key, message))

    @contextmanager
    def under(self, key: str) -> Iterator[None]:
        """Record a refusal raised in the block under a plan key, and carry on after the block."""
        try:
            with keyed(key):
                yield
        except Refusal as refusal:
            self.failed = True
            for problem in refusal.problems:
                self.add(problem.key, problem.message)

    def refuse(self) -> None:
        """Raise whatever has been found."""
        if self.found or self.failed:
            raise Refusal(*self.found)


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted, for a message."""
    shown = [repr(value) for value in values]
    if len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most} more"
    return ", ".join(shown)


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name most like a wrong one, or else lists the known ones."""
    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    if close:
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from {listed(folded.values(), 12)}." if folded else "There are none."


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Collect the block's warnings as text, each once. Those meant for programmers are left out."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning, ImportWarning):
            warnings.simplefilter("ignore", category)
        try:
            yield messages
        finally:
            messages.extend(dict.fromkeys(str(warning.message).strip() for warning in caught))
