"""`spread` hands out tasks. Each runs on one thread, so the workers' number and place change no result."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from erplan.errors import ErplanWarning, recorded_warnings
from erplan.parallel.checkpoints import Checkpoints
from erplan.parallel.workers import Tasks, Workers

Item = TypeVar("Item")
Value = TypeVar("Value")
Progress = Callable[[str, int, int], None]


@dataclass
class TaskScope:
    """Where the tasks of one analysis run, and where finished ones are kept so that a killed run can resume."""

    name: str = ""
    workers: Workers = field(default_factory=Workers)
    checkpoints: Checkpoints | None = None
    progress: Progress | None = None
    calls: int = 0

    def report(self, label: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(label, done, total)


_scope: ContextVar[TaskScope | None] = ContextVar("scope", default=None)
# Thread limits and warning filters belong to a process, so tasks in one (a Dask worker with threads) take turns.
_turn = threading.RLock()


def cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def threads() -> int:
    """The threads that a model may use: one within a run or a task, and every core otherwise."""
    return cores() if _scope.get() is None else 1


@contextmanager
def within(scope: TaskScope) -> Iterator[None]:
    """Send the block's tasks to a scope, and hold the numerical libraries to one thread."""
    from threadpoolctl import threadpool_limits

    token = _scope.set(scope)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _scope.reset(token)


def spread(label: str, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """`function` of each item, in order. Tasks are pickled, and must not depend on the number of workers.

    Tasks of 0.2 to 10 seconds suit it best. Outside a run, and within another task, it is a plain loop.
    """
    scope = _scope.get()
    items = list(items)
    if scope is None or not scope.name:
        return [function(item) for item in items]
    scope.calls += 1
    keys = [f"{scope.name}.{scope.calls}.{index}" for index in range(len(items))]
    done = scope.checkpoints.load(keys) if scope.checkpoints else {}
    scope.report(label, len(done), len(keys))
    waiting: Tasks = {key: partial(_task, function, item) for key, item in zip(keys, items) if key not in done}
    for key, outcome in scope.workers.run(waiting) if waiting else ():
        done[key] = outcome
        if scope.checkpoints:
            scope.checkpoints.save(key, outcome)
        scope.report(label, len(done), len(keys))
    outcomes = [done[key] for key in keys]
    for message in dict.fromkeys(message for _, messages in outcomes for message in messages):
        warnings.warn(message, ErplanWarning, stacklevel=2)
    return [value for value, _ in outcomes]


def _task(function: Callable[[Any], Value], item: Any) -> tuple[Value, list[str]]:
    with _turn, within(TaskScope()), recorded_warnings() as messages:
        return function(item), messages
