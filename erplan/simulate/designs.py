"""The generators that a plan can name. Each takes a random generator, then keyword parameters with defaults."""

from collections.abc import Callable

import polars as pl

from erplan.simulate.adverse_events import adverse_event_trial
from erplan.simulate.concentration_qt import concentration_qt_study
from erplan.simulate.dose_ranging import dose_ranging_trial
from erplan.simulate.repeated_measures import repeated_measures_trial
from erplan.simulate.subgroups import subgroup_trial
from erplan.simulate.two_stage import two_stage_trial

DESIGNS: dict[str, Callable[..., pl.DataFrame]] = {
    "dose_ranging": dose_ranging_trial,
    "repeated_measures": repeated_measures_trial,
    "concentration_qt": concentration_qt_study,
    "subgroups": subgroup_trial,
    "two_stage": two_stage_trial,
    "adverse_events": adverse_event_trial,
}
