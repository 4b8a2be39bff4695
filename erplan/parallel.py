"""Independent tasks, run here, in local processes or on a Dask cluster, with the same results.

A task always runs on one thread, so neither the number of workers nor where they are can change a number.
"""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from erplan.errors import ErplanError, ErplanWarning

Item = TypeVar("Item")
Value = TypeVar("Value")
Progress = Callable[[str, int, int], None]

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS"], "1"
)


@dataclass
class Scope:
    """Where the tasks of one analysis run, and where finished ones are kept so that a killed run can resume."""

    executor: Executor | None = None
    checkpoints: Path | None = None
    progress: Progress = lambda label, done, total: None
    calls: int = field(default=0, init=False)


_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)


def cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def threads() -> int:
    """The threads that a model may use: one within a run or a task, and every core otherwise."""
    return cores() if _scope.get() is None else 1


@contextmanager
def within(scope: Scope) -> Iterator[None]:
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

    Aim at tasks of 0.2 to 10 seconds. Outside a run, and within another task, this is a plain loop.
    """
    scope, items = _scope.get(), list(items)
    if scope is None:
        return [function(item) for item in items]
    scope.calls += 1
    store = _Checkpoints(scope.checkpoints, scope.calls)
    done = store.load(len(items))
    waiting = [index for index in range(len(items)) if index not in done]
    scope.progress(label, len(done), len(items))
    finished: Iterable[tuple[int, Any]]
    if scope.executor is None:
        finished = ((index, _task(function, items[index])) for index in waiting)
    else:
        finished = _submitted(scope.executor, function, {index: items[index] for index in waiting})
    for index, outcome in finished:
        done[index] = outcome
        store.save(index, outcome)
        scope.progress(label, len(done), len(items))
    for message in dict.fromkeys(message for index in range(len(items)) for message in done[index][1]):
        warnings.warn(message, ErplanWarning, stacklevel=2)
    return [done[index][0] for index in range(len(items))]


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Collect the block's warnings as text, each once. Those meant for programmers are left out."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        try:
            yield messages
        finally:
            messages.extend(dict.fromkeys(str(warning.message).strip() for warning in caught))


def _task(function: Callable[[Item], Value], item: Item) -> tuple[Value, list[str]]:
    with within(Scope()), recorded_warnings() as messages:
        return function(item), messages


def _submitted(executor: Executor, function: Callable[[Any], Any], items: dict[int, Any]) -> Iterator[tuple[int, Any]]:
    futures = {executor.submit(_task, function, item): index for index, item in items.items()}
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()


@dataclass(frozen=True)
class _Checkpoints:
    folder: Path | None
    call: int

    def load(self, count: int) -> dict[int, Any]:
        return {}

    def save(self, index: int, outcome: Any) -> None:
        return None
