"""The R worker: a script that evaluates erplan's own R functions on values sent to it as data.

It runs in a Python that may have nothing but numpy and rpy2, so it imports nothing from erplan.
"""

import io
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any

import numpy as np

GUARD = """function(f, arguments) {
  heard <- character()
  note <- function(w) { heard <<- c(heard, conditionMessage(w)); invokeRestart("muffleWarning") }
  tryCatch(
    list(suppressMessages(withCallingHandlers(do.call(f, arguments), warning = note)), heard, character()),
    error = function(e) list(NULL, heard, conditionMessage(e))
  )
}"""


class RSession:
    """The embedded R, with the values that erplan has asked it to keep."""

    def __init__(self) -> None:
        from rpy2 import rinterface
        from rpy2.rinterface_lib import embedded

        embedded.set_initoptions(("erplan", "--vanilla", "--quiet", "--no-echo"))
        rinterface.initr(interactive=False)
        self.r = rinterface
        self.guard = rinterface.evalr(GUARD)
        self.kept: dict[int, Any] = {}

    def answer(self, source: str, arguments: dict[str, Any], keep_as: int | None, release: list[int]) -> Any:
        for key in release:
            self.kept.pop(key, None)
        value, heard, failure = self.guard(self.r.evalr(source), self.to_r(arguments))
        if keep_as is not None:
            self.kept[keep_as] = value
            value = self.r.NULL
        return self.from_r(value), list(heard), list(failure)

    def to_r(self, value: Any) -> Any:
        r = self.r
        match value:
            case None:
                return r.NULL
            case dict():
                return r.baseenv["list"](**{name: self.to_r(item) for name, item in value.items()})
            case bytes():
                return r.ByteSexpVector.from_memoryview(memoryview(value))
            case list():
                return r.StrSexpVector([r.NA_Character if item is None else item for item in value])
            case ("kept", key):
                return self.kept[key]
            case ("array", content):
                array = np.load(io.BytesIO(content))
                numbers = r.FloatSexpVector.from_memoryview(memoryview(array.astype(float).ravel("F")))
                vector = r.baseenv["as.logical"](numbers) if array.dtype == bool else numbers
                if array.ndim > 1:
                    vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
                return vector
        raise TypeError(f"cannot send {type(value)} to R")

    def from_r(self, value: Any) -> Any:
        r = self.r
        if isinstance(value, r.ListSexpVector):
            items = [self.from_r(item) for item in value]
            names = r.baseenv["names"](value)
            return dict(zip(names, items)) if isinstance(names, r.StrSexpVector) else items
        if isinstance(value, r.StrSexpVector):
            return [None if item is r.NA_Character else str(item) for item in value]
        if isinstance(value, r.ByteSexpVector):
            return np.asarray(value).tobytes()
        if isinstance(value, r.FloatSexpVector | r.IntSexpVector | r.BoolSexpVector):
            numbers = r.baseenv["as.numeric"](value)
            shape = r.baseenv["dim"](value)
            array = np.array(numbers.memoryview() if len(numbers) else [])
            content = io.BytesIO()
            np.save(content, array.reshape(tuple(shape), order="F") if isinstance(shape, r.IntSexpVector) else array)
            return ("array", content.getvalue())
        return None


def listen(requests: queue.SimpleQueue[Any]) -> None:
    """Pass requests on, and end the process when erplan goes away, even in the middle of a fit."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever R prints must not land among the replies
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(requests,), daemon=True).start()
    session = RSession()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        pickle.dump(session.answer(*requests.get()), replies)
        replies.flush()


if __name__ == "__main__":
    main()
