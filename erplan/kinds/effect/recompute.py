"""Hands an analysis's rows and options to the scripts in `in_r`, which compute its numbers again."""

from pathlib import Path
from typing import Any

import numpy as np

from erplan.kinds.effect.options import EffectOptions
from erplan.kinds.effect.prepare import Part, PreparedEffect
from erplan.kinds.effect.specification import Specification
from erplan.trial.checked import levels_of
from erplan.trial.recomputation import COMPARISON_SCRIPT, Recomputed, for_r, recomputed_by

_SCRIPTS = Path(__file__).with_name("in_r")


def recompute(options: EffectOptions, prepared: PreparedEffect) -> Recomputed:
    specification = Specification.of(options, prepared.description)
    names = ("design", "hazards", specification.endpoint.type, "analyse")
    scripts = [COMPARISON_SCRIPT, *(_SCRIPTS / f"{name}.R" for name in names)]
    found = Recomputed()
    for part in prepared.parts:
        own = recomputed_by(scripts, trial=_rows(part, options), plan=_plan(part, specification))
        found.include(own, parameter=part.parameter, visit=part.visit)
    return found


def _rows(part: Part, options: EffectOptions) -> dict[str, Any]:
    trial = part.trial
    outcome = trial.outcome
    columns = {
        "arm": trial.cause.to_list(),
        "patient": trial.table.clusters(),
        "y": outcome.y,
        "event": outcome.event,
        "competing": outcome.competing,
        "start": outcome.start,
        "time_at_risk": outcome.time_at_risk,
        "dose": part.dose,
    }
    is_stratum = [name in options.strata for name in trial.covariates.columns]
    return {
        **{name: values for name, values in columns.items() if values is not None},
        **for_r(trial.covariates[:, [j for j, stratum in enumerate(is_stratum) if not stratum]], "covariate"),
        **for_r(trial.covariates[:, [j for j, stratum in enumerate(is_stratum) if stratum]], "stratum"),
        **for_r(part.subgroups, "subgroup"),
        **for_r(part.described, "described"),
    }


def _plan(part: Part, specification: Specification) -> dict[str, Any]:
    options = specification.options
    return {
        "arms": levels_of(part.trial.cause),
        "population": part.population.to_list(),
        "terms": {
            method: [quantity.term.name for quantity in specification.contrasts(method)]
            for method in specification.methods
        },
        "primary": specification.primary.term.name,
        "in_subgroups": specification.estimated.term.name,
        "better": specification.primary.better_side(options.better),
        "margin": options.margin,
        "confidence": options.confidence,
        "variance": specification.variance,
        "interactions": options.interactions,
        "ties": options.ties,
        "times": np.array(options.times) if options.times else None,
        "horizon": options.horizon,
        "dose": options.dose,
        "categories": list(part.trial.outcome.levels),
        "subgroups": {f"subgroup{j}": [column.name, *levels_of(column)] for j, column in enumerate(part.subgroups, 1)},
        "described": part.described.columns,
        "confounded": specification.confounded,
        "imputed": bool(part.trial.to_impute),
    }
