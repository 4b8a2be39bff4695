"""The three places where tasks can run."""

import gc
import os
import secrets
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice
from pathlib import Path
from typing import Any

from erplan.errors import ErplanError, Refusal
from erplan.version import versions

Tasks = dict[str, Callable[[], Any]]

_ATTEMPTS = 3
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS"], "1"
)


class Workers:
    """This process."""

    def run(self, tasks: Tasks) -> Iterator[tuple[str, Any]]:
        """Each task's key and outcome, as they finish."""
        return ((key, task()) for key, task in tasks.items())

    def close(self) -> None:
        pass


class Processes(Workers):
    """Local processes, started when the first tasks come. Tasks lost with a killed process are run again."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._pool: Any = None
        self._scratch = Path(tempfile.gettempdir(), f"erplan-{secrets.token_hex(8)}")  # for what killed workers leave

    def run(self, tasks: Tasks) -> Iterator[tuple[str, Any]]:
        from joblib.externals.loky import ProcessPoolExecutor

        tasks = dict(tasks)
        for _ in range(_ATTEMPTS):
            try:
                if not self._pool:
                    self._scratch.mkdir(0o700)
                    environment = _ONE_THREAD | {"TMPDIR": str(self._scratch)}
                    self._pool = ProcessPoolExecutor(
                        self.jobs, env=environment, initializer=_serve, initargs=(os.getpid(),)
                    )
                # Only as many as loky's queue holds are submitted: with more, its shutdown can end in a traceback.
                waiting, keys = iter(list(tasks)), dict[Future[Any], str]()
                while tasks:
                    keys |= {self._pool.submit(tasks[key]): key for key in islice(waiting, 2 * self.jobs - len(keys))}
                    for future in wait(keys, 0.1, FIRST_COMPLETED).done:  # an endless wait would miss Ctrl-C
                        yield keys[future], future.result()
                        del tasks[keys.pop(future)]
                return
            except BrokenExecutor:
                self.close()
            except BaseException:  # the remaining tasks are of no use, and would hold up the next analysis
                self.close()
                raise
        raise ErplanError(
            f"Worker processes were killed {_ATTEMPTS} times, perhaps for lack of memory. Use fewer jobs."
        )

    def close(self) -> None:
        if self._pool:
            pool, self._pool = self._pool, None
            pool.shutdown(kill_workers=True)
            shutil.rmtree(self._scratch, ignore_errors=True)


class Cluster(Workers):
    """The workers of a Dask scheduler, which itself reruns the tasks of a worker that it loses."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Refusal('A scheduler needs Dask. Install erplan with its extra: pip install ".[dask]"') from None
        try:
            self._client = Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError):
            raise ErplanError(f"No Dask scheduler answers at {address!r}. Start one, or check the address.") from None

    def run(self, tasks: Tasks) -> Iterator[tuple[str, Any]]:
        import distributed

        keys = {self._client.submit(_on_cluster, task, str(versions()), pure=False): key for key, task in tasks.items()}
        try:
            for future in distributed.as_completed(keys, loop=self._client.loop):
                yield keys[future], future.result()
        finally:
            self._client.cancel(list(keys))

    def close(self) -> None:
        self._client.close()


def _on_cluster(task: Callable[[], Any], expected: str) -> Any:
    if str(versions()) != expected:
        raise ErplanError(f"A Dask worker has {versions()}, and this process {expected}. Give both one environment.")
    return task()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    from joblib.externals.loky import process_executor

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    # loky takes growth of 300 MB for a leak and replaces the worker, but importing torch alone does that.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")
    gc.set_threshold(1_000_000)  # the default collects hundreds of times while libraries import
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
