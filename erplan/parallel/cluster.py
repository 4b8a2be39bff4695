"""Runs tasks on a Dask cluster, and notices when the cluster is gone."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from erplan.errors import ErplanError, Refusal, RunStopped
from erplan.parallel.workers import Tasks, Workers
from erplan.version import versions

# Seconds without a sign of life. Workers report every 5 s at most, and a nanny restarts one in a few. With the wait for
# one answer and for closing, a lost cluster is reported in under a minute.
PATIENCE = 25.0
_ANSWER_TIME = 8.0
_CONNECTING_TIME = 15.0
_BETWEEN_QUESTIONS = 1.0
_BETWEEN_LOOKS = 0.01


class Cluster(Workers):
    """The workers of a Dask scheduler, which itself reruns the tasks of a worker that it loses.

    Dask waits for ever where there are no workers left, or where the scheduler hangs. So no call here may block.
    """

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Refusal('A scheduler needs Dask. Install erplan with its extra: pip install ".[dask]"') from None
        try:
            self._client = Client(address, timeout=_CONNECTING_TIME, set_as_default=False)
        except (OSError, ValueError):
            raise ErplanError(f"No Dask scheduler answers at {address!r}. Start one, or check the address.") from None
        self._address = address
        self._latest_heartbeat = self._heartbeat() or 0.0
        self._has_had_workers = self._latest_heartbeat > 0
        self._sign_of_life = time.monotonic()
        self._asked = time.monotonic()
        if not self._has_had_workers:  # a queue such as Slurm's may take hours to start them
            print(f"The Dask scheduler at {address!r} has no workers yet. Tasks will wait for one.", file=sys.stderr)

    def run(self, tasks: Tasks) -> Iterator[tuple[str, Any]]:
        from distributed import as_completed

        if self._client.status != "running":
            raise self._lost("its scheduler")
        keys = {self._client.submit(_on_cluster, task, str(versions()), pure=False): key for key, task in tasks.items()}
        finishing = as_completed(keys, loop=self._client.loop)
        self._sign_of_life = time.monotonic()
        try:
            while not finishing.is_empty():
                self._require_alive()
                if finishing.has_ready():
                    self._has_had_workers = True  # one may have come and gone between two questions
                    future = next(finishing)
                    yield keys[future], self._outcome(future)
                    self._sign_of_life = time.monotonic()
                else:
                    time.sleep(_BETWEEN_LOOKS)
        finally:
            for future in keys:
                future.release()

    def close(self) -> None:
        from distributed.utils import silence_logging_cmgr

        with suppress(OSError), silence_logging_cmgr(logging.CRITICAL):  # Dask would log a lost scheduler's traceback
            self._client.close(timeout=_ANSWER_TIME)

    def _outcome(self, future: Any) -> Any:
        from distributed import KilledWorker

        while True:
            try:
                return future.result(timeout=_ANSWER_TIME)
            except CancelledError:
                raise self._lost("its scheduler") from None
            except KilledWorker:
                raise self._lost("every worker that was given one of its tasks, perhaps for lack of memory") from None
            except OSError:  # a timeout too. The worker that held the outcome may have gone, and another be making it.
                if future.status == "error":
                    raise
                self._require_alive()

    def _require_alive(self) -> None:
        if time.monotonic() - self._asked < _BETWEEN_QUESTIONS:
            return
        heartbeat = self._heartbeat()
        self._asked = time.monotonic()
        if heartbeat is not None and heartbeat > self._latest_heartbeat:
            self._latest_heartbeat = heartbeat
            self._has_had_workers = True
            self._sign_of_life = time.monotonic()
        elif heartbeat is not None and not self._has_had_workers:  # the first is waited for without limit
            self._sign_of_life = time.monotonic()
        if time.monotonic() - self._sign_of_life > PATIENCE:
            raise self._lost("its scheduler" if heartbeat is None else "all its workers")

    def _heartbeat(self) -> float | None:
        """When the scheduler last heard from a worker: zero if it has none, and None if it does not answer."""
        if self._client.status != "running":
            return None
        try:
            cluster = self._client.sync(self._client.scheduler.identity, callback_timeout=_ANSWER_TIME)
        except OSError:
            return None
        return max((float(worker["last_seen"]) for worker in cluster["workers"].values()), default=0.0)

    def _lost(self, what: str) -> RunStopped:
        return RunStopped(
            f"The Dask cluster at {self._address!r} has lost {what}. Start it again and repeat the command, or run "
            "without it. Unless it is blinded, the run will resume from the tasks that have finished."
        )


def _on_cluster(task: Callable[[], Any], expected: str) -> Any:
    if str(versions()) != expected:
        raise ErplanError(f"A Dask worker has {versions()}, and this process {expected}. Give both one environment.")
    return task()
