"""Calls into one long-lived R worker for each Python process. Values cross as data, never as R code."""

import atexit
import contextlib
import io
import itertools
import pickle
import subprocess
import tempfile
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np

from erplan.errors import ErplanWarning, RError
from erplan.files import writing
from erplan.r import runtime


class _Worker:
    """The process that runs `worker.py`. Requests and replies are pickles on its standard streams."""

    def __init__(self) -> None:
        found = runtime.find()
        with writing(Path(tempfile.gettempdir())):
            self.scratch = tempfile.TemporaryDirectory(prefix="erplan-r-", ignore_cleanup_errors=True)
        self.log = Path(self.scratch.name) / "log"
        self.released: list[int] = []
        self.reader = ThreadPoolExecutor(1)
        settings = {"TMPDIR": self.scratch.name, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": "1"}
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [found.python, "-P", Path(__file__).with_name("worker.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=found.environment | settings,
            )

    def exchange(self, *request: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        release = [self.released.pop() for _ in range(len(self.released))]
        try:
            pickle.dump((*request, release), self.process.stdin)
            self.process.stdin.flush()
            answer = self.reader.submit(pickle.load, self.process.stdout)
            while not wait([answer], 0.1).done:  # once polars is imported, a blocking read would miss Ctrl-C
                pass
            return answer.result()
        except (EOFError, OSError, pickle.UnpicklingError):
            self.process.kill()
            last_words = self.log.read_text(errors="replace")[-1000:].strip()
            raise RError(
                f"The R process ended unexpectedly (status {self.process.wait()}): it may have been killed, or run out "
                f"of memory. Run again, with fewer jobs if memory is short.\n{last_words}".strip()
            ) from None

    def stop(self) -> None:
        self.process.kill()
        self.reader.shutdown()
        with contextlib.suppress(OSError, ValueError):
            self.process.communicate()
        self.scratch.cleanup()


_worker: _Worker | None = None
_lock = threading.RLock()
_keys = itertools.count()


class RObject:
    """An R value, such as a fitted forest, that stays in the worker. It can be an argument, and can be pickled."""

    def __init__(self, worker: _Worker, key: int) -> None:
        self.worker = worker
        self.key = key
        weakref.finalize(self, worker.released.append, key)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (call("function(x) serialize(x, NULL)", x=self),)


def call(source: str, /, **arguments: Any) -> Any:
    """Call the R function written in `source`, which must never hold a user's text.

    Numbers and arrays arrive as doubles (NaN for missing), lists as character vectors, dictionaries as named lists.
    Numeric results come back as float arrays, character ones as lists. R's warnings become `ErplanWarning`s.
    """
    return _decoded(_request(source, arguments, None))


def keep(source: str, /, **arguments: Any) -> RObject:
    """As `call`, but the result stays in R."""
    with _lock:
        key = next(_keys)
        _request(source, arguments, key)
        assert _worker
        return RObject(_worker, key)


def versions() -> dict[str, str]:
    """Of R, and of the packages that erplan calls."""
    source = """function(packages) c(
      list(R = as.character(getRversion())),
      sapply(packages, function(p) as.character(packageVersion(p)), simplify = FALSE)
    )"""
    found = call(source, packages=list(runtime.R_PACKAGES))
    return {name: version for name, (version,) in found.items()}


@atexit.register
def stop() -> None:
    """End the worker. The next call starts another."""
    global _worker
    if _worker:
        worker = _worker
        _worker = None
        worker.stop()


def _request(source: str, arguments: dict[str, Any], keep_as: int | None) -> Any:
    global _worker
    with _lock:
        encoded = _encoded(arguments)
        _worker = _worker or _Worker()
        try:
            value, heard, failure = _worker.exchange(source, encoded, keep_as)
        except BaseException:  # after Ctrl-C too: a reply still to come would answer the next request
            stop()
            raise
    for message in dict.fromkeys(heard):
        warnings.warn(f"R: {message}", ErplanWarning, stacklevel=3)
    if failure:
        raise RError(f"R stopped with an error: {failure[0]}")
    return value


def _restored(content: bytes) -> RObject:
    return keep("function(x) unserialize(x)", x=content)


def _encoded(value: Any) -> Any:
    if value is None or isinstance(value, bytes | list):
        return value
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        return {name: _encoded(item) for name, item in value.items()}
    if isinstance(value, RObject):
        if value.worker is not _worker:
            raise RError("The R process that held this model has ended. Fit the model again.")
        return ("kept", value.key)
    content = io.BytesIO()  # the .npy format reads across numpy versions, which numpy's pickles need not
    np.save(content, np.atleast_1d(value), allow_pickle=False)
    return ("array", content.getvalue())


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _decoded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return np.load(io.BytesIO(value[1])) if isinstance(value, tuple) else value
