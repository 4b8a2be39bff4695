"""Hands a study's rows and options to `recompute.R`, which computes its numbers again."""

from pathlib import Path

import numpy as np

from erplan.kinds.concentration_qt.options import ConcentrationQtOptions
from erplan.kinds.concentration_qt.prepare import PreparedConcentrationQt
from erplan.trial.recomputation import Recomputed, recomputed_by


def recompute(options: ConcentrationQtOptions, prepared: PreparedConcentrationQt) -> Recomputed:
    ecgs = prepared.ecgs
    rows = {name: values for name, values in vars(ecgs).items() if isinstance(values, np.ndarray)}
    plan = {
        "arms": list(ecgs.arms),
        "times": list(ecgs.times),
        "at": np.array(options.at) if options.at else None,
        "confidence": options.confidence,
        "df": options.df,
        "random_period": options.random_period,
    }
    return recomputed_by([Path(__file__).with_suffix(".R")], ecgs=rows, plan=plan)
