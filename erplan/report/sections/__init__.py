"""One module for each kind of analysis, named after it.

`section(view)` gives its findings, tables and figures. `method(options, known)` describes it in words, as far as it is
known, and `shells(options)` gives its tables empty; those two need no data, and make the rendered SAP.
"""

import importlib
from types import ModuleType


def of_kind(kind: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{kind}")
