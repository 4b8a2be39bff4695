"""Imports torch so that it uses its own linear algebra.

Inside R, the process already has a BLAS whose symbols Linux would bind torch to. With OpenBLAS that crashes in batched
products, and with any other it would change the numbers.
"""

import ctypes
import importlib
import os
import sys

if sys.platform == "linux" and hasattr(os, "RTLD_DEEPBIND") and hasattr(ctypes.CDLL(None), "sgemm_"):
    _flags = sys.getdlopenflags()
    sys.setdlopenflags(_flags | os.RTLD_DEEPBIND)
    try:
        importlib.import_module("torch")
    finally:
        sys.setdlopenflags(_flags)
