"""The inputs at each visit (Amato et al. 2024, "Covariate engineering of longitudinal data").

By default none uses anything after that visit. Every feature is a running quantity of the patient's own sorted rows,
read at the last row before some day. So the work is linear in the rows, and neither later rows nor other patients can
touch a value, even in its last bit.
"""

from collections import Counter

import polars as pl

from erplan.errors import Refusal
from erplan.features.columns import (
    CURRENT_GRADE,
    EARLIER_DOSE,
    GRADE_HISTORY,
    RECENT_DOSE,
    TIME_ON_TREATMENT,
    TIME_TO_NEXT_VISIT,
    Engineered,
    Feature,
    Features,
)
from erplan.features.measurements import of_measurements
from erplan.features.options import FeatureOptions
from erplan.features.records import Measured, Records
from erplan.features.times import is_before, last_row_by

_DAY = pl.col("day")


def engineer(records: Records, options: FeatureOptions) -> Features:
    """One row for each visit, in the order of `records.visits`."""
    visits = records.visits.with_columns(start=_start_of_treatment(records))
    engineered = [(Feature(column.name, column.name), column) for column in records.covariates]
    engineered += _of_times(visits, options)
    if records.grades:
        engineered += _of_grades(visits, records.known_grades, options.history)
    if options.time_to_next_visit:
        wait = visits.select(_DAY.shift(-1).over("patient") - _DAY).to_series()
        engineered.append((Feature(TIME_TO_NEXT_VISIT, TIME_TO_NEXT_VISIT), wait))
    if records.doses is not None:
        engineered += _of_doses(visits, records.doses, options.short_term)
    engineered += of_measurements(visits, records, options)

    columns = tuple(feature for feature, _ in engineered)
    _require_distinct_names(columns)
    return Features(pl.DataFrame(values.alias(feature.name) for feature, values in engineered), columns)


def value_of_each_input(records: Records, options: FeatureOptions) -> pl.DataFrame:
    """One column to stand for each input in a figure or a finding, whichever engineerings present it to the models.

    A time-varying covariate has its last value, and the history of grades its mean.
    """
    features = engineer(records, options.model_copy(update={"engineerings": ("actual",)}))
    indicators: dict[str, list[Measured]] = {}
    for measured in records.measured:
        if measured.level:
            indicators.setdefault(measured.source, []).append(measured)

    def value_of(name: str) -> pl.Expr:
        if name in indicators:
            held = [pl.when(features.frame[each.name] == 1).then(pl.lit(each.level)) for each in indicators[name]]
            return pl.coalesce(held).cast(pl.Enum([each.level for each in indicators[name]]))
        return pl.lit(features.frame["mean_grade" if name == GRADE_HISTORY else name])

    return pl.select(value_of(name).alias(name) for name in features.inputs)


def _start_of_treatment(records: Records) -> pl.Series:
    """The first dose, or without dosing records the first visit. At a visit before the first dose, the visit itself."""
    if records.doses is None:
        return records.visits.select(_DAY.first().over("patient")).to_series()
    first_doses = records.doses.group_by("patient").agg(first_dose=pl.col("start").min())
    visits = records.visits.join(first_doses, on="patient", how="left", maintain_order="left")
    return visits.select(pl.when(is_before(pl.col("first_dose"), _DAY)).then("first_dose").otherwise(_DAY)).to_series()


def _of_times(visits: pl.DataFrame, options: FeatureOptions) -> Engineered:
    """The days since the start, and since earlier visits. The start stands in for a visit that there was not."""
    on_treatment = visits["day"] - visits["start"]

    def days_since(lag: int) -> pl.Series:
        return visits.select(_DAY - _DAY.shift(lag).over("patient")).to_series().fill_null(on_treatment)

    yield Feature(TIME_ON_TREATMENT, TIME_ON_TREATMENT), on_treatment
    yield Feature("days_since_lag1", TIME_ON_TREATMENT), days_since(1)
    if "last_visits" in options.engineerings:
        for lag in range(2, options.last_visits):
            yield Feature(f"days_since_lag{lag}", TIME_ON_TREATMENT, ("last_visits",)), days_since(lag)


def _of_grades(visits: pl.DataFrame, names: tuple[str, ...], with_history: bool) -> Engineered:
    """What was known of the grade by name, and the history of its numbers up to and including this visit."""
    yield Feature(CURRENT_GRADE, CURRENT_GRADE), pl.Series(names, dtype=pl.Enum(names)).gather(visits["known"])
    if not with_history:
        return
    grade = pl.col("known")
    previous = grade.shift().over("patient")
    day_of_last_change = pl.when(grade.ne_missing(previous)).then(_DAY).forward_fill()
    history = visits.select(
        previous_grade=previous.fill_null(grade),
        mean_grade=grade.cum_sum().over("patient") / grade.cum_count().over("patient"),
        worst_grade="worst_known",
        days_at_grade=_DAY - day_of_last_change,
    )
    for column in history:
        yield Feature(column.name, GRADE_HISTORY), column.cast(pl.Float64)


def _of_doses(visits: pl.DataFrame, doses: pl.DataFrame, short_term: int) -> Engineered:
    """With D(t) the dose given up to and including day t, the recent dose is D(t) - D(t - short_term - 1).

    An interval from s to e at the daily dose d adds d (min(e, t) - s + 1) to D(t), once t has reached s.
    """
    whole_interval = pl.col("dose") * (pl.col("end") - pl.col("start") + 1)
    doses = doses.with_columns(before=whole_interval.cum_sum().shift(fill_value=0).over("patient"))
    starts = doses.select("patient", day="start")

    def given_by(days_before: int) -> pl.Series:
        latest = doses[last_row_by(visits, starts, days_before)].with_columns(t=visits["day"] - days_before)
        days_given = pl.min_horizontal("end", "t") - pl.col("start") + 1
        return latest.select(pl.col("before") + pl.col("dose") * days_given).to_series().fill_null(0)

    earlier = given_by(short_term + 1)
    yield Feature(RECENT_DOSE, RECENT_DOSE), given_by(0) - earlier
    yield Feature(EARLIER_DOSE, EARLIER_DOSE), earlier


def _require_distinct_names(columns: tuple[Feature, ...]) -> None:
    name, count = Counter(column.name for column in columns).most_common(1)[0]
    if count > 1:
        raise Refusal(f"A covariate has the name {name!r}, which is also that of a feature. Derive it under another.")
