"""The terms of `kind = "simulation"`. Each is a mean over the `n` replicates of the cell that `group` names."""

from erplan.results import INTERVAL, Term

_MEAN = (*INTERVAL, "n")

AUC = Term("auc", _MEAN)
DETECTION = Term("detection", _MEAN)
COVERAGE = Term("coverage", _MEAN)
WIDTH = Term("width", _MEAN)
BIAS = Term("bias", _MEAN)
ABSOLUTE_ERROR = Term("absolute_error", _MEAN)
