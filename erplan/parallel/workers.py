"""Runs tasks in this process, or in others on this machine."""

import gc
import os
import secrets
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice
from pathlib import Path
from typing import Any

from erplan.errors import ErplanError
from erplan.files import writing

Tasks = dict[str, Callable[[], Any]]

_ATTEMPTS = 3
_BETWEEN_LOOKS = 0.1  # seconds; an endless wait would miss Ctrl-C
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
        # loky replaces a worker that has grown by 300 MB, as importing torch makes it do. No task is lost by that.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")
        unfinished = dict(tasks)
        for _ in range(_ATTEMPTS):
            try:
                for key, outcome in self._attempt(dict(unfinished)):
                    yield key, outcome
                    del unfinished[key]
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
        pool = self._pool
        self._pool = None
        if pool:
            pool.shutdown(kill_workers=True)
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _attempt(self, tasks: Tasks) -> Iterator[tuple[str, Any]]:
        """Only as many are submitted as loky's queue holds: with more, its shutdown can end in a traceback."""
        self._pool = self._pool or self._started()
        waiting = iter(tasks)
        running: dict[Future[Any], str] = {}
        while True:
            for key in islice(waiting, 2 * self.jobs - len(running)):
                running[self._pool.submit(tasks[key])] = key
            if not running:
                return
            for future in wait(running, _BETWEEN_LOOKS, FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

    def _started(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        with writing(self._scratch):
            self._scratch.mkdir(0o700)
        environment = _ONE_THREAD | {"TMPDIR": str(self._scratch)}
        return ProcessPoolExecutor(self.jobs, env=environment, initializer=_serve, initargs=(os.getpid(),))


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_BETWEEN_LOOKS)
        os._exit(1)

    gc.set_threshold(1_000_000)  # the default collects hundreds of times while libraries import
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
