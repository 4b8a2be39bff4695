"""The landmark of a time to event: the time by which the exposure is known (Anderson, Cain and Gelber 1983).

An exposure that is measured late exists only for those who lasted, which makes a curve out of nothing. So only the
patients who are still at risk at the landmark are analysed. Times keep their origin.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.data.lineage import Lineage, restrictions
from erplan.data.outcome import Outcome, is_unknown, read_outcome, with_known_outcome
from erplan.data.table import DataTable
from erplan.errors import Problem, Problems, Refusal
from erplan.kinds.exposure_response.exposures import exposure_or_unknown
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.plan.schema import Plan

_BEYOND_CHANCE = 1e-4  # so that one sound plan in ten thousand is refused


@dataclass(frozen=True)
class Landmark:
    """`counted_out` are the patients of the population who were no longer at risk.

    `everyone` has the outcomes from the start. They include the patients whom a filter left out for having no exposure,
    and `without_exposure` counts those of them who were still at risk.
    """

    time: float
    counted_out: int
    everyone: Outcome
    without_exposure: int


def require_landmark(options: ExposureResponseOptions, problems: Problems) -> None:
    if not options.outcome.time:
        if options.landmark is not None:
            problems.add("landmark", "Only a time to event has a landmark, so it would be ignored. Remove it.")
    elif options.landmark is None:
        problems.add(
            "landmark",
            f"A time to event needs the time by which {options.exposure!r} is known, as in landmark = 21, in the "
            "outcome's units. Patients who are no longer at risk then are counted out. Write 0 only for an exposure "
            "that is known from the start, such as one predicted from the dose. An average up to the event is known "
            "at no fixed time: use that of the first cycle.",
        )
    elif options.horizon is not None and options.horizon <= options.landmark:
        problems.add(
            "horizon",
            f"{options.horizon:g} is not after the landmark, {options.landmark:g}. Both count from the outcome's own "
            "time zero. Choose a later horizon.",
        )


def at_risk_at_landmark(table: DataTable, options: ExposureResponseOptions, plan: Plan) -> tuple[DataTable, Landmark]:
    time = options.landmark
    assert time is not None
    table = with_known_outcome(table, options)
    outcome = read_outcome(table, options)
    is_at_risk = outcome.y > time
    if not is_at_risk.any():
        raise Refusal(Problem("landmark", f"Nobody is at risk after {time:g}. Give it in the outcome's units."))

    filtered = read_outcome(_filtered_for_no_exposure(table, options, plan), options)
    exposure = exposure_or_unknown(table, options).to_numpy()
    unmeasured = np.append(outcome.y[np.isnan(exposure)], filtered.y)
    measured = outcome.y[is_at_risk & (exposure > 0)]
    _require_exposure_known_by(time, measured, unmeasured[unmeasured > time], options.exposure)

    everyone = Outcome(outcome.type, np.append(outcome.y, filtered.y), np.append(outcome.events, filtered.events))
    landmark = Landmark(time, int(np.sum(~is_at_risk)), everyone, int(np.sum(filtered.y > time)))
    return table.keep(pl.Series(is_at_risk), f"At risk at the landmark, {time:g}"), landmark


def _filtered_for_no_exposure(table: DataTable, options: ExposureResponseOptions, plan: Plan) -> DataTable:
    """The rows that pass every filter but those on the exposure, which they lack. Placebo's are not among them."""
    whole = replace(table, frame=table.unfiltered, rows=pl.int_range(1, len(table.unfiltered) + 1, eager=True))
    lineage = Lineage.of(plan, options.data)
    parts = restrictions(plan, options)
    others = [part for part in parts if options.exposure not in lineage.sources(part.columns)]
    if len(others) == len(parts):
        return whole.keep(pl.repeat(False, len(whole), eager=True), "")
    is_lost = exposure_or_unknown(whole, options).is_null() & ~whole.rows.is_in(table.rows.implode())
    for part in others:
        if part.columns <= set(whole.frame.columns):
            is_lost = is_lost & whole.matching(part.expression)
    return whole.keep(is_lost & ~is_unknown(whole, options.outcome), "")


def _require_exposure_known_by(time: float, measured: np.ndarray, unmeasured: np.ndarray, name: str) -> None:
    """`measured` and `unmeasured` are the times at which patients with and without an exposure left follow-up.

    Were exposures missing by chance, the first k to leave would all lack one with a probability below share^k.
    """
    if not len(measured) or not len(unmeasured):
        return
    early = unmeasured[unmeasured < measured.min()]
    share = len(unmeasured) / (len(unmeasured) + len(measured))
    if share ** len(early) < _BEYOND_CHANCE:
        message = (
            f"{name!r} is not known by {time:g}: none of the next {len(early)} patients to leave follow-up has it, the "
            f"last of them at {early.max():g}. Set the landmark to the time at which it is measured, which is no "
            "earlier than that; or name an earlier measure of exposure."
        )
        raise Refusal(Problem("landmark", message))
